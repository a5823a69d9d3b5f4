"""A search: every shard's best pages, merged, and then snippets for those that are shown."""

from collections import Counter
from typing import NamedTuple

from searchapi.answers import Answer, Question, Result
from searchapi.edition import Shard
from searchapi.inquiry import Inquiry
from searchapi.spelling import did_you_mean
from webcore.query.meaning import EVERY_PAGE, Meaning
from webcore.query.messages import Excerpt, Find, Found, Hit, Quote, Quoted
from webcore.query.syntax import by_parts
from webcore.query.tree import Query


class _Place(NamedTuple):
    """Sorts as results do. No two have one URL."""

    negated_relevance: float
    negated_score: float
    url: str
    shard: Shard
    hit: Hit


async def answer(inquiry: Inquiry, question: Question) -> Answer:
    edition, meaning = inquiry.edition, inquiry.understand(question.query)
    domains = edition.numbers_of(question.domains)
    counts: Counter[int] = Counter()
    results: list[Result] = []
    notice = _notice(meaning)
    if not meaning.asks_nothing:
        counts, results = await _search(inquiry, question, meaning.query, domains)
    if not (counts or meaning.asks_nothing or inquiry.lost) and (
        (parts := by_parts(question.query)) != question.query
    ):
        loosened = inquiry.understand(parts)
        if not loosened.asks_nothing:
            counts, results = await _search(inquiry, question, loosened.query, domains)
        if counts:
            meaning, notice = loosened, "No page has the whole name. These have all of its parts."
    if not (counts or meaning.asks_nothing) and await _site_is_empty(inquiry, meaning.query):
        notice = "No page is in that site. After site: comes a domain's name, a host or a folder."
    total = sum(counts[domain] for domain in domains) if domains else counts.total()
    # A word may be unknown only because its worker is silent.
    misspelt = not (counts or meaning.asks_nothing or inquiry.lost)
    return Answer(
        query=question.query,
        order=question.order,
        total=total,
        offset=question.offset,
        limit=question.limit,
        snapshot=edition.number,
        partial=bool(inquiry.lost),
        missing=inquiry.missing,
        ignored=meaning.ignored,
        counts={edition.domains[domain]: counts[domain] for domain in sorted(counts)},
        did_you_mean=await did_you_mean(inquiry, question.query) if misspelt else None,
        notice=notice,
        results=results,
    )


async def _search(
    inquiry: Inquiry, question: Question, query: Query, domains: tuple[int, ...]
) -> tuple[Counter[int], list[Result]]:
    shards = inquiry.edition.candidates(query)
    skipped = question.offset if len(shards) == 1 else 0
    stop = question.offset + question.limit
    # A few hits are likely winners, and quoting them at once costs less than a second exchange.
    few = question.limit // max(len(shards), 1) if skipped == question.offset else 0
    task = Find(query, question.order, skipped, stop, domains, question.explain, few)
    found = await inquiry.ask(shards, task, Found)
    excerpts = {
        hit.url: excerpt
        for each in found.values()
        for hit, excerpt in zip(each.hits, each.excerpts, strict=False)
    }
    while True:
        winners = _merged(found)[question.offset - skipped : stop - skipped]
        excerpts |= await _quote(inquiry, query, [w for w in winners if w.url not in excerpts])
        if inquiry.lost.isdisjoint(found):
            break
        found = {shard: each for shard, each in found.items() if shard not in inquiry.lost}
    counts: Counter[int] = Counter()
    for each in found.values():
        for domain, count in each.counts.items():
            counts[domain] += count
    return counts, [_result(inquiry, each.hit, excerpts[each.url]) for each in winners]


async def _site_is_empty(inquiry: Inquiry, query: Query) -> bool:
    if not query.within:
        return False
    listing = Query(EVERY_PAGE, within=query.within)
    task = Find(listing, "pagerank", 0, 1, (), False, 0)
    found = await inquiry.ask(inquiry.edition.candidates(listing), task, Found)
    return not (inquiry.lost or any(each.hits for each in found.values()))


def _merged(found: dict[Shard, Found]) -> list[_Place]:
    return sorted(
        _Place(-hit.relevance, -hit.score, hit.url, shard, hit)
        for shard, each in found.items()
        for hit in each.hits
    )


async def _quote(inquiry: Inquiry, query: Query, places: list[_Place]) -> dict[str, Excerpt]:
    hits: dict[Shard, list[Hit]] = {}
    for place in places:
        hits.setdefault(place.shard, []).append(place.hit)

    def task(shards: list[Shard]) -> Quote:
        return Quote(query, {shard.name: [hit.page for hit in hits[shard]] for shard in shards})

    quoted = await inquiry.ask(hits, task, Quoted)
    return {
        hit.url: excerpt
        for shard, each in quoted.items()
        for hit, excerpt in zip(hits[shard], each.excerpts, strict=True)
    }


def _result(inquiry: Inquiry, hit: Hit, excerpt: Excerpt) -> Result:
    return Result(
        hit.url,
        hit.title,
        inquiry.edition.domains[hit.domain],
        hit.score,
        excerpt.snippet,
        excerpt.matches,
        excerpt.title_matches,
        hit.explanation,
    )


def _notice(meaning: Meaning) -> str | None:
    if not meaning.asks_nothing:
        return None
    if meaning.ignored:
        return "The query has only stop words, which are too common to search for. Add another."
    if meaning.query.unwanted or meaning.query.outside:
        return "The query only says what to leave out. Add a word to look for."
    return "The query has no word to look for."
