"""Repeated runs: at a fixed interval, or whenever a domain with an `every` of its own is due."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path

from coordinator.crawling.schedule import Schedule
from coordinator.events import Listener, Notice, RunFailed
from quadrank.jobs.actor import acting_as
from quadrank.jobs.crawling import CrawlJob
from quadrank.jobs.loop import wait
from quadrank.jobs.options import RunOptions
from quadrank.jobs.results import Report
from quadrank.jobs.runs import RunRecorder, RunStoppedError
from webcore.errors import QuadrankError
from webcore.files import stamp_of
from webcore.wire.cluster import Endpoints

LEAST_EMBEDDING_SECONDS = 600.0  # between repeated runs, even if the next is due
_FIRST_RETRY_SECONDS = 60.0  # after a run that failed as a whole; it doubles
_POLL_SECONDS = 1.0

_log = logging.getLogger("quadrank.run")


def run_every(
    seconds: float, options: RunOptions, emit: Listener, on_report: Callable[[Report], object]
) -> None:
    """Until interrupted."""
    wait(Series(options, seconds, emit, on_report).repeat())


class Series:
    """Each run reads the config and the list of sites anew.

    If no domain has an `every`, all are crawled at once, and then every so many `seconds`.
    Without `endpoints`, each run has workers of its own.
    """

    def __init__(
        self,
        options: RunOptions,
        seconds: float | None,
        emit: Listener,
        on_report: Callable[[Report], object],
        provisional: bool = False,
    ) -> None:
        self.endpoints: Endpoints | None = None
        self._options, self._seconds, self._provisional = options, seconds, provisional
        self._emit, self._on_report = emit, on_report
        self._schedule = Schedule(time.time(), seconds)
        self._failures = 0  # of runs in a row
        self._was_stopped = False  # the last run was, so it is not tried again early
        self.job = self._prepare()  # options that are wrong from the start are an error

    async def repeat(self, resume: bool = False) -> None:
        """A run that fails is reported, and ends nothing. With `resume`, `job` has just run."""
        while True:
            began = time.monotonic()
            step = self._embed() if resume else self._run()
            has_failed, resume = not await self._succeeds(step), False
            self._failures = self._failures + 1 if has_failed else 0
            if not self.job.is_scheduled and self._seconds is None:
                return
            pause = self._pause(began)
            if pause < math.inf:
                start = datetime.fromtimestamp(time.time() + pause)
                self._emit(Notice(f"The next run starts at {start:%Y-%m-%d %H:%M:%S}"))
            await (self._wait_until_due(pause) if self.job.is_scheduled else asyncio.sleep(pause))

    def _prepare(self) -> CrawlJob:
        job = CrawlJob.prepare("run", self._options, self._emit)
        job.schedule, job.provisional = self._schedule, self._provisional
        config = job.workspace.options.config
        self._config = (Path(config), stamp_of(Path(config))) if config else None
        return job

    async def _run(self) -> None:
        self._config = self._config and (self._config[0], stamp_of(self._config[0]))
        self._was_stopped = False
        with acting_as("the schedule") if self._seconds or self.job.is_scheduled else nullcontext():
            try:
                self.job = job = self._prepare()
            except QuadrankError as error:  # the last good config says whom to alert
                await RunRecorder(self.job.workspace, lambda: self.job.settings).refuse(error)
                raise
        if self.endpoints:
            await self._run_on(self.endpoints)
        else:
            with job.workspace.connect(self._options.workers, writing=True) as endpoints:
                await self._run_on(endpoints)

    async def _run_on(self, endpoints: Endpoints) -> None:
        report = await self.job.run(endpoints)
        if not self.job.was_idle:
            self._on_report(report)
        await self._embed(endpoints)

    async def _embed(self, endpoints: Endpoints | None = None) -> None:
        """It gives way to the next run."""
        endpoints = endpoints or self.endpoints
        assert endpoints
        left = self._seconds_left(self.job.began)
        try:
            async with asyncio.timeout(
                None if left == math.inf else max(left, LEAST_EMBEDDING_SECONDS)
            ):
                await self.job.embed(endpoints)
        except TimeoutError:
            self._emit(Notice("Embedding will go on after the next run"))

    async def _succeeds(self, step: Awaitable[None]) -> bool:
        try:
            await step
            return True
        except QuadrankError as error:
            self._was_stopped = isinstance(error, RunStoppedError)
            self._emit(RunFailed(str(error)))
        except BrokenPipeError:  # the reader of a plain run's reports has had enough
            raise
        except (Exception, asyncio.CancelledError) as error:  # gRPC raises the latter for a call
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            _log.exception("a run failed")
            self._emit(RunFailed(f"the run failed unexpectedly: {error!r}"))
        return False

    def _pause(self, began: float) -> float:
        if self._failures and self.job.is_scheduled:
            retry = _FIRST_RETRY_SECONDS * 2.0 ** min(self._failures - 1, 20)
            intervals = (d.every or self._seconds or math.inf for d in self.job.settings.domains)
            return min(math.inf if self._was_stopped else retry, *intervals)
        return max(self._seconds_left(began), 0.0)

    def _seconds_left(self, began: float) -> float:
        if self.job.is_scheduled:
            return self.job.next_due - time.time()
        return began + (self._seconds or math.inf) - time.monotonic()

    async def _wait_until_due(self, pause: float) -> None:
        """A month is long, so this follows the wall clock, and ends when the config is edited."""
        end = time.time() + pause
        while (left := end - time.time()) > 0:
            await asyncio.sleep(min(left, _POLL_SECONDS))
            if self._config and stamp_of(self._config[0]) != self._config[1]:
                await asyncio.sleep(_POLL_SECONDS)  # an editor may still be writing it
                return
