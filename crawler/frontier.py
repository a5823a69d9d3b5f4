"""The crawl frontier: the URLs that a shard has seen, their depths, and which to fetch. No I/O.

A URL's depth and its count of redirect hops only ever decrease, and a decrease is propagated along
the stored links. So, traps and the page cap aside, the final state does not depend on the order in
which URLs arrive.
Depth is kept as a cost in steps, since `rel=next` and `hreflang` cost less than a click.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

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
from webcore.arrays import Ints, Mask, Strings
from webcore.documents import ONLY_NAMES, is_fetched
from webcore.interning import IntLists, StringList, StringNumbers
from webcore.messages.crawl import UNREACHED, DiscoveredUrl
from webcore.plan import NOBODY, Router
from webcore.records import MAX_REDIRECTS, Links, Outcome, Visit
from webcore.settings import CrawlSettings, Domain
from webcore.tables import NONE
from webcore.urls import MAX_URL_LENGTH, document_key, is_document, naming_order

# The bits of a URL's state. An IntFlag would cost a Python call for each test.
_VISITED, _REDIRECTS, _ADMITTED, _IS_VARIANT, _IN_SITEMAP, _URGENT, _IN_OUTBOX = (
    1 << bit for bit in range(7)
)
_UNREACHED_COST = UNREACHED * STEPS_PER_CLICK
_FAR = 255  # a bound on depth that every link may improve on
_MANY = 80  # links, from which on NumPy is faster than a loop
_BLOCK = 256  # rows that are added at a time

Arrival = tuple[int, int, int]  # a URL's number, and the cost and the hops of a path to it


class Recorded(NamedTuple):
    number: int
    anchors: list[str]  # of the links that are followed
    has_plain_links: bool  # `links` and `unfollowed` have all that they mean for the frontier


class SeenUrls(NamedTuple):
    """The columns of a finished frontier, by URL number."""

    urls: Strings
    owners: Ints
    depths: Ints  # NONE if no followed link leads there
    redirects: Ints  # the target's number, or NONE
    in_sitemap: Mask


class Frontier:
    """URLs are numbered in order of first sight, and the arrays here are indexed by that number."""

    def __init__(self, router: Router, shard: int, crawl: CrawlSettings, traps: Traps) -> None:
        self._router = router
        self.shard = shard
        self._max_depth = crawl.depth
        self._max_links = crawl.max_links
        self._domain = router.plan.domains[router.domain_of[shard]]
        self.link_rules = link_rules(crawl, self._domain)
        self.links, self.unfollowed = IntLists(), IntLists()  # the targets of each page
        self._reset(traps)

    def _reset(self, traps: Traps) -> None:
        self.urls = StringList()
        self.numbers = StringNumbers(self.urls, self._append)
        self._traps = traps
        self._owners = array("i")
        self._states = bytearray()
        self._costs = array("q")
        self._hops = array("i")
        # The least depth at which a link changes nothing. It spares most links all other work.
        self._bounds = bytearray()
        # Where it redirects, or its canonical URL, or the page of a variant.
        self._originals = array("i")
        self._declined = array("i")  # a position in `_refusals`, or NONE
        self._refusals = StringList()  # an outcome, a space and a reason
        self._refusal_numbers = StringNumbers(self._refusals)
        self._shortcuts = IntLists()  # pairs of a target and its cost in steps
        # By what they are, pairs of a sorted view and a page that offers it.
        self._views: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._ready = array("i")
        self._outbox = array("i")

    def _append(self, url: str) -> None:
        number, owner = len(self._owners), self._router.shard(url)
        self._owners.append(owner)
        if number == len(self._states):
            self._states += bytes(_BLOCK)
            self._costs += array("q", [_UNREACHED_COST]) * _BLOCK
            self._hops += array("i", [UNREACHED]) * _BLOCK
            self._bounds += bytes([_FAR]) * _BLOCK
            self._originals += array("i", [NONE]) * _BLOCK
            self._declined += array("i", [NONE]) * _BLOCK
        if owner not in (self.shard, NOBODY):
            self._announce(number)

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
            self._states[number] |= _URGENT
        if in_sitemap:
            self._states[number] |= _IN_SITEMAP
            if self._owners[number] not in (self.shard, NOBODY):
                self._announce(number)
        self._propagate([(number, depth * STEPS_PER_CLICK + steps, hops)])

    def record(self, visit: Visit, links: Links | None) -> Recorded:
        if links is None:
            return Recorded(self.record_numbers(visit, array("i"), array("i")), [], False)
        numbers = self.numbers
        number = numbers[visit.url]
        links, views = self.followed(visit.url, links)
        for view in filter(is_sorted_view, views):
            self._views[views[view]].extend((numbers[view], number))
        if has_shortcuts := self._domain.follow_pagination and (links.next or links.translations):
            self._note_shortcuts(number, visit.url, links)
        self.record_numbers(visit, numbers.of(links.urls), numbers.of(links.unfollowed))
        return Recorded(number, links.anchors, not (views or has_shortcuts))

    def record_numbers(self, visit: Visit, targets: "array[int]", unfollowed: "array[int]") -> int:
        """Like `record`, for plain links that have their numbers. Returns the URL's number."""
        number, states = self.numbers[visit.url], self._states
        was_visited = states[number] & _VISITED
        states[number] = states[number] & ~_REDIRECTS | _VISITED
        if visit.outcome is Outcome.REDIRECT:
            states[number] |= _REDIRECTS
            self._originals[number] = target = self.numbers[visit.target]
            states[target] |= states[number] & _URGENT
        else:
            self._originals[number] = self._canonical(visit) if visit.markup else NONE
        self.links[number] = targets
        if unfollowed or was_visited:
            self.unfollowed[number] = unfollowed
        if arrivals := self._successors(number, targets):
            self._propagate(arrivals)
        return number

    def followed(self, url: str, links: Links) -> tuple[Links, dict[str, str]]:
        """A page's links, with those that do not count unfollowed; and its `rearrangements`."""
        if self._max_links:
            links = _first_targets(links, self._max_links)
        if not (self._domain.deduplicate and (views := rearrangements(url, links.urls))):
            return links, {}
        kept = [n for n, target in enumerate(links.urls) if target not in views]
        urls, anchors = [links.urls[n] for n in kept], [links.anchors[n] for n in kept]
        unfollowed = [*links.unfollowed, *views]
        return replace(links, urls=urls, anchors=anchors, unfollowed=unfollowed), views

    def is_document(self, url: str) -> bool:
        return is_document(url, self._domain.follow_pagination)

    def is_fetched(self, url: str) -> bool:
        return is_fetched(url, self._domain.documents, self._domain.follow_pagination)

    def url(self, number: int) -> str:
        return self.urls[number]

    def depth(self, number: int) -> int:
        return self._costs[number] // STEPS_PER_CLICK

    def is_start(self, number: int) -> bool:
        """Whether it is a root, or where a root's redirects end."""
        return self._costs[number] == 0 and self._hops[number] == 0

    def is_in_sitemap(self, number: int) -> bool:
        return bool(self._states[number] & _IN_SITEMAP)

    def is_urgent(self, number: int) -> bool:
        """Whether it is to be fetched first. A redirect passes that on."""
        return bool(self._states[number] & _URGENT)

    def unfetched_variants(self) -> dict[str, tuple[str, str]]:
        """For each variant that was not fetched: what it is, and of which URL if that is known."""
        found: dict[str, tuple[str, str]] = {}
        for kind, pairs in sorted(self._views.items()):
            for view, number in zip(pairs[::2], pairs[1::2], strict=True):
                if not self._states[view] & _VISITED:
                    url, page = self.urls[view], self.urls[number]
                    known = found.get(url, ("", page))[1]
                    found[url] = (kind, min(page, known, key=naming_order))
        for number in self._unvisited() if self._domain.deduplicate else ():
            is_suspect = self._states[number] & _IS_VARIANT or self.depth(number) == UNREACHED
            if is_suspect and (variant := known_variant(url := self.urls[number])):
                found[url] = (variant.kind, variant.base)
        return found

    def absorb(self, url: str, targets: Sequence[str], depth: int, in_sitemap: bool) -> int:
        """Give a page what a duplicate had, once the crawl has ended. Returns the page's number."""
        number = self.numbers[url]
        self.links[number] = self.links[number] + self.numbers.of(targets)
        self._costs[number] = min(self._costs[number], depth * STEPS_PER_CLICK)
        self._states[number] |= in_sitemap * _IN_SITEMAP
        return number

    def decline(self, number: int, outcome: Outcome, reason: str) -> None:
        """Give a URL its outcome without fetching it."""
        self._declined[number] = self._refusal_numbers[f"{outcome} {reason}"]

    def take_ready(self) -> Sequence[int]:
        """The URLs that became eligible for fetching since the last call. Each is returned once."""
        if not self._ready:
            return ()
        ready, self._ready = self._ready, array("i")
        return ready

    def take_discovered(self) -> list[DiscoveredUrl]:
        """The URLs of other shards that are new, or shallower, since the last call."""
        outbox, self._outbox = self._outbox, array("i")
        for number in outbox:
            self._states[number] &= ~_IN_OUTBOX
        return [
            DiscoveredUrl(
                self._owners[n],
                self.urls[n],
                self.depth(n),
                self._hops[n],
                self.is_in_sitemap(n),
                self._costs[n] % STEPS_PER_CLICK,
                self.is_urgent(n),
            )
            for n in outbox
        ]

    def outcome_of(self, visit: Visit) -> tuple[Outcome, str]:
        """A document is a node, as in a crawl that fetches none, unless it is known to be gone."""
        if visit.file_type and visit.outcome is not Outcome.DOCUMENT:
            return Outcome.DOCUMENT, f"it could not be fetched: {visit.reason}; {ONLY_NAMES}"
        if visit.reason:
            return self._unless_document(visit.url, visit.outcome, visit.reason)
        return visit.outcome, ""

    def unvisited_outcomes(self) -> Iterator[tuple[int, Outcome, str]]:
        """When the crawl has ended: this shard's URLs that were not visited, and why not."""
        for number in self._unvisited():
            url = self.urls[number]
            yield number, *self._unless_document(url, *self._why_unvisited(number, url))

    def take_urls(self) -> SeenUrls:
        """Empty the frontier, but for its links, when the crawl has ended."""
        size = len(self.urls)
        states = np.frombuffer(self._states, np.uint8, size)
        depths = (np.frombuffer(self._costs, np.int64, size) // STEPS_PER_CLICK).astype(np.int32)
        depths[depths == UNREACHED] = NONE
        seen = SeenUrls(
            self.urls.column(),
            np.frombuffer(self._owners, np.int32),
            depths,
            np.where(states & _REDIRECTS, np.frombuffer(self._originals, np.int32, size), NONE),
            states & _IN_SITEMAP > 0,
        )
        self._reset(Traps(0))
        return seen

    def _unvisited(self) -> Iterator[int]:
        is_own = np.array(self._owners) == self.shard
        is_visited = np.array(self._states)[: len(is_own)] & _VISITED > 0
        return iter(np.flatnonzero(is_own & ~is_visited).data)

    def _unless_document(self, url: str, outcome: Outcome, reason: str) -> tuple[Outcome, str]:
        is_cut_off = self._domain.documents and outcome in (Outcome.TOO_DEEP, Outcome.CAPPED)
        if is_cut_off and self.is_document(url):
            return Outcome.DOCUMENT, f"it was not fetched: {reason}"
        return outcome, reason

    def _why_unvisited(self, number: int, url: str) -> tuple[Outcome, str]:
        if self._declined[number] != NONE:
            outcome, _, reason = self._refusals[self._declined[number]].partition(" ")
            return Outcome(outcome), reason
        if (depth := self.depth(number)) == UNREACHED:
            if self._domain.deduplicate and is_calendar_view(url):
                return Outcome.EXCLUDED, "a calendar's view of one day, which is not fetched"
            late = f", or links past a page's first {self._max_links}," if self._max_links else ""
            return Outcome.NOFOLLOW, f"only nofollow links{late} point to it"
        if self._hops[number] > MAX_REDIRECTS:
            return Outcome.REFUSED, f"more than {MAX_REDIRECTS} redirects in a row"
        return Outcome.TOO_DEEP, f"at depth {depth}; the limit is {self._max_depth}"

    def _announce(self, number: int) -> None:
        """Tell another shard of a URL that it owns."""
        if not self._states[number] & _IN_OUTBOX:
            self._states[number] |= _IN_OUTBOX
            self._outbox.append(number)

    def _propagate(self, arrivals: list[Arrival]) -> None:
        costs, all_hops = self._costs, self._hops
        while arrivals:  # breadth first
            level, arrivals = arrivals, []
            for number, cost, hops in level:
                if cost < costs[number]:
                    costs[number] = cost
                elif hops >= all_hops[number]:
                    continue
                if hops < all_hops[number]:
                    all_hops[number] = hops
                if not all_hops[number]:
                    self._bounds[number] = min(-(-costs[number] // STEPS_PER_CLICK), _FAR)
                if self._states[number] & _VISITED:
                    arrivals += self._successors(number, self.links[number])
                elif self._owners[number] == self.shard:
                    self._consider(number)
                    arrivals += self._original(number)
                elif self._owners[number] != NOBODY:
                    self._announce(number)

    def _successors(self, number: int, targets: "array[int]") -> list[Arrival]:
        if self._states[number] & _REDIRECTS:
            return self._original(number)
        own, bounds = self._costs[number], self._bounds
        depth = own // STEPS_PER_CLICK + 1
        cost, bound = depth * STEPS_PER_CLICK, min(depth, _FAR - 1)
        if len(targets) < _MANY:
            found = [(n, cost, 0) for n in targets if bounds[n] > bound]
        else:
            numbers = np.frombuffer(targets, np.int32)
            is_improved = np.frombuffer(bounds, np.uint8).take(numbers) > bound
            found = [(n, cost, 0) for n in numbers[is_improved].tolist()]
        if pairs := self._shortcuts[number]:
            for n, steps in zip(pairs[::2], pairs[1::2], strict=True):
                found.append((n, max(own + steps, 1), 0))  # only a root costs nothing
        return found + self._original(number)

    def _original(self, number: int) -> list[Arrival]:
        """The URL that may stand for this one is reached as if by a redirect."""
        if (original := self._originals[number]) == NONE:
            return []
        return [(original, self._costs[number], self._hops[number] + 1)]

    def _note_shortcuts(self, number: int, url: str, links: Links) -> None:
        costs = dict.fromkeys(links.translations, 1) | {t: cost_of_next(url, t) for t in links.next}
        pairs = ((self.numbers[target], steps) for target, steps in costs.items())
        self._shortcuts[number] = array("i", chain.from_iterable(pairs))

    def _canonical(self, visit: Visit) -> int:
        url, canonical = visit.url, visit.markup.canonical if visit.markup else ""
        # A page that names itself with ever new parameters would start an endless chain.
        is_simpler = "?" not in canonical or len(canonical) < len(url)
        is_other = canonical and is_simpler and document_key(canonical) != document_key(url)
        if self._domain.deduplicate and is_other and self._router.shard(canonical) != NOBODY:
            return self.numbers[canonical]
        return NONE

    def _consider(self, number: int) -> None:
        if self._states[number] & _ADMITTED or self._declined[number] != NONE:
            return
        url, depth = self.urls[number], self.depth(number)
        is_root, is_page = self.is_start(number), self.is_fetched(url)
        domain = self._router.domain_of[self.shard]
        if not is_root and (pattern := self._router.scopes.excluded(url, domain)):
            self.decline(number, Outcome.EXCLUDED, f"matches the excluded pattern {pattern}")
        elif len(url) > MAX_URL_LENGTH:
            self.decline(number, Outcome.REFUSED, f"longer than {MAX_URL_LENGTH} characters")
        elif self._domain.deduplicate and not is_root and (variant := known_variant(url)):
            self.decline(number, Outcome.EXCLUDED, f"{variant.kind}, which is not fetched")
            self._states[number] |= _IS_VARIANT
            if variant.base:
                self._originals[number] = self.numbers[variant.base]
        elif self._hops[number] > MAX_REDIRECTS or (is_page and depth > self._max_depth):
            return  # a shorter path to it may still be found
        elif is_page and not is_root and (trap := self._traps.trap_of(url)):
            self.decline(number, Outcome.TRAP, trap)
        else:
            self._states[number] |= _ADMITTED
            self._ready.append(number)


def link_rules(crawl: CrawlSettings, domain: Domain) -> list[int]:
    """What `Frontier.record` goes by, besides the links. The first is the version of its rules."""
    return [1, crawl.max_links or 0, domain.deduplicate, domain.follow_pagination]


def _first_targets(links: Links, limit: int) -> Links:
    targets = list(dict.fromkeys(links.urls))
    followed = set(targets[:limit])
    kept = [n for n, url in enumerate(links.urls) if url in followed]
    urls, anchors = [links.urls[n] for n in kept], [links.anchors[n] for n in kept]
    return Links(urls, anchors, links.unfollowed + targets[limit:])
