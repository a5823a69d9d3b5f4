"""The search page's parameters, and the relative links that change them: page, filter, order."""

from typing import Annotated, Any, NamedTuple
from urllib.parse import urlencode

from msgspec import Meta, Struct
from msgspec.structs import replace

from searchapi.schema import MAX_OFFSET
from webcore.settings import Order

RESULTS_PER_PAGE = 10
MAX_PAGE = MAX_OFFSET // RESULTS_PER_PAGE + 1
_PAGE_LINKS = 5
_FILTERS_IN_VIEW = 12


class PageParameters(Struct, frozen=True):
    q: str = ""
    order: Order | None = None
    page: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 1
    domain: tuple[str, ...] = ()


class Filter(NamedTuple):
    domain: str
    matches: int
    chosen: bool


def link(params: PageParameters, **changes: Any) -> str:
    """The search page with some parameters changed. Any change starts again from page 1."""
    state = replace(params, **{"page": 1, **changes})
    pairs = [("q", state.q), *(("domain", name) for name in state.domain), ("order", state.order)]
    pairs.append(("page", str(state.page) if state.page > 1 else ""))
    query = urlencode([(name, value) for name, value in pairs if value])
    return f"./?{query}" if query else "./"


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
