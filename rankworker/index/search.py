"""Executes a searcher's request on one shard.

A search has two phases. The query phase counts the matches and returns the best hits; once the
searcher has merged all shards' hits, the fetch phase makes snippets for those that are shown.
"""

import numpy as np

from rankworker.index.matching import Matcher
from rankworker.index.reader import Index
from rankworker.index.relevance import relevance_parts
from rankworker.index.snippets import excerpts
from rankworker.index.vocabulary import completions, corrections, distinctive_terms
from webcore.arrays import Floats, Ints
from webcore.messages.search import (
    Candidates,
    Complete,
    Correct,
    DistinctiveTerms,
    FetchPhase,
    FetchResult,
    Hit,
    OpenIndex,
    QueryPhase,
    QueryResult,
    ShardRequest,
    ShardResult,
    TermFilter,
)


def execute(index: Index, shard: str, request: ShardRequest) -> ShardResult:
    match task := request.task:
        case QueryPhase():
            return query_phase(index, task, request.hidden)
        case FetchPhase():
            return FetchResult(excerpts(Matcher(index), task.query, task.pages[shard]))
        case Complete():
            return Candidates([completions(index, task, request.hidden)])
        case Correct():
            return Candidates([corrections(index, word, request.hidden) for word in task.words])
        case DistinctiveTerms():
            return Candidates(distinctive_terms(index, task.groups))
        case OpenIndex():
            index.visible(request.hidden)  # so that the first query need not
            return TermFilter(index.statistics.term_filter.tobytes())


_DECIMALS = 9  # so that the last bit of a sum decides no order


def query_phase(index: Index, task: QueryPhase, hidden: tuple[str, ...]) -> QueryResult:
    matcher = Matcher(index)
    pages = matcher.matches(task.query, hidden)
    if not len(pages):
        return QueryResult({}, [], [])
    counts = _counts(index, pages)
    if task.domains:
        pages = pages[index.in_domains(task.domains)[pages]]
    if task.start >= min(task.stop, len(pages)):
        return QueryResult(counts, [], [])
    if task.order == "relevance":
        hits = _most_relevant(matcher, task, pages)
    else:
        chosen = pages[task.start : task.stop].tolist()
        scores = index.scores.data
        hits = [
            _hit(index, page, 0.0, {"pagerank": scores[page]} if task.explain else None)
            for page in chosen
        ]
    fetched = [hit.page for hit in hits] if len(hits) <= task.fetch_up_to else []
    return QueryResult(counts, hits, excerpts(matcher, task.query, fetched))


def _counts(index: Index, pages: Ints) -> dict[int, int]:
    if len(index.domain_numbers) == 1:
        return {index.domain_numbers[0]: len(pages)}
    counts = np.bincount(index.domains[pages])
    present = counts.nonzero()[0]
    return dict(zip(present.tolist(), counts[present].tolist(), strict=True))


def _most_relevant(matcher: Matcher, task: QueryPhase, pages: Ints) -> list[Hit]:
    parts = relevance_parts(matcher, task.query, pages)
    totals = np.round(sum(parts.values()), _DECIMALS)
    places = _highest(totals, task.stop)[task.start :]
    chosen = zip(places.tolist(), pages[places].tolist(), totals[places].tolist(), strict=True)
    return [
        _hit(matcher.index, page, total, _explanation(parts, place) if task.explain else None)
        for place, page, total in chosen
    ]


def _highest(values: Floats, count: int) -> Ints:
    """The places of the `count` highest values. Of equal ones, the earlier comes first."""
    if len(values) <= 8 * count:
        return (-values).argsort(kind="stable")[:count]
    places: Ints = (values >= np.partition(values, -count)[-count]).nonzero()[0]
    return places[(-values[places]).argsort(kind="stable")[:count]]


def _explanation(parts: dict[str, Floats], place: int) -> dict[str, float]:
    return {name: round(float(values[place]), _DECIMALS) for name, values in parts.items()}


def _hit(index: Index, page: int, relevance: float, explanation: dict[str, float] | None) -> Hit:
    domain, score = index.domains.item(page), index.scores.item(page)
    return Hit(page, index.urls[page], index.titles[page], domain, score, relevance, explanation)
