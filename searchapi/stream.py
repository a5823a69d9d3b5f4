"""The long-lived search stream to one worker. Waiting requests are sent as one batch."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import NamedTuple

from msgspec import Raw

from searchapi.cost import CostMeter
from webcore.errors import QuadrankError, WorkerLostError
from webcore.messages.search import ShardRequest, ShardResult, decode_outcomes, encode
from webcore.stubs.searching_pb2 import Calls, Outcomes
from webcore.stubs.searching_pb2_grpc import SearchingStub
from webcore.wire.client import Worker

Reply = asyncio.Future[list[ShardResult] | QuadrankError]

SLOW_SECONDS = 0.1  # of no reply, after which other copies of its shards are asked
_STALL_SECONDS = 120.0  # of no reply from a worker that answers polls, before the stream is renewed
_MAX_SLOT_WAIT = 0.01  # seconds; a slow or frozen worker holds the others up no longer

log = logging.getLogger(__name__)


class _Call(NamedTuple):
    encoded: Raw
    meter: CostMeter


class Slots:
    """Limits the exchanges in flight to workers that share cores.

    Waking more workers than there are cores gains nothing, while waiting grows the batch, and an
    exchange costs about as much as the requests in it.
    """

    def __init__(self, cores: int) -> None:
        self.requests = 0  # in progress; a lone one has nothing to be batched with
        self._free = asyncio.Semaphore(cores)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        is_held = False
        if self.requests > 1:
            with suppress(TimeoutError):
                async with asyncio.timeout(_MAX_SLOT_WAIT if self._free.locked() else None):
                    is_held = await self._free.acquire()
        try:
            yield
        finally:
            if is_held:
                self._free.release()


class SearchStream:
    """The stream opens with the first request, and again with the first after a failure."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.failure: QuadrankError | None = None
        self.slots: Slots | None = None
        self._stub = SearchingStub(worker.channel)
        self._unsent: dict[Reply, _Call] = {}
        self._sent: dict[Reply, _Call] = {}
        self._sent_at = 0.0
        self._wanted = asyncio.Event()
        self._pump_task: asyncio.Task[None] | None = None

    @property
    def up(self) -> bool:
        return self.failure is None

    @property
    def backlog(self) -> int:
        return len(self._sent) + len(self._unsent)

    @property
    def is_slow(self) -> bool:
        return bool(self._sent) and time.monotonic() - self._sent_at >= SLOW_SECONDS

    def ask(self, call: ShardRequest, meter: CostMeter) -> Reply:
        """The reply is an outcome for each of the call's shards, or why the worker gave none."""
        reply: Reply = asyncio.get_running_loop().create_future()
        self._unsent[reply] = _Call(Raw(encode(call)), meter)  # so that a bad one fails alone
        meter.begin_call()
        self._wanted.set()
        if self._pump_task is None:
            self._pump_task = asyncio.create_task(self._pump())
        return reply

    def withdraw(self, reply: Reply) -> None:
        """Cancels a request that has not been sent yet."""
        if call := self._unsent.pop(reply, None):
            call.meter.end_call(self, None)

    def stall(self) -> QuadrankError | None:
        if self._sent and time.monotonic() - self._sent_at > _STALL_SECONDS:
            return WorkerLostError(f"worker {self.worker.address} is stuck in a search")
        return None

    async def ask_slow(self, call: ShardRequest, deadline: float) -> list[ShardResult]:
        """Sends a long-running request as a call of its own, so that it delays no query."""
        reply = await self.worker.call(self._stub.Study, Calls(packed=encode([call])), deadline)
        return decode_outcomes(reply.packed)[0]

    def set_failure(self, failure: QuadrankError | None) -> None:
        """Records that the worker has failed or, with None, that it answers."""
        if failure and self.up:
            log.warning("a worker is lost", extra={"fields": {"cause": str(failure)}})
        elif not failure and not self.up:
            log.info("a worker is back", extra={"fields": {"worker": self.worker.address}})
        self.failure = failure
        if failure:
            self.disconnect(failure)

    def disconnect(self, reason: QuadrankError) -> None:
        """Closes the stream, and fails every pending request with `reason`."""
        if self._pump_task is not None:
            self._pump_task.cancel()
        self._pump_task = None
        pending, self._sent, self._unsent = self._sent | self._unsent, {}, {}
        for reply, call in pending.items():
            reply.set_result(reason)
            call.meter.end_call(self, None)

    async def _pump(self) -> None:
        """However the stream ends, its requests fail and the worker counts as lost."""
        stopped = WorkerLostError(f"worker {self.worker.address} has stopped")
        try:
            with self.worker.translating_errors():
                await self._exchange()
        except QuadrankError as error:
            self.set_failure(error)
        except asyncio.InvalidStateError:  # the stream ended during a write
            pass
        except Exception as error:
            log.exception("a search stream failed")
            self.set_failure(WorkerLostError(f"worker {self.worker.address}: {error!r}"))
        finally:
            if self._pump_task is asyncio.current_task():
                self.set_failure(stopped)

    async def _exchange(self) -> None:
        """One message is in flight at a time, so batches grow just as fast as the load."""
        stream = self._stub.Ask(metadata=self.worker.metadata)
        stream.add_done_callback(lambda _: self._wanted.set())  # to notice an end while idle
        try:
            while await self._wanted.wait():
                async with self.slots.turn() if self.slots else nullcontext():
                    self._wanted.clear()
                    self._sent, self._unsent, self._sent_at = self._unsent, {}, time.monotonic()
                    if not stream.done():
                        if not self._sent:
                            continue
                        calls = [call.encoded for call in self._sent.values()]
                        await stream.write(Calls(packed=encode(calls)))
                    if not isinstance(message := await stream.read(), Outcomes):
                        return
                results = decode_outcomes(message.packed)
                for reply, result, seconds in zip(
                    [*self._sent], results, message.seconds, strict=True
                ):
                    reply.set_result(result)
                    self._sent.pop(reply).meter.end_call(self, seconds)
        finally:
            stream.cancel()
