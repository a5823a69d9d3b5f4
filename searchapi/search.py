"""A search: every shard's best pages, merged, and then snippets for those that are shown."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from msgspec.structs import replace

from searchapi import forgiving
from searchapi.pins import Curation, pinned
from searchapi.scatter_gather import ScatterGather
from searchapi.schema import Result, SearchRequest, SearchResponse, primary_subtag
from searchapi.semantic import QueryModel, with_meaning
from searchapi.snapshot import ServedShard
from searchapi.spelling import did_you_mean
from webcore.messages.search import (
    FACETS,
    Excerpt,
    FetchPhase,
    FetchResult,
    Hit,
    QueryPhase,
    QueryResult,
)
from webcore.query.analyser import LONG_QUERY
from webcore.query.parser import EVERY_PAGE, ParsedQuery
from webcore.query.syntax import by_parts, lex
from webcore.query.tree import Filters, Query, coverage


class _RankedHit(NamedTuple):
    """A hit, with the key by which results are sorted. URLs are distinct."""

    negated_key: float
    negated_score: float
    url: str
    shard: ServedShard
    hit: Hit


@dataclass
class _Found:
    """What one kind of match made of a request."""

    by_shard: dict[ServedShard, QueryResult] = field(default_factory=dict)
    hits: list[tuple[Hit, Excerpt]] = field(default_factory=list)
    query: Query | None = None  # that was run, if any
    ignored: list[str] = field(default_factory=list)
    notice: str | None = None
    corrected: str | None = None
    did_you_mean: str | None = None
    missing_words: Callable[[int], list[str]] = lambda _: []
    typo_suspects: dict[str, int] = field(default_factory=dict)  # as in a forgiving plan

    def counts(self) -> Counter[int]:
        counts: Counter[int] = Counter()
        for each in self.by_shard.values():
            for domain, count in each.counts.items():
                counts[domain] += count
        return counts

    def total(self, filters: Filters) -> int:
        counts = self.counts()
        return sum(counts[each] for each in filters.domains) if filters.domains else counts.total()

    def facets(self) -> dict[str, dict[str, int]]:
        """The latest year, or the commonest value, comes first."""
        facets = {}
        for facet in FACETS:
            counts: dict[str, int] = {}
            for each in self.by_shard.values():
                for value, count in each.facets.get(facet, {}).items():
                    if value and count:
                        counts[value] = counts.get(value, 0) + count
            rows = sorted(counts.items(), reverse=facet == "year")
            facets[facet] = dict(rows if facet == "year" else sorted(rows, key=lambda r: -r[1]))
        return facets


async def hits(
    scatter: ScatterGather, request: SearchRequest, model: QueryModel, limit: int
) -> list[Hit]:
    """The first results, any number of them, without snippets."""
    found = await _find(scatter, request, _task(scatter, request, 0, 0), model)
    if found.query is None:
        return []
    task = replace(_task(scatter, request, 0, limit), query=found.query)
    ranked = _merged(await scatter.ask(list(found.by_shard), task, QueryResult))
    return [each.hit for each in ranked[:limit]]


def _task(scatter: ScatterGather, request: SearchRequest, start: int, stop: int) -> QueryPhase:
    served = scatter.served
    return QueryPhase(
        Query(EVERY_PAGE),
        request.order,
        start,
        stop,
        Filters(
            served.numbers_of(request.domains),
            request.types,
            tuple(map(primary_subtag, request.languages)),
            _date_number(request.after),
            _date_number(request.before),
        ),
        request.explain,
        prefer=served.domain_names.number(request.prefer) if request.prefer else None,
    )


async def _find(
    scatter: ScatterGather, request: SearchRequest, task: QueryPhase, model: QueryModel
) -> _Found:
    is_forgiving = (request.match or scatter.settings.match) == "forgiving"
    found = await _forgiving(scatter, request, task, model) if is_forgiving else None
    return found or await _exact(scatter, request.query, task)


async def search(
    scatter: ScatterGather, request: SearchRequest, model: QueryModel, curation: Curation
) -> SearchResponse:
    served, match = scatter.served, request.match or scatter.settings.match
    task = _task(scatter, request, request.offset, request.offset + request.limit)
    found = await _find(scatter, request, task, model)
    counts = found.counts()
    if not counts and found.query and await _site_is_empty(scatter, found.query):
        found.notice = (
            "No page is in that site. After site: comes a domain's name, a host or a folder."
        )
    pins = await pinned(scatter, curation, request, found.corrected, found.typo_suspects)
    return SearchResponse(
        query=request.query,
        order=request.order,
        match=match,
        total=found.total(task.filters),
        offset=request.offset,
        limit=request.limit,
        snapshot=served.number,
        revision=served.revision,
        partial=bool(scatter.lost),
        missing=scatter.missing,
        provisional=served.manifest.is_provisional,
        ignored=found.ignored,
        counts={served.domains[domain]: counts[domain] for domain in sorted(counts)},
        facets=found.facets(),
        corrected=found.corrected,
        did_you_mean=found.did_you_mean,
        notice=found.notice,
        pinned=pins,
        results=[_result(scatter, found, *each) for each in found.hits],
    )


async def _exact(scatter: ScatterGather, text: str, task: QueryPhase) -> _Found:
    parsed = scatter.parse(text)
    if parsed.is_empty:
        return _Found(ignored=parsed.ignored, notice=_notice(parsed))

    async def run(parsed: ParsedQuery) -> _Found:
        found = await _run(scatter, scatter.served.candidates(parsed.query), task, parsed.query)
        found.ignored = parsed.ignored
        return found

    found = await run(parsed)
    # A word may be unknown only because its worker is silent.
    if _is_matched(found) or scatter.lost:
        return found
    if (parts := by_parts(text)) != text and not (loosened := scatter.parse(parts)).is_empty:  # noqa: SIM102
        if _is_matched(again := await run(loosened)):
            again.notice = "No page has the whole name. These have all of its parts."
            return again
    found.did_you_mean = None if scatter.lost else await did_you_mean(scatter, text)
    return found


async def _forgiving(
    scatter: ScatterGather, request: SearchRequest, task: QueryPhase, model: QueryModel
) -> _Found | None:
    """None if there is no word to look for, which the exact match explains."""
    if (typed := await forgiving.plan(scatter, request.query)) is None:
        return None
    corrected = await forgiving.correction(scatter, typed) if request.correct else None
    plan = corrected or typed
    if request.order == "relevance":
        plan = await with_meaning(scatter, model, plan)
    query = plan.query
    if request.order != "relevance":  # nothing would put the pages with every word first
        query = replace(query, min_coverage=coverage(query.words))
    found = await _run(scatter, plan.shards, task, query)
    best = max((each.best_coverage for each in found.by_shard.values()), default=0.0)
    if best and not found.total(task.filters):
        found = await _run(scatter, plan.shards, task, replace(query, min_coverage=best))
    found.ignored, found.missing_words = plan.ignored, plan.missing
    found.corrected = corrected.text if corrected else None
    found.typo_suspects = typed.typo_suspects if request.correct and not scatter.lost else {}
    if not (_is_matched(found) or scatter.lost) and (prose := _unquoted_prose(request.query)):
        again = await _forgiving(scatter, replace(request, query=prose), task, model)
        if again and _is_matched(again):
            again.notice = "No page has the words in quotes, so it was searched without quotes."
            return again
    if not _is_matched(found) and (hint := await forgiving.correction(scatter, plan, eager=True)):
        trial = await _run(scatter, hint.shards, replace(task, start=0, stop=0), hint.query)
        found.did_you_mean = hint.text if _is_matched(trial) else None
    return found


def _unquoted_prose(text: str) -> str | None:
    """In a pasted paragraph, quotation marks may be its own punctuation."""
    tokens = lex(text, prose=True)
    quoted = [each for each in tokens if each.kind == "phrase" and not each.negated]
    if len(tokens) <= LONG_QUERY:
        return None
    for each in quoted:
        end = each.start + len(each.text)
        text = f"{text[: each.start - 1]} {each.text} {text[end + 1 :]}"
    return text if quoted else None


def _is_matched(found: _Found) -> bool:
    """Whether any page matched, filters aside. Only then does a shard count facets."""
    return any(each.facets for each in found.by_shard.values())


async def _run(
    scatter: ScatterGather, shards: list[ServedShard], task: QueryPhase, query: Query
) -> _Found:
    offset, stop = task.start, task.stop
    skipped = offset if len(shards) == 1 else 0  # a lone shard can apply the offset itself
    # A few hits are likely winners, and fetching them at once costs less than a second round trip.
    few = (stop - offset) // max(len(shards), 1) if skipped == offset else 0
    task = replace(task, query=query, start=skipped, fetch_up_to=few)
    found = await scatter.ask(shards, task, QueryResult)
    excerpts = {
        hit.url: excerpt
        for each in found.values()
        for hit, excerpt in zip(each.hits, each.excerpts, strict=False)
    }
    while True:
        winners = _merged(found)[offset - skipped : stop - skipped]
        excerpts |= await _fetch_phase(
            scatter, query, [w for w in winners if w.url not in excerpts]
        )
        if scatter.lost.isdisjoint(found):
            return _Found(found, [(each.hit, excerpts[each.url]) for each in winners], query)
        found = {shard: each for shard, each in found.items() if shard not in scatter.lost}


async def _site_is_empty(scatter: ScatterGather, query: Query) -> bool:
    if not query.within:
        return False
    listing = Query(EVERY_PAGE, within=query.within)
    task = QueryPhase(listing, "pagerank", 0, 0)
    found = await scatter.ask(scatter.served.candidates(listing), task, QueryResult)
    return not (scatter.lost or any(each.counts for each in found.values()))


def _merged(found: dict[ServedShard, QueryResult]) -> list[_RankedHit]:
    return sorted(
        _RankedHit(-hit.sort_key, -hit.score, hit.url, shard, hit)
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


def _result(scatter: ScatterGather, found: _Found, hit: Hit, excerpt: Excerpt) -> Result:
    return Result(
        url=hit.url,
        link=f"{hit.url}#{excerpt.fragment}" if excerpt.fragment else hit.url,
        title=hit.title,
        domain=scatter.served.domains[hit.domain],
        score=hit.score,
        type=hit.type,
        date=hit.day,
        lang=hit.language or None,
        snippet=excerpt.snippet,
        matches=excerpt.matches,
        title_matches=excerpt.title_matches,
        missing_words=found.missing_words(hit.present),
        explanation=hit.explanation,
    )


def _date_number(day: date | None) -> int:
    return day.year * 10_000 + day.month * 100 + day.day if day else 0


def _notice(parsed: ParsedQuery) -> str:
    if parsed.ignored:
        return "The query has only stop words, which are too common to search for. Add another."
    if parsed.query.excluded or parsed.query.outside:
        return "The query only says what to leave out. Add a word to look for."
    return "The query has no word to look for."
