"""Passes URLs and batons between crawling shards, and knows when all is quiet."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import count
from typing import TypeVar

from coordinator.crawling.stream import CrawlStream
from webcore.host_leases import HostLeases
from webcore.messages.crawl import (
    CrawlStatus,
    CrawlSummary,
    DiscoveredUrl,
    Probe,
    ProbeKind,
    ProbeResult,
)
from webcore.wire.cluster import together

Result = TypeVar("Result")


class Relay:
    def __init__(self, lines: Sequence[CrawlStream], on_news: Callable[[int], None]) -> None:
        self.lines = lines
        self.cookie_redirects: list[str] = []
        self._on_news = on_news
        self._batons = HostLeases(
            grant=lambda shard, lease: lines[shard].order().grants.append(lease),
            recall=lambda shard, host: lines[shard].order().recalls.append(host),
        )
        self._tickets = count()
        self._findings: dict[int, asyncio.Future[ProbeResult]] = {}
        self._heard = asyncio.Event()

    async def run(self, conduct: Awaitable[Result]) -> tuple[Result, list[CrawlSummary]]:
        """Keep the lines open while `conduct` steers the crawl, and then seal it."""

        async def conduct_and_seal() -> Result:
            result = await conduct
            for line in self.lines:
                line.order().seal = True
            return result

        conducting = asyncio.ensure_future(conduct_and_seal())
        talks = [line.converse(partial(self._hear, n)) for n, line in enumerate(self.lines)]
        await together([conducting, *talks])
        return conducting.result(), [line.news.sealed for line in self.lines if line.news.sealed]

    def offer(self, offer: DiscoveredUrl) -> None:
        self.lines[offer.shard].order().offers.append(offer)

    async def probe(self, shard: int, errand: ProbeKind, url: str) -> ProbeResult:
        ticket = next(self._tickets)
        finding = self._findings[ticket] = asyncio.Future[ProbeResult]()
        self.lines[shard].order().probes.append(Probe(ticket, errand, url))
        return await finding

    async def quiet(self) -> None:
        """Wait until every shard is idle and nothing is in transit."""
        while not all(line.is_idle for line in self.lines):
            self._heard.clear()
            await self._heard.wait()

    def _hear(self, shard: int, news: CrawlStatus) -> None:
        for offer in news.offers:
            self.offer(offer)
        for lease in news.returned:
            self._batons.release(lease)
        for host in news.wanted:
            self._batons.request(shard, host)
        for finding in news.findings:
            if not (waiting := self._findings.pop(finding.ticket)).done():
                waiting.set_result(finding)
        self.cookie_redirects += news.cookie_redirects
        self._on_news(shard)
        self._heard.set()
