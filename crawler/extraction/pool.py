"""Pools of extraction processes: one for an event loop, and one for threads.

A file that exhausts its time or memory, or crashes its process, fails alone.
"""

import asyncio
import os
import struct
from collections import deque
from contextlib import AbstractContextManager, closing, suppress
from weakref import WeakKeyDictionary

from crawler.extraction.content import Content, is_quick
from crawler.extraction.forkserver import ExtractionProcess
from crawler.extraction.jobs import RESULT_LENGTH, Extracted, Job, JobResult, decode_result
from crawler.extraction.options import ExtractOptions

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_IDLE_SECONDS = 5.0  # after which a process ends
_BUSY_SECONDS = 0.05  # for which all processes must be busy before another starts
_PIPELINE = 4  # quick jobs that are sent ahead, so that a process need not wait for the loop
_READ_BUFFER = 1 << 20


class _AwaitedJob(Job):
    def __init__(self, content: Content, options: ExtractOptions) -> None:
        super().__init__(content, options)
        self.result: asyncio.Future[Extracted] = asyncio.get_running_loop().create_future()
        self._is_quick = is_quick(content, options)

    def can_share(self) -> bool:
        return self._is_quick and not self.is_retry

    def finish(self, extracted: Extracted) -> None:
        if not self.result.done():
            self.result.set_result(extracted)


class ExtractionPool:
    """Processes start on demand, up to one for each core, and end when idle or with the loop."""

    def __init__(self, size: int = CORES) -> None:
        self._size = size
        self._queue: deque[_AwaitedJob] = deque()
        self._feeders: set[asyncio.Task[None]] = set()  # one for each process
        self._idle: list[asyncio.Future[None]] = []
        self._growth: asyncio.TimerHandle | None = None

    async def extract(self, content: Content, options: ExtractOptions) -> Extracted:
        self._queue.append(job := _AwaitedJob(content, options))
        self._dispatch()
        return await job.result

    def _dispatch(self) -> None:
        while self._idle:
            if not (idle := self._idle.pop()).done():  # the latest, so that spare ones end
                idle.set_result(None)
                return
        if not self._feeders:
            self._grow()
        elif len(self._feeders) < self._size and not self._growth:
            self._growth = asyncio.get_running_loop().call_later(_BUSY_SECONDS, self._grow)

    def _grow(self) -> None:
        self._cancel_growth()
        self._feeders.add(feeder := asyncio.create_task(self._feed_a_process()))
        feeder.add_done_callback(self._feeder_done)
        if len(self._queue) > 1:
            self._dispatch()

    def _cancel_growth(self) -> None:
        if self._growth:
            self._growth.cancel()
            self._growth = None

    def _feeder_done(self, feeder: asyncio.Task[None]) -> None:
        self._feeders.discard(feeder)
        if feeder.cancelled():
            self._cancel_growth()
        elif error := feeder.exception():
            while self._queue and not self._feeders:
                if not (result := self._queue.popleft().result).done():
                    result.set_exception(error)
        if self._queue and not feeder.cancelled():
            self._dispatch()

    async def _feed_a_process(self) -> None:
        sent: deque[_AwaitedJob] = deque()
        try:
            with closing(ExtractionProcess()) as process:
                try:
                    await self._exchange(process, sent)
                except (asyncio.IncompleteReadError, ConnectionError):
                    code = await asyncio.to_thread(process.exit_code)
                    if failure := sent[0].after_exit(code, was_alone=len(sent) == 1):
                        sent.popleft().finish(failure)
        finally:
            self._queue.extendleft(reversed(sent))

    async def _exchange(self, process: ExtractionProcess, sent: deque[_AwaitedJob]) -> None:
        """Returns when the process is no longer wanted. `sent` holds the unanswered jobs."""
        reader, writer = await asyncio.open_unix_connection(
            sock=process.socket.dup(), limit=_READ_BUFFER
        )
        try:
            while sent or self._queue or await self._wait_for_work():
                if (jobs := self._take(sent)) and not writer.is_closing():
                    writer.writelines([part for job in jobs for part in job.message()])
                jobs.clear()
                if not sent:
                    continue
                [length] = RESULT_LENGTH.unpack(await reader.readexactly(RESULT_LENGTH.size))
                visit, page, is_last = decode_result(await reader.readexactly(length))
                sent.popleft().finish((visit, page))
                if is_last:
                    return
        finally:
            writer.transport.abort()

    def _take(self, sent: deque[_AwaitedJob]) -> list[_AwaitedJob]:
        """Move to `sent` the jobs to send now: any one, or this process's share of quick ones."""
        queue = self._queue
        taken: list[_AwaitedJob] = []
        share = -(-len(queue) // len(self._feeders))
        while queue and len(sent) < _PIPELINE and len(taken) < share:
            if sent and not (sent[-1].can_share() and queue[0].can_share()):
                break
            if not (job := queue.popleft()).result.cancelled():
                sent.append(job)
                taken.append(job)
        return taken

    async def _wait_for_work(self) -> bool:
        self._cancel_growth()
        self._idle.append(idle := asyncio.get_running_loop().create_future())
        with suppress(TimeoutError):
            async with asyncio.timeout(_IDLE_SECONDS):
                await idle
                return True
        return False


_POOLS: WeakKeyDictionary[asyncio.AbstractEventLoop, ExtractionPool] = WeakKeyDictionary()


def shared_pool() -> ExtractionPool:
    """The running loop's pool, which all shards of a worker share."""
    loop = asyncio.get_running_loop()
    return _POOLS.get(loop) or _POOLS.setdefault(loop, ExtractionPool())


class BlockingPool(AbstractContextManager["BlockingPool"]):
    """For code without an event loop. It has a process for each thread that is calling at once."""

    def __init__(self) -> None:
        self._idle: deque[ExtractionProcess] = deque()

    def __exit__(self, *exception: object) -> None:
        for process in self._idle:
            with closing(process):
                process.exit_code()
        self._idle.clear()

    def extract(self, content: Content, options: ExtractOptions) -> Extracted:
        job = Job(content, options)
        while True:
            process = self._take(fresh=job.is_retry)
            try:
                visit, page, is_last = _call(process, job)
            except (struct.error, EOFError, ConnectionError):
                with closing(process):
                    if failure := job.after_exit(process.exit_code()):
                        return failure
                continue
            if is_last:
                process.close()
            else:
                self._idle.append(process)
            return visit, page

    def _take(self, fresh: bool) -> ExtractionProcess:
        with suppress(IndexError):
            if not fresh:
                return self._idle.pop()
        return ExtractionProcess()


def _call(process: ExtractionProcess, job: Job) -> JobResult:
    for part in job.message():
        process.socket.sendall(part)
    with process.socket.makefile("rb") as results:
        [length] = RESULT_LENGTH.unpack(results.read(RESULT_LENGTH.size))
        if len(result := results.read(length)) < length:
            raise EOFError
    return decode_result(result)
