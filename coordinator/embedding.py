"""Has the workers embed a snapshot's passages, for search by meaning.

It needs no lease, since it only adds files that follow from the index. So it may take hours, and
meanwhile other commands may change the cluster.
"""

import asyncio
import time

from coordinator.events import EmbeddingFinished, Listener, Notice, WorkerLost, throttled
from coordinator.session import MAX_RESTARTS
from webcore.errors import ModelError, NoSnapshotError, QuadrankError, WorkerLostError
from webcore.stubs.building_pb2 import EmbedRequest
from webcore.stubs.building_pb2_grpc import BuildingStub
from webcore.wire.client import Worker
from webcore.wire.cluster import Cluster, Endpoints, together

_MAX_THREADS = 16
_RETRY_SECONDS = 0.3


class Embedding:
    def __init__(self, snapshot: int, model: str, emit: Listener) -> None:
        self._snapshot, self._model, self._emit = snapshot, model, emit
        self._progress = throttled(emit)
        self._embedded = 0
        self._finished: set[tuple[int, str]] = set()  # shards, with the worker's address

    async def run(self, endpoints: Endpoints, patience: float) -> None:
        """A missing model is a notice, not an error. So is a snapshot that is deleted meanwhile."""
        self._emit(Notice(f"Embedding with {self._model}; search by words does not wait for it"))
        try:
            await self._retrying(endpoints, patience)
        except (ModelError, NoSnapshotError) as error:
            self._emit(Notice(f"Search goes on by words alone: {error}"))
        except QuadrankError as error:
            state = f"snapshot {self._snapshot} can be searched by words, not by meaning"
            raise type(error)(f"{state}: {error}") from None
        else:
            self._emit(EmbeddingFinished(self._embedded))

    async def _retrying(self, endpoints: Endpoints, patience: float) -> None:
        restarts, give_up = 0, 0.0
        while True:
            began = False
            try:
                async with Cluster(endpoints) as cluster:
                    machines = await self._shards_by_machine(cluster)
                    began = True
                    await together(self._embed(cluster, shards) for shards in machines)
                    return
            except WorkerLostError as error:
                if began or not restarts:
                    restarts, give_up = restarts + 1, time.monotonic() + patience
                    self._emit(WorkerLost(str(error), patience))
                if time.monotonic() >= give_up or restarts > MAX_RESTARTS:
                    raise WorkerLostError(f"{error}; start it, and run: quadrank rank") from None
            await asyncio.sleep(_RETRY_SECONDS)

    async def _shards_by_machine(self, cluster: Cluster) -> list[list[tuple[int, Worker]]]:
        await cluster.survey()
        snapshot = cluster.catalog.snapshot(self._snapshot)
        machines: dict[str, list[tuple[int, Worker]]] = {}
        first: dict[str, Worker] = {}  # of those that share a folder, only one loads the model
        for number, copies in enumerate(cluster.copies(snapshot)):
            if not (workers := [each for each in copies if each not in cluster.down]):
                missing = WorkerLostError(f"no worker has {snapshot.corpus.shards[number].name}")
                raise next(iter(cluster.down.values()), missing)
            for worker in workers:
                folder = cluster.descriptions[worker].folder_id
                machines.setdefault(folder, []).append((number, first.setdefault(folder, worker)))
        return list(machines.values())

    async def _embed(self, cluster: Cluster, shards: list[tuple[int, Worker]]) -> None:
        """One shard at a time, on all cores but one, which is left to searches."""
        corpus = cluster.catalog.snapshot(self._snapshot).corpus
        for number, worker in shards:
            if (number, worker.address) in self._finished:
                continue
            shard = corpus.shards[number]
            name = corpus.domains[shard.domains[0]].name if len(shard.domains) == 1 else shard.name
            threads = min(max(cluster.descriptions[worker].cores - 1, 1), _MAX_THREADS)
            request = EmbedRequest(
                snapshot=self._snapshot, shard=shard.name, model=self._model, threads=threads
            )
            call, counted = BuildingStub(worker.channel).Embed(request, metadata=worker.metadata), 0
            with worker.translating_errors():
                async for each in call:
                    self._embedded, counted = self._embedded + each.done - counted, each.done
                    if each.total:
                        self._progress(f"{name}: {each.done:,} of {each.total:,} new passages")
            self._finished.add((number, worker.address))
