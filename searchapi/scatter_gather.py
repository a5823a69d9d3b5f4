"""Scatter-gather for one request: it asks the shards of one snapshot, under one deadline."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from searchapi.cost import CostMeter
from searchapi.snapshot import Replica, ServedShard, ServedSnapshot
from searchapi.stream import SLOW_SECONDS, SearchStream
from webcore.errors import NoSnapshotError, QuadrankError, UsageError, WorkerLostError
from webcore.messages.search import (
    ShardFailure,
    ShardRequest,
    Task,
)
from webcore.query.parser import ParsedQuery, parse
from webcore.settings import SearchSettings
from webcore.stubs.reading_pb2 import ShardRef
from webcore.stubs.reading_pb2_grpc import ReadingStub
from webcore.wire.client import Worker

Expected = TypeVar("Expected")
Reply = asyncio.Future[Any]  # a result for each shard, or why the worker gave none
Send = Callable[[SearchStream, list[ServedShard]], Reply]

# One round trip may use this share of the time left, so a silent worker starves no later step.
_SHARE_OF_TIME_LEFT = 0.7

log = logging.getLogger(__name__)


class _Call:
    def __init__(self, stream: SearchStream, replicas: dict[ServedShard, Replica]) -> None:
        self.stream, self.replicas, self.sent = stream, replicas, time.monotonic()


class ScatterGather:
    """With `may_restart`, the caller begins anew if it is `outdated`."""

    def __init__(
        self,
        served: ServedSnapshot,
        settings: SearchSettings,
        meter: CostMeter | None = None,
        may_restart: bool = False,
    ) -> None:
        self.meter = meter or CostMeter()
        self.waited = 0.0  # the seconds that were not spent on this request
        self.served = served
        self.settings = settings
        self.lost = served.unavailable()  # shards that fail during the request are added
        self.outdated = False  # some worker has deleted the snapshot
        self._end = self.meter.started + settings.deadline
        self._turn, self._may_restart = next(served.turns), may_restart
        self._chosen: dict[ServedShard, Replica] = {}

    @property
    def missing(self) -> list[str]:
        return self.served.names_in(self.lost) if self.lost else []

    def timeout(self) -> float:
        """The seconds that the next round trip may take."""
        return max(self._end - time.monotonic(), 0.0) * _SHARE_OF_TIME_LEFT

    @contextmanager
    def paused(self) -> Iterator[None]:
        """The time spent inside does not count against the workers."""
        began = time.monotonic()
        yield
        self._end += (seconds := time.monotonic() - began)
        self.waited += seconds

    def parse(self, text: str) -> ParsedQuery:
        return parse(text, self.served.stop, self.settings.synonyms, self.served.domain_names)

    def request(self, shards: list[ServedShard], task: Task) -> ShardRequest:
        return ShardRequest(
            self.served.number, [each.name for each in shards], self.settings.hidden, task
        )

    async def ask(
        self,
        shards: Iterable[ServedShard],
        task: Task | Callable[[list[ServedShard]], Task],
        expected: type[Expected],
    ) -> dict[ServedShard, Expected]:
        """The results that arrive in time. `task` may be a function of one worker's shards."""

        def send(stream: SearchStream, some: list[ServedShard]) -> Reply:
            return stream.ask(
                self.request(some, task(some) if callable(task) else task), self.meter
            )

        return await self.gather(shards, send, expected)

    async def read(
        self,
        shards: Iterable[ServedShard],
        method: str,
        request: Callable[[ShardRef], object],
        expected: type[Expected],
    ) -> list[Expected]:
        """The same for a method of the Reading service, which has the graph."""

        async def call(worker: Worker, shard: ServedShard) -> object:
            ref = ShardRef(snapshot=self.served.number, shard=shard.name)
            try:
                stub = ReadingStub(worker.channel)
                return await worker.call(getattr(stub, method), request(ref), self.timeout())
            except QuadrankError as error:
                return ShardFailure(str(error), gone=isinstance(error, NoSnapshotError))

        def send(stream: SearchStream, some: list[ServedShard]) -> Reply:
            return asyncio.gather(*(call(stream.worker, shard) for shard in some))

        return list((await self.gather(shards, send, expected)).values())

    async def gather(
        self, shards: Iterable[ServedShard], send: Send, expected: type[Expected]
    ) -> dict[ServedShard, Expected]:
        """Asks one copy of each shard, and another if that fails. A slow call is hedged."""
        # For each shard that has yet to answer: the copies that were asked.
        asked: dict[ServedShard, list[Replica]] = {s: [] for s in shards if s not in self.lost}
        answers: dict[ServedShard, Expected] = {}
        calls = self._send(asked, list(asked), send)
        began, gone = time.monotonic(), dict[ServedShard, Replica]()
        end, until = began + self.timeout(), asyncio.ALL_COMPLETED
        may_hedge = any(len(shard.replicas) > 1 for shard in asked)
        while calls:
            left = max(end - time.monotonic(), 0.0)
            pause = min(left, SLOW_SECONDS) if may_hedge else left
            done, _ = await asyncio.wait(calls, timeout=pause, return_when=until)
            for shard, replica, result in (
                each for r in done for each in _results(r, calls.pop(r))
            ):
                if shard in asked and isinstance(result, expected):
                    answers[shard], self._chosen[shard] = result, replica
                    del asked[shard]
                elif shard in asked and isinstance(result, ShardFailure):
                    _record_failure(shard, replica, result)
                    if result.gone:
                        gone[shard] = replica
            if pause == left and (not done or until == asyncio.ALL_COMPLETED) and calls:
                break
            calls |= self._send_again(asked, calls, send)
            for reply in [r for r, call in calls.items() if asked.keys().isdisjoint(call.replicas)]:
                calls.pop(reply).stream.withdraw(reply)
            # Copies number their refreshed pages differently, so another may know no such page.
            if self._may_restart and any(gone.get(s) in each[1:] for s, each in asked.items()):
                break
            until = asyncio.FIRST_COMPLETED
        self.waited += time.monotonic() - began
        self.meter.timed_out |= bool(calls and asked and not gone)
        for reply, call in calls.items():
            call.stream.withdraw(reply)
        self.lost.update(asked)
        self.outdated |= not gone.keys().isdisjoint(asked)
        return answers

    def _send(
        self, asked: dict[ServedShard, list[Replica]], shards: list[ServedShard], send: Send
    ) -> dict[Reply, _Call]:
        """To the copy that gave the shard's last answer, or else to the best that is left."""
        by_stream: dict[SearchStream, dict[ServedShard, Replica]] = {}
        for shard in shards:
            replica = None if asked[shard] else self._chosen.get(shard)
            if not (replica and replica.stream.up):
                replica = shard.best_replica(self._turn, asked[shard])
            if replica:
                asked[shard].append(replica)
                by_stream.setdefault(replica.stream, {})[shard] = replica
        return {send(stream, list(each)): _Call(stream, each) for stream, each in by_stream.items()}

    def _send_again(
        self, asked: dict[ServedShard, list[Replica]], calls: dict[Reply, _Call], send: Send
    ) -> dict[Reply, _Call]:
        """A copy that is slow itself is spared, so that hedging does not add to an overload."""

        def is_due(shard: ServedShard) -> bool:
            pending = [call for call in calls.values() if shard in call.replicas]
            spare = shard.best_replica(self._turn, asked[shard])
            is_late = all(time.monotonic() - call.sent >= SLOW_SECONDS for call in pending)
            return spare is not None and is_late and not (pending and spare.stream.is_slow)

        return self._send(asked, list(filter(is_due, asked)), send) if asked else {}

    def require_whole(self) -> None:
        if self.lost:
            raise WorkerLostError(
                f"no worker answers for {', '.join(self.missing)}; look with: quadrank status"
            )


def _results(reply: Reply, call: _Call) -> Iterator[tuple[ServedShard, Replica, object]]:
    if not isinstance(results := reply.result(), QuadrankError):
        for (shard, replica), result in zip(call.replicas.items(), results, strict=True):
            yield shard, replica, result


def _record_failure(shard: ServedShard, replica: Replica, failure: ShardFailure) -> None:
    if failure.refused:
        raise UsageError(failure.message)
    if not failure.gone:
        log.warning("a shard failed", extra={"fields": {"cause": failure.message}})
        if failure.damaged:
            shard.set_broken(replica, failure.message)
