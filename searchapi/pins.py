"""The pins of an answer, and the pins and synonyms that the console adds to the config's."""

from collections.abc import Collection, Mapping
from datetime import date
from functools import lru_cache

from msgspec.structs import replace

from searchapi.page_text import stored_pages
from searchapi.scatter_gather import ScatterGather
from searchapi.schema import Pinned, SearchRequest
from webcore.changes import ADD_SYNONYMS, PIN, Change, in_force, removals_in
from webcore.messages.search import StoredPage
from webcore.patterns import HiddenPatterns, spelling_key
from webcore.query.parser import Synonyms
from webcore.query.pins import pin_index
from webcore.settings import Pin, SearchSettings
from webcore.terms.stemming import DEFAULT_LANGUAGE

MAX_SHOWN = 3


class Curation:
    """What the operators' changes make of the search settings."""

    def __init__(self, changes: Collection[Change] = ()) -> None:
        self.changes = tuple(changes)
        self._pins = tuple(each.pin for each in in_force(changes, PIN) if each.pin)
        self._synonyms = tuple(each.synonyms for each in in_force(changes, ADD_SYNONYMS))
        self._removed = frozenset(removals_in(changes))

    def applied_to(self, settings: SearchSettings) -> SearchSettings:
        """Pins of pages that are removed or hidden are left out."""
        if not (settings.pins or self._pins or self._synonyms):
            return settings
        pins = _shown(settings.pins + self._pins, self._removed, settings.hidden)
        synonyms: Synonyms = settings.synonyms + self._synonyms
        return replace(settings, pins=pins, synonyms=synonyms)


@lru_cache(maxsize=4)
def _shown(
    pins: tuple[Pin, ...], removed: frozenset[int], hidden: tuple[str, ...]
) -> tuple[Pin, ...]:
    patterns, pages = HiddenPatterns(hidden), map(_page_of, pins)
    return tuple(
        pin
        for pin, page in zip(pins, pages, strict=True)
        if spelling_key(page) not in removed and not patterns.match(page)
    )


def _page_of(pin: Pin) -> str:
    return pin.url.partition("#")[0]


async def pinned(
    scatter: ScatterGather,
    request: SearchRequest,
    corrected: str | None,
    typo_suspects: Mapping[str, int],
) -> list[Pinned]:
    """The closest matches first. With a `domain` filter, only pages of those domains."""
    if not scatter.settings.pins or request.offset or request.is_refined:
        return []
    pins = _matching(scatter, request, corrected, typo_suspects)
    pages = await _pages(scatter, [_page_of(pin) for pin in pins])
    domains, shown = scatter.served.numbers_of(request.domains), dict[str, Pinned]()
    for pin in pins:
        page = pages.get(_page_of(pin))
        if not domains or (page and page.hit.domain in domains):
            title, snippet = (page.hit.title, page.snippet) if page else ("", "")
            entry = Pinned(pin.url, pin.title or title or pin.url, pin.description or snippet)
            shown.setdefault(pin.url, entry)
    return list(shown.values())[:MAX_SHOWN]


def _matching(
    scatter: ScatterGather,
    request: SearchRequest,
    corrected: str | None,
    typo_suspects: Mapping[str, int],
) -> list[Pin]:
    settings, served, today = scatter.settings, scatter.served, date.today()
    languages: tuple[str, ...] = ("",)
    if (request.match or settings.match) == "forgiving":
        languages = served.vocabulary.languages or (DEFAULT_LANGUAGE,)
    matches = [
        match
        for language in languages
        for text in filter(None, (request.query, corrected))
        for match in pin_index(settings.pins, served.stop, language).matching(
            text, settings.synonyms, typo_suspects
        )
    ]
    pins = (settings.pins[n] for _, n in sorted(matches, key=lambda each: (-each[0], each[1])))
    return [pin for pin in dict.fromkeys(pins) if pin.until is None or today <= pin.until]


async def _pages(scatter: ScatterGather, urls: list[str]) -> Mapping[str, StoredPage | None]:
    known = scatter.served.pinned_pages
    if not (unknown := [url for url in urls if url not in known]):
        return known
    found = await stored_pages(scatter, unknown)
    known |= found if scatter.lost else {url: found.get(url) for url in unknown}
    return known
