"""What the console's screens read and do. Every call blocks, and any thread may make it."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from contextvars import copy_context
from typing import Any, NamedTuple, Self

from coordinator import status
from coordinator.events import Event, Listener, Notice
from coordinator.local import lock_holder
from coordinator.queries import QueryLogReader
from coordinator.query_counts import QueryReport
from linkanalysis.audit.results import Audit
from quadrank.jobs import runs
from quadrank.jobs.audit import after_dismissals, run_audit
from quadrank.jobs.changes import make_change
from quadrank.jobs.crawling import CrawlJob
from quadrank.jobs.loop import wait
from quadrank.jobs.options import Location, RunOptions
from quadrank.jobs.queries import DEFAULT_DAYS
from quadrank.jobs.reading import OpenSnapshot
from quadrank.jobs.serving import LiveSettings
from quadrank.jobs.workspace import Workspace
from searchapi.schema import SearchRequest, SearchResponse
from searchapi.searcher import Searcher
from webcore.catalog import Manifest
from webcore.changes import Change, accounts_in, dismissals_in
from webcore.errors import QuadrankError
from webcore.runs import Run
from webcore.wire.cluster import Endpoints

PERIODS = (7, DEFAULT_DAYS, 90)  # days of the query log
QUERIES_LISTED = 20

_ENDING_SECONDS = 3.0

_log = logging.getLogger("quadrank.console")


def _ignore(_: Event) -> None:
    pass


class Overview(NamedTuple):
    status: status.Status
    snapshots: tuple[Manifest, ...]
    uncrawled: dict[str, str]  # the roots, by name, of the config's sites that no crawl has had
    notices: list[str]
    has_sites: bool  # to crawl, which an import has not


class Services:
    def __init__(self, location: Location, endpoints: Endpoints) -> None:
        self.location, self.endpoints = location, endpoints
        self.launch_failure = ""  # why the last run from here ended before it had a record
        # As a search server, so that a command waits until the console has its change too.
        self.searcher = Searcher(endpoints, LiveSettings(self.workspace()), is_server=True)
        self._stack = AsyncExitStack()
        self._logs = {days: (QueryLogReader(days), threading.Lock()) for days in PERIODS}
        self._audit: tuple[Manifest, Audit] | None = None
        self._auditing, self._starting = threading.Lock(), threading.Lock()
        self._run: tuple[threading.Thread, CrawlJob] | None = None

    def __enter__(self) -> Self:
        wait(self._stack.enter_async_context(self.searcher))
        _in_background(self._read_ahead)
        return self

    def __exit__(self, *_: object) -> None:
        if self._run and self._run[0].is_alive():
            with suppress(QuadrankError):
                self.stop_run(self._run[1].recorder.run.id, "the server's shutdown")
            self._run[0].join(_ENDING_SECONDS)
        wait(self._stack.aclose())

    def workspace(self, emit: Listener = _ignore) -> Workspace:
        """It has the config as it is now."""
        return Workspace(self.location, emit, passwords=False)

    def accounts(self) -> dict[str, Change]:
        return accounts_in(self.searcher.changes())

    def change(self, kind: str, **fields: Any) -> None:
        make_change(self.workspace(), self.endpoints, kind, **fields)

    def search(self, query: str, limit: int, draft: Change | None = None) -> SearchResponse:
        """As the search page would answer. It is not logged."""
        request = SearchRequest(query, self.searcher.settings().page_order, limit)
        return wait(self.searcher.search(request, draft=draft))

    def try_search(self, query: str) -> SearchResponse | None:
        """Nothing while a worker is lost, when each of many searches could take its deadline."""
        with suppress(QuadrankError):
            if not self.searcher.missing():
                return self.search(query, 1)
        return None

    def snapshot(self) -> OpenSnapshot:
        return OpenSnapshot(self.workspace(), self.endpoints, None)

    def overview(self) -> Overview:
        events: list[Event] = []
        workspace = self.workspace(events.append)
        holder = lock_holder(workspace.data) if workspace.is_local else ""
        found, snapshots = wait(status.survey(self.endpoints, holder, verify=False))
        crawled = {domain.name for domain in found.domains}
        uncrawled = {d.name: d.root for d in workspace.settings.domains if d.name not in crawled}
        has_sites = bool(workspace.settings.domains) or any(
            each.corpus.source == "crawl" for each in snapshots
        )
        if not any(worker.up for worker in found.workers):
            uncrawled, has_sites = {}, False
        return Overview(found, snapshots, uncrawled, list(map(str, events)), has_sites)

    def queries(self, days: int) -> QueryReport:
        reader, lock = self._logs[days]
        with lock:
            return wait(reader.report(self.endpoints, QUERIES_LISTED))

    def _read_ahead(self) -> None:
        with suppress(QuadrankError):
            for days in sorted(PERIODS, key=lambda days: days != DEFAULT_DAYS):
                self.queries(days)

    def audit(self) -> tuple[Manifest, Audit]:
        """Of the published snapshot. It is worked out once."""
        with self._auditing:
            snapshot = self.snapshot()
            if self._audit is None or self._audit[0] != snapshot.manifest:
                self._audit = snapshot.manifest, run_audit(snapshot, with_dismissed=True).found
            manifest, found = self._audit
        return manifest, after_dismissals(found, dismissals_in(self.searcher.changes()))

    def runs(self) -> list[Run]:
        """Newest first. One that was started from here is listed before it has a record."""
        starting = self._run[1].recorder.run if self._run and self._run[0].is_alive() else None
        stored = wait(runs.list_runs(self.workspace(), self.endpoints))
        if starting and all(each.id != starting.id for each in stored):
            return [starting, *stored]
        return stored

    def start_run(self, only: Sequence[str], force: bool) -> None:
        with self._starting:
            if running := next((each for each in self.runs() if each.state == "running"), None):
                raise QuadrankError(f"a run by {running.by} is in progress; wait, or stop it")
            options = RunOptions(**vars(self.location), only=only, force=force, top=0)
            job = CrawlJob.prepare("run", options, _log_notices)
            job.provisional, self.launch_failure = True, ""
            self._run = _in_background(lambda: self._carry_out(job)), job

    def _carry_out(self, job: CrawlJob) -> None:
        try:
            with job.workspace.connect(None, writing=True) as endpoints:
                wait(job.run(endpoints))
                wait(job.embed(endpoints))
        except Exception as error:
            _log.warning("a run ended: %s", error, exc_info=not isinstance(error, QuadrankError))
            if job.recorder.run.state not in ("failed", "stopped"):
                self.launch_failure = str(error)

    def stop_run(self, run: str, by: str) -> None:
        wait(runs.stop_run(self.endpoints, run, by))


def _log_notices(event: Event) -> None:
    if isinstance(event, Notice):
        _log.info("%s", event)


def _in_background(work: Callable[[], object]) -> threading.Thread:
    """It keeps the caller's actor, and the shared loop."""
    thread = threading.Thread(target=copy_context().run, args=(work,), daemon=True)
    thread.start()
    return thread
