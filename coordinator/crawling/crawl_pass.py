"""One pass over all domains, from the roots to sealed tables."""

from collections.abc import Sequence

import msgspec

from coordinator.crawling.cookie_loops import finish_with_bounces
from coordinator.crawling.relay import Relay
from coordinator.crawling.roots import Landing, follow_root, settle_moves
from coordinator.crawling.stream import CrawlStream
from coordinator.crawling.verdicts import Standing, summarise
from coordinator.events import CrawlEnded, CrawlProgress, DomainMoved, Listener
from coordinator.session import ClusterSession
from webcore.catalog import DomainSummary
from webcore.logs import timestamp
from webcore.messages.crawl import (
    DiscoveredUrl,
    OpenCrawl,
    ProbeKind,
    ProbeResult,
    Progress,
    StartCrawl,
)
from webcore.plan import NOBODY, Plan, Router
from webcore.urls import origin
from webcore.wire.client import Worker
from webcore.wire.cluster import together


class CrawlPass:
    """Shards answer from their journals where they can, so another pass refetches nothing."""

    def __init__(
        self,
        session: ClusterSession,
        plan: Plan,
        workers: Sequence[Worker],
        standings: Sequence[Standing],
        force: bool,
        emit: Listener,
    ) -> None:
        self._plan, self._standings, self._force, self._emit = plan, standings, force, emit
        self._router = Router(plan)
        catalog, encoded = session.catalog, msgspec.json.encode(plan)
        previous = catalog.crawl.number if catalog.crawl else 0
        lines = [
            CrawlStream(
                worker, OpenCrawl(session.lease, catalog.unfinished_crawl, previous, shard, encoded)
            )
            for shard, worker in enumerate(workers)
        ]
        self._relay = Relay(lines, self._show_progress)

    async def run(self) -> list[DomainSummary]:
        try:
            _, sealed = await self._relay.run(self._conduct())
        finally:
            self._emit(CrawlEnded())
        return [
            summarise(
                standing,
                [sealed[shard] for shard in self._router.shards_of(number)],
                self._plan.moved.get(standing.domain.name, ""),
                timestamp(),
            )
            for number, standing in enumerate(self._standings)
        ]

    async def _conduct(self) -> None:
        await self._find_roots()
        encoded = msgspec.json.encode(self._plan)
        for line, domain in zip(self._relay.lines, self._router.domain_of, strict=True):
            standing = self._standings[domain]
            forget = standing.state == "failed"
            line.order().beginning = StartCrawl(encoded, standing.replays, forget)
        for standing in self._standings:
            for root in {standing.domain.root, standing.landing or standing.domain.root}:
                if (shard := self._router.shard(root)) != NOBODY:
                    self._relay.offer(DiscoveredUrl(shard, root, depth=0))
        await self._read_sitemaps()
        await finish_with_bounces(self._relay, self._router)

    async def _find_roots(self) -> None:
        domains, scopes = self._plan.domains, self._router.scopes
        live = [number for number, each in enumerate(self._standings) if not each.replays]
        landings = dict(zip(live, await together(map(self._follow_root, live)), strict=True))
        for number, standing in enumerate(self._standings):
            if number in landings and landings[number].failure:
                standing.fail(landings[number].failure, self._force)
            if standing.replays and standing.last:
                landings[number] = Landing(standing.last.landing)
        moved, settled = settle_moves(domains, scopes, landings)
        for number, landing in settled.items():
            self._standings[number].landing = "" if landing.failure else landing.url
            if landing.failure and number in live:
                self._standings[number].fail(landing.failure, self._force)
        self._plan = Plan(domains, self._plan.crawl, moved)
        self._router = Router(self._plan)
        for number in live:
            if (name := domains[number].name) in moved:
                scope = self._router.scopes.describe(number)
                self._emit(DomainMoved(name, moved[name], scope))

    async def _follow_root(self, domain: int) -> Landing:
        async def ask(errand: ProbeKind, url: str) -> ProbeResult:
            return await self._relay.probe(self._router.shard_within(domain, url), errand, url)

        return await follow_root(self._plan.domains, self._router.scopes, domain, ask)

    async def _read_sitemaps(self) -> None:
        """One domain reads an origin's sitemaps for all. One that replays recalls its own."""
        readers: dict[tuple[str, int | None], int] = {}
        for number, standing in enumerate(self._standings):
            domain = standing.domain
            if domain.sitemaps and standing.state != "failed":
                home = origin(self._plan.moved.get(domain.name, domain.root))
                key = (home, number if standing.replays else None)
                readers.setdefault(key, self._router.shards_of(number)[0])
        await together(
            self._relay.probe(shard, ProbeKind.SITEMAPS, home)
            for (home, _), shard in readers.items()
        )

    def _show_progress(self, shard: int) -> None:
        domain = self._router.domain_of[shard]
        lines = (self._relay.lines[each] for each in self._router.shards_of(domain))
        parts = (msgspec.structs.astuple(line.news.progress or Progress()) for line in lines)
        totals = map(sum, zip(*parts, strict=True))
        self._emit(CrawlProgress(self._plan.domains[domain].name, *totals))
