"""One shard's crawl loop: applies the coordinator's commands, visits URLs and reports status."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Self

import msgspec

from crawler.extraction.pool import CORES
from crawler.frontier import Frontier
from crawler.scheduler import Scheduler, share_of_cap
from crawler.traps import Traps
from crawler.visitor import Visitor
from rankworker.crawling.classifying import Classification
from rankworker.crawling.journal import Journal, JournalRecord
from rankworker.crawling.mailbox import Mailbox
from rankworker.crawling.sources import LiveSource, PreviousCrawl, ReplaySource
from rankworker.crawling.url_table import write_url_table
from webcore.messages.crawl import (
    CrawlCommand,
    CrawlStatus,
    Probe,
    ProbeKind,
    ProbeResult,
    Progress,
    StartCrawl,
    Transfer,
)
from webcore.plan import NOBODY, Router, router_for
from webcore.records import Links, Outcome, Visit
from webcore.urls import host_key

_STATUS_SECONDS = 0.25
_IDLE_STATUS_SECONDS = 60.0
# Visits beyond a host's connections, so that fetching goes on while every core extracts.
_EXTRACTION_SLOTS = 2 * CORES


class CrawlSession:
    @classmethod
    async def open(cls, router: Router, shard: int, folder: Path, previous_folder: Path) -> Self:
        previous = await asyncio.to_thread(PreviousCrawl, previous_folder)
        return cls(router, shard, await asyncio.to_thread(Journal, folder / "journal"), previous)

    def __init__(
        self, router: Router, shard: int, journal: Journal, previous: PreviousCrawl
    ) -> None:
        self._router, self._shard, self._previous = router, shard, previous
        plan = router.plan
        self._domain = self._router.domain_of[shard]
        owns = partial(router.scopes.owns, self._domain)  # credentials do not follow a moved root
        domain = plan.domains[self._domain]
        self._visitor = Visitor(plan.crawl, domain, plan.chosen_roots, owns, self._request_lease)
        self._live = LiveSource(journal, previous, self._visitor)
        self._source: LiveSource | ReplaySource = self._live
        self._frontier = Frontier(self._router, shard, plan.crawl, Traps(0))
        self._scheduler = Scheduler(0, None)
        self._mailbox = Mailbox(shard, self._post)
        self._titles: dict[int, str] = {}
        self._problems = [str(self._previous.damage)] if self._previous.damage else []
        self._failures = 0
        self._commands_done = 0
        self._status = CrawlStatus()
        self._status_due = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._error: BaseException | None = None

    async def run(
        self, commands: AsyncIterator[CrawlCommand], send: Callable[[CrawlStatus], Awaitable[None]]
    ) -> int:
        """Crawl until the coordinator says to finish. Returns the number of pages."""
        async with self._visitor:
            listener = asyncio.create_task(self._listen(commands))
            listener.add_done_callback(self._task_done)
            try:
                while True:
                    await send(status := await self._next_status())
                    if status.summary:
                        return self._scheduler.pages
            finally:
                self._error = asyncio.CancelledError()
                for task in (listener, *self._tasks):
                    task.cancel()
                await asyncio.gather(*self._tasks, return_exceptions=True)
                for holder in (self._previous, self._live.journal, self._source.journal):
                    holder.close()

    def apply(self, command: CrawlCommand) -> None:
        was_idle = not self._tasks
        if command.start:
            self._start(command.start)
        for lease in command.grants:
            self._visitor.grant(lease)
        for host in command.recalls:
            self._spawn(self._release_lease(host))
        for probe in command.probes:
            self._spawn(self._run_probe(probe))
        for found in command.discovered:
            self._frontier.add(found.url, found.depth, found.hops, found.in_sitemap, found.steps)
        for piece in command.transfers:
            self._mailbox.deliver(piece)
        if command.finish:
            self._spawn(self._finish())
        self._commands_done += 1
        self._start_visits()
        if was_idle or not self._tasks:
            self._status_due.set()

    async def _next_status(self) -> CrawlStatus:
        """Raises whatever has stopped the crawl, such as a full disk."""
        pause = _STATUS_SECONDS if self._tasks else _IDLE_STATUS_SECONDS
        timer = asyncio.get_running_loop().call_later(pause, self._status_due.set)
        await self._status_due.wait()
        timer.cancel()
        self._status_due.clear()
        if self._error:
            raise self._error
        status, self._status = self._status, CrawlStatus()
        status.discovered = self._frontier.take_discovered()
        status.commands_done, status.idle = self._commands_done, not self._tasks
        waiting = self._scheduler.waiting + self._scheduler.running
        status.progress = Progress(self._scheduler.pages, waiting, self._failures)
        return status

    async def _listen(self, commands: AsyncIterator[CrawlCommand]) -> None:
        async for command in commands:
            self.apply(command)

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_done)

    def _task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            self._error = task.exception() or self._error
        self._start_visits()
        if self._error or not self._tasks:
            self._status_due.set()

    def _start(self, start: StartCrawl) -> None:
        self._router = router_for(start.plan)
        plan = self._router.plan
        self._live.keeps_last_good = not start.forget
        siblings = self._router.shards_of(self._domain)
        cap = plan.domains[self._domain].max_pages
        cap = share_of_cap(cap, siblings.index(self._shard), len(siblings))
        trap_limit = plan.crawl.trap_limit
        if start.replay:
            journal = Journal(self._live.journal.path.with_name("replay"))
            self._source, cap, trap_limit = ReplaySource(journal, self._previous), None, 0
        self._frontier = Frontier(self._router, self._shard, plan.crawl, Traps(trap_limit))
        self._scheduler = Scheduler(plan.crawl.connections + _EXTRACTION_SLOTS, cap)

    def _start_visits(self) -> None:
        if self._error:
            return
        frontier = self._frontier
        for number in frontier.take_ready():
            self._scheduler.add(host_key(frontier.urls[number]), frontier.depths[number], number)
        for host, number in self._scheduler.take():
            self._spawn(self._visit(host, number))

    async def _visit(self, host: str, number: int) -> None:
        url = self._frontier.urls[number]
        if self._scheduler.is_full and self._frontier.is_fetched(url):
            cap = self._router.plan.domains[self._domain].max_pages
            self._frontier.decline(number, Outcome.CAPPED, f"the cap of {cap} pages was reached")
            self._scheduler.finish(host, was_page=False)
            return
        record = await self._source.record(url)
        self._add_to_frontier(record)
        self._scheduler.finish(host, was_page=_counts_as_page(record.visit))

    def _add_to_frontier(self, record: JournalRecord) -> None:
        visit, (title, links) = record.visit, record.outline()
        self._frontier.record(visit, links)
        self._titles[self._frontier.numbers[visit.url]] = title
        self._failures += visit.kept or visit.outcome in (Outcome.FAILED, Outcome.BROKEN)
        if visit.outcome is Outcome.REDIRECT and visit.sets_cookie:
            self._status.cookie_redirects.append(visit.url)

    async def _run_probe(self, probe: Probe) -> None:
        record: JournalRecord | None = None
        match probe.kind:
            case ProbeKind.VISIT:
                record = await self._source.record(probe.url, is_root=True)
            case ProbeKind.LOOK_UP:
                record = self._source.journal.find(probe.url)
            case ProbeKind.ROOT_COOKIE_LOOP if self._source is self._live:
                record = await self._live.follow_cookie_loop(probe.url, lambda url: True)
            case ProbeKind.COOKIE_LOOP if self._source is self._live:
                if record := await self._live.follow_cookie_loop(probe.url, self._is_in_scope):
                    self._add_to_frontier(record)
            case ProbeKind.SITEMAPS:
                self._add_sitemap_urls(record := await self._source.sitemaps(probe.url))
        self._status.probe_results.append(_probe_result(probe.id, record))
        self._status_due.set()

    def _is_in_scope(self, url: str) -> bool:
        owner = self._router.scopes.owner(url)
        return owner is not None and not self._router.scopes.excluded(url, owner)

    def _add_sitemap_urls(self, record: JournalRecord) -> None:
        self._problems += record.visit.reason.splitlines()
        for url in (record.outline()[1] or Links()).urls:
            shard = self._router.shard(url)
            if shard == NOBODY or not self._frontier.is_fetched(url):
                continue
            if self._router.plan.domains[self._router.domain_of[shard]].sitemaps:
                self._frontier.add(url, depth=1, in_sitemap=True)

    def _request_lease(self, host: str) -> None:
        self._status.lease_requests.append(host)
        self._status_due.set()

    async def _release_lease(self, host: str) -> None:
        lease = await self._visitor.release(host)
        self._status.released.append(lease)
        self._status_due.set()

    def _post(self, piece: Transfer) -> None:
        self._status.transfers.append(piece)
        self._status_due.set()

    async def _finish(self) -> None:
        journal = self._source.journal
        verdicts = await Classification(
            self._router, self._shard, self._frontier, journal, self._mailbox, self._source.record
        ).run()
        summary = await asyncio.to_thread(
            write_url_table, self._frontier, self._router, self._titles, journal, verdicts
        )
        self._status.summary = msgspec.structs.replace(
            summary, problems=summary.problems + self._problems
        )


def _counts_as_page(visit: Visit) -> bool:
    """The cap on pages counts the documents that were fetched too."""
    return visit.outcome is Outcome.PAGE or bool(
        visit.file_type and visit.outcome is Outcome.DOCUMENT
    )


def _probe_result(probe_id: int, record: JournalRecord | None) -> ProbeResult:
    if record is None:
        return ProbeResult(probe_id, Outcome.UNVISITED)
    visit = record.visit
    outcome = Outcome.FAILED if visit.kept else visit.outcome
    return ProbeResult(probe_id, outcome, visit.reason, visit.target, record.outline()[0])
