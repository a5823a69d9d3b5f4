"""Completing the last word of what is being typed, so that the whole query finds something."""

import re
from collections import Counter

from msgspec.structs import replace

from searchapi import forgiving
from searchapi.scatter_gather import ScatterGather
from webcore.messages.search import Candidates, Complete
from webcore.query.phrases import phrase_of, word_sequence
from webcore.query.syntax import lex
from webcore.query.tree import coverage
from webcore.terms.folding import fold
from webcore.terms.tokeniser import AUXILIARY, joins, split_words

_SITE = "site:"
_COMPOUND = re.compile(r"\w[\W_]+\w")
_COMPOUND_HANDICAP = 4  # a word comes before a compound that is not on this many times the pages


async def suggestions(
    scatter: ScatterGather, text: str, limit: int, names: tuple[str, ...]
) -> list[str]:
    served = scatter.served
    domains = served.numbers_of(names)
    is_forgiving = scatter.settings.match == "forgiving"
    last = next(reversed(lex(text, is_forgiving)), None)
    if last is None or last.start + len(last.text) < len(text) or last.kind == "or":
        return []
    before, folded = text[: last.start], fold(last.text)
    if last.kind == "site" or folded == _SITE:
        before, begun = (text, "") if folded == _SITE else (before, folded)
        sites = [name for name in served.domains if fold(name).startswith(begun)]
        return [before + (f'"{name}"' if " " in name else name) for name in sites[:limit]]
    if not (prefix := _last_term(folded)):
        return []
    before += folded.removesuffix(prefix)
    plan = await forgiving.plan(scatter, before) if is_forgiving else None
    if plan and not set(split_words(fold(before))[0]) <= served.vocabulary.optional:
        context, candidates = (
            replace(plan.query, min_coverage=coverage(plan.query.words)),
            plan.shards,
        )
    else:
        context = scatter.parse(before).query
        candidates = served.candidates(context)
    shards = set(candidates).intersection(served.holding(domains))
    skipped = served.vocabulary.optional if is_forgiving else served.stop
    task = Complete(prefix, context, domains, *_term_before(before + prefix, skipped), is_forgiving)
    pages: Counter[str] = Counter()
    following: Counter[str] = Counter()
    for reply in (await scatter.ask(shards, task, Candidates)).values():
        for each in reply.lists[0]:
            term = each.term.removeprefix(AUXILIARY)
            if term == each.term or term in served.stop:
                pages[term] += each.pages
                following[term] += each.following
    terms = sorted(
        pages.keys() - split_words(fold(text[: last.start]))[0] - skipped,
        key=lambda term: (-_weight(term, following[term]), -_weight(term, pages[term]), term),
    )
    return [before + term for term in terms[:limit]]


def _term_before(text: str, stop: frozenset[str]) -> tuple[str, int]:
    """The last term but one, and its distance in words from the last."""
    phrase = phrase_of(word_sequence(text + "*"), stop)
    if phrase is None or len(phrase.terms) < 2:
        return "", 0
    return phrase.terms[-2], phrase.offsets[-1] - phrase.offsets[-2]


def _last_term(folded: str) -> str:
    """The beginning of a term with which `folded` ends: `path.jo` of `os.path.jo`."""
    words, gaps = split_words(folded)
    if not words:
        return ""
    if not gaps[-1] and len(words) > 1 and joins(words[-2], gaps[-2], words[-1]):
        return words[-2] + gaps[-2] + words[-1]
    return words[-1] + gaps[-1]


def _weight(term: str, pages: int) -> float:
    return pages / _COMPOUND_HANDICAP if _COMPOUND.search(term) else pages
