"""One pass of a crawl: resolve the roots, seed the frontiers, and wait for the shards to finish."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import msgspec

from coordinator.crawling.domain_status import DomainStatus, summarise
from coordinator.crawling.relay import CrawlStream, Relay
from coordinator.crawling.roots import Landing, follow_root, settle_moves
from coordinator.events import CrawlEnded, CrawlProgress, DomainMoved, Listener
from coordinator.session import ClusterSession
from webcore.catalog import DomainSummary
from webcore.messages.crawl import DiscoveredUrl, OpenCrawl, ProbeKind, Progress, StartCrawl
from webcore.plan import NOBODY, Plan, Router
from webcore.records import MAX_REDIRECTS, Outcome
from webcore.urls import origin
from webcore.wire.client import Worker
from webcore.wire.cluster import together


@dataclass
class CrawlPass:
    """Shards answer from their journals where they can, so a second pass fetches nothing again."""

    _plan: Plan
    _statuses: Sequence[DomainStatus]
    _force: bool
    _emit: Listener

    async def run(self, session: ClusterSession, workers: Sequence[Worker]) -> list[DomainSummary]:
        catalog, encoded = session.catalog, msgspec.json.encode(self._plan)
        previous = catalog.crawl.number if catalog.crawl else 0
        opening = partial(OpenCrawl, session.lease, catalog.unfinished_crawl, previous)
        streams = [CrawlStream(worker, opening(n, encoded)) for n, worker in enumerate(workers)]
        self._router, self._relay = Router(self._plan), Relay(streams, self._show_progress)
        try:
            summaries = await self._relay.run(self._control())
        finally:
            self._emit(CrawlEnded())
        return [
            summarise(
                status,
                [summaries[shard] for shard in self._router.shards_of(number)],
                self._plan.moved.get(status.domain.name, ""),
            )
            for number, status in enumerate(self._statuses)
        ]

    async def _control(self) -> None:
        await self._find_roots()
        encoded = msgspec.json.encode(self._plan)
        for stream, domain in zip(self._relay.streams, self._router.domain_of, strict=True):
            status = self._statuses[domain]
            forget = status.state == "failed"
            stream.command().start = StartCrawl(encoded, status.replays, forget)
        for status in self._statuses:
            for root in {status.domain.root, status.landing or status.domain.root}:
                if (shard := self._router.shard(root)) != NOBODY:
                    self._relay.forward(DiscoveredUrl(shard, root, depth=0))
        await self._read_sitemaps()
        await self._finish_with_cookie_loops()
        for stream in self._relay.streams:
            stream.command().finish = True

    async def _find_roots(self) -> None:
        domains, scopes = self._plan.domains, self._router.scopes
        live = [number for number, each in enumerate(self._statuses) if not each.replays]
        follow = partial(follow_root, self._relay, self._router)
        landings = dict(zip(live, await together(map(follow, live)), strict=True))
        for number, status in enumerate(self._statuses):
            if number in landings and landings[number].failure:
                status.fail(landings[number].failure, self._force)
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

    async def _read_sitemaps(self) -> None:
        """Read each origin's sitemaps once. A domain that is replayed reads its stored ones."""
        readers: dict[tuple[str, int | None], int] = {}
        for number, status in enumerate(self._statuses):
            domain = status.domain
            if domain.sitemaps and status.state != "failed":
                home = origin(self._plan.moved.get(domain.name, domain.root))
                key = (home, number if status.replays else None)
                readers.setdefault(key, self._router.shards_of(number)[0])
        await together(
            self._relay.probe(shard, ProbeKind.SITEMAPS, home)
            for (home, _), shard in readers.items()
        )

    async def _finish_with_cookie_loops(self) -> None:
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

    def _show_progress(self, shard: int) -> None:
        domain = self._router.domain_of[shard]
        streams = (self._relay.streams[each] for each in self._router.shards_of(domain))
        parts = (msgspec.structs.astuple(each.status.progress or Progress()) for each in streams)
        totals = map(sum, zip(*parts, strict=True))
        self._emit(CrawlProgress(self._plan.domains[domain].name, *totals))
