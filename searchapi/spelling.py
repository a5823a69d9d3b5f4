"""Did you mean: the query with its unknown words replaced by the index's nearest."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice, product

from searchapi.scatter_gather import ScatterGather
from webcore.errors import UsageError
from webcore.messages.search import Candidate, Candidates, Correct, QueryPhase, QueryResult
from webcore.query.syntax import Token, lex
from webcore.query.tree import Phrase, Query
from webcore.terms.folding import fold
from webcore.terms.tokeniser import split_words

CORRECTABLE = re.compile(r"(?=[^\W\d])\w{3,40}")
_SHORTEST = 3
_MAX_WORDS = 8
_CHOICES_PER_WORD = 3
_MAX_TRIALS = 4


async def did_you_mean(scatter: ScatterGather, text: str) -> str | None:
    """Only a query that finds something is offered."""
    items = [
        item
        for item in lex(text)
        if item.kind in ("word", "phrase") and not item.negated and "*" not in item.text
    ]
    typed = dict.fromkeys(word for item in items for word in split_words(fold(item.text))[0])
    words = [w for w in typed if w not in scatter.served.stop and CORRECTABLE.fullmatch(w)]
    if not 0 < len(words) <= _MAX_WORDS:
        return None
    replies = (await scatter.ask(scatter.served.shards, Correct(words), Candidates)).values()
    choices = [
        _choices(word, (candidate for reply in replies for candidate in reply.lists[place]))
        or _splits(scatter, word)
        or [word]
        for place, word in enumerate(words)
    ]
    for chosen in islice(product(*choices), _MAX_TRIALS):
        changes = {old: new for old, new in zip(words, chosen, strict=True) if old != new}
        if changes and await _finds_something(scatter, trial := rewritten(text, items, changes)):
            return trial
    return None


def _choices(word: str, candidates: Iterable[Candidate]) -> list[str]:
    """The word if it is known; else the nearest terms, and of those the commonest."""
    pages: Counter[tuple[float, str]] = Counter()
    for each in candidates:
        pages[each.score, each.term] += each.pages
    ranked = [term for _, term in sorted(pages, key=lambda key: (-key[0], -pages[key], key[1]))]
    return [word] if word in ranked else ranked[:_CHOICES_PER_WORD]


def _splits(scatter: ScatterGather, word: str) -> list[str]:
    """The ways in which it may be two words that have run together, going by the term filters."""
    cuts = range(_SHORTEST, len(word) - _SHORTEST + 1)
    queries = (Query(Phrase((word[:cut], word[cut:]))) for cut in cuts)
    likely = zip(cuts, map(scatter.served.candidates, queries), strict=True)
    return [f"{word[:cut]} {word[cut:]}" for cut, shards in likely if shards][:_CHOICES_PER_WORD]


def rewritten(text: str, items: list[Token], changes: dict[str, str]) -> str:
    """`text`, with the words of these of its tokens replaced."""
    for item in reversed(items):
        words, gaps = split_words(fold(item.text))
        if not changes.keys().isdisjoint(words):
            corrected = "".join(map(str.__add__, gaps, [*(changes.get(w, w) for w in words), ""]))
            text = text[: item.start] + corrected + text[item.start + len(item.text) :]
    return text


async def _finds_something(scatter: ScatterGather, text: str) -> bool:
    try:
        query = scatter.parse(text).query
    except UsageError:  # the correction has taken it past a limit
        return False
    shards = scatter.served.candidates(query)
    found = await scatter.ask(shards, QueryPhase(query, "pagerank", 0, 0), QueryResult)
    return any(each.counts for each in found.values())
