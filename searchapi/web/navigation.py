"""The search page's parameters, and the relative links that change them: page, filter, order."""

import datetime
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlencode

from msgspec import Meta, Struct, structs

from searchapi.schema import MAX_OFFSET, SearchRequest, primary_subtag
from webcore.catalog import DomainNames
from webcore.messages.search import Sort
from webcore.query.parser import sites_of
from webcore.query.syntax import lex
from webcore.records import FileType
from webcore.settings import Match, Order

RESULTS_PER_PAGE = 10
MAX_PAGE = MAX_OFFSET // RESULTS_PER_PAGE + 1
_PAGE_LINKS = 5
_FILTERS_IN_VIEW = 12
# These belong to one query, so the search box does not carry them over to the next.
_OF_ONE_QUERY = ("q", "page", "correct", "snapshot")


class PageParameters(Struct, frozen=True):
    q: str = ""
    order: Sort | None = None
    page: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 1
    domain: tuple[str, ...] = ()
    type: tuple[FileType, ...] = ()
    lang: tuple[str, ...] = ()
    after: datetime.date | None = None
    before: datetime.date | None = None
    prefer: str | None = None
    match: Match | None = None
    correct: bool = True
    snapshot: int | None = None  # the one that is being paged through


_DEFAULTS = structs.asdict(PageParameters())
_IN_LINKS = tuple(dict.fromkeys(("q", "domain", "order", *_DEFAULTS)))


class Filter(NamedTuple):
    value: str
    matches: int
    chosen: bool


def normalised(params: PageParameters, names: DomainNames) -> PageParameters:
    """Each filter once, and spelt as the answer's counts are. An unknown domain stays."""
    domains = (
        name if (n := names.find(name)) is None else names.names[n] for name in params.domain
    )
    return structs.replace(
        params,
        domain=tuple(dict.fromkeys(domains)),
        type=tuple(dict.fromkeys(params.type)),
        lang=tuple(dict.fromkeys(filter(None, map(primary_subtag, params.lang)))),
    )


def search_request(params: PageParameters, default_order: Order) -> SearchRequest:
    return SearchRequest(
        query=params.q,
        order=params.order or default_order,
        limit=RESULTS_PER_PAGE,
        offset=(params.page - 1) * RESULTS_PER_PAGE,
        domains=params.domain,
        snapshot=f"#{params.snapshot}" if params.snapshot else None,
        match=params.match,
        correct=params.correct,
        types=params.type,
        languages=params.lang,
        after=params.after,
        before=params.before,
        prefer=params.prefer,
    )


def searched_domains(params: PageParameters, names: DomainNames) -> list[str]:
    """The domains that results can come from, going by the filter and by `site:` with a name."""
    sites = sites_of(lex(params.q, prose=True), False, names)
    numbers = (
        sorted(set(sites.domains)) if sites and not sites.addresses else range(len(names.names))
    )
    within = (names.names[number] for number in numbers)
    return [name for name in within if not params.domain or name in params.domain]


def link(params: PageParameters, **changes: Any) -> str:
    """The search page with some parameters changed.

    Unless `changes` say otherwise, it starts again from page 1 of the published snapshot.
    """
    query = urlencode(_pairs(structs.replace(params, **{"page": 1, "snapshot": None, **changes})))
    return f"./?{query}" if query else "./"


def kept_for_next_query(params: PageParameters) -> list[tuple[str, str]]:
    return [(name, value) for name, value in _pairs(params) if name not in _OF_ONE_QUERY]


def _pairs(params: PageParameters) -> list[tuple[str, str]]:
    return [
        (name, str(each).lower() if isinstance(each, bool) else str(each))
        for name in _IN_LINKS
        if (value := getattr(params, name)) != _DEFAULTS[name]
        for each in (value if isinstance(value, tuple) else [value])
    ]


def last_page(total: int) -> int:
    return max(1, min(MAX_PAGE, -(-total // RESULTS_PER_PAGE)))


def pages_around(page: int, total: int) -> range:
    last = last_page(total)
    first = max(1, min(page - _PAGE_LINKS // 2, last - _PAGE_LINKS + 1))
    return range(first, min(last, first + _PAGE_LINKS - 1) + 1)


def filters(counts: dict[str, int], chosen: tuple[str, ...]) -> tuple[list[Filter], list[Filter]]:
    """Domain filters, visible and collapsed, most matches first. A chosen one is visible."""
    listed = dict.fromkeys(chosen, 0) | {name: count for name, count in counts.items() if count}
    ordered = sorted(listed.items(), key=lambda item: (-item[1], item[0]))
    in_view: list[Filter] = []
    folded: list[Filter] = []
    for place, (name, count) in enumerate(ordered):
        each = Filter(name, count, name in chosen)
        (in_view if each.chosen or place < _FILTERS_IN_VIEW else folded).append(each)
    return in_view, folded
