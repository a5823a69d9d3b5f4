"""The long-lived search stream to one worker. Waiting requests are sent as one batch."""

import asyncio
import logging

from webcore.errors import QuadrankError, WorkerLostError
from webcore.messages.search import ShardRequest, ShardResult, decode_outcomes, encode
from webcore.stubs.searching_pb2 import Calls
from webcore.stubs.searching_pb2_grpc import SearchingStub
from webcore.wire.client import Worker

Reply = asyncio.Future[list[ShardResult] | QuadrankError]

log = logging.getLogger(__name__)


class SearchStream:
    """The stream opens with the first request, and again with the first after a failure."""

    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.failure: QuadrankError | None = None
        self._stub = SearchingStub(worker.channel)
        self._unsent: dict[Reply, ShardRequest] = {}
        self._sent: list[Reply] = []
        self._wanted = asyncio.Event()
        self._pump_task: asyncio.Task[None] | None = None

    @property
    def up(self) -> bool:
        return self.failure is None

    def ask(self, call: ShardRequest) -> Reply:
        """The reply is an outcome for each of the call's shards, or why the worker gave none."""
        reply: Reply = asyncio.get_running_loop().create_future()
        self._unsent[reply] = call
        self._wanted.set()
        if self._pump_task is None:
            self._pump_task = asyncio.create_task(self._pump())
        return reply

    def withdraw(self, reply: Reply) -> None:
        """Cancels a request that has not been sent yet."""
        self._unsent.pop(reply, None)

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
        for reply in (*self._sent, *self._unsent):
            reply.set_result(reason)
        self._sent, self._unsent = [], {}

    async def _pump(self) -> None:
        """One message is in flight at a time, so batches grow just as fast as the load."""
        stream = self._stub.Ask(metadata=self.worker.metadata)
        stream.add_done_callback(lambda _: self._wanted.set())  # to notice an end while idle
        try:
            with self.worker.translating_errors():
                while await self._wanted.wait():
                    self._wanted.clear()
                    self._sent, calls = list(self._unsent), list(self._unsent.values())
                    self._unsent = {}
                    if not stream.done():
                        if not calls:
                            continue
                        await stream.write(Calls(packed=encode(calls)))
                    packed = getattr(await stream.read(), "packed", None)
                    if packed is None:
                        raise WorkerLostError(f"worker {self.worker.address} has stopped")
                    for reply, outcomes in zip(self._sent, decode_outcomes(packed), strict=True):
                        reply.set_result(outcomes)
                    self._sent = []
        except QuadrankError as error:
            self.set_failure(error)
        except asyncio.InvalidStateError:  # the stream ended during the write
            self.set_failure(WorkerLostError(f"worker {self.worker.address} has stopped"))
        finally:
            stream.cancel()
