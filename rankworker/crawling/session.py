"""One shard's crawl: obeys the coordinator's orders, visits URLs and gathers news."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Self

import msgspec

from crawler.frontier import Frontier
from crawler.scheduler import Scheduler, share_of_cap
from crawler.traps import Traps
from crawler.visitor import Visitor
from rankworker.crawling.journal import Journal, Record
from rankworker.crawling.sealing import seal
from rankworker.crawling.sources import LiveSource, Past, ReplaySource, Source
from webcore.messages.crawl import (
    CrawlCommand,
    CrawlStatus,
    Probe,
    ProbeKind,
    ProbeResult,
    Progress,
    StartCrawl,
)
from webcore.plan import NOBODY, Router, router_for
from webcore.records import Links, Outcome
from webcore.urls import host_key, is_document

_NEWS_SECONDS = 0.25
_IDLE_NEWS_SECONDS = 60.0
_READING_SLOTS = 2  # visits beyond a host's connections, so that fetching overlaps reading


class CrawlSession:
    @classmethod
    async def open(cls, router: Router, shard: int, folder: Path, previous_folder: Path) -> Self:
        past = await asyncio.to_thread(Past, previous_folder)
        return cls(router, shard, await asyncio.to_thread(Journal, folder / "journal"), past)

    def __init__(self, router: Router, shard: int, journal: Journal, past: Past) -> None:
        self._router, self._shard, self._past = router, shard, past
        plan = router.plan
        self._domain = self._router.domain_of[shard]
        configured = self._router.scopes  # credentials do not follow a root that moves
        self._visitor = Visitor(
            plan.crawl,
            plan.domains[self._domain],
            plan.chosen_roots,
            lambda url: configured.owner(url) == self._domain,
            self._request_lease,
        )
        self._live = LiveSource(journal, past, self._visitor)
        self._source: Source = self._live
        self._frontier = Frontier(self._router, shard, plan.crawl, Traps(0))
        self._scheduler = Scheduler(0, None)
        self._titles: dict[int, str] = {}
        self._problems = [str(self._past.damage)] if self._past.damage else []
        self._failures = 0
        self._orders_done = 0
        self._news = CrawlStatus()
        self._urgent = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._fault: BaseException | None = None

    @asynccontextmanager
    async def running(self, orders: AsyncIterator[CrawlCommand]) -> AsyncIterator[None]:
        async with self._visitor:
            listener = asyncio.create_task(self._listen(orders))
            listener.add_done_callback(self._reap)
            try:
                yield
            finally:
                self._fault = asyncio.CancelledError()
                for task in (listener, *self._tasks):
                    task.cancel()
                await asyncio.gather(*self._tasks, return_exceptions=True)
                for holder in (self._past, self._live.journal, self._source.journal):
                    holder.close()

    def obey(self, order: CrawlCommand) -> None:
        was_idle = not self._tasks
        if order.beginning:
            self._begin(order.beginning)
        for lease in order.grants:
            self._visitor.grant(lease)
        for host in order.recalls:
            self._spawn(self._return_baton(host))
        for probe in order.probes:
            self._spawn(self._run_errand(probe))
        for offer in order.offers:
            self._frontier.add(offer.url, offer.depth, offer.hops, offer.in_sitemap)
        if order.seal:
            self._spawn(self._seal())
        self._orders_done += 1
        self._start_visits()
        if was_idle or not self._tasks:
            self._urgent.set()

    async def next_news(self) -> CrawlStatus:
        """Raises whatever has stopped the crawl, such as a full disk."""
        pause = _NEWS_SECONDS if self._tasks else _IDLE_NEWS_SECONDS
        timer = asyncio.get_running_loop().call_later(pause, self._urgent.set)
        await self._urgent.wait()
        timer.cancel()
        self._urgent.clear()
        if self._fault:
            raise self._fault
        news, self._news = self._news, CrawlStatus()
        news.offers = self._frontier.take_discovered()
        news.orders_done, news.idle = self._orders_done, not self._tasks
        waiting = self._scheduler.waiting + self._scheduler.running
        news.progress = Progress(self._scheduler.pages, waiting, self._failures)
        return news

    async def _listen(self, orders: AsyncIterator[CrawlCommand]) -> None:
        async for order in orders:
            self.obey(order)

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            self._fault = task.exception() or self._fault
        self._start_visits()
        if self._fault or not self._tasks:
            self._urgent.set()

    def _begin(self, beginning: StartCrawl) -> None:
        self._router = router_for(beginning.plan)
        plan = self._router.plan
        self._live.keeps_last_good = not beginning.forget
        siblings = self._router.shards_of(self._domain)
        cap = plan.domains[self._domain].max_pages
        cap = share_of_cap(cap, siblings.index(self._shard), len(siblings))
        trap_limit = plan.crawl.trap_limit
        if beginning.replay:
            journal = Journal(self._live.journal.path.with_name("replay"))
            self._source, cap, trap_limit = ReplaySource(journal, self._past), None, 0
        self._frontier = Frontier(self._router, self._shard, plan.crawl, Traps(trap_limit))
        self._scheduler = Scheduler(plan.crawl.connections + _READING_SLOTS, cap)

    def _start_visits(self) -> None:
        if self._fault:
            return
        frontier = self._frontier
        for number in frontier.take_ready():
            self._scheduler.add(host_key(frontier.urls[number]), frontier.depths[number], number)
        for host, number in self._scheduler.take():
            self._spawn(self._visit(host, number))

    async def _visit(self, host: str, number: int) -> None:
        url = self._frontier.urls[number]
        if self._scheduler.is_full and not is_document(url):
            cap = self._router.plan.domains[self._domain].max_pages
            self._frontier.decline(number, Outcome.CAPPED, f"the cap of {cap} pages was reached")
            self._scheduler.finish(host, was_page=False)
            return
        record = await self._source.record(url)
        self._learn(record)
        self._scheduler.finish(host, was_page=record.visit.outcome is Outcome.PAGE)

    def _learn(self, record: Record) -> None:
        visit, (title, links) = record.visit, record.outline()
        self._frontier.record(visit, links)
        self._titles[self._frontier.numbers[visit.url]] = title
        self._failures += visit.kept or visit.outcome in (Outcome.FAILED, Outcome.BROKEN)
        if visit.outcome is Outcome.REDIRECT and visit.sets_cookie:
            self._news.cookie_redirects.append(visit.url)

    async def _run_errand(self, probe: Probe) -> None:
        record: Record | None
        match probe.errand:
            case ProbeKind.VISIT:
                record = await self._source.record(probe.url, is_root=True)
            case ProbeKind.RECALL:
                record = self._source.journal.find(probe.url)
            case ProbeKind.BOUNCE_ROOT:
                record = await self._source.follow_cookie_loop(probe.url, lambda url: True)
            case ProbeKind.BOUNCE:
                if record := await self._source.follow_cookie_loop(probe.url, self._is_in_scope):
                    self._learn(record)
            case ProbeKind.SITEMAPS:
                self._enter_sitemaps(record := await self._source.sitemaps(probe.url))
        self._news.findings.append(_finding(probe.ticket, record))
        self._urgent.set()

    def _is_in_scope(self, url: str) -> bool:
        owner = self._router.scopes.owner(url)
        return owner is not None and not self._router.scopes.excluded(url, owner)

    def _enter_sitemaps(self, record: Record) -> None:
        self._problems += record.visit.reason.splitlines()
        for url in (record.outline()[1] or Links()).urls:
            shard = self._router.shard(url)
            if shard == NOBODY or is_document(url):
                continue
            if self._router.plan.domains[self._router.domain_of[shard]].sitemaps:
                self._frontier.add(url, depth=1, in_sitemap=True)

    def _request_lease(self, host: str) -> None:
        self._news.wanted.append(host)
        self._urgent.set()

    async def _return_baton(self, host: str) -> None:
        lease = await self._visitor.release(host)
        self._news.returned.append(lease)
        self._urgent.set()

    async def _seal(self) -> None:
        journal = self._source.journal
        sealed = await asyncio.to_thread(seal, self._frontier, self._router, self._titles, journal)
        self._news.sealed = msgspec.structs.replace(sealed, problems=self._problems)


def _finding(ticket: int, record: Record | None) -> ProbeResult:
    if record is None:
        return ProbeResult(ticket, Outcome.UNVISITED)
    visit = record.visit
    outcome = Outcome.FAILED if visit.kept else visit.outcome
    return ProbeResult(ticket, outcome, visit.reason, visit.target, record.outline()[0])
