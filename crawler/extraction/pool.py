"""Pools of extraction processes: one for an event loop, and one for threads.

A file that exhausts its time or memory, or crashes its process, fails alone.
"""

import asyncio
import os
import struct
import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from functools import partial
from typing import cast
from weakref import WeakKeyDictionary

from crawler.extraction.content import Content, is_quick
from crawler.extraction.forkserver import ExtractionProcess
from crawler.extraction.jobs import ANSWER_LENGTH, Answer, Extracted, Job, decode_answer, message
from crawler.extraction.options import ExtractOptions

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_IDLE_SECONDS = 5.0  # for which a process must be spare before it ends
_REVIEW_SECONDS = 0.1  # between looks at how many processes are wanted
_HELD_UP_SECONDS = 0.5  # of CPU time on one batch, after which others no longer wait for it
_PRIOR_SECONDS = 0.01  # a new process is taken to have had a whole core for this long
# Another process starts when the pool's use of CPU comes this near to a core for each, and one is
# spare when the others would stay this far from it.
_CORES_TO_GROW, _CORES_TO_SHRINK = 0.3, 0.6
_BATCH_BYTES = 128 << 10
_PIPELINE = 2  # batches of quick jobs, so that a process need not wait for the loop


class _AwaitedJob(Job):
    def __init__(
        self, content: Content, options: ExtractOptions, result: asyncio.Future[Extracted]
    ) -> None:
        super().__init__(content, options)
        self.result = result
        self.can_share = is_quick(content, options)

    def finish(self, extracted: Extracted) -> None:
        if not self.result.done():
            self.result.set_result(extracted)


class _Channel(asyncio.Protocol):
    """The connection to one process. `sent` holds the unanswered batches."""

    def __init__(self, on_room: Callable[[], None]) -> None:
        self.sent: deque[list[_AwaitedJob]] = deque()
        self.lost = asyncio.Event()
        self.cpu_seconds = self.reviewed_cpu_seconds = 0.0
        self.is_spare = False  # it ends once it has answered
        self.has_failed = True  # unless it is closed on purpose
        self._on_room = on_room
        self._transport: asyncio.Transport | None = None
        self._received = bytearray()
        self._busy_since = self._busy_seconds = 0.0

    def has_room(self, job: _AwaitedJob) -> bool:
        if self._transport is None or self.is_spare:
            return False
        sent = self.sent
        return not sent or (len(sent) < _PIPELINE and job.can_share and sent[-1][-1].can_share)

    def is_held_up(self, now: float) -> bool:
        """The batch's CPU time is estimated, from the share of a core that earlier ones got."""
        share = (self.cpu_seconds + _PRIOR_SECONDS) / (self._busy_seconds + _PRIOR_SECONDS)
        return bool(self.sent) and (now - self._busy_since) * min(share, 1) > _HELD_UP_SECONDS

    def send(self, batch: list[_AwaitedJob]) -> None:
        if not self.sent:
            self._busy_since = time.monotonic()
        self.sent.append(batch)
        if self._transport and not self._transport.is_closing():
            self._transport.writelines(message(batch))

    def retire(self) -> None:
        self.is_spare = True
        if not self.sent:
            self.close()

    def close(self) -> None:
        if self._transport:
            self._transport.abort()
        self._transport, self.has_failed = None, False
        self.lost.set()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._on_room()

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        self.lost.set()

    def data_received(self, data: bytes) -> None:
        received = self._received
        received += data
        while len(received) >= ANSWER_LENGTH.size:
            end = ANSWER_LENGTH.size + ANSWER_LENGTH.unpack_from(received)[0]
            if len(received) < end:
                return
            results, self.cpu_seconds, is_last = decode_answer(received[ANSWER_LENGTH.size : end])
            del received[:end]
            for job, extracted in zip(self.sent[0], results, strict=True):
                job.finish(extracted)
            self.sent.popleft()
            self._busy_seconds += (now := time.monotonic()) - self._busy_since
            self._busy_since = now
            if is_last or (self.is_spare and not self.sent):
                self.close()
            self._on_room()


