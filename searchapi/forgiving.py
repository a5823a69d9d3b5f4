"""Plans a forgiving search: counts the pages with each word, corrects typos, and weighs words.

The counts are those of the whole cluster, so that every shard scores alike. They cost a round trip
the first time that a word is searched for.
"""

import asyncio
import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, pairwise, product

from msgspec.structs import replace

from searchapi.scatter_gather import ScatterGather
from searchapi.snapshot import ServedShard
from searchapi.spelling import CORRECTABLE, rewritten
from searchapi.vocabulary import Frequency
from webcore.messages.search import (
    Candidate,
    Candidates,
    Correct,
    CountPages,
    PageCounts,
    QueryPhase,
    QueryResult,
)
from webcore.query import typos
from webcore.query.analyser import (
    FOLDED_ACRONYM,
    LONG_QUERY,
    QueryWord,
    analyse,
    forms,
    literal,
    strict_phrase,
)
from webcore.query.parser import EVERY_PAGE, exclusion, sites_of
from webcore.query.phrases import phrase_of, word_sequence
from webcore.query.syntax import Token, lex
from webcore.query.tree import MAX_WORDS, Clause, Lookup, Phrase, Query, Role, Word, coverage, idf
from webcore.terms.labels import label_keys

OPTIONAL_WEIGHT = 0.15  # of a function word, beside its idf
PART_WEIGHT = 0.5  # of each word of a compound
PAIR_TERM_WEIGHT = 0.7  # of each joined pair in a longer compound
MAX_COUNTED = 256  # distinct words of a pasted text; the most telling of these are searched
MAX_PROXIMITY_PAGES = 20_000

_MAX_CORRECTED = 6  # words of one query
_CANDIDATES = 25  # for one word, whose cost is worked out in full
_CLOSE_SCORE, _MAX_TRIALS = 3.0, 3  # of corrections between which the other words decide

Frequencies = dict[Phrase, Frequency]
_UNCOUNTED = Frequency(-1, -1)


@dataclass
class Plan:
    """A forgiving query, ready to send to the shards."""

    text: str  # what is searched for
    query: Query
    shards: list[ServedShard]  # that have any of the words; none if no page can match
    # Each word that is not optional, with its place in `query.words`; None if no page has it.
    wanted: list[tuple[str, int | None]]
    ignored: list[str]
    # The words that no page spells as typed, and how many pages have each in another form.
    typo_suspects: dict[str, int]
    prose: str  # the text less its operators, to embed; empty if its meaning is of no use

    def missing(self, present: int) -> list[str]:
        return [text for text, n in self.wanted if n is None or not present >> n & 1]


async def plan(scatter: ScatterGather, text: str) -> Plan | None:
    """None if the text has no word to look for."""
    tokens, vocabulary = lex(text, prose=True), scatter.served.vocabulary
    words = analyse(tokens, vocabulary, scatter.settings.synonyms)
    if not words:
        return None
    kept = set(islice(dict.fromkeys(word.text for word in words), MAX_COUNTED))
    words = [word for word in words if word.text in kept or word.role == Role.STRICT]
    counts = await _frequencies(scatter, _phrases(words, len(tokens) <= LONG_QUERY))
    return _planned(scatter, text, tokens, words, counts)


def _phrases(words: list[QueryWord], spellings: bool) -> Iterable[Phrase]:
    for word in words:
        yield from word.variants
        yield from map(literal, word.pair_terms)
        yield from _phrases(word.parts, spellings)
        if spellings and _is_correctable(word):
            yield literal(word.text)


def _is_correctable(word: QueryWord) -> bool:
    is_plain = word.role == Role.WANTED and len(word.words) == 1 and not word.has_synonyms
    return is_plain and bool(CORRECTABLE.fullmatch(word.text))


