"""Anti-entropy for a shard's edit log, which is a grow-only set of files."""

import asyncio
from collections.abc import Collection, Iterable
from contextlib import suppress

from webcore.errors import QuadrankError, StorageError
from webcore.stubs import replicating_pb2 as pb
from webcore.stubs.replicating_pb2_grpc import ReplicatingStub
from webcore.wire.client import Worker

EDIT_SECONDS = 120.0  # the deadline of a call about one shard's edits


async def share_edits(
    shard: str, sources: Iterable[Worker], targets: Collection[Worker], verify: bool = False
) -> tuple[set[Worker], dict[Worker, QuadrankError]]:
    """Gives the targets every file that they or the sources have; with `verify`, every sound one.

    Returns the targets that were sent any, and why workers failed.
    """
    logs: dict[Worker, pb.EditNames] = {}
    sent: set[Worker] = set()
    failures: dict[Worker, QuadrankError] = {}

    async def list_files(worker: Worker) -> None:
        request = pb.ListEditsRequest(shard=shard, verify=verify)
        try:
            stub = ReplicatingStub(worker.channel)
            logs[worker] = await worker.call(stub.ListEdits, request, EDIT_SECONDS)
        except QuadrankError as error:
            failures[worker] = error

    async def read(name: str) -> pb.EditFile | None:
        for worker in (each for each in holders[name] if each not in failures):
            request, stub = pb.EditFile(shard=shard, name=name), ReplicatingStub(worker.channel)
            try:
                with suppress(StorageError):  # it is damaged, or has just been pruned
                    return await worker.call(stub.ReadEdits, request, EDIT_SECONDS)
            except QuadrankError as error:
                failures[worker] = error
        return None

    async def fill(target: Worker) -> None:
        stub, log = ReplicatingStub(target.channel), logs[target]
        for name in sorted(holders.keys() - set(log.names)):
            is_wanted = int(name.partition("-")[2]) >= log.superseded_before
            if is_wanted and (file := await read(name)):
                try:
                    await target.call(stub.AddEdits, file, EDIT_SECONDS)
                except QuadrankError as error:
                    failures[target] = error
                    return
                sent.add(target)

    await asyncio.gather(*map(list_files, {*sources, *targets}))
    holders: dict[str, list[Worker]] = {}
    for worker, log in logs.items():
        for name in log.names:
            holders.setdefault(name, []).append(worker)
    await asyncio.gather(*(fill(target) for target in targets if target in logs))
    return sent, failures
