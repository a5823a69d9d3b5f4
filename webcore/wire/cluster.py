"""All workers together: who answers, the latest catalog and changes, and who holds which shard."""

import asyncio
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass, field
from typing import Self, TypeVar

import msgspec

from webcore.catalog import Catalog, Manifest
from webcore.changes import Change, decode_changes, digest_of
from webcore.errors import QuadrankError, StorageError
from webcore.settings import Credentials
from webcore.stubs import custody_pb2, custody_pb2_grpc
from webcore.wire.client import QUICK, SLOW, Worker

Result = TypeVar("Result")

_CLEANUP_SECONDS = 5.0  # after which a task that has swallowed its cancellation gets another


@dataclass(frozen=True)
class Endpoints:
    """How to reach a cluster."""

    addresses: tuple[str, ...]
    secret: str = field(default="", repr=False)
    credentials: Credentials = field(default_factory=Credentials)


async def together(calls: Iterable[Awaitable[Result]]) -> list[Result]:
    """Like `gather`, but the first failure cancels the rest."""
    tasks = [asyncio.ensure_future(call) for call in calls]
    try:
        return await asyncio.gather(*tasks)
    finally:
        while running := [task for task in tasks if not task.done()]:
            for task in running:
                task.cancel()
            await asyncio.wait(running, timeout=_CLEANUP_SECONDS)
        await asyncio.gather(*tasks, return_exceptions=True)


class Cluster:
    """The cluster as the last `survey` found it. A silent worker keeps its last description."""

    def __init__(self, endpoints: Endpoints, without_secrets: bool = False) -> None:
        # What every survey tells the workers about this process.
        self.introduction = custody_pb2.DescribeRequest(without_secrets=without_secrets)
        self.followed: dict[Worker, int] = {}  # and each worker, of its versions
        self.workers = [
            Worker(address, endpoints.secret, endpoints.credentials)
            for address in endpoints.addresses
        ]
        self.catalog = Catalog()
        self.changes: dict[str, Change] = {}  # all that any worker was found to have, by id
        self.unsaved: dict[Worker, str] = {}  # why one has not stored those that it was sent
        self.descriptions: dict[Worker, custody_pb2.Description] = {}
        self.down: dict[Worker, QuadrankError] = {}
        self._admin = {w: custody_pb2_grpc.CustodyStub(w.channel) for w in self.workers}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(worker.channel.close() for worker in self.workers))

    async def survey(self, deadline: float = QUICK) -> None:
        """Ask every worker. Raises only if none can tell the catalog.

        A worker counts as up only once it has every change that is known.
        """
        unasked = self.workers
        while unasked:
            epoch = self.catalog.epoch
            await asyncio.gather(*(self._describe(worker, deadline) for worker in unasked))
            # One that answered before a new catalog reached it may have left out that one's files.
            answered = (
                w for w in self.workers if w not in self.down and epoch < self.catalog.epoch
            )
            unasked = [w for w in answered if self.descriptions[w].epoch < self.catalog.epoch]
        await self._share_changes()
        if len(self.down) == len(self.workers):
            raise self.down[self.workers[0]]
        problems = [each.problem for each in self.descriptions.values() if each.problem]
        if problems and not self.catalog.epoch:
            raise StorageError(problems[0])

    async def _describe(self, worker: Worker, deadline: float) -> None:
        request = custody_pb2.DescribeRequest(
            known_epoch=self.catalog.epoch, followed=self.followed.get(worker, 0)
        )
        request.MergeFrom(self.introduction)
        try:
            reply = await worker.call(self._admin[worker].Describe, request, deadline)
        except QuadrankError as error:
            self.down[worker] = error
            return
        self.down.pop(worker, None)
        self.descriptions[worker] = reply
        if reply.epoch > self.catalog.epoch:
            self.catalog = msgspec.json.decode(reply.catalog, type=Catalog)

    def members(self) -> list[Worker]:
        """The workers that answer, less any that holds the data of another cluster."""
        ours = ("", self.catalog.cluster)
        up = (worker for worker in self.workers if worker not in self.down)
        return [worker for worker in up if self.descriptions[worker].cluster in ours]

    async def send_changes(self, worker: Worker, changes: list[Change]) -> None:
        request = custody_pb2.Changes(json=msgspec.json.encode(changes))
        try:
            reply = await worker.call(self._admin[worker].AddChanges, request)
        except QuadrankError as error:
            self.down[worker] = error
        else:
            self.unsaved[worker] = reply.problem and f"worker {worker.address}: {reply.problem}"

    async def _share_changes(self) -> None:
        """Anti-entropy: reads each distinct set of changes, and gives every worker the union."""
        read = {"", digest := digest_of(self.changes)}
        for worker in self.members():
            if (held := self.descriptions[worker].changes) not in read:
                try:
                    reply = await worker.call(self._admin[worker].ListChanges, custody_pb2.Empty())
                except QuadrankError as error:
                    self.down[worker] = error
                    continue
                self.changes.update((each.id, each) for each in decode_changes(reply.json))
                read |= {held, digest := digest_of(self.changes)}
        if lacking := [w for w in self.members() if self.descriptions[w].changes != digest]:
            changes = list(self.changes.values())
            await asyncio.gather(*(self.send_changes(worker, changes) for worker in lacking))
            await asyncio.gather(*(self._describe(w, QUICK) for w in lacking if w not in self.down))

    async def verify(self, snapshot: Manifest) -> dict[str, str]:
        """What is wrong with the snapshot's files, by shard, on the workers that answer."""
        shards: dict[Worker, list[str]] = {}
        for shard, worker in zip(snapshot.corpus.shards, self.hosts(snapshot), strict=True):
            if worker and worker not in self.down:
                shards.setdefault(worker, []).append(shard.name)

        async def ask(worker: Worker) -> Iterable[tuple[str, str]]:
            request = custody_pb2.VerifyRequest(snapshot=snapshot.number, shards=shards[worker])
            reply = await worker.call(self._admin[worker].Verify, request, SLOW)
            return zip(shards[worker], reply.problems, strict=True)

        replies = await together(map(ask, shards))
        return {shard: problem for reply in replies for shard, problem in reply if problem}

    def hosts(self, snapshot: Manifest) -> list[Worker | None]:
        """For each shard of `snapshot`, the worker that serves it, if one is known.

        Workers that share a data folder all hold every shard, and take them in turn.
        """
        holders: dict[str, list[Worker]] = {}
        for worker in filter(self.descriptions.__contains__, self.workers):
            for holding in self.descriptions[worker].holdings:
                if snapshot.number in holding.snapshots:
                    holders.setdefault(holding.shard, []).append(worker)
        choices = (holders.get(shard.name) for shard in snapshot.corpus.shards)
        return [each[turn % len(each)] if each else None for turn, each in enumerate(choices)]
