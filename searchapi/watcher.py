"""Follows the cluster: which workers answer, which snapshot is published, and what has changed."""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress

from searchapi.pins import Curation
from searchapi.semantic import QueryModel
from searchapi.snapshot import Replica, ServedShard, ServedSnapshot
from searchapi.stream import SearchStream, Slots
from webcore.catalog import PROVISIONAL, Catalog, Manifest
from webcore.changes import count_revisions
from webcore.errors import QuadrankError
from webcore.machine import machine_id
from webcore.messages.search import (
    IndexSummary,
    OpenIndex,
    OpenUpdates,
    OpenVectors,
    ShardFailure,
    ShardRequest,
    UpdatesSummary,
    VectorsSummary,
)
from webcore.settings import Preset, SearchSettings
from webcore.stubs.custody_pb2 import DescribeRequest, WatchRequest
from webcore.stubs.custody_pb2_grpc import CustodyStub
from webcore.wire.client import Worker
from webcore.wire.cluster import Cluster, together

SURVEY_SECONDS = 0.5
_MIN_TIMEOUT = 1.0  # seconds of silence, however short the deadline, before a worker is lost
_OPENING_SECONDS = 120.0  # for an index to be checked; a frozen worker is noticed sooner
_RETRY_SECONDS = 5.0  # before an index that did not open is tried again

log = logging.getLogger(__name__)