async def _frequencies(scatter: ScatterGather, phrases: Iterable[Phrase]) -> Frequencies:
    lost, vocabulary = frozenset(scatter.lost), scatter.served.vocabulary
    cache = vocabulary.frequencies((scatter.settings.hidden, lost))
    found = {phrase: cache.get(phrase, _UNCOUNTED) for phrase in phrases}
    if not (new := [phrase for phrase, frequency in found.items() if frequency is _UNCOUNTED]):
        return found
    asked = {
        shard: some
        for shard in scatter.served.shards
        if (some := [phrase for phrase in new if vocabulary.may_hold(shard.name, phrase)])
    }
    replies = await scatter.ask(
        asked, lambda shards: CountPages({each.name: asked[each] for each in shards}), PageCounts
    )
    counted = dict.fromkeys(new, Frequency())
    for shard, reply in replies.items():
        for phrase, (own, anywhere) in zip(asked[shard], reply.counts, strict=True):
            if anywhere:
                before = counted[phrase]
                shards = before.shards | {shard.name}
                counted[phrase] = Frequency(before.own + own, before.anywhere + anywhere, shards)
    if scatter.lost == lost:
        cache |= counted
    return found | counted


def _planned(
    scatter: ScatterGather,
    text: str,
    tokens: list[Token],
    typed: list[QueryWord],
    counts: Frequencies,
) -> Plan:
    served, vocabulary = scatter.served, scatter.served.vocabulary
    main: list[QueryWord] = []
    extra: list[tuple[QueryWord, float]] = []
    for word in typed:
        if word.parts and not any(counts[each].anywhere for each in word.variants):
            main += word.parts
        else:
            main.append(word)
            extra += [(part, PART_WEIGHT) for part in word.parts]
        pairs = (QueryWord(each, Role.OPTIONAL, {literal(each): 1.0}) for each in word.pair_terms)
        extra += [(pair, PAIR_TERM_WEIGHT) for pair in pairs]

    def weighed(word: QueryWord, role: Role, scale: float) -> Word | None:
        return _weighed(word, role, scale, counts, vocabulary.pages)

    repeats = Counter(word.text for word in main)
    distinct = {word.text: word for word in sorted(main, key=lambda word: word.role)}
    weighted = {
        name: weighed(word, word.role, repeats[name] * (1.0 if word.role else OPTIONAL_WEIGHT))
        for name, word in distinct.items()
    }
    for word, scale in extra:
        weighted.setdefault(word.text, weighed(word, Role.OPTIONAL, scale))
    known = {name: word for name, word in weighted.items() if word}
    by_importance = sorted(known, key=lambda name: (-known[name].role, -known[name].weight, name))
    places = {name: place for place, name in enumerate(by_importance[:MAX_WORDS])}
    words = tuple(known[name] for name in places)
    is_hopeless = any(w.role == Role.STRICT and name not in known for name, w in distinct.items())
    if is_hopeless or not any(word.role for word in words):
        words = ()

    searched = [each for each in tokens if each.kind in ("word", "phrase")]
    plain = " ".join(each.text for each in searched if not each.negated)
    ignored = [name for name in repeats if not distinct[name].role]
    excluded = (_exclusion(scatter, each) for each in searched if each.negated)
    rarest = min((counts[word.variants[0]].anywhere for word in words if word.role), default=0)
    in_a_row = len(tokens) <= LONG_QUERY and "*" not in plain and rarest <= MAX_PROXIMITY_PAGES
    phrase = phrase_of(word_sequence(plain), frozenset(ignored)) if in_a_row else None
    query = Query(
        EVERY_PAGE,
        tuple(each for each in excluded if each),
        sites_of(tokens, False, served.domain_names),
        sites_of(tokens, True, served.domain_names),
        phrase and replace(phrase, lookup=Lookup.FORMS, highlights=()),
        label_keys(plain, vocabulary.stop),
        adjacent_words=_adjacent_words(main, {name: known[name] for name in places}, counts),
        words=words,
    )
    holding = {name for w in words if w.role for each in w.variants for name in counts[each].shards}
    return Plan(
        text=text,
        query=query,
        shards=[shard for shard in served.within(query.within) if shard.name in holding],
        wanted=[
            (name, places.get(name))
            for name in repeats
            if distinct[name].role and (name in places or name not in known)
        ],
        ignored=ignored,
        typo_suspects={
            name: max(counts[each].anywhere for each in word.variants)
            for name, word in distinct.items()
            if _is_correctable(word) and not counts.get(literal(name), _UNCOUNTED).anywhere
        },
        prose="" if is_hopeless or re.search(r"\w\*", plain) else plain,
    )


