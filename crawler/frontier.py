"""The crawl frontier: the URLs that a shard has seen, their depths, and which to fetch. No I/O.

A URL's depth and its count of redirect hops only ever decrease, and a decrease is propagated along
the stored links. So, traps and the page cap aside, the final state does not depend on the order in
which URLs arrive.
Depth is kept as a cost in steps, since `rel=next` and `hreflang` cost less than a click.
"""

from array import array
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from crawler.traps import Traps, is_calendar_view
from crawler.variants import (
    STEPS_PER_CLICK,
    cost_of_next,
    is_sorted_view,
    known_variant,
    rearrangements,
)
from webcore.arrays import Ints, Strings
from webcore.documents import ONLY_NAMES, is_fetched
from webcore.messages.crawl import UNREACHED, DiscoveredUrl
from webcore.plan import NOBODY, Router
from webcore.records import MAX_REDIRECTS, Links, Outcome, Visit
from webcore.settings import CrawlSettings
from webcore.urls import MAX_URL_LENGTH, document_key, is_document, naming_order

_CACHED_ANCHORS = 30_000


class Frontier:
    """URLs are numbered in order of first sight, and the lists here are indexed by that number."""

    def __init__(self, router: Router, shard: int, crawl: CrawlSettings, traps: Traps) -> None:
        self.urls: list[str] = []
        self.owners: list[int] = []
        self.depths: list[int] = []
        self.visits: dict[int, Visit] = {}
        self.links: dict[int, tuple[array[int], array[int]]] = {}  # targets and anchors
        self.anchors = AnchorPool()
        self.in_sitemap: set[int] = set()
        self.urgent: set[int] = set()  # to be fetched first; a redirect passes that on
        self._router = router
        self._shard = shard
        self._max_depth = crawl.depth
        self._max_links = crawl.max_links
        self._traps = traps
        self.numbers = _UrlNumbers(self._append)
        self._domain = router.plan.domains[router.domain_of[shard]]
        self._costs: list[int] = []
        self._hops: list[int] = []
        self._shortcuts: dict[int, list[tuple[int, int]]] = {}  # targets, and their cost in steps
        self._originals: dict[int, int] = {}  # a canonical URL, or the page of a variant
        self._variants: dict[int, tuple[str, str]] = {}  # what each is, and of which URL
        self._admitted: set[int] = set()
        self._declined: dict[int, tuple[Outcome, str]] = {}
        self._ready: list[int] = []
        self._outbox: set[int] = set()

    def _append(self, url: str) -> int:
        self.urls.append(url)
        self.owners.append(self._router.shard(url))
        self.depths.append(UNREACHED)
        self._costs.append(UNREACHED * STEPS_PER_CLICK)
        self._hops.append(UNREACHED)
        if self.owners[-1] not in (self._shard, NOBODY):
            self._outbox.add(len(self.urls) - 1)
        return len(self.urls) - 1

    def add(
        self,
        url: str,
        depth: int,
        hops: int = 0,
        in_sitemap: bool = False,
        steps: int = 0,
        urgent: bool = False,
    ) -> None:
        number = self.numbers[url]
        if urgent:
            self.urgent.add(number)
        if in_sitemap:
            self.in_sitemap.add(number)
            if self.owners[number] not in (self._shard, NOBODY):
                self._outbox.add(number)
        self._propagate([(number, depth * STEPS_PER_CLICK + steps, hops)])

    def record(self, visit: Visit, links: Links | None) -> None:
        number = self.numbers[visit.url]
        self.visits[number] = visit
        if visit.outcome is Outcome.REDIRECT and number in self.urgent:
            self.urgent.add(self.numbers[visit.target])
        if links is not None:
            links = _first_targets(links, self._max_links) if self._max_links else links
            if self._domain.deduplicate:
                links = self._without_rearrangements(visit.url, links)
            self._note_shortcuts(number, visit, links)
            self.links[number] = (
                array("i", map(self.numbers.__getitem__, links.urls)),
                array("i", map(self.anchors.__getitem__, links.anchors)),
            )
            for url in links.unfollowed:
                self.numbers[url]  # looking a URL up gives it a number
        self._propagate(self._successors(number))

    def is_document(self, url: str) -> bool:
        return is_document(url, self._domain.follow_pagination)

    def is_fetched(self, url: str) -> bool:
        return is_fetched(url, self._domain.documents, self._domain.follow_pagination)

    def is_start(self, number: int) -> bool:
        """Whether it is a root, or where a root's redirects end."""
        return self._costs[number] == 0 and self._hops[number] == 0

    def unfetched_variants(self) -> dict[str, tuple[str, str]]:
        """For each variant that was not fetched: what it is, and of which URL if that is known."""
        found = {self.urls[n]: each for n, each in self._variants.items() if n not in self.visits}
        for number, url in enumerate(self.urls if self._domain.deduplicate else ()):
            is_unreached = self.depths[number] == UNREACHED and self.owners[number] == self._shard
            if is_unreached and (variant := known_variant(url)):
                found[url] = (variant.kind, variant.base)
        return found

    def take_links(self, number: int) -> Links:
        """Remove a page's links, once the crawl has ended."""
        targets, anchors = self.links.pop(number, ((), ()))
        return Links([self.urls[n] for n in targets], list(map(self.anchors.text, anchors)))

    def absorb(self, url: str, links: Links, depth: int, in_sitemap: bool) -> None:
        """Give a page what its duplicate on another shard had, once the crawl has ended."""
        number = self.numbers[url]
        targets, anchors = self.links.setdefault(number, (array("i"), array("i")))
        targets.extend(map(self.numbers.__getitem__, links.urls))
        anchors.extend(map(self.anchors.__getitem__, links.anchors))
        self.depths[number] = min(self.depths[number], depth)
        if in_sitemap:
            self.in_sitemap.add(number)

    def decline(self, number: int, outcome: Outcome, reason: str) -> None:
        """Give a URL its outcome without fetching it."""
        self._declined[number] = (outcome, reason)

    def take_ready(self) -> list[int]:
        """The URLs that became eligible for fetching since the last call. Each is returned once."""
        ready, self._ready = self._ready, []
        return ready

    def take_discovered(self) -> list[DiscoveredUrl]:
        """The URLs of other shards that are new, or shallower, since the last call."""
        outbox, self._outbox = self._outbox, set()
        return [
            DiscoveredUrl(
                self.owners[n],
                self.urls[n],
                self.depths[n],
                self._hops[n],
                n in self.in_sitemap,
                self._costs[n] % STEPS_PER_CLICK,
                n in self.urgent,
            )
            for n in outbox
        ]

    def outcome(self, number: int) -> tuple[Outcome, str] | None:
        """The outcome of a URL when the crawl has ended; None if it is another shard's."""
        found, visit = self._outcome(number), self.visits.get(number)
        # A document is a node, as in a crawl that fetches none, unless it is known to be gone.
        if visit and visit.file_type and visit.outcome is not Outcome.DOCUMENT:
            return Outcome.DOCUMENT, f"it could not be fetched: {visit.reason}; {ONLY_NAMES}"
        is_cut_off = found is not None and found[0] in (Outcome.TOO_DEEP, Outcome.CAPPED)
        if found and is_cut_off and self._domain.documents and self.is_document(self.urls[number]):
            return Outcome.DOCUMENT, f"it was not fetched: {found[1]}"
        return found

    def _outcome(self, number: int) -> tuple[Outcome, str] | None:
        if visit := self.visits.get(number):
            return visit.outcome, visit.reason
        if self.owners[number] == NOBODY:
            return Outcome.OUT_OF_SCOPE, "outside every domain's scope"
        if self.owners[number] != self._shard:
            return None
        if number in self._declined:
            return self._declined[number]
        if self.depths[number] == UNREACHED:
            if self._domain.deduplicate and is_calendar_view(self.urls[number]):
                return Outcome.EXCLUDED, "a calendar's view of one day, which is not fetched"
            late = f", or links past a page's first {self._max_links}," if self._max_links else ""
            return Outcome.NOFOLLOW, f"only nofollow links{late} point to it"
        if self._hops[number] > MAX_REDIRECTS:
            return Outcome.REFUSED, f"more than {MAX_REDIRECTS} redirects in a row"
        return Outcome.TOO_DEEP, f"at depth {self.depths[number]}; the limit is {self._max_depth}"

    def _propagate(self, arrivals: list[tuple[int, int, int]]) -> None:
        for number, cost, hops in arrivals:  # grows while it is read: breadth first
            if cost >= self._costs[number] and hops >= self._hops[number]:
                continue
            self._costs[number] = min(cost, self._costs[number])
            self.depths[number] = self._costs[number] // STEPS_PER_CLICK
            self._hops[number] = min(hops, self._hops[number])
            if number in self.visits:
                arrivals += self._successors(number)
            elif self.owners[number] == self._shard:
                self._consider(number)
                arrivals += self._original(number)
            elif self.owners[number] != NOBODY:
                self._outbox.add(number)

    def _successors(self, number: int) -> list[tuple[int, int, int]]:
        visit, costs, hops = self.visits[number], self._costs, self._hops
        if visit.outcome is Outcome.REDIRECT:
            return [(self.numbers[visit.target], costs[number], hops[number] + 1)]
        if number not in self.links:
            return []
        cost = (self.depths[number] + 1) * STEPS_PER_CLICK
        found = [(n, cost, 0) for n in self.links[number][0] if costs[n] > cost or hops[n]]
        for n, steps in self._shortcuts.get(number, ()):
            found.append((n, max(costs[number] + steps, 1), 0))  # only a root costs nothing
        return found + self._original(number)

    def _original(self, number: int) -> list[tuple[int, int, int]]:
        """The URL that may stand for this one is reached as if by a redirect."""
        if number not in self._originals:
            return []
        return [(self._originals[number], self._costs[number], self._hops[number] + 1)]

    def _note_shortcuts(self, number: int, visit: Visit, links: Links) -> None:
        url, canonical = visit.url, visit.markup.canonical if visit.markup else ""
        costs = dict.fromkeys(links.translations, 1) | {t: cost_of_next(url, t) for t in links.next}
        if costs and self._domain.follow_pagination:
            self._shortcuts[number] = [(self.numbers[t], steps) for t, steps in costs.items()]
        # A page that names itself with ever new parameters would start an endless chain.
        is_simpler = "?" not in canonical or len(canonical) < len(url)
        is_other = canonical and is_simpler and document_key(canonical) != document_key(url)
        if self._domain.deduplicate and is_other and self._router.shard(canonical) != NOBODY:
            self._originals[number] = self.numbers[canonical]

    def _without_rearrangements(self, url: str, links: Links) -> Links:
        if not (views := rearrangements(url, links.urls)):
            return links
        for view in filter(is_sorted_view, views):
            known = self._variants.get(number := self.numbers[view], ("", url))[1]
            self._variants[number] = (views[view], min(url, known or url, key=naming_order))
        kept = [n for n, target in enumerate(links.urls) if target not in views]
        urls, anchors = [links.urls[n] for n in kept], [links.anchors[n] for n in kept]
        return replace(links, urls=urls, anchors=anchors, unfollowed=[*links.unfollowed, *views])

    def _consider(self, number: int) -> None:
        if number in self._admitted or number in self._declined:
            return
        url, depth = self.urls[number], self.depths[number]
        is_root, is_page = self.is_start(number), self.is_fetched(url)
        domain = self._router.domain_of[self._shard]
        if not is_root and (pattern := self._router.scopes.excluded(url, domain)):
            self.decline(number, Outcome.EXCLUDED, f"matches the excluded pattern {pattern}")
        elif len(url) > MAX_URL_LENGTH:
            self.decline(number, Outcome.REFUSED, f"longer than {MAX_URL_LENGTH} characters")
        elif self._domain.deduplicate and not is_root and (variant := known_variant(url)):
            self.decline(number, Outcome.EXCLUDED, f"{variant.kind}, which is not fetched")
            self._variants[number] = (variant.kind, variant.base)
            if variant.base:
                self._originals[number] = self.numbers[variant.base]
        elif self._hops[number] > MAX_REDIRECTS or (is_page and depth > self._max_depth):
            return  # a shorter path to it may still be found
        elif is_page and not is_root and (trap := self._traps.trap_of(url)):
            self.decline(number, Outcome.TRAP, trap)
        else:
            self._admitted.add(number)
            self._ready.append(number)


