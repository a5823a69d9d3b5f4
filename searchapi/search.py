"""A search: every shard's best pages, merged, and then snippets for those that are shown."""

from collections import Counter
from typing import NamedTuple

from searchapi.scatter_gather import ScatterGather
from searchapi.schema import Result, SearchRequest, SearchResponse
from searchapi.snapshot import ServedShard
from searchapi.spelling import did_you_mean
from webcore.messages.search import Excerpt, FetchPhase, FetchResult, Hit, QueryPhase, QueryResult
from webcore.query.parser import EVERY_PAGE, ParsedQuery
from webcore.query.syntax import by_parts
from webcore.query.tree import Query


class _RankedHit(NamedTuple):
    """A hit, with the key by which results are sorted. URLs are distinct."""

    negated_relevance: float
    negated_score: float
    url: str
    shard: ServedShard
    hit: Hit


async def search(scatter: ScatterGather, request: SearchRequest) -> SearchResponse:
    served, parsed = scatter.served, scatter.parse(request.query)
    domains = served.numbers_of(request.domains)
    counts: Counter[int] = Counter()
    results: list[Result] = []
    notice = _notice(parsed)
    if not parsed.is_empty:
        counts, results = await _run(scatter, request, parsed.query, domains)
    if not (counts or parsed.is_empty or scatter.lost) and (
        (parts := by_parts(request.query)) != request.query
    ):
        loosened = scatter.parse(parts)
        if not loosened.is_empty:
            counts, results = await _run(scatter, request, loosened.query, domains)
        if counts:
            parsed, notice = loosened, "No page has the whole name. These have all of its parts."
    if not (counts or parsed.is_empty) and await _site_is_empty(scatter, parsed.query):
        notice = "No page is in that site. After site: comes a domain's name, a host or a folder."
    total = sum(counts[domain] for domain in domains) if domains else counts.total()
    # A word may be unknown only because its worker is silent.
    misspelt = not (counts or parsed.is_empty or scatter.lost)
    return SearchResponse(
        query=request.query,
        order=request.order,
        total=total,
        offset=request.offset,
        limit=request.limit,
        snapshot=served.number,
        partial=bool(scatter.lost),
        missing=scatter.missing,
        ignored=parsed.ignored,
        counts={served.domains[domain]: counts[domain] for domain in sorted(counts)},
        did_you_mean=await did_you_mean(scatter, request.query) if misspelt else None,
        notice=notice,
        results=results,
    )


async def _run(
    scatter: ScatterGather, request: SearchRequest, query: Query, domains: tuple[int, ...]
) -> tuple[Counter[int], list[Result]]:
    shards = scatter.served.candidates(query)
    skipped = request.offset if len(shards) == 1 else 0
    stop = request.offset + request.limit
    # A few hits are likely winners, and fetching them at once costs less than a second round trip.
    few = request.limit // max(len(shards), 1) if skipped == request.offset else 0
    task = QueryPhase(query, request.order, skipped, stop, domains, request.explain, few)
    found = await scatter.ask(shards, task, QueryResult)
    excerpts = {
        hit.url: excerpt
        for each in found.values()
        for hit, excerpt in zip(each.hits, each.excerpts, strict=False)
    }
    while True:
        winners = _merged(found)[request.offset - skipped : stop - skipped]
        excerpts |= await _fetch_phase(
            scatter, query, [w for w in winners if w.url not in excerpts]
        )
        if scatter.lost.isdisjoint(found):
            break
        found = {shard: each for shard, each in found.items() if shard not in scatter.lost}
    counts: Counter[int] = Counter()
    for each in found.values():
        for domain, count in each.counts.items():
            counts[domain] += count
    return counts, [_result(scatter, each.hit, excerpts[each.url]) for each in winners]


async def _site_is_empty(scatter: ScatterGather, query: Query) -> bool:
    if not query.within:
        return False
    listing = Query(EVERY_PAGE, within=query.within)
    task = QueryPhase(listing, "pagerank", 0, 1, (), False, 0)
    found = await scatter.ask(scatter.served.candidates(listing), task, QueryResult)
    return not (scatter.lost or any(each.hits for each in found.values()))


def _merged(found: dict[ServedShard, QueryResult]) -> list[_RankedHit]:
    return sorted(
        _RankedHit(-hit.relevance, -hit.score, hit.url, shard, hit)
        for shard, each in found.items()
        for hit in each.hits
    )


async def _fetch_phase(
    scatter: ScatterGather, query: Query, places: list[_RankedHit]
) -> dict[str, Excerpt]:
    hits: dict[ServedShard, list[Hit]] = {}
    for place in places:
        hits.setdefault(place.shard, []).append(place.hit)

    def task(shards: list[ServedShard]) -> FetchPhase:
        return FetchPhase(
            query, {shard.name: [hit.page for hit in hits[shard]] for shard in shards}
        )

    fetched = await scatter.ask(hits, task, FetchResult)
    return {
        hit.url: excerpt
        for shard, each in fetched.items()
        for hit, excerpt in zip(hits[shard], each.excerpts, strict=True)
    }


def _result(scatter: ScatterGather, hit: Hit, excerpt: Excerpt) -> Result:
    return Result(
        hit.url,
        hit.title,
        scatter.served.domains[hit.domain],
        hit.score,
        excerpt.snippet,
        excerpt.matches,
        excerpt.title_matches,
        hit.explanation,
    )


def _notice(parsed: ParsedQuery) -> str | None:
    if not parsed.is_empty:
        return None
    if parsed.ignored:
        return "The query has only stop words, which are too common to search for. Add another."
    if parsed.query.excluded or parsed.query.outside:
        return "The query only says what to leave out. Add a word to look for."
    return "The query has no word to look for."
