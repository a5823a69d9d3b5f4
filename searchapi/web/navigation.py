"""The links of a page of results: paging, filters and order. All of them are relative."""

from typing import Any, NamedTuple
from urllib.parse import urlencode

from msgspec.structs import replace

from searchapi.web.parameters import MAX_PAGE, RESULTS_PER_PAGE, PageParameters

_PAGE_LINKS = 5
_FILTERS_IN_VIEW = 12


class Filter(NamedTuple):
    domain: str
    matches: int
    chosen: bool


def link(asked: PageParameters, **changes: Any) -> str:
    """The search page with some parameters changed. Any change starts again from page 1."""
    state = replace(asked, **{"page": 1, **changes})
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
    """Those in view and those folded away, most matches first. A chosen one is always in view."""
    listed = dict.fromkeys(chosen, 0) | {name: count for name, count in counts.items() if count}
    ordered = sorted(listed.items(), key=lambda item: (-item[1], item[0]))
    in_view: list[Filter] = []
    folded: list[Filter] = []
    for place, (name, count) in enumerate(ordered):
        each = Filter(name, count, name in chosen)
        (in_view if each.chosen or place < _FILTERS_IN_VIEW else folded).append(each)
    return in_view, folded
