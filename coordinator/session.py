"""Exclusive use of the cluster: a lease on its workers, catalog updates, and retries."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

import grpc
import msgspec

from coordinator.events import Listener, Notice, WorkerLost
from coordinator.placement import holders_of
from webcore.catalog import Catalog
from webcore.errors import QuadrankError, StorageError, UsageError, WorkerLostError
from webcore.plaintext import counted
from webcore.plan import shard_names
from webcore.settings import Settings
from webcore.stubs import custody_pb2 as pb
from webcore.stubs.custody_pb2_grpc import CustodyStub
from webcore.stubs.replicating_pb2 import ReserveRequest
from webcore.stubs.replicating_pb2_grpc import ReplicatingStub
from webcore.wire.client import QUICK, SLOW, Worker
from webcore.wire.cluster import Cluster, Endpoints, together

Result = TypeVar("Result")
SettingsOf = Callable[[Catalog], Settings]

FIRST_CONTACT_SECONDS = 10.0
MAX_RESTARTS = 20  # ends a run whose work kills a worker every time
_RETRY_SECONDS = 0.3
_SESSION_EPOCHS = 1_000_000  # updates of the catalog come seconds apart, and a session ends sooner


class ClusterSession:
    """A lease on every worker or, with replicas, on a majority; `cluster` then has only those.

    It lasts until the channels close, or this process dies. `settings` has those of the command,
    given the catalog.
    """

    def __init__(self, cluster: Cluster, settings: SettingsOf) -> None:
        self.cluster, self._settings = cluster, settings
        self.replicas = 1
        self.lease = secrets.token_hex(16)
        self._holds: list[grpc.aio.UnaryStreamCall[Any, Any]] = []

    @property
    def catalog(self) -> Catalog:
        return self.cluster.catalog

    @property
    def pinned(self) -> dict[str, str]:
        """By shard, the addresses that the config names."""
        domains = self._settings(self.catalog).domains
        return {s: a for d in domains for s, a in zip(shard_names(d), d.workers, strict=False)}

    async def begin(self, holder: str, failing: Mapping[str, StorageError]) -> None:
        """Leases are taken in address order, so that of two rival commands one gets them all.

        The workers in `failing`, by address, count as down.
        """
        await self.cluster.survey()
        self.replicas = self._settings(self.catalog).cluster.replicas
        if self.replicas > self.cluster.size:
            raise UsageError(
                f"replicas is {self.replicas}, but the cluster has only "
                f"{counted(self.cluster.size, 'worker')}; add workers, or lower it"
            )
        self.cluster.introduction.relist = self.replicas > 1
        self.cluster.down |= {
            w: failing[w.address] for w in self.cluster.workers if w.address in failing
        }
        for error in self.cluster.down.values():
            if self.replicas == 1 or not isinstance(error, WorkerLostError | StorageError):
                raise error
        self.cluster.require_majority()
        self.cluster.leave_out_down()
        if self.replicas > 1:
            self._require_distinct_workers()
        for worker in sorted(self.cluster.workers, key=lambda worker: worker.address):
            await self._hold(worker, holder)
        await self.survey()
        for worker, description in self.cluster.descriptions.items():
            if description.cluster not in ("", self.catalog.cluster):
                raise QuadrankError(
                    f"worker {worker.address} holds the data of another cluster than the rest; "
                    "give it an empty data folder, or leave it out"
                )
        # A backup that was copied over a folder leaves later crawls there, which must not resume.
        holdings = (h for each in self.cluster.descriptions.values() for h in each.holdings)
        last = max([self.catalog.last_corpus_number, *(n for h in holdings for n in h.crawls)])
        self.cluster.catalog = msgspec.structs.replace(self.catalog, last_corpus_number=last)
        if self.replicas > 1:
            self.cluster.require_majority()
            self._require_live_copies()
            await self._reserve_epochs()

    async def survey(self) -> None:
        """Raises if any of the session's workers is lost."""
        await self.cluster.survey()
        for error in self.cluster.down.values():
            raise error

    def _require_distinct_workers(self) -> None:
        seen: dict[str, Worker] = {}
        for worker, description in self.cluster.descriptions.items():
            if (other := seen.setdefault(description.folder_id, worker)) is not worker:
                raise UsageError(
                    f"{other.address} and {worker.address} are one worker, which cannot hold two "
                    "copies; list it once"
                )

    def _require_live_copies(self) -> None:
        """Or else a run would take a shard for lost, though its worker may return."""
        cluster, catalog = self.cluster, self.catalog
        if not cluster.absent:
            return
        lost = []
        if catalog.crawl:
            holders = holders_of(cluster, catalog.crawl.number)
            lost += [shard.name for shard in catalog.crawl.shards if shard.name not in holders]
        if catalog.published:
            hosted = zip(
                catalog.snapshot().corpus.shards, cluster.hosts(catalog.snapshot()), strict=True
            )
            lost += [shard.name for shard, worker in hosted if worker is None]
        if lost:
            cause = next(iter(cluster.absent.values()))
            raise WorkerLostError(f"no worker that is up has a copy of shard {lost[0]}: {cause}")

    async def _reserve_epochs(self) -> None:
        """A fencing token: this session's epochs lie above all that an earlier one could use.

        Any two majorities share a worker, which remembers. So a catalog that reached only a
        minority, before its coordinator was cut off, never outranks a later one.
        """
        known = (each.reserved for each in self.cluster.descriptions.values())
        first = (max(self.catalog.epoch, *known) // _SESSION_EPOCHS + 1) * _SESSION_EPOCHS
        request = ReserveRequest(lease=self.lease, epoch=first)
        await together(
            w.call(ReplicatingStub(w.channel).Reserve, request, SLOW) for w in self._folders()
        )
        self.cluster.catalog = msgspec.structs.replace(self.catalog, epoch=first)
        await self.update()

    async def update(self, **changes: Any) -> None:
        """Store the next catalog on all its workers. It is in force once any worker has it."""
        if "published" in changes:
            changes["replaced"] = self.catalog.replaced_after(changes["published"], time.time())
        if changes.get("published"):
            changes["provisional"] = None
        name = self.catalog.cluster or secrets.token_hex(8)
        catalog = msgspec.structs.replace(
            self.catalog, cluster=name, epoch=self.catalog.epoch + 1, **changes
        )
        request = pb.StoreRequest(lease=self.lease, catalog=msgspec.json.encode(catalog))
        await together(w.call(CustodyStub(w.channel).Store, request, SLOW) for w in self._folders())
        self.cluster.catalog = catalog

    async def prune(self, spared: Sequence[int] = ()) -> None:
        """Delete the files that the catalog does not list. Call it only after `update`."""
        request = pb.PruneRequest(lease=self.lease, spared=spared)
        await together(w.call(CustodyStub(w.channel).Prune, request, SLOW) for w in self._folders())

    def _folders(self) -> list[Worker]:
        """One worker for each data folder."""
        return list(
            {self.cluster.descriptions[w].folder_id: w for w in self.cluster.workers}.values()
        )

    async def _hold(self, worker: Worker, holder: str) -> None:
        request = pb.HoldRequest(lease=self.lease, holder=holder)
        call = CustodyStub(worker.channel).Hold(request, metadata=worker.metadata)
        self._holds.append(call)
        with worker.translating_errors():
            try:
                async with asyncio.timeout(QUICK):
                    await call.read()
            except TimeoutError:
                raise WorkerLostError(f"worker {worker.address} does not answer") from None


class Coordinator:
    """Runs work under a session, and runs it again from the start when a worker was lost.

    With replicas, a worker whose disk is full or failing is then left out, if the rest will do.
    """

    def __init__(
        self,
        endpoints: Endpoints,
        holder: str,
        patience: float,
        emit: Listener,
        settings: SettingsOf = lambda catalog: catalog.settings,
    ) -> None:
        self.emit, self._settings = emit, settings
        self.absent: list[str] = []  # the addresses that the latest session went on without
        self._endpoints, self._holder, self._patience = endpoints, holder, patience

    async def run(self, work: Callable[[ClusterSession], Awaitable[Result]]) -> Result:
        give_up = time.monotonic() + min(self._patience, FIRST_CONTACT_SECONDS)
        restarts, failing = 0, dict[str, StorageError]()
        while True:
            began = False
            try:
                async with Cluster(self._endpoints) as cluster:
                    session = ClusterSession(cluster, self._settings)
                    await session.begin(self._holder, failing)
                    began = True
                    self._note_absent(session)
                    return await work(session)
            except StorageError as error:
                if session.replicas == 1 or not error.worker or error.worker in failing:
                    raise
                failing[error.worker] = error
            except WorkerLostError as error:
                if failing and not began:
                    raise next(iter(failing.values())) from None
                if began:
                    restarts, give_up = restarts + 1, time.monotonic() + self._patience
                    self.emit(WorkerLost(str(error), self._patience))
                if time.monotonic() >= give_up or restarts > MAX_RESTARTS:
                    advice = "start it and repeat the command, which resumes"
                    raise WorkerLostError(f"{error}; {advice}") from None
            await asyncio.sleep(_RETRY_SECONDS)

    def _note_absent(self, session: ClusterSession) -> None:
        cluster = session.cluster
        for worker, error in cluster.absent.items():
            if worker.address not in self.absent:
                self.emit(Notice(f"{error}; going on with the other copies"))
        self.absent = [worker.address for worker in cluster.absent]
        if (up := len(cluster.workers)) < session.replicas:
            self.emit(Notice(f"Each shard gets only {up} copies of {session.replicas} for now"))
