"""All workers together: who answers, the latest catalog and changes, and who holds which shard."""

import asyncio
from collections.abc import Awaitable, Callable, Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import msgspec

from webcore.catalog import Catalog, Manifest
from webcore.changes import Change, decode_changes, digest_of
from webcore.errors import QuadrankError, StorageError, WorkerLostError
from webcore.settings import Credentials
from webcore.stubs import custody_pb2, custody_pb2_grpc, refreshing_pb2
from webcore.stubs.refreshing_pb2_grpc import RefreshingStub
from webcore.wire.client import QUICK, SLOW, Worker
from webcore.wire.edits import share_edits

Result = TypeVar("Result")

_CLEANUP_SECONDS = 5.0  # after which a task that has swallowed its cancellation gets another


@dataclass(frozen=True)
class Endpoints:
    """How to reach a cluster."""

    addresses: tuple[str, ...]
    secret: str = field(default="", repr=False)
    credentials: Credentials = field(default_factory=Credentials)

    def without(self, addresses: Container[str]) -> Self:
        return replace(self, addresses=tuple(a for a in self.addresses if a not in addresses))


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


async def on_any_copy(
    copies: Sequence[Worker], call: Callable[[Worker], Awaitable[Result]]
) -> Result:
    """Turns to the next worker if one is lost, or its files fail. Raises the last one's error."""
    for worker in copies[:-1]:
        with suppress(StorageError, WorkerLostError):
            return await call(worker)
    return await call(copies[-1])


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
        self.absent: dict[Worker, QuadrankError] = {}  # those that a session goes on without
        self.stale: dict[tuple[str, Worker], QuadrankError] = {}  # why a copy lacks some edits
        self._admin = {w: custody_pb2_grpc.CustodyStub(w.channel) for w in self.workers}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(worker.channel.close() for worker in self._admin))

    async def survey(self, deadline: float = QUICK) -> None:
        """Ask every worker. Raises only if none can tell the catalog.

        A worker counts as up only once it has every change and every edit that is known.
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
        if self.catalog.placement:
            await self._share_edits()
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

    def leave_out_down(self) -> None:
        """From now on, the workers that are down are not asked."""
        self.absent |= self.down
        self.workers = [worker for worker in self.workers if worker not in self.down]
        self.descriptions = {worker: self.descriptions[worker] for worker in self.workers}
        self.down = {}

    @property
    def size(self) -> int:
        return len(self._admin)

    def has_majority(self) -> bool:
        """All workers are up, or over half. One with an empty disk knows too little to count."""
        up = [self.descriptions[worker] for worker in self.members()]
        voters = sum(bool(each.member and each.epoch) for each in up)
        return not (self.down or self.absent) or voters > self.size / 2

    def require_majority(self) -> None:
        if not self.has_majority():
            raise WorkerLostError(
                f"{self.size // 2 + 1} of the {self.size} workers must be up with their data, or "
                f"all of them: {next(iter((self.absent | self.down).values()))}"
            )

    def holdings(self, shard: str) -> dict[Worker, custody_pb2.Holding]:
        """What the workers that answer have of a shard."""
        held = ((w, each) for w in self.members() for each in self.descriptions[w].holdings)
        return {worker: each for worker, each in held if each.shard == shard}

    def listed(self, shard: str) -> list[Worker]:
        """The workers that answer, of those on which the catalog places a shard, in its order."""
        copies, up = self.catalog.placement.get(shard, ()), self.members()
        return [w for copy in copies for w in up if self.descriptions[w].member == copy.member]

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

    async def _share_edits(self) -> None:
        """The same for each shard's edit log, and the published snapshot applies what it gets."""
        self.stale = {}
        edited = {h.shard for w in self.members() for h in self.descriptions[w].holdings if h.edits}
        changed = set[Worker]().union(*await asyncio.gather(*map(self._share_edits_of, edited)))
        await asyncio.gather(*(self._describe(w, QUICK) for w in changed if w not in self.down))

    async def _share_edits_of(self, shard: str) -> set[Worker]:
        held, published = self.holdings(shard), self.catalog.published
        sent, failures = set[Worker](), dict[Worker, QuadrankError]()
        copies = [worker for worker, each in held.items() if each.crawls or each.snapshots]
        digests = {each.edits for worker, each in held.items() if each.edits or worker in copies}
        if len(digests) > 1:
            sent, failures = await share_edits(shard, held, copies)
        behind = sent | {worker for worker in copies if published in held[worker].behind}
        request = refreshing_pb2.EditsRequest(snapshot=published, shards=[shard])
        for worker in (each for each in behind if published in held[each].snapshots):
            try:
                await worker.call(RefreshingStub(worker.channel).CatchUp, request, SLOW)
            except QuadrankError as error:
                failures[worker] = error
        for worker, problem in failures.items():
            if isinstance(problem, WorkerLostError):
                self.down[worker] = problem
            elif worker in copies:
                self.stale[shard, worker] = problem
        return behind

    async def verify(self, snapshot: Manifest) -> dict[tuple[str, Worker], str]:
        """What is wrong with the snapshot's files, by shard and worker, on those that answer."""
        names = (shard.name for shard in snapshot.corpus.shards)
        copies = dict(zip(names, self.copies(snapshot), strict=True))
        return await self._verify(copies, snapshot=snapshot.number)

    async def verify_crawl(self) -> dict[tuple[str, Worker], str]:
        """The same for the copies of the latest crawl that the catalog places."""
        crawl = self.catalog.crawl
        copies = {shard.name: self.listed(shard.name) for shard in crawl.shards} if crawl else {}
        return await self._verify(copies, crawl=crawl.number if crawl else 0)

    async def _verify(
        self, copies: dict[str, list[Worker]], snapshot: int = 0, crawl: int = 0
    ) -> dict[tuple[str, Worker], str]:
        shards: dict[Worker, list[str]] = {}
        for shard, workers in copies.items():
            for worker in (each for each in workers if each not in self.down):
                shards.setdefault(worker, []).append(shard)

        async def ask(worker: Worker) -> Iterable[tuple[tuple[str, Worker], str]]:
            request = custody_pb2.VerifyRequest(
                snapshot=snapshot, crawl=crawl, shards=shards[worker]
            )
            reply = await worker.call(self._admin[worker].Verify, request, SLOW)
            return zip(((s, worker) for s in shards[worker]), reply.problems, strict=True)

        replies = await together(map(ask, shards))
        return {copy: problem for reply in replies for copy, problem in reply if problem}

    def hosts(self, snapshot: Manifest) -> list[Worker | None]:
        """For each shard of `snapshot`, the best worker to read it from, if any is known."""
        return [next(iter(workers), None) for workers in self.copies(snapshot)]

    def copies(self, snapshot: Manifest) -> list[list[Worker]]:
        """For each shard of `snapshot`, one worker for each data folder that has it.

        Those that are up and have every edit come first. Workers that share a data folder all
        hold every shard, and take them in turn.
        """
        holders: dict[str, dict[str, list[Worker]]] = {}
        for worker in filter(self.descriptions.__contains__, self.workers):
            description = self.descriptions[worker]
            for holding in description.holdings:
                if snapshot.number in holding.snapshots:
                    folders = holders.setdefault(holding.shard, {})
                    folders.setdefault(description.folder_id, []).append(worker)

        def best_first(shard: str, turn: int, workers: list[Worker]) -> list[Worker]:
            turn %= max(len(workers), 1)
            rotated = workers[turn:] + workers[:turn]
            return sorted(rotated, key=lambda w: (w in self.down, (shard, w) in self.stale))

        return [
            best_first(name, turn, [best_first(name, turn, each)[0] for each in folders])
            for turn, name in enumerate(shard.name for shard in snapshot.corpus.shards)
            for folders in [holders.get(name, {}).values()]
        ]
