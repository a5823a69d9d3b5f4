"""Executes a searcher's request on one shard.

A search has two phases. The query phase counts the matches and returns the best hits; once the
searcher has merged all shards' hits, the fetch phase makes snippets for those that are shown.
"""

import numpy as np

from rankworker.index.forgiving import ForgivingMatch, count_pages
from rankworker.index.matching import Matcher
from rankworker.index.reader import Index
from rankworker.index.relevance import PREFERRED_SHARE, relevance_parts
from rankworker.index.snippets import excerpts
from rankworker.index.statistics import bloom_filter
from rankworker.index.vocabulary import completions, corrections, distinctive_terms
from webcore.arrays import Array, Floats, Ints
from webcore.errors import StorageError
from webcore.messages.search import (
    FACETS,
    Candidates,
    Complete,
    Correct,
    CountPages,
    DistinctiveTerms,
    FetchPhase,
    FetchResult,
    Hit,
    IndexSummary,
    OpenIndex,
    OpenVectors,
    PageCounts,
    QueryPhase,
    QueryResult,
    ShardRequest,
    ShardResult,
    Sort,
    VectorsSummary,
)
from webcore.query.tree import Filters
from webcore.records import FILE_TYPES
from webcore.terms.stemming import filter_keys


def execute(index: Index, shard: str, request: ShardRequest) -> ShardResult:
    match task := request.task:
        case QueryPhase():
            return query_phase(index, task, request.hidden)
        case FetchPhase():
            return FetchResult(excerpts(Matcher(index), task.query, task.pages[shard]))
        case Complete():
            return Candidates([completions(index, task, request.hidden)])
        case Correct():
            return Candidates(
                [corrections(index, word, request.hidden, task.forgiving) for word in task.words]
            )
        case CountPages():
            phrases = task.phrases[shard]
            return PageCounts([count_pages(index, each, request.hidden) for each in phrases])
        case DistinctiveTerms():
            return Candidates(distinctive_terms(index, task.groups))
        case OpenVectors():
            try:
                return VectorsSummary(index.vectors.model if index.vectors_path.exists() else "")
            except StorageError as error:
                return VectorsSummary(problem=str(error))
        case OpenIndex():
            index.visible(request.hidden)  # so that the first query need not
            return IndexSummary(
                index.statistics.term_filter.tobytes(),
                bloom_filter(filter_keys(index.forms.keys)).tobytes(),
                index.languages,
                index.statistics.pages,
                index.has_auxiliary_terms,
            )


_DECIMALS = 9  # so that the last bit of a sum decides no order


def query_phase(index: Index, task: QueryPhase, hidden: tuple[str, ...]) -> QueryResult:
    matcher, query = Matcher(index), task.query
    forgiving = ForgivingMatch(matcher, query, hidden) if query.is_forgiving else None
    matches = forgiving.matches() if forgiving else matcher.matches(query, hidden)
    counts, facets, pages = (
        _filter(index, matches, task.filters) if len(matches) else ({}, {}, matches)
    )
    if not len(pages) and forgiving and query.min_coverage and len(forgiving.candidates):
        *_, passing = _filter(index, forgiving.candidates, task.filters)
        return QueryResult(counts, facets, best_coverage=forgiving.best_coverage(passing))
    if task.start >= min(task.stop, len(pages)):
        return QueryResult(counts, facets)

    parts: dict[str, Array]
    places: Ints
    if task.order == "pagerank":
        pages = pages[: task.stop]
        places, keys = np.arange(task.start, len(pages)), np.zeros(len(pages))
        parts = {"pagerank": index.scores[pages]} if task.explain else {}
    else:
        if task.order == "date":
            parts = {"date": index.metadata.dates[pages].astype(np.float64)}
        else:
            parts = forgiving.parts(pages) if forgiving else relevance_parts(matcher, query, pages)
            if task.prefer is not None:
                preferred = index.domains[pages] == task.prefer
                parts["preferred"] = sum(parts.values()) * PREFERRED_SHARE * preferred
        keys = np.round(sum(parts.values()), _DECIMALS)
        places = _highest(keys, task.stop)[task.start :]
    hits = [
        _hit(
            index,
            page,
            key,
            _explanation(parts, place, task.order) if task.explain else None,
            forgiving.present.item(page) if forgiving else 0,
        )
        for place, page, key in zip(
            places.tolist(), pages[places].tolist(), keys[places].tolist(), strict=True
        )
    ]
    if task.with_vectors and query.meaning:
        vectors = [index.vectors.nearest(hit.page, query.meaning.vector).vector for hit in hits]
        return QueryResult(counts, facets, hits, vectors=vectors)
    fetched = [hit.page for hit in hits] if len(hits) <= task.fetch_up_to else []
    return QueryResult(counts, facets, hits, excerpts(matcher, query, fetched))


def _filter(
    index: Index, pages: Ints, filters: Filters
) -> tuple[dict[int, int], dict[str, dict[str, int]], Ints]:
    """The counts by domain, the other facets, and the pages that pass."""
    masks = index.metadata.passing(filters, pages)
    if filters.domains:
        masks["domain"] = index.in_domains(filters.domains)[pages]

    def passing(but: str = "") -> Ints:
        others = [mask for facet, mask in masks.items() if facet != but]
        return pages[np.logical_and.reduce(others)] if others else pages

    facets = {facet: index.metadata.count(facet, passing(facet)) for facet in FACETS}
    return _counts(index, passing("domain")), facets, passing()


def _counts(index: Index, pages: Ints) -> dict[int, int]:
    if len(index.domain_numbers) == 1:
        return {index.domain_numbers[0]: len(pages)} if len(pages) else {}
    counts = np.bincount(index.domains[pages])
    present = counts.nonzero()[0]
    return dict(zip(present.tolist(), counts[present].tolist(), strict=True))


def _highest(values: Floats, count: int) -> Ints:
    """The places of the `count` highest values. Of equal ones, the earlier comes first."""
    if len(values) <= 8 * count:
        return (-values).argsort(kind="stable")[:count]
    places: Ints = (values >= np.partition(values, -count)[-count]).nonzero()[0]
    return places[(-values[places]).argsort(kind="stable")[:count]]


def _explanation(parts: dict[str, Floats], place: int, order: Sort) -> dict[str, float]:
    values = {name: float(each[place]) for name, each in parts.items()}
    return {k: round(v, _DECIMALS) for k, v in values.items()} if order == "relevance" else values


def _hit(
    index: Index, page: int, key: float, explanation: dict[str, float] | None, present: int
) -> Hit:
    metadata = index.metadata
    return Hit(
        page,
        index.urls[page],
        index.titles[page],
        index.domains.item(page),
        index.scores.item(page),
        key,
        explanation,
        FILE_TYPES[metadata.types.item(page)],
        metadata.dates.item(page),
        metadata.tags[metadata.languages.item(page)],
        present,
    )
