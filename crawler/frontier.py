"""The crawl frontier: the URLs that a shard has seen, their depths, and which to fetch. No I/O.

A URL's depth and its count of redirect hops only ever decrease, and a decrease is propagated along
the stored links. So the final state does not depend on the order in which URLs arrive.
"""

from array import array
from collections.abc import Callable

import numpy as np

from crawler.traps import Traps
from webcore.arrays import Ints, Strings
from webcore.messages.crawl import UNREACHED, DiscoveredUrl
from webcore.plan import NOBODY, Router
from webcore.records import MAX_REDIRECTS, Links, Outcome, Visit
from webcore.settings import CrawlSettings
from webcore.urls import MAX_URL_LENGTH, is_document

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
        self._router = router
        self._shard = shard
        self._max_depth = crawl.depth
        self._max_links = crawl.max_links
        self._traps = traps
        self.numbers = _UrlNumbers(self._append)
        self._hops: list[int] = []
        self._admitted: set[int] = set()
        self._declined: dict[int, tuple[Outcome, str]] = {}
        self._ready: list[int] = []
        self._outbox: set[int] = set()

    def _append(self, url: str) -> int:
        self.urls.append(url)
        self.owners.append(self._router.shard(url))
        self.depths.append(UNREACHED)
        self._hops.append(UNREACHED)
        if self.owners[-1] not in (self._shard, NOBODY):
            self._outbox.add(len(self.urls) - 1)
        return len(self.urls) - 1

    def add(self, url: str, depth: int, hops: int = 0, in_sitemap: bool = False) -> None:
        number = self.numbers[url]
        if in_sitemap:
            self.in_sitemap.add(number)
            if self.owners[number] not in (self._shard, NOBODY):
                self._outbox.add(number)
        self._propagate([(number, depth, hops)])

    def record(self, visit: Visit, links: Links | None) -> None:
        number = self.numbers[visit.url]
        self.visits[number] = visit
        if links is not None:
            links = _first_targets(links, self._max_links) if self._max_links else links
            self.links[number] = (
                array("i", map(self.numbers.__getitem__, links.urls)),
                array("i", map(self.anchors.__getitem__, links.anchors)),
            )
            for url in links.unfollowed:
                self.numbers[url]
        self._propagate(self._successors(number))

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
                self.owners[n], self.urls[n], self.depths[n], self._hops[n], n in self.in_sitemap
            )
            for n in outbox
        ]

    def outcome(self, number: int) -> tuple[Outcome, str] | None:
        """The outcome of a URL when the crawl has ended; None if it is another shard's."""
        if visit := self.visits.get(number):
            return visit.outcome, visit.reason
        if self.owners[number] == NOBODY:
            return Outcome.OUT_OF_SCOPE, "outside every domain's scope"
        if self.owners[number] != self._shard:
            return None
        if number in self._declined:
            return self._declined[number]
        if self.depths[number] == UNREACHED:
            late = f", or links past a page's first {self._max_links}," if self._max_links else ""
            return Outcome.NOFOLLOW, f"only nofollow links{late} point to it"
        if self._hops[number] > MAX_REDIRECTS:
            return Outcome.REFUSED, f"more than {MAX_REDIRECTS} redirects in a row"
        return Outcome.TOO_DEEP, f"at depth {self.depths[number]}; the limit is {self._max_depth}"

    def _propagate(self, arrivals: list[tuple[int, int, int]]) -> None:
        for number, depth, hops in arrivals:  # grows while it is read: breadth first
            if depth >= self.depths[number] and hops >= self._hops[number]:
                continue
            self.depths[number] = min(depth, self.depths[number])
            self._hops[number] = min(hops, self._hops[number])
            if number in self.visits:
                arrivals += self._successors(number)
            elif self.owners[number] == self._shard:
                self._consider(number)
            elif self.owners[number] != NOBODY:
                self._outbox.add(number)

    def _successors(self, number: int) -> list[tuple[int, int, int]]:
        visit, depths, hops = self.visits[number], self.depths, self._hops
        if visit.outcome is Outcome.REDIRECT:
            return [(self.numbers[visit.target], depths[number], hops[number] + 1)]
        if number not in self.links:
            return []
        depth = depths[number] + 1
        return [(n, depth, 0) for n in self.links[number][0] if depths[n] > depth or hops[n]]

    def _consider(self, number: int) -> None:
        if number in self._admitted or number in self._declined:
            return
        url, depth = self.urls[number], self.depths[number]
        is_root, is_page = depth == 0 and self._hops[number] == 0, not is_document(url)
        domain = self._router.domain_of[self._shard]
        if not is_root and (pattern := self._router.scopes.excluded(url, domain)):
            self.decline(number, Outcome.EXCLUDED, f"matches the excluded pattern {pattern}")
        elif len(url) > MAX_URL_LENGTH:
            self.decline(number, Outcome.REFUSED, f"longer than {MAX_URL_LENGTH} characters")
        elif self._hops[number] > MAX_REDIRECTS or (is_page and depth > self._max_depth):
            return  # a shorter path to it may still be found
        elif is_page and not is_root and (trap := self._traps.admit(url)):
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

    def texts(self) -> Strings:
        return Strings(np.frombuffer(self._data, np.uint8), np.frombuffer(self._starts, np.int64))

    def first_numbers(self) -> Ints:
        """For each number, the first that its text was given."""
        _, first, kind = np.unique(self._hashes, return_index=True, return_inverse=True)
        return first.astype(np.int32)[kind]
