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


class _Place(NamedTuple):
    """Sorts as results do. No two have one URL."""

    negated_relevance: float
    negated_score: float
    url: str
    shard: ServedShard
    hit: Hit


async def answer(scatter: ScatterGather, question: SearchRequest) -> SearchResponse:
    served, meaning = scatter.served, scatter.parse(question.query)
    domains = served.numbers_of(question.domains)
    counts: Counter[int] = Counter()
    results: list[Result] = []
    notice = _notice(meaning)
    if not meaning.asks_nothing:
        counts, results = await _search(scatter, question, meaning.query, domains)
    if not (counts or meaning.asks_nothing or scatter.lost) and (
        (parts := by_parts(question.query)) != question.query
    ):
        loosened = scatter.parse(parts)
        if not loosened.asks_nothing:
            counts, results = await _search(scatter, question, loosened.query, domains)
        if counts:
            meaning, notice = loosened, "No page has the whole name. These have all of its parts."
    if not (counts or meaning.asks_nothing) and await _site_is_empty(scatter, meaning.query):
        notice = "No page is in that site. After site: comes a domain's name, a host or a folder."
    total = sum(counts[domain] for domain in domains) if domains else counts.total()
    # A word may be unknown only because its worker is silent.
    misspelt = not (counts or meaning.asks_nothing or scatter.lost)
    return SearchResponse(
        query=question.query,
        order=question.order,
        total=total,
        offset=question.offset,
        limit=question.limit,
        snapshot=served.number,
        partial=bool(scatter.lost),
        missing=scatter.missing,
        ignored=meaning.ignored,
        counts={served.domains[domain]: counts[domain] for domain in sorted(counts)},
        did_you_mean=await did_you_mean(scatter, question.query) if misspelt else None,
        notice=notice,
        results=results,
    )


async def _search(
    scatter: ScatterGather, question: SearchRequest, query: Query, domains: tuple[int, ...]
) -> tuple[Counter[int], list[Result]]:
    shards = scatter.served.candidates(query)
    skipped = question.offset if len(shards) == 1 else 0
    stop = question.offset + question.limit
    # A few hits are likely winners, and quoting them at once costs less than a second exchange.
    few = question.limit // max(len(shards), 1) if skipped == question.offset else 0
    task = QueryPhase(query, question.order, skipped, stop, domains, question.explain, few)
    found = await scatter.ask(shards, task, QueryResult)
    excerpts = {
        hit.url: excerpt
        for each in found.values()
        for hit, excerpt in zip(each.hits, each.excerpts, strict=False)
    }
    while True:
        winners = _merged(found)[question.offset - skipped : stop - skipped]
        excerpts |= await _quote(scatter, query, [w for w in winners if w.url not in excerpts])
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


def _merged(found: dict[ServedShard, QueryResult]) -> list[_Place]:
    return sorted(
        _Place(-hit.relevance, -hit.score, hit.url, shard, hit)
        for shard, each in found.items()
        for hit in each.hits
    )


async def _quote(scatter: ScatterGather, query: Query, places: list[_Place]) -> dict[str, Excerpt]:
    hits: dict[ServedShard, list[Hit]] = {}
    for place in places:
        hits.setdefault(place.shard, []).append(place.hit)

    def task(shards: list[ServedShard]) -> FetchPhase:
        return FetchPhase(
            query, {shard.name: [hit.page for hit in hits[shard]] for shard in shards}
        )

    quoted = await scatter.ask(hits, task, FetchResult)
    return {
        hit.url: excerpt
        for shard, each in quoted.items()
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


def _notice(meaning: ParsedQuery) -> str | None:
    if not meaning.asks_nothing:
        return None
    if meaning.ignored:
        return "The query has only stop words, which are too common to search for. Add another."
    if meaning.query.unwanted or meaning.query.outside:
        return "The query only says what to leave out. Add a word to look for."
    return "The query has no word to look for."
