"""The records of runs on the workers: reporting one, listing them, and asking one to stop."""

import asyncio
from collections.abc import Awaitable, Iterable, Sequence
from typing import TypeVar

import msgspec

from webcore.errors import QuadrankError
from webcore.runs import Run
from webcore.stubs.custody_pb2 import Empty
from webcore.stubs.history_pb2 import RunRecords, StopRequest
from webcore.stubs.history_pb2_grpc import RunsStub
from webcore.wire.client import Worker

Reply = TypeVar("Reply")

_COPIES = 3
_DEADLINE = 2.0


async def put_run(workers: Sequence[Worker], run: Run) -> str:
    """On the first few workers, or failing all of them the next. Returns who asks it to stop."""
    request = RunRecords(records=[msgspec.json.encode(run)])
    for first in range(0, len(workers), _COPIES):
        some = workers[first : first + _COPIES]
        calls = (w.call(RunsStub(w.channel).Put, request, _DEADLINE) for w in some)
        if replies := await _answered(calls):
            return max(each.by for each in replies)
    return ""


async def stored_runs(workers: Sequence[Worker]) -> list[Run]:
    """Every copy that the workers that answer have."""
    calls = (w.call(RunsStub(w.channel).List, Empty(), _DEADLINE) for w in workers)
    records = {record for reply in await _answered(calls) for record in reply.records}
    return [msgspec.json.decode(each, type=Run) for each in records]


async def ask_to_stop(workers: Sequence[Worker], run: str, by: str) -> None:
    request = StopRequest(run=run, by=by)
    if not await _answered(w.call(RunsStub(w.channel).Stop, request, _DEADLINE) for w in workers):
        raise QuadrankError("no worker could take the request to stop; try again")


async def _answered(calls: Iterable[Awaitable[Reply]]) -> list[Reply]:
    async def reply_to(call: Awaitable[Reply]) -> list[Reply]:
        try:
            return [await call]
        except QuadrankError:
            return []

    return [reply for each in await asyncio.gather(*map(reply_to, calls)) for reply in each]
