"""Keeps a run's record up to date, lets others stop the run, and alerts on how it ended.

A record that cannot be stored never fails a run.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from msgspec.structs import replace

from coordinator import events
from coordinator.runs import ask_to_stop, put_run, stored_runs
from quadrank.jobs import alerts
from quadrank.jobs.actor import actor
from quadrank.jobs.workspace import Workspace
from webcore.catalog import Corpus
from webcore.changes import new_id
from webcore.errors import QuadrankError, StorageError
from webcore.logs import timestamp
from webcore.runs import DomainProgress, Run, RunFolder, latest_versions
from webcore.settings import Settings
from webcore.wire.client import Worker
from webcore.wire.cluster import Cluster, Endpoints

Result = TypeVar("Result")

_REPORT_SECONDS = 1.0
_STEPS: dict[type[events.Event], str] = {
    events.CrawlStarted: "Crawling",
    events.RankingStarted: "Ranking",
    events.IndexingStarted: "Indexing",
    events.WorkerLost: "Waiting for a worker",
}


class RunStoppedError(QuadrankError):
    """Somebody has stopped the run from the console."""


class RunRecorder:
    """For one run. Give it the run's events, and tell it `begin` and `crawled`."""

    def __init__(self, workspace: Workspace, settings: Callable[[], Settings]) -> None:
        now = timestamp()
        self._workspace, self._settings = workspace, settings
        self.run = Run(new_id(now), time.time_ns(), now, actor())
        self._progress: dict[str, DomainProgress] = {}
        self._corpus: Corpus | None = None
        self._begun = asyncio.Event()

    def note(self, event: events.Event) -> None:
        if isinstance(event, events.CrawlProgress):
            counts = event.fetched, event.waiting, event.failed
            self._progress[event.domain] = DomainProgress(event.domain, *counts)
            event = events.CrawlStarted(resumed=True)
        if (step := _STEPS.get(type(event), self.run.step)) != self.run.step:
            self.run = replace(self.run, step=step)

    def begin(self, only: Sequence[str]) -> None:
        """There is work to do. A run that finds none, and does not fail, leaves no record."""
        self.run = replace(self.run, only=tuple(only))
        self._begun.set()

    def crawled(self, corpus: Corpus, failed: Sequence[str]) -> None:
        reasons = {d.name: "; ".join(d.notes) for d in corpus.domains if d.name in failed}
        pages = sum(domain.pages for domain in corpus.domains)
        self._corpus, self.run = corpus, replace(self.run, failures=reasons, pages=pages)

    async def record(self, endpoints: Endpoints, work: Coroutine[Any, Any, Result]) -> Result:
        async with Cluster(endpoints) as cluster:
            workers = cluster.workers[:1] if self._workspace.is_local else cluster.workers
            try:
                result = await self._unless_stopped(workers, work)
            except RunStoppedError as error:
                await self._end(workers, state="stopped", reason=str(error))
                raise
            except asyncio.CancelledError:
                if self._begun.is_set():
                    await self._end(workers, state="interrupted")
                raise
            except Exception as error:
                await self._fail(workers, error)
                raise
            if self._begun.is_set():
                await self._end(workers, state="partial" if self.run.failures else "succeeded")
            return result

    async def refuse(self, error: QuadrankError) -> None:
        """Records a run that could not begin, as when the config has become invalid."""
        if self._workspace.is_local:
            await self._fail((), error)
            return
        with self._workspace.connect() as endpoints:
            async with Cluster(endpoints) as cluster:
                await self._fail(cluster.workers, error)

    async def _fail(self, workers: Sequence[Worker], error: Exception) -> None:
        reason = str(error) if isinstance(error, QuadrankError) else repr(error)
        await self._end(workers, state="failed", reason=reason, pages=None)

    async def _unless_stopped(
        self, workers: Sequence[Worker], work: Coroutine[Any, Any, Result]
    ) -> Result:
        is_over = asyncio.Event()

        async def report() -> str:
            await self._begun.wait()
            while not is_over.is_set():
                by = await put_run(workers, self._next(progress=tuple(self._progress.values())))
                if by and not is_over.is_set():
                    stopper.reschedule(0)
                    return by
                with suppress(TimeoutError):
                    async with asyncio.timeout(_REPORT_SECONDS):
                        await is_over.wait()
            return ""

        try:
            async with asyncio.timeout(None) as stopper:
                reporting = asyncio.create_task(report())
                try:
                    return await work
                finally:
                    is_over.set()
        except TimeoutError:
            if not stopper.expired():
                raise
        finally:  # a report that is on its way must not replace the last
            if not self._begun.is_set():
                reporting.cancel()
            await asyncio.wait([reporting])
        raise RunStoppedError(f"{reporting.result()} stopped the run; the next one resumes it")

    def _next(self, **changes: Any) -> Run:
        self.run = replace(self.run, version=self.run.version + 1, **changes)
        return self.run

    async def _end(self, workers: Sequence[Worker], **outcome: Any) -> None:
        """The coordinator's folder gets a copy too, for a time when no worker answers."""
        run, workspace = self._next(ended=timestamp(), progress=(), **outcome), self._workspace
        if (settings := self._settings()).alerts.urls and run.state in alerts.OUTCOMES:
            others = [each for each in await past_runs(workspace, workers) if each.id != run.id]
            # One that gives way to a run in progress is no trouble: that run will report.
            if self._begun.is_set() or all(each.state != "running" for each in others):
                others.sort(key=lambda each: each.ended, reverse=True)
                told = next((each.alerted for each in others if each.alerted is not None), ())
                told = await alerts.send_changes(settings, run, self._corpus, told, workspace.emit)
                run = self._next(alerted=told)
        if not workspace.is_local:
            await put_run(workers, run)
        if run.alerted is not None or workspace.is_local:
            with suppress(StorageError):
                RunFolder(workspace.data).put(run)


async def past_runs(workspace: Workspace, workers: Sequence[Worker]) -> list[Run]:
    """Newest first, with any that is in progress."""
    stored = [] if workspace.is_local else await stored_runs(workers)
    return latest_versions([*stored, *RunFolder(workspace.data).runs()])


async def list_runs(workspace: Workspace, endpoints: Endpoints) -> list[Run]:
    async with Cluster(endpoints) as cluster:
        return await past_runs(workspace, cluster.workers)


async def stop_run(endpoints: Endpoints, run: str, by: str) -> None:
    """The run notices within a second or two, whichever process has it."""
    async with Cluster(endpoints) as cluster:
        await ask_to_stop(cluster.workers, run, by)