class ClusterWatcher:
    """A newly published snapshot is served only once its indexes are open."""

    def __init__(self, cluster: Cluster, settings: Callable[[], SearchSettings]) -> None:
        self.streams = {worker: SearchStream(worker) for worker in cluster.workers}
        self.model = QueryModel()
        self.curation = Curation()
        self._cluster = cluster
        self._settings = settings
        self._catalog = cluster.catalog
        self.snapshots: dict[int, ServedSnapshot] = {}
        self._generations: dict[Worker, str] = {}
        self._problem: QuadrankError | None = None  # why the last survey learnt nothing
        self._survey: asyncio.Task[None] | None = None
        self._woken = asyncio.Event()
        self._machine, self.slots = machine_id(), Slots(os.cpu_count() or 1)

    @property
    def replicas(self) -> int:
        """The copies that each shard should have."""
        return self._catalog.replicas

    @property
    def preset(self) -> Preset | None:
        """The preset of the latest crawl."""
        return self._catalog.settings.preset

    def manifest(self, snapshot: str | None, provisional: bool = False) -> Manifest:
        if self._problem and not self._catalog.epoch:
            raise self._problem.with_traceback(None)
        return (self._catalog.searchable if provisional else self._catalog.snapshot)(snapshot)

    def is_current(self, number: int) -> bool:
        return self._catalog.is_current(number, time.time())

    def published(self) -> ServedSnapshot:
        return self.snapshots[self.manifest(None).number]

    async def served(self, snapshot: str | None) -> ServedSnapshot:
        manifest = self.manifest(snapshot, provisional=True)
        return self.snapshots.get(manifest.number) or await self._opened(self.snapshots, manifest)

    async def watch(self) -> None:
        listened_to = self.streams if self._cluster.introduction.server else ()
        await together([self._keep_polling(), *map(self._listen, listened_to)])

    async def catch_up(self) -> None:
        """Follows every change that was stored before this call. It costs a round trip."""

        async def has_changed(worker: Worker) -> bool:
            request = DescribeRequest(known_epoch=self._catalog.epoch, without_secrets=True)
            try:
                reply = await worker.call(
                    CustodyStub(worker.channel).Describe, request, self._timeout()
                )
            except QuadrankError as error:
                self.streams[worker].set_failure(error)
                return False
            return reply.version != self._cluster.followed.get(worker)

        if any(await together(has_changed(w) for w, each in self.streams.items() if each.up)):
            await self._poll_anew()

    async def refresh(self) -> None:
        """Polls the cluster now, or waits for the poll that is running."""
        if self._survey is None or self._survey.done():
            self._survey = asyncio.create_task(self._poll())
        await asyncio.shield(self._survey)

    async def close(self) -> None:
        for stream in self.streams.values():
            stream.disconnect(QuadrankError("search is stopping"))
        if self._survey:
            self._survey.cancel()
            await asyncio.wait([self._survey])

    def _timeout(self) -> float:
        return max(self._settings().deadline, _MIN_TIMEOUT)

    async def _keep_polling(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(SURVEY_SECONDS):
                    await self._woken.wait()
            self._woken.clear()
            try:
                await self._poll_anew()
                self._preload_model()
            except Exception:
                log.exception("the workers could not be surveyed")

    async def _poll_anew(self) -> None:
        """A poll that is running may have asked before the change."""
        if self._survey and not self._survey.done():
            await asyncio.wait([self._survey])
        await self.refresh()

    async def _listen(self, worker: Worker) -> None:
        """Starts a poll whenever the worker has a change, and when it stops."""
        request = WatchRequest(server=self._cluster.introduction.server)
        while True:
            if self.streams[worker].up:
                call = CustodyStub(worker.channel).Watch(request, metadata=worker.metadata)
                with suppress(QuadrankError), worker.translating_errors():
                    async for _ in call:
                        self._woken.set()
                self._woken.set()
            await asyncio.sleep(SURVEY_SECONDS)

    def _preload_model(self) -> None:
        shards = (shard for each in self.snapshots.values() for shard in each.shards)
        if (name := self._settings().semantic) and any(shard.vectors.model for shard in shards):
            self.model.load(name)

    async def _poll(self) -> None:
        await self._ask_workers()
        snapshots, is_renewed = self.snapshots, self._generations_changed()
        if is_renewed:  # a backup may have brought an earlier catalog, or other files
            snapshots, self._cluster.catalog = {}, Catalog()
            await self._ask_workers()
            if len(self._cluster.down) == len(self.streams):
                self._cluster.catalog = self._catalog
        catalog = self._cluster.catalog
        versions = {worker: each.version for worker, each in self._cluster.descriptions.items()}
        if (old := snapshots.get(PROVISIONAL)) and not _is_same(old.manifest, catalog.provisional):
            snapshots = {number: each for number, each in snapshots.items() if each is not old}
        wanted = {catalog.published, *snapshots}
        kept = [manifest for manifest in catalog.stored if manifest.number in wanted]
        await asyncio.gather(*(self._opened(snapshots, manifest) for manifest in kept))
        for number in snapshots.keys() - {each.number for each in catalog.stored}:
            del snapshots[number]
        is_new = catalog.published != self._catalog.published
        self._catalog, self.snapshots = catalog, snapshots
        if is_new:
            log.info("serving a snapshot", extra={"fields": {"snapshot": catalog.published}})
        if versions != self._cluster.followed:
            self._cluster.followed = versions
            self._woken.set()  # the command that made the change waits for the next poll's echo

    async def _ask_workers(self) -> None:
        try:
            await self._cluster.survey(self._timeout())
            self._problem = None
        except QuadrankError as error:
            self._problem = error
        if len(self.curation.changes) != len(self._cluster.changes):
            self.curation = Curation(self._cluster.changes.values())
        for worker, stream in self.streams.items():
            stream.set_failure(self._cluster.down.get(worker) or stream.stall())
        for worker, description in self._cluster.descriptions.items():
            # A distant worker's slot would be held for the network's delay, with its core idle.
            is_here = description.machine == self._machine
            self.streams[worker].slots = self.slots if is_here else None

    def _generations_changed(self) -> bool:
        """Whether any worker has restarted, or found its files changed, since the last call."""
        old = self._generations
        self._generations = {w: each.generation for w, each in self._cluster.descriptions.items()}
        return not old.items() <= self._generations.items()

    async def _opened(
        self, snapshots: dict[int, ServedSnapshot], manifest: Manifest
    ) -> ServedSnapshot:
        served = snapshots.get(manifest.number) or ServedSnapshot(manifest)
        for shard, workers in zip(served.shards, self._cluster.copies(manifest), strict=True):
            known = {each.stream.worker: each for each in shard.replicas}
            shard.replicas = [known.get(w) or Replica(self.streams[w]) for w in workers]
            for each in shard.replicas:
                each.is_stale = (shard.name, each.stream.worker) in self._cluster.stale
        now = time.monotonic()
        reachable = [(s, each) for s in served.shards for each in s.replicas if each.stream.up]
        outdated = [
            (shard, each)
            for shard, each in reachable
            if not each.is_open or each.version != self._version_of(each.stream)
            if each.broken_since is None or now - each.broken_since > _RETRY_SECONDS
        ]
        await asyncio.gather(*(self._open(served, *each) for each in outdated))
        if outdated:
            served.set_changes(count_revisions(self._cluster.changes.values()))
        if self._settings().semantic:
            await asyncio.gather(*(self._open_vectors(served, *each) for each in reachable))
        return snapshots.setdefault(manifest.number, served)

    def _version_of(self, stream: SearchStream) -> int:
        return self._cluster.descriptions[stream.worker].version

    async def _open_vectors(
        self, served: ServedSnapshot, shard: ServedShard, replica: Replica
    ) -> None:
        """They come after the snapshot is published, so each poll asks until they are there."""
        if replica.is_available and replica.vectors == VectorsSummary():
            call = ShardRequest(served.number, [shard.name], (), OpenVectors())
            try:
                (outcome,) = await replica.stream.ask_slow(call, _OPENING_SECONDS)
            except QuadrankError as error:
                replica.stream.set_failure(error)
            else:
                if isinstance(outcome, VectorsSummary):
                    replica.vectors = outcome

    async def _open(self, served: ServedSnapshot, shard: ServedShard, replica: Replica) -> None:
        """Gets the summary of the shard's index or, if that is known, of its updates."""
        stream = replica.stream
        version, task = self._version_of(stream), OpenUpdates() if replica.is_open else OpenIndex()
        call = ShardRequest(served.number, [shard.name], self._settings().hidden, task)
        try:
            (outcome,) = await stream.ask_slow(call, _OPENING_SECONDS)
        except QuadrankError as error:
            stream.set_failure(error)
            return
        replica.version = version
        is_outdone = replica.is_stale and any(each.is_whole for each in shard.replicas)
        if isinstance(outcome, IndexSummary):
            replica.is_open, replica.broken_since = True, None
            if not is_outdone:
                served.set_summary(shard, outcome)
        elif isinstance(outcome, UpdatesSummary) and not is_outdone:
            served.set_updates(shard, outcome)
        elif isinstance(outcome, ShardFailure) and not outcome.gone:
            if replica.broken_since is None:
                log.warning("an index does not open", extra={"fields": {"cause": outcome.message}})
            shard.set_broken(replica, outcome.message)


def _is_same(old: Manifest, new: Manifest | None) -> bool:
    """Unlike any other number, the provisional one is used again when a crawl starts afresh."""
    return new is not None and (old.created, old.corpus.shards) == (new.created, new.corpus.shards)
