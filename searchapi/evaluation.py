"""How near the top each order puts the right answers to a list of queries."""

from collections.abc import Awaitable, Callable, Sequence
from typing import get_args

from msgspec import Struct

from searchapi.judgements import Judgement
from searchapi.schema import SearchRequest
from searchapi.searcher import Searcher
from webcore.errors import UsageError, WorkerLostError
from webcore.messages.graph import UrlRecord
from webcore.records import MAX_REDIRECTS
from webcore.settings import Match, Order
from webcore.urls import document_key

CUTOFF = 10
ORDERS: tuple[Order, ...] = get_args(Order)

Lookup = Callable[[str], Awaitable[UrlRecord]]


class Trial(Struct, frozen=True):
    query: str
    answers: list[str]
    places: dict[Order, int | None]  # of the first right answer, from 1; None past the cutoff


class Figures(Struct, frozen=True):
    mrr: float  # the mean of 1 / place
    first: float  # the share of queries with a right answer in first place
    found: float  # and with one above the cutoff


class Evaluation(Struct, frozen=True):
    snapshot: int
    queries: int
    cutoff: int
    orders: dict[Order, Figures]
    unknown: list[str]  # right answers that are no page of the snapshot
    trials: list[Trial]
    match: Match


def figures(places: Sequence[int | None]) -> Figures:
    found = [place for place in places if place]
    sums = sum(1 / place for place in found), found.count(1), len(found)
    return Figures(*(round(each / len(places), 6) for each in sums))


async def evaluate(
    searcher: Searcher,
    judgements: list[Judgement],
    snapshot: int,
    lookup: Lookup,
    match: Match | None = None,
) -> Evaluation:
    """An answer may be given by a URL that redirects to it, or by a twin."""
    trials, unknown, match = [], [], match or searcher.settings().match
    for judgement in judgements:
        lists = {
            order: await _best(searcher, judgement, order, snapshot, match) for order in ORDERS
        }
        right = set()
        for url in judgement.answers:
            shown = any(document_key(url) in urls for urls in lists.values())
            if page := url if shown else await _page_at(url, lookup):
                right.add(document_key(page))
            else:
                unknown.append(url)
        places = {
            order: next((place for place, url in enumerate(urls, 1) if url in right), None)
            for order, urls in lists.items()
        }
        trials.append(Trial(judgement.query, judgement.answers, places))
    orders = {order: figures([trial.places[order] for trial in trials]) for order in ORDERS}
    return Evaluation(
        snapshot, len(trials), CUTOFF, orders, list(dict.fromkeys(unknown)), trials, match
    )


async def _page_at(url: str, lookup: Lookup) -> str | None:
    address = document_key(url)
    spellings = (
        f"{scheme}://{www}{address}" for scheme in ("https", "http") for www in ("", "www.")
    )
    for spelling in dict.fromkeys([url, *spellings]):
        if (record := await lookup(spelling)).outcome:
            break
    for _ in range(MAX_REDIRECTS + 1):
        if record.target:
            record = await lookup(record.target)
    node = record.node
    is_result = node and not node.noindex and (node.has_text or not node.document)
    return node.url if node and is_result else None


async def _best(
    searcher: Searcher, judgement: Judgement, order: Order, snapshot: int, match: Match
) -> list[str]:
    try:
        answer = await searcher.search(
            SearchRequest(judgement.query, order, CUTOFF, snapshot=f"#{snapshot}", match=match)
        )
    except UsageError as error:
        raise UsageError(f"line {judgement.line}: {error}") from None
    if answer.partial:
        raise WorkerLostError(
            f"no worker answers for {', '.join(answer.missing)}; look with: quadrank status"
        )
    return [document_key(result.url) for result in answer.results]