def _weighed(
    word: QueryWord, role: Role, scale: float, counts: Frequencies, pages: int
) -> Word | None:
    known = {phrase: boost for phrase, boost in word.variants.items() if counts[phrase].anywhere}
    known = {phrase: boost for phrase, boost in known.items() if boost > FOLDED_ACRONYM} or known
    if not known:
        return None
    own = max(counts[phrase].own for phrase in known)
    having = own or max(counts[phrase].anywhere for phrase in known)
    if not role and 2 * having > pages:
        return None  # it would cost the most time, and change the least
    most = max(known.values())
    boosts = tuple(boost / most for boost in known.values())
    return Word(tuple(known), boosts, role, scale * idf(having, pages), not own)


def _adjacent_words(
    main: list[QueryWord], known: dict[str, Word], counts: Frequencies
) -> tuple[Word, ...]:
    pairs = {}
    for both in pairwise(main):
        words = [known[each.text] for each in both if each.text in known and len(each.words) == 1]
        if len(words) == 2 and (len(main) <= 3 or all(word.role for word in words)):  # noqa: SIM102
            if min(counts[word.variants[0]].anywhere for word in words) <= MAX_PROXIMITY_PAGES:
                phrase = forms(*(each.text for each in both))
                weight = sum(word.weight for word in words) / 2
                pairs[phrase] = Word((phrase,), (1.0,), Role.OPTIONAL, weight)
    return tuple(islice(pairs.values(), MAX_WORDS))


def _exclusion(scatter: ScatterGather, token: Token) -> Clause | None:
    vocabulary = scatter.served.vocabulary
    as_exact = exclusion(token, vocabulary.stop) if token.kind == "word" else None
    return as_exact or strict_phrase(token.text, vocabulary)


async def correction(scatter: ScatterGather, typed: Plan, eager: bool = False) -> Plan | None:
    """The plan for the text with its typos corrected, or None if it has none.

    With `eager`, a correctly spelt word that no page has counts as a typo too.
    """
    languages, suspects = (
        scatter.served.vocabulary.languages,
        list(typed.typo_suspects)[:_MAX_CORRECTED],
    )
    if not suspects or scatter.lost:  # a word may be unknown only because its worker is silent
        return None
    with scatter.paused():
        await asyncio.to_thread(typos.load_word_lists, languages)
    replies = await scatter.ask(scatter.served.shards, Correct(suspects, True), Candidates)
    choices: dict[str, list[tuple[str, float]]] = {}
    for place, word in enumerate(suspects):
        pages = _nearest(each for reply in replies.values() for each in reply.lists[place])
        if scores := typos.corrections(word, pages, typed.typo_suspects[word], languages, eager):
            best = max(scores.values())
            choices[word] = [each for each in scores.items() if each[1] >= best - _CLOSE_SCORE]
    return await _best_correction(scatter, typed, choices) if choices and not scatter.lost else None


def _nearest(candidates: Iterable[Candidate]) -> dict[str, int]:
    """The pages of the terms that are fewest edits away, or else commonest."""
    pages: Counter[str] = Counter()
    edits = {}
    for each in candidates:
        pages[each.term] += each.pages
        edits[each.term] = -each.score
    nearest = sorted(pages, key=lambda term: (edits[term] - math.log(pages[term]) / 10, term))
    return {term: pages[term] for term in nearest[:_CANDIDATES] if term == term.lower()}


async def _best_correction(
    scatter: ScatterGather, typed: Plan, choices: dict[str, list[tuple[str, float]]]
) -> Plan | None:
    """Of corrections that are nearly as likely, the first that some page has with the rest."""
    tokens = [
        each for each in lex(typed.text, prose=True) if each.kind == "word" and not each.negated
    ]
    trials = sorted(
        product(*(each[:_MAX_TRIALS] for each in choices.values())),
        key=lambda chosen: -sum(score for _, score in chosen),
    )[: _MAX_TRIALS if len(typed.wanted) > 1 else 1]
    plans = []
    for chosen in trials:
        changes = dict(zip(choices, (term for term, _ in chosen), strict=True))
        if trial := await plan(scatter, rewritten(typed.text, tokens, changes)):
            plans.append(trial)
            if len(trials) == 1 or await _some_page_has_every_known_word(scatter, trial):
                return trial
    return plans[0] if plans else None


async def _some_page_has_every_known_word(scatter: ScatterGather, trial: Plan) -> bool:
    query = replace(trial.query, min_coverage=coverage(trial.query.words))
    found = await scatter.ask(trial.shards, QueryPhase(query, "pagerank", 0, 0), QueryResult)
    return any(each.counts for each in found.values())
