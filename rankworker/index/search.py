"""Executes a searcher's request on one shard: on each of its segments, and then adds up.

A search has two phases. The query phase counts the matches and returns the best hits; once the
searcher has merged all shards' hits, the fetch phase makes snippets for those that are shown.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from rankworker.index.blocks import MAX_PAGES
from rankworker.index.forgiving import ForgivingMatch, count_pages
from rankworker.index.matching import Matcher
from rankworker.index.reader import ShardIndex
from rankworker.index.relevance import PREFERRED_SHARE, relevance_parts
from rankworker.index.segment import Segment
from rankworker.index.snippets import excerpts
from rankworker.index.vocabulary import completions, corrections, distinctive_terms
from webcore.arrays import Array, Floats, Ints
from webcore.errors import NoSnapshotError, StorageError
from webcore.messages.search import (
    FACETS,
    Candidate,
    Candidates,
    Complete,
    Correct,
    CountPages,
    DistinctiveTerms,
    Excerpt,
    FetchPhase,
    FetchResult,
    Hit,
    OpenIndex,
    OpenUpdates,
    OpenVectors,
    PageCounts,
    QueryPhase,
    QueryResult,
    ReadPages,
    ShardRequest,
    ShardResult,
    Sort,
    StoredPage,
    StoredPages,
    VectorsSummary,
)
from webcore.patterns import spelling_key
from webcore.query.parser import EVERY_PAGE
from webcore.query.tree import Filters, Query
from webcore.records import FILE_TYPES

_DECIMALS = 9  # so that the last bit of a sum decides no order
_TEXT_BYTES = 100_000  # a page's text is returned in parts, which end with the block that has this


def execute(index: ShardIndex, shard: str, request: ShardRequest) -> ShardResult:
    """Once a request has met damage, every later one fails too."""
    if index.damage:
        raise StorageError(index.damage)
    try:
        return _execute(index, shard, request)
    except StorageError as error:
        index.damage = str(error)
        raise


def _execute(index: ShardIndex, shard: str, request: ShardRequest) -> ShardResult:
    segments, hidden = index.segments, request.hidden
    match task := request.task:
        case QueryPhase():
            return query_phase(index, task, hidden)
        case FetchPhase():
            matchers = {each.number: Matcher(each) for each in segments}
            return FetchResult(_excerpts(matchers, task.query, task.pages[shard]))
        case Complete():
            return _joined([[completions(each, task, hidden)] for each in segments])
        case Correct():
            words, forgiving = task.words, task.forgiving
            return _joined(
                [[corrections(s, w, hidden, forgiving) for w in words] for s in segments]
            )
        case CountPages():
            found = ([count_pages(s, p, hidden) for s in segments] for p in task.phrases[shard])
            return PageCounts(
                [(sum(n for n, _ in each), sum(n for _, n in each)) for each in found]
            )
        case DistinctiveTerms():
            return _joined([distinctive_terms(each, task.groups) for each in segments])
        case ReadPages():
            return StoredPages([page for s in segments for page in _read_pages(s, task, hidden)])
        case OpenVectors():
            try:
                return VectorsSummary(index.vectors_model())
            except StorageError as error:
                return VectorsSummary(problem=str(error))
        case OpenIndex():
            index.prepare(hidden)  # so that the first query need not
            return index.summary()
        case OpenUpdates():
            return index.updates_summary()


def _joined(by_segment: list[list[list[Candidate]]]) -> Candidates:
    """The searcher adds up a term's counts, as it does those of shards."""
    return Candidates([[*chain(*lists)] for lists in zip(*by_segment, strict=True)])


def _read_pages(segment: Segment, task: ReadPages, hidden: tuple[str, ...]) -> Iterator[StoredPage]:
    visible = segment.visible(hidden)
    for url in task.urls:
        for page in np.flatnonzero(segment.url_keys == spelling_key(url)).tolist():
            if visible is None or visible[page]:
                (excerpt,) = excerpts(Matcher(segment), Query(EVERY_PAGE), [page])
                text = (
                    ([], True) if task.text_from is None else _text(segment, page, task.text_from)
                )
                yield StoredPage(url, _hit(segment, page, 0.0, None, 0), excerpt.snippet, *text)


def _text(segment: Segment, page: int, skip: int) -> tuple[list[str], bool]:
    title, end = segment.page_block_starts[page : page + 2].tolist()
    blocks, size = list[str](), 0
    for block in segment.page_blocks[title + 1 + skip : end].tolist():
        if size >= _TEXT_BYTES:
            return blocks, True
        blocks.append(segment.texts.read(block, 0, length := segment.texts.size(block)))
        size += length
    return blocks, False


def query_phase(index: ShardIndex, task: QueryPhase, hidden: tuple[str, ...]) -> QueryResult:
    matchers = {each.number: Matcher(each) for each in index.segments}
    start = task.start if len(matchers) == 1 else 0
    found = [_query_segment(each, task, start, hidden) for each in matchers.values()]
    if len(matchers) == 1:
        (result,) = found
    else:
        result = _merged(found, task.start, task.stop)
    pages, meaning = [hit.page for hit in result.hits], task.query.meaning
    if task.with_vectors and meaning:
        for number, page in (divmod(each, MAX_PAGES) for each in pages):
            result.vectors.append(matchers[number].segment.nearest(page, meaning.vector).vector)
    elif 0 < len(pages) <= task.fetch_up_to:
        result.excerpts.extend(_excerpts(matchers, task.query, pages))
    return result