class ExtractionPool:
    """Processes start on demand, up to one for each core, and end when spare or with the loop.

    A pool grows only while each of its processes gets nearly a whole core, or is held up by one
    file. So the pools of several workers, which know nothing of each other, share the machine.
    """

    def __init__(self, size: int = CORES) -> None:
        self._size = size
        self._queue: deque[_AwaitedJob] = deque()
        self._channels: dict[_Channel, asyncio.Task[None]] = {}
        self._will_dispatch = False
        self._next_review: asyncio.TimerHandle | None = None
        self._reviewed = self._all_needed = 0.0  # when
        self._cores = 0.0  # that the processes use, as a moving average

    async def extract(self, content: Content, options: ExtractOptions) -> Extracted:
        loop = asyncio.get_running_loop()
        self._queue.append(job := _AwaitedJob(content, options, loop.create_future()))
        if not self._will_dispatch:
            self._will_dispatch = True
            loop.call_soon(self._dispatch)  # with the other jobs of this turn of the loop
        return await job.result

    def _dispatch(self) -> None:
        self._will_dispatch, queue = False, self._queue
        if queue and not self._channels:
            self._grow()
        while queue and (ready := [each for each in self._channels if each.has_room(queue[0])]):
            if batch := self._take(-(-len(queue) // len(ready))):
                min(ready, key=lambda each: len(each.sent)).send(batch)

    def _take(self, share: int) -> list[_AwaitedJob]:
        """The next batch: the first job, and up to `share` in all if they are quick."""
        queue = self._queue
        batch = [queue.popleft()]
        room = _BATCH_BYTES - len(batch[0].content.body)
        while batch[0].can_share and len(batch) < share and queue[0].can_share:
            if (room := room - len(queue[0].content.body)) < 0:
                break
            batch.append(queue.popleft())
        return [job for job in batch if not job.result.cancelled()]

    def _grow(self) -> None:
        channel = _Channel(self._dispatch)
        self._channels[channel] = asyncio.create_task(self._run_a_process(channel))
        self._channels[channel].add_done_callback(partial(self._process_ended, channel))
        self._all_needed = time.monotonic()
        if not self._next_review:
            self._review_later()

    def _review_later(self) -> None:
        self._reviewed = time.monotonic()
        self._next_review = asyncio.get_running_loop().call_later(_REVIEW_SECONDS, self._review)

    def _review(self) -> None:
        """Start a process if it would add speed, and end those that have long been spare."""
        now, used = time.monotonic(), 0.0
        for each in self._channels:
            used += each.cpu_seconds - each.reviewed_cpu_seconds
            each.reviewed_cpu_seconds = each.cpu_seconds
        working = [each for each in self._channels if not each.is_held_up(now)]
        self._cores = (self._cores + min(used / (now - self._reviewed), len(working))) / 2
        is_behind = self._queue or any(len(each.sent) > 1 for each in working)
        is_active = used or any(each.sent for each in working)
        needed = int(self._cores + _CORES_TO_SHRINK) + 1 if is_active else 0
        if is_behind and self._cores + _CORES_TO_GROW >= len(working):
            if len(self._channels) < self._size:
                self._grow()
        elif needed >= len(working):
            self._all_needed = now
        elif now - self._all_needed > _IDLE_SECONDS:
            for each in working[needed:]:
                each.retire()
        self._review_later()

    async def _run_a_process(self, channel: _Channel) -> None:
        with closing(ExtractionProcess()) as process, closing(channel):
            loop = asyncio.get_running_loop()
            await loop.create_unix_connection(lambda: channel, sock=process.socket.dup())
            await channel.lost.wait()
            if channel.has_failed and (sent := channel.sent):
                code = await asyncio.to_thread(process.exit_code)
                for job in sent[0]:
                    job.can_share = False  # which of several is at fault shows when each runs alone
                if len(sent[0]) == 1 and (failure := sent[0][0].after_exit(code, len(sent) == 1)):
                    sent.popleft()[0].finish(failure)

    def _process_ended(self, channel: _Channel, task: asyncio.Task[None]) -> None:
        del self._channels[channel]
        self._queue.extendleft(reversed([job for batch in channel.sent for job in batch]))
        if self._next_review and (task.cancelled() or not self._channels):
            self._next_review.cancel()
            self._next_review = None
        if task.cancelled():
            return
        if error := task.exception():
            while self._queue and not self._channels:
                if not (result := self._queue.popleft().result).done():
                    result.set_exception(error)
        self._dispatch()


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
                [extracted], _, is_last = _call(process, job)
            except (struct.error, EOFError, ConnectionError):
                with closing(process):
                    if failure := job.after_exit(process.exit_code()):
                        return failure
                continue
            if is_last:
                process.close()
            else:
                self._idle.append(process)
            return extracted

    def _take(self, fresh: bool) -> ExtractionProcess:
        with suppress(IndexError):
            if not fresh:
                return self._idle.pop()
        return ExtractionProcess()


def _call(process: ExtractionProcess, job: Job) -> Answer:
    for part in message([job]):
        process.socket.sendall(part)
    with process.socket.makefile("rb") as results:
        [length] = ANSWER_LENGTH.unpack(results.read(ANSWER_LENGTH.size))
        if len(result := results.read(length)) < length:
            raise EOFError
    return decode_answer(result)
