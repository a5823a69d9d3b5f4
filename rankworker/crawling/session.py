"""One shard's crawl loop: applies the coordinator's commands, visits URLs and reports status."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec

from crawler.extraction.pool import CORES
from crawler.fetch import UNAVAILABLE
from crawler.frontier import Frontier, link_rules
from crawler.rendering import find_browser
from crawler.scheduler import Action, Scheduler, Task
from crawler.traps import Traps
from crawler.visitor import Visitor
from rankworker.crawling.classifying import Classification
from rankworker.crawling.findable import measure_findable
from rankworker.crawling.journal import Journal, JournalRecord
from rankworker.crawling.listings import SITEMAPS_KEY, listed_pages, urgent_pages
from rankworker.crawling.mailbox import Mailbox
from rankworker.crawling.previous_links import PreviousLinks
from rankworker.crawling.sources import LiveSource, PreviousCrawl, ReplaySource
from rankworker.crawling.url_table import write_url_table
from rankworker.crawling.visits import Visits
from webcore.messages.crawl import (
    CrawlCommand,
    CrawlStatus,
    OpenCrawl,
    Probe,
    ProbeKind,
    ProbeResult,
    Progress,
    StartCrawl,
    Transfer,
)
from webcore.plan import Router, router_for, share_of
from webcore.records import Links, Outcome, Visit
from webcore.urls import origin

if TYPE_CHECKING:
    from rankworker.crawling.provisional import ProvisionalIndex

_STATUS_SECONDS = 0.25
_IDLE_STATUS_SECONDS = 60.0
# Visits beyond a host's connections, so that fetching goes on while every core extracts.
_EXTRACTION_SLOTS = 2 * CORES


class CrawlSession:
    @classmethod
    async def open(
        cls, router: Router, opening: OpenCrawl, folder: Path, previous_folder: Path
    ) -> Self:
        previous = await asyncio.to_thread(PreviousCrawl, previous_folder)
        journal = await asyncio.to_thread(
            previous.open_next, folder, opening.restart, opening.compact
        )
        rules = link_rules(router.plan.crawl, router.plan.domains[router.domain_of[opening.shard]])
        links = await asyncio.to_thread(PreviousLinks.open, previous_folder, rules)
        return cls(router, opening.shard, journal, previous, links)

    def __init__(
        self,
        router: Router,
        shard: int,
        journal: Journal,
        previous: PreviousCrawl,
        previous_links: PreviousLinks | None,
    ) -> None:
        self._previous_links = previous_links
        self._router, self._shard, self._previous = router, shard, previous
        plan = router.plan
        self._domain = self._router.domain_of[shard]
        owns = partial(router.scopes.owns, self._domain)  # credentials do not follow a moved root
        domain = plan.domains[self._domain]
        if domain.render:
            find_browser(plan.crawl)  # on this worker's machine
        self._visitor = Visitor(plan.crawl, domain, plan.chosen_roots, owns, self._request_lease)
        self._live = LiveSource(journal, previous, self._visitor)
        self._source: LiveSource | ReplaySource = self._live
        self._frontier = Frontier(self._router, shard, plan.crawl, Traps(0))
        self._mailbox = Mailbox(shard, self._post)
        self._visits = Visits(self._frontier, journal)
        self._scheduler = Scheduler(self._frontier.url, 0, None, 0)
        self._listing_problems: dict[str, list[str]] = {}  # by the key of the record
        self._outages: list[str] = []
        self._failures = self._kept = 0
        self._alarm: asyncio.TimerHandle | None = None  # for the next health check
        self._commands_done = 0
        self._status = CrawlStatus()
        self._status_due = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._error: BaseException | None = None
        self._provisional: ProvisionalIndex | None = None
        self._filling: list[asyncio.Task[None]] = []  # not in `_tasks`, since it never goes idle

    @property
    def visitor(self) -> Visitor:
        return self._visitor

    def fill(self, provisional: "ProvisionalIndex", turn: asyncio.Lock) -> None:
        """Give it the pages that are fetched."""
        self._provisional = provisional
        self._filling = [asyncio.create_task(provisional.fill(self._live.journal, turn))]

    async def run(
        self,
        commands: AsyncIterator[CrawlCommand],
        send: Callable[[CrawlStatus], Awaitable[None]],
        sharing: AbstractContextManager[None],
    ) -> int:
        """Crawl until the coordinator says to finish. Returns the number of pages.

        Within `sharing`, refreshes may use the visitor.
        """
        listener = asyncio.create_task(self._listen(commands))
        listener.add_done_callback(self._task_done)
        try:
            with sharing:
                while not (status := await self._next_status()).summary:
                    await send(status)
            # The coordinator cancels the call as soon as it has the summary.
            await self._visitor.fetcher.close()
            await send(status)
            return self._scheduler.pages
        finally:
            self._error = asyncio.CancelledError()
            for task in (listener, *self._tasks, *self._filling):
                task.cancel()
            await asyncio.shield(self._close())

    async def _close(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        async with self._visitor:
            await asyncio.gather(*self._tasks, *self._filling, return_exceptions=True)
        for holder in (self._previous, self._live.journal, self._source.journal, self._visits):
            holder.close()

    def apply(self, command: CrawlCommand) -> None:
        was_idle = self._is_idle
        if command.start:
            self._start(command.start)
        for lease in command.grants:
            self._visitor.grant(lease)
        for host in command.recalls:
            self._spawn(self._release_lease(host))
        for probe in command.probes:
            self._spawn(self._run_probe(probe))
        for found in command.discovered:
            self._frontier.add(
                found.url, found.depth, found.hops, found.in_sitemap, found.steps, found.urgent
            )
        for piece in command.transfers:
            self._mailbox.deliver(piece)
        if command.page_cap:
            self._scheduler.set_page_cap(command.page_cap.pages)
        if command.finish:
            self._spawn(self._finish())
        self._commands_done += 1
        self._start_visits()
        if was_idle or self._is_idle:
            self._status_due.set()

    @property
    def _is_idle(self) -> bool:
        return not self._tasks and not self._scheduler.waiting

    async def _next_status(self) -> CrawlStatus:
        """Raises whatever has stopped the crawl, such as a full disk."""
        pause = _IDLE_STATUS_SECONDS if self._is_idle else _STATUS_SECONDS
        timer = asyncio.get_running_loop().call_later(pause, self._status_due.set)
        await self._status_due.wait()
        timer.cancel()
        self._status_due.clear()
        if self._error:
            raise self._error
        status, self._status = self._status, CrawlStatus()
        status.discovered = self._frontier.take_discovered()
        status.commands_done, status.idle = self._commands_done, self._is_idle
        scheduler = self._scheduler
        status.progress = Progress(
            pages=scheduler.pages,
            waiting=scheduler.waiting,
            failures=self._failures,
            kept=self._kept,
            capped=scheduler.capped,
            paused_hosts=scheduler.parked_hosts + self._visitor.fetcher.paused_hosts(),
        )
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
        cap = cap and share_of(cap, siblings.index(self._shard), len(siblings))
        trap_limit = plan.crawl.trap_limit
        if start.without_edits:
            self._previous.refreshed = None
        if start.replay:
            self._source = ReplaySource(self._live.journal, self._previous)
            cap, trap_limit = None, 0
        self._frontier = Frontier(self._router, self._shard, plan.crawl, Traps(trap_limit))
        visits_per_host = plan.crawl.connections + _EXTRACTION_SLOTS
        self._visits = Visits(self._frontier, self._source.journal, self._previous_links)
        self._previous_links = None
        self._scheduler = Scheduler(
            self._frontier.url, visits_per_host, cap, plan.crawl.outage_wait
        )
        if start.landing:
            self._scheduler.note_page(start.landing)

    def _start_visits(self) -> None:
        if self._error:
            return
        frontier, scheduler, now = self._frontier, self._scheduler, time.monotonic()
        for number in frontier.take_ready():
            url, urgent = frontier.urls[number], frontier.is_urgent(number)
            scheduler.add(url, frontier.depth(number), number, frontier.is_fetched(url), urgent)
        for task in scheduler.take(now):
            self._spawn(self._check(task) if task.action is Action.CHECK else self._visit(task))
        if self._alarm:
            self._alarm.cancel()
        if (due := scheduler.next_check()) < math.inf:
            self._alarm = asyncio.get_running_loop().call_later(due - now, self._start_visits)

    async def _visit(self, task: Task) -> None:
        url, is_live = task.item.url, self._source is self._live
        if task.action is Action.RETRY:
            self._live.forget_failure(url)
        record = await self._source.record(url)
        visit = record.visit
        if is_live and _has_failed(visit) and task.action is not Action.ACCEPT:
            self._scheduler.hold(task, self._live.failure_status(url), time.monotonic())
            return
        self._add_to_frontier(record)
        was_answered = bool(visit.status) and not _has_failed(visit)
        self._scheduler.finish(task, _counts_as_page(visit), was_answered)

    async def _check(self, task: Task) -> None:
        site, failure = origin(task.item.url), await self._visitor.check_health(task.item.url)
        if failure is None:
            has_recovered = self._scheduler.host_is_up(task, time.monotonic())
            if has_recovered and self._listing_problems.get(SITEMAPS_KEY + site):
                self._spawn(self._read_sitemaps_again(site))
        elif not self._scheduler.host_is_down(task, failure.pause or 0.0, time.monotonic()):
            self._visitor.fetcher.give_up(site, failure)
            self._outages.append(f"{site}: {failure.reason.removeprefix(UNAVAILABLE)}")

    def _add_to_frontier(self, record: JournalRecord) -> None:
        visit = record.visit
        self._visits.add(record)
        if self._provisional and self._source is self._live:
            self._provisional.add(record, self._frontier.depth(self._frontier.numbers[visit.url]))
        self._failures += visit.kept or visit.outcome in (Outcome.FAILED, Outcome.BROKEN)
        self._kept += visit.kept and _counts_as_page(visit)
        if visit.outcome is Outcome.REDIRECT and visit.sets_cookie:
            self._status.cookie_redirects.append(visit.url)

    async def _run_probe(self, probe: Probe) -> None:
        record: JournalRecord | None = None
        result: ProbeResult | None = None
        match probe.kind:
            case ProbeKind.VISIT:
                record = await self._visit_root(probe.url)
            case ProbeKind.LOOK_UP:
                record = self._source.journal.find(probe.url)
            case ProbeKind.ROOT_COOKIE_LOOP if self._source is self._live:
                record = await self._live.follow_cookie_loop(probe.url, lambda url: True)
            case ProbeKind.COOKIE_LOOP if self._source is self._live:
                if record := await self._live.follow_cookie_loop(probe.url, self._is_in_scope):
                    self._add_to_frontier(record)
            case ProbeKind.SITEMAPS | ProbeKind.FEEDS:
                result = await self._read_listings(probe)
        self._status.probe_results.append(result or _probe_result(probe.id, record))
        self._status_due.set()

    async def _visit_root(self, url: str) -> JournalRecord:
        """A root that fails is waited for only if its server says for how long."""
        record = await self._source.record(url, is_root=True)
        longest = self._router.plan.crawl.outage_wait
        if _has_failed(record.visit) and self._visitor.pause_as_asked(url, longest):
            self._live.forget_failure(url)
            record = await self._source.record(url, is_root=True)
        return record

    def _is_in_scope(self, url: str) -> bool:
        owner = self._router.scopes.owner(url)
        return owner is not None and not self._router.scopes.excluded(url, owner)

    async def _read_listings(self, probe: Probe) -> ProbeResult:
        """Read an origin's sitemaps, or the feeds that a page announces."""
        if probe.kind is ProbeKind.SITEMAPS:
            records = [await self._source.sitemaps(probe.url)]
        else:
            links = (await self._source.record(probe.url)).outline()[1] or Links()
            records = [await self._source.feed(url, self._is_own) for url in links.feeds]
        result = ProbeResult(probe.id, Outcome.DOCUMENT)
        for record in records:
            self._listing_problems[record.visit.url] = record.visit.reason.splitlines()
            if probe.peek:
                previous = self._previous.find(record.visit.url)
                changed, latest = await asyncio.to_thread(urgent_pages, record, previous)
                result.changed.extend(filter(self._may_be_listed, changed))
                result.latest.extend(filter(self._may_be_listed, latest))
            else:
                await self._add_listed(record)
        return result

    async def _read_sitemaps_again(self, site: str) -> None:
        record = await self._live.sitemaps(site, again=True)
        self._listing_problems[record.visit.url] = record.visit.reason.splitlines()
        await self._add_listed(record)

    async def _add_listed(self, record: JournalRecord) -> None:
        for url in filter(self._may_be_listed, await asyncio.to_thread(listed_pages, record)):
            self._frontier.add(url, depth=1, in_sitemap=True)

    def _may_be_listed(self, url: str) -> bool:
        owner = self._router.scopes.owner(url)
        wants_it = owner is not None and self._router.plan.domains[owner].sitemaps
        return wants_it and self._frontier.is_fetched(url)

    def _is_own(self, url: str) -> bool:
        return self._router.scopes.owner(url) == self._domain and self._is_in_scope(url)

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
        for task in self._filling:
            task.cancel()
        await asyncio.gather(*self._filling, return_exceptions=True)
        journal = self._source.journal
        router, visits = self._router, self._visits
        # The URLs that verdicts bring are known to their owners, so none is announced any more.
        self._frontier = Frontier(router, self._shard, router.plan.crawl, Traps(0))
        reason = f"the cap of {router.plan.domains[self._domain].max_pages} pages was reached"
        for number in self._scheduler.take_capped():
            visits.frontier.decline(number, Outcome.CAPPED, reason)
        verdicts = await Classification(
            router, self._shard, visits, self._mailbox, self._source.record
        ).run()
        summary = await asyncio.to_thread(write_url_table, visits, router, verdicts)
        self._status.summary = msgspec.structs.replace(
            summary,
            problems=[
                *summary.problems,
                *self._previous.problems(),
                *chain(*self._listing_problems.values()),
            ],
            unfetched=self._scheduler.unfetched,
            outages=self._outages,
            findable=await asyncio.to_thread(measure_findable, journal, self._previous),
        )


def _counts_as_page(visit: Visit) -> bool:
    """The cap on pages counts the documents that were fetched too."""
    return visit.outcome is Outcome.PAGE or bool(
        visit.file_type and visit.outcome is Outcome.DOCUMENT
    )


def _has_failed(visit: Visit) -> bool:
    return visit.kept or visit.outcome is Outcome.FAILED


def _probe_result(probe_id: int, record: JournalRecord | None) -> ProbeResult:
    if record is None:
        return ProbeResult(probe_id, Outcome.UNVISITED)
    visit = record.visit
    outcome = Outcome.FAILED if visit.kept else visit.outcome
    title = record.outline()[0]
    return ProbeResult(probe_id, outcome, visit.reason, visit.target, title, visit.status)