def _first_targets(links: Links, limit: int) -> Links:
    targets = list(dict.fromkeys(links.urls))
    followed = set(targets[:limit])
    kept = [n for n, url in enumerate(links.urls) if url in followed]
    urls, anchors = [links.urls[n] for n in kept], [links.anchors[n] for n in kept]
    return Links(urls, anchors, links.unfollowed + targets[limit:])


class _UrlNumbers(dict[str, int]):
    """Maps URLs to numbers, and adds a missing one. A hit, the usual case, costs no Python call."""

    def __init__(self, append: Callable[[str], int]) -> None:
        self._append = append

    def __missing__(self, url: str) -> int:
        number = self[url] = self._append(url)
        return number


class AnchorPool(dict[str, int]):
    """Interns anchor texts in one buffer, with no Python object for each.

    The look-up table is bounded, so a text that was evicted from it gets a second number.
    """

    def __init__(self) -> None:
        self._data, self._starts, self._hashes = bytearray(), array("q", [0]), array("q")

    def __missing__(self, text: str) -> int:
        if len(self) >= _CACHED_ANCHORS:
            self.clear()
        number = self[text] = len(self._hashes)
        self._data += text.encode(errors="replace")
        self._starts.append(len(self._data))
        self._hashes.append(hash(text))
        return number

    def text(self, number: int) -> str:
        return self._data[self._starts[number] : self._starts[number + 1]].decode()

    def texts(self) -> Strings:
        return Strings(np.frombuffer(self._data, np.uint8), np.frombuffer(self._starts, np.int64))

    def first_numbers(self) -> Ints:
        """For each number, the first that its text was given."""
        _, first, kind = np.unique(self._hashes, return_index=True, return_inverse=True)
        return first.astype(np.int32)[kind]
