"""Exclusive use of the cluster: a lease on every worker, catalog updates, and retries."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import grpc
import msgspec

from coordinator.events import Listener, WorkerLost
from webcore.catalog import Catalog
from webcore.errors import QuadrankError, WorkerLostError
from webcore.stubs import custody_pb2 as pb
from webcore.stubs.custody_pb2_grpc import CustodyStub
from webcore.wire.client import QUICK, SLOW, Worker
from webcore.wire.cluster import Cluster, Endpoints, together

Result = TypeVar("Result")

FIRST_CONTACT_SECONDS = 10.0
MAX_RESTARTS = 20  # ends a run whose work kills a worker every time
_RETRY_SECONDS = 0.3


class ClusterSession:
    """A lease on every worker. It lasts until the channels close, or this process dies."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.lease = secrets.token_hex(16)
        self._holds: list[grpc.aio.UnaryStreamCall[Any, Any]] = []

    @property
    def catalog(self) -> Catalog:
        return self.cluster.catalog

    async def begin(self, holder: str) -> None:
        """Leases are taken in address order, so that of two rival commands one gets them all."""
        for worker in sorted(self.cluster.workers, key=lambda worker: worker.address):
            await self._hold(worker, holder)
        await self.cluster.survey()
        for error in self.cluster.down.values():
            raise error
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

    async def update(self, **changes: Any) -> None:
        """Store the next catalog on every worker. It is in force once any worker has it."""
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
        return list({d.folder_id: w for w, d in self.cluster.descriptions.items()}.values())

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
    """Runs work under a session, and runs it again from the start when a worker was lost."""

    def __init__(self, endpoints: Endpoints, holder: str, patience: float, emit: Listener):
        self.emit = emit
        self._endpoints, self._holder, self._patience = endpoints, holder, patience

    async def run(self, work: Callable[[ClusterSession], Awaitable[Result]]) -> Result:
        give_up = time.monotonic() + min(self._patience, FIRST_CONTACT_SECONDS)
        restarts = 0
        while True:
            began = False
            try:
                async with Cluster(self._endpoints) as cluster:
                    session = ClusterSession(cluster)
                    await session.begin(self._holder)
                    began = True
                    return await work(session)
            except WorkerLostError as error:
                if began:
                    restarts, give_up = restarts + 1, time.monotonic() + self._patience
                    self.emit(WorkerLost(str(error), self._patience))
                if time.monotonic() >= give_up or restarts > MAX_RESTARTS:
                    advice = "start it and repeat the command, which resumes"
                    raise WorkerLostError(f"{error}; {advice}") from None
            await asyncio.sleep(_RETRY_SECONDS)
