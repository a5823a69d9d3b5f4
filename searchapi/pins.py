"""The pins of an answer, and the pins and synonyms that the console adds to the config's."""

from collections.abc import Callable, Collection, Mapping
from datetime import date
from functools import lru_cache, partial

from msgspec.structs import replace

from searchapi.page_text import stored_pages
from searchapi.scatter_gather import ScatterGather
from searchapi.schema import Pinned, SearchRequest
from searchapi.snapshot import PinTarget
from webcore.changes import ADD_SYNONYMS, PIN, Change, in_force, removals_in
from webcore.patterns import HiddenPatterns, spelling_key
from webcore.query.pins import pin_index
from webcore.records import MAX_REDIRECTS, Outcome
from webcore.settings import Pin, SearchSettings
from webcore.stubs import reading_pb2 as pb
from webcore.terms.stemming import DEFAULT_LANGUAGE

MAX_SHOWN = 3

_GONE = ("HTTP 404", "HTTP 410")  # a page behind a login is broken too, but only for the crawler


class Curation:
    """What the operators' changes make of the search settings."""

    def __init__(self, changes: Collection[Change] = ()) -> None:
        self.changes = tuple(changes)
        self._pins = tuple(each.pin for each in in_force(changes, PIN) if each.pin)
        self._synonyms = tuple(each.synonyms for each in in_force(changes, ADD_SYNONYMS))
        self._removed = frozenset(removals_in(changes))

    def applied_to(self, settings: SearchSettings) -> SearchSettings:
        if not (self._pins or self._synonyms):
            return settings
        pins, synonyms = settings.pins + self._pins, settings.synonyms + self._synonyms
        return replace(settings, pins=pins, synonyms=synonyms)

    def allows(self, url: str, settings: SearchSettings) -> bool:
        """False if the page is removed or hidden."""
        page = _without_fragment(url)
        return spelling_key(page) not in self._removed and not _hidden(settings.hidden).match(page)


_hidden = lru_cache(maxsize=2)(HiddenPatterns)


def _without_fragment(url: str) -> str:
    return url.partition("#")[0]


async def pinned(
    scatter: ScatterGather,
    curation: Curation,
    request: SearchRequest,
    corrected: str | None,
    typo_suspects: Mapping[str, int],
) -> list[Pinned]:
    """The closest matches first. With a `domain` filter, only pages of those domains."""
    settings = scatter.settings
    if not settings.pins or request.offset or request.is_refined:
        return []
    domains, shown = scatter.served.numbers_of(request.domains), dict[str, Pinned]()
    for pin in _matching(scatter, request, corrected, typo_suspects):
        url, page, state = await _target(scatter, _without_fragment(pin.url))
        is_allowed = curation.allows(pin.url, settings) and curation.allows(url, settings)
        if (
            is_allowed
            and state != "gone"
            and (not domains or (page and page.hit.domain in domains))
        ):
            title, snippet = (page.hit.title, page.snippet) if page else (pin.url, "")
            entry = Pinned(pin.url, pin.title or title, pin.description or snippet, state)
            shown.setdefault(pin.url, entry)
        if len(shown) == MAX_SHOWN:
            break
    return list(shown.values())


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


async def _target(scatter: ScatterGather, url: str) -> PinTarget:
    known, key = scatter.served.pin_targets, (url, scatter.settings.hidden)
    if (target := known.get(key)) is None:
        target = await _follow(scatter, url)
        if target.page or not scatter.lost:
            known[key] = target
    return target


async def _follow(scatter: ScatterGather, url: str) -> PinTarget:
    """Through other spellings, twins and redirects."""
    shards = [] if scatter.served.manifest.is_provisional else scatter.served.shards
    for _ in range(MAX_REDIRECTS + 2):
        if page := (await stored_pages(scatter, [url])).get(url):
            return PinTarget(url, page, "indexed")
        locate = partial(_request, pb.LocateRequest, urls=[url])
        found = [
            s
            for r in await scatter.read(shards, "Locate", locate, pb.Spellings)
            for s in r.spellings
        ]
        if (spelling := max(found, key=lambda each: each.url == url, default=None)) is None:
            break
        url = spelling.target or spelling.url
        if not spelling.target:
            break
    lookup = partial(_request, pb.LookupRequest, url=url)
    records = await scatter.read(shards, "Lookup", lookup, pb.UrlRecord)
    if any(each.outcome == Outcome.BROKEN and each.reason.startswith(_GONE) for each in records):
        return PinTarget(url, None, "gone")
    return PinTarget(
        url, None, "noindex" if any(each.node.noindex for each in records) else "other"
    )


def _request(kind: Callable[..., object], ref: pb.ShardRef, **fields: object) -> object:
    return kind(ref=ref, **fields)