def _merged(found: Sequence[QueryResult], start: int, stop: int) -> QueryResult:
    counts: dict[int, int] = {}
    facets: dict[str, dict[str, int]] = {}
    hits: list[Hit] = []
    for each in found:
        hits += each.hits
        for domain, count in each.counts.items():
            counts[domain] = counts.get(domain, 0) + count
        for facet, values in each.facets.items():
            if (totals := facets.setdefault(facet, values)) is not values:
                for value, count in values.items():
                    totals[value] = totals.get(value, 0) + count
    hits.sort(key=lambda hit: (-hit.sort_key, -hit.score, hit.url))
    best_coverage = max(each.best_coverage for each in found)
    return QueryResult(counts, facets, hits[start:stop], best_coverage=best_coverage)


def _excerpts(matchers: dict[int, Matcher], query: Query, pages: list[int]) -> list[Excerpt]:
    by_segment: dict[int, list[int]] = {}
    for page in pages:
        by_segment.setdefault(page // MAX_PAGES, []).append(page)
    if not by_segment.keys() <= matchers.keys():
        raise NoSnapshotError("a segment has been merged since the query phase")
    made: dict[int, Excerpt] = {}
    for number, some in by_segment.items():
        found = excerpts(matchers[number], query, [page % MAX_PAGES for page in some])
        made.update(zip(some, found, strict=True))
    return [made[page] for page in pages]


def _query_segment(
    matcher: Matcher, task: QueryPhase, start: int, hidden: tuple[str, ...]
) -> QueryResult:
    segment, query = matcher.segment, task.query
    forgiving = ForgivingMatch(matcher, query, hidden) if query.is_forgiving else None
    matches = forgiving.matches() if forgiving else matcher.matches(query, hidden)
    counts, facets, pages = (
        _filter(segment, matches, task.filters) if len(matches) else ({}, {}, matches)
    )
    if not len(pages) and forgiving and query.min_coverage and len(forgiving.candidates):
        *_, passing = _filter(segment, forgiving.candidates, task.filters)
        return QueryResult(counts, facets, best_coverage=forgiving.best_coverage(passing))
    if start >= min(task.stop, len(pages)):
        return QueryResult(counts, facets)

    parts: dict[str, Array]
    if task.order == "pagerank":
        places = _best(segment, pages, None, task.stop)[start:]
        parts = {"pagerank": segment.scores[pages]} if task.explain else {}
        keys = [0.0] * len(places)
    else:
        if task.order == "date":
            parts = {"date": segment.metadata.dates[pages].astype(np.float64)}
        else:
            parts = forgiving.parts(pages) if forgiving else relevance_parts(matcher, query, pages)
            if task.prefer is not None:
                preferred = segment.domains[pages] == task.prefer
                parts["preferred"] = sum(parts.values()) * PREFERRED_SHARE * preferred
        totals = np.round(sum(parts.values()), _DECIMALS)
        places = _best(segment, pages, totals, task.stop)[start:]
        keys = totals[places].tolist()
    hits = [
        _hit(
            segment,
            page,
            key,
            _explanation(parts, place, task.order) if task.explain else None,
            forgiving.present.item(page) if forgiving else 0,
        )
        for place, page, key in zip(places.tolist(), pages[places].tolist(), keys, strict=True)
    ]
    return QueryResult(counts, facets, hits)


def _filter(
    segment: Segment, pages: Ints, filters: Filters
) -> tuple[dict[int, int], dict[str, dict[str, int]], Ints]:
    """The counts by domain, the other facets, and the pages that pass."""
    masks = segment.metadata.passing(filters, pages)
    if filters.domains:
        masks["domain"] = segment.in_domains(filters.domains)[pages]

    def passing(but: str = "") -> Ints:
        others = [mask for facet, mask in masks.items() if facet != but]
        return pages[np.logical_and.reduce(others)] if others else pages

    facets = {facet: segment.metadata.count(facet, passing(facet)) for facet in FACETS}
    return _counts(segment, passing("domain")), facets, passing()


def _counts(segment: Segment, pages: Ints) -> dict[int, int]:
    if len(segment.domain_numbers) == 1:
        return {segment.domain_numbers[0]: len(pages)} if len(pages) else {}
    counts = np.bincount(segment.domains[pages])
    present = counts.nonzero()[0]
    return dict(zip(present.tolist(), counts[present].tolist(), strict=True))


def _best(segment: Segment, pages: Ints, keys: Array | None, count: int) -> Ints:
    """The places of the first `count` of `pages`: by the highest key, and then by rank."""
    if keys is None:
        if segment.is_in_rank_order:
            return np.arange(min(count, len(pages)))
        keys = -segment.ranks.take(pages)
    if len(keys) <= 8 * count:
        places = np.arange(len(keys))
    else:
        places = (keys >= np.partition(keys, -count)[-count]).nonzero()[0]
        pages, keys = pages[places], keys[places]
    if segment.is_in_rank_order:
        return places[(-keys).argsort(kind="stable")[:count]]
    return places[np.lexsort((segment.ranks.take(pages), -keys))[:count]]


def _explanation(parts: dict[str, Floats], place: int, order: Sort) -> dict[str, float]:
    values = {name: float(each[place]) for name, each in parts.items()}
    return {k: round(v, _DECIMALS) for k, v in values.items()} if order == "relevance" else values


def _hit(
    segment: Segment, page: int, key: float, explanation: dict[str, float] | None, present: int
) -> Hit:
    metadata = segment.metadata
    return Hit(
        segment.number * MAX_PAGES + page,
        segment.urls[page],
        segment.titles[page],
        segment.domains.item(page),
        segment.scores.item(page),
        key,
        explanation,
        FILE_TYPES[metadata.types.item(page)],
        metadata.dates.item(page),
        metadata.tags[metadata.languages.item(page)],
        present,
    )
