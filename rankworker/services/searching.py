"""The Searching service. A shard that fails spoils only its own part of a reply."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from weakref import WeakValueDictionary

from rankworker.index import ShardIndex
from rankworker.index.search import execute
from webcore.errors import NoSnapshotError, QuadrankError, StorageError, UsageError
from webcore.messages.search import ShardFailure, ShardRequest, ShardResult, decode_calls, encode
from webcore.patterns import Removed
from webcore.stubs import searching_pb2_grpc
from webcore.stubs.searching_pb2 import Calls, Outcomes

_log = logging.getLogger("quadrank.worker")

# A long batch pauses now and then, so that the worker answers polls and is not taken for lost.
_BUSY_SECONDS, _PAUSE_SECONDS = 0.1, 0.002


class SearchingService(searching_pb2_grpc.SearchingServicer):
    """A query takes less time than a hop to a thread, so it runs on the event loop.

    Opening an index and applying new hidden patterns take longer, and do not.
    """

    def __init__(
        self, open_index: Callable[[int, str], ShardIndex], removed: Callable[[], Removed]
    ) -> None:
        self._open_index, self._removed = open_index, removed
        self._opened: WeakValueDictionary[tuple[int, str], ShardIndex] = WeakValueDictionary()

    async def Ask(self, requests: AsyncIterator[Calls], _: object) -> AsyncIterator[Outcomes]:
        async for request in requests:
            results, costs, busy = [], [], 0.0
            for call in decode_calls(request.packed):
                outcomes, cost = list[ShardResult](), 0.0
                for shard in call.shards:
                    if busy > _BUSY_SECONDS:
                        await asyncio.sleep(_PAUSE_SECONDS)
                        busy = 0.0
                    failure = await self._ready(call, shard)
                    began = time.monotonic()
                    outcomes.append(failure or self._execute(call, shard))
                    seconds = time.monotonic() - began
                    cost, busy = cost + seconds, busy + seconds
                results.append(outcomes)
                costs.append(cost)
            yield Outcomes(packed=encode(results), seconds=costs)

    async def Study(self, request: Calls, _: object) -> Outcomes:
        results = [
            [await asyncio.to_thread(self._execute, call, shard) for shard in call.shards]
            for call in decode_calls(request.packed)
        ]
        return Outcomes(packed=encode(results))

    async def _ready(self, call: ShardRequest, shard: str) -> ShardFailure | None:
        index = self._opened.get((call.snapshot, shard))
        if index is None or not index.knows_visible(call.hidden):
            try:
                await asyncio.to_thread(self._prepare, call, shard)
            except Exception as error:
                return _failure(shard, error)
        return None

    def _prepare(self, call: ShardRequest, shard: str) -> None:
        self._index(call, shard).prepare(call.hidden)

    def _execute(self, call: ShardRequest, shard: str) -> ShardResult:
        try:
            return execute(self._index(call, shard), shard, call)
        except Exception as error:  # the stream carries other queries, which must go on
            return _failure(shard, error)

    def _index(self, call: ShardRequest, shard: str) -> ShardIndex:
        """Every request gets its index here, with the removed pages left out."""
        index = self._opened[call.snapshot, shard] = self._open_index(call.snapshot, shard)
        while index.removed is not (removed := self._removed()):
            index.removed = removed
        return index


def _failure(shard: str, error: Exception) -> ShardFailure:
    if not isinstance(error, QuadrankError):
        _log.error("a search failed", exc_info=error)
        return ShardFailure(f"shard {shard}: {error!r}")
    return ShardFailure(
        str(error),
        isinstance(error, NoSnapshotError),
        isinstance(error, UsageError),
        isinstance(error, StorageError),
    )
