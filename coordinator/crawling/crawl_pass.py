"""One pass of a crawl: resolve the roots, seed the frontiers, and wait for the shards to finish."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

import msgspec

from coordinator.crawling.domain_status import DomainStatus, summarise
from coordinator.crawling.relay import CrawlStream, Relay
from coordinator.crawling.roots import Landing, follow_root, settle_moves
from coordinator.crawling.seeding import seed
from coordinator.events import CrawlEnded, CrawlProgress, DomainMoved, Listener
from coordinator.session import ClusterSession
from webcore.catalog import DomainSummary
from webcore.messages.crawl import (
    OpenCrawl,
    PageCap,
    ProbeKind,
    Progress,
    StartCrawl,
)
from webcore.plan import NOBODY, Plan, Router, share_of
from webcore.records import MAX_REDIRECTS, Outcome
from webcore.wire.client import Worker
from webcore.wire.cluster import together


@dataclass
class CrawlPass:
    """Shards answer from their journals where they can, so a second pass fetches nothing again."""

    _plan: Plan
    _statuses: Sequence[DomainStatus]
    _force: bool
    _emit: Listener
    _restarted: Collection[str]  # the domains that drop what an interrupted crawl has fetched
    _on_open: Callable[[], Awaitable[None]]  # called once they have
    _compact: bool
    _provisional: bytes  # as in `OpenCrawl`

    async def run(
        self, session: ClusterSession, workers: Sequence[Worker], number: int
    ) -> list[DomainSummary]:
        catalog, encoded = session.catalog, msgspec.json.encode(self._plan)
        previous = catalog.crawl.number if catalog.crawl else 0
        opening = partial(OpenCrawl, session.lease, number, previous, provisional=self._provisional)
        self._router = Router(self._plan)
        restarts = [self._plan.domains[n].name in self._restarted for n in self._router.domain_of]
        streams = [
            CrawlStream(worker, opening(n, encoded, restarts[n], self._compact))
            for n, worker in enumerate(workers)
        ]
        self._relay = Relay(streams, self._show_progress)
        self._unasked = {number for number, each in enumerate(self._statuses) if each.replays}
        try:
            summaries = await self._relay.run(self._control())
        finally:
            self._emit(CrawlEnded())
        return [
            summarise(
                status,
                [summaries[shard] for shard in self._router.shards_of(number)],
                self._plan.moved.get(status.domain.name, ""),
                self._force,
            )
            for number, status in enumerate(self._statuses)
        ]

    async def _control(self) -> None:
        await self._relay.wait_until_idle()
        await self._on_open()
        await self._find_roots()
        encoded = msgspec.json.encode(self._plan)
        for stream, domain in zip(self._relay.streams, self._router.domain_of, strict=True):
            status = self._statuses[domain]
            forget = status.state == "failed"
            stream.command().start = StartCrawl(
                encoded, status.replays, forget, status.landing, without_edits=status.without_edits
            )
        await seed(self._relay, self._router, self._statuses)
        await self._wait_until_crawled()
        while self._share_page_caps():
            await self._wait_until_crawled()
        for stream in self._relay.streams:
            stream.command().finish = True

    async def _find_roots(self) -> None:
        domains, scopes = self._plan.domains, self._router.scopes
        live = [number for number, each in enumerate(self._statuses) if not each.replays]
        follow = partial(follow_root, self._relay, self._router)
        lasts = (None if self._force else self._statuses[number].last for number in live)
        landings = dict(zip(live, await together(map(follow, live, lasts)), strict=True))
        for number, status in enumerate(self._statuses):
            if number in landings and landings[number].failure:
                status.fail(landings[number].failure, self._force)
                status.is_blocked = landings[number].is_blocked
            if status.replays and status.last:
                landings[number] = Landing(status.last.landing)
        moved, settled = settle_moves(domains, scopes, landings)
        for number, landing in settled.items():
            self._statuses[number].landing = "" if landing.failure else landing.url
            if landing.failure and number in live:
                self._statuses[number].fail(landing.failure, self._force)
        self._plan = Plan(domains, self._plan.crawl, moved)
        self._router = Router(self._plan)
        for number in live:
            if (name := domains[number].name) in moved:
                scope = self._router.scopes.describe(number)
                self._emit(DomainMoved(name, moved[name], scope))

    async def _wait_until_crawled(self) -> None:
        """Wait for the crawl to end, and retry each redirect loop in which a cookie was set.

        Some sites redirect in a loop until the client returns their cookie.
        """
        relay, retried = self._relay, set[str]()

        async def retry_from(start: str) -> None:
            for url in await self._redirect_loop(start):
                if url not in retried:
                    retried.add(url)
                    await relay.probe(self._router.shard(url), ProbeKind.COOKIE_LOOP, url)

        await relay.wait_until_idle()
        while relay.cookie_redirects:
            starts, relay.cookie_redirects = relay.cookie_redirects, []
            await together(map(retry_from, starts))
            await relay.wait_until_idle()

    def _share_page_caps(self) -> bool:
        """Give what a split domain has left of its cap to the shards that used up their share."""
        shared = False
        for number, domain in enumerate(self._plan.domains):
            progress = self._progress_of(number)
            spare = (domain.max_pages or 0) - sum(each.pages for each in progress.values())
            full = [shard for shard, each in progress.items() if each.capped]
            if spare > 0 and full:
                shared = True
                extra = {shard: share_of(spare, n, len(full)) for n, shard in enumerate(full)}
                for shard, each in progress.items():
                    cap = PageCap(each.pages + extra.get(shard, 0))
                    self._relay.streams[shard].command().page_cap = cap
        return shared

    async def _redirect_loop(self, url: str) -> list[str]:
        """The loop that the redirects from `url` end in, if any."""
        chain: list[str] = []
        while url not in chain:
            if len(chain) > MAX_REDIRECTS or (shard := self._router.shard(url)) == NOBODY:
                return []
            result = await self._relay.probe(shard, ProbeKind.LOOK_UP, url)
            if result.outcome is not Outcome.REDIRECT:
                return []
            chain.append(url)
            url = result.target
        return chain[chain.index(url) :]

    def _progress_of(self, domain: int) -> dict[int, Progress]:
        streams = self._relay.streams
        return {n: streams[n].status.progress or Progress() for n in self._router.shards_of(domain)}

    def _show_progress(self, shard: int) -> None:
        if (domain := self._router.domain_of[shard]) in self._unasked:
            return
        parts = self._progress_of(domain).values()
        fetched = sum(each.pages - each.kept for each in parts)
        failed = sum(each.failures for each in parts)
        if self._statuses[
            domain
        ].replays:  # its root failed, and its pages come from the last crawl
            fetched, failed = 0, failed + fetched
        waiting = sum(each.waiting for each in parts)
        paused = tuple(sorted({host for each in parts for host in each.paused_hosts}))
        self._emit(CrawlProgress(self._plan.domains[domain].name, fetched, waiting, failed, paused))
