"""Labels for groups of pages: the terms that most of a group has and few other pages do."""

import re
from collections import Counter
from collections.abc import Iterable

from searchapi.scatter_gather import ScatterGather
from webcore.errors import QuadrankError
from webcore.messages.search import Candidate, Candidates, DistinctiveTerms, ShardFailure
from webcore.wire.client import SLOW
from webcore.wire.cluster import together

_WORD = re.compile(r"[^\W_]+")


async def distinctive_terms(
    scatter: ScatterGather, groups: list[list[str]], count: int
) -> list[list[str]]:
    scatter.require_whole()
    replies = await together(
        replica.stream.ask_slow(scatter.request([shard], DistinctiveTerms(groups)), SLOW)
        for shard in scatter.served.shards
        if (replica := shard.best_replica(0))
    )
    lists = []
    for (outcome,) in replies:
        if isinstance(outcome, ShardFailure):
            raise QuadrankError(outcome.message)
        if isinstance(outcome, Candidates):
            lists.append(outcome.lists)
    return [
        _best((candidate for each in lists for candidate in each[group]), count)
        for group in range(len(groups))
    ]


def _best(candidates: Iterable[Candidate], count: int) -> list[str]:
    """No word is used twice, alone or in a compound."""
    pages: Counter[str] = Counter()
    idf = {}
    for each in candidates:
        pages[each.term] += each.pages
        idf[each.term] = each.score
    chosen: list[str] = []
    used: set[str] = set()
    for term in sorted(pages, key=lambda t: (-(pages[t] ** 2) * idf[t], len(t), t)):
        if len(chosen) < count and used.isdisjoint(words := _WORD.findall(term)):
            chosen.append(term)
            used.update(words)
    return chosen
