"""Polls the cluster: which workers answer, and which snapshot is published."""

import asyncio
import logging
import time
from collections.abc import Callable

from searchapi.semantic import QueryModel
from searchapi.snapshot import ServedShard, ServedSnapshot
from searchapi.stream import SearchStream
from webcore.catalog import Catalog, Manifest
from webcore.errors import QuadrankError
from webcore.messages.search import (
    IndexSummary,
    OpenIndex,
    OpenVectors,
    ShardFailure,
    ShardRequest,
    VectorsSummary,
)
from webcore.settings import Preset, SearchSettings
from webcore.wire.client import Worker
from webcore.wire.cluster import Cluster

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
        self._cluster = cluster
        self._settings = settings
        self._catalog = cluster.catalog
        self.snapshots: dict[int, ServedSnapshot] = {}
        self._generations: dict[Worker, str] = {}
        self._problem: QuadrankError | None = None  # why the last survey learnt nothing
        self._survey: asyncio.Task[None] | None = None

    @property
    def preset(self) -> Preset | None:
        """The preset of the latest crawl."""
        return self._catalog.settings.preset

    def manifest(self, snapshot: str | None) -> Manifest:
        if self._problem and not self._catalog.epoch:
            raise self._problem.with_traceback(None)
        return self._catalog.snapshot(snapshot)

    def is_current(self, number: int) -> bool:
        return self._catalog.is_current(number, time.time())

    def published(self) -> ServedSnapshot:
        return self.snapshots[self.manifest(None).number]

    async def served(self, snapshot: str | None) -> ServedSnapshot:
        manifest = self.manifest(snapshot)
        return self.snapshots.get(manifest.number) or await self._opened(self.snapshots, manifest)

    async def watch(self) -> None:
        told = 0
        while True:
            # The command that has published a snapshot is waiting to hear that it is served.
            await asyncio.sleep(SURVEY_SECONDS if told == self._catalog.published else 0)
            told = self._catalog.published
            try:
                await self.refresh()
                self._preload_model()
            except Exception:
                log.exception("the workers could not be surveyed")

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
        wanted = {catalog.published, *snapshots}
        kept = [manifest for manifest in catalog.snapshots if manifest.number in wanted]
        await asyncio.gather(*(self._opened(snapshots, manifest) for manifest in kept))
        for number in snapshots.keys() - {each.number for each in catalog.snapshots}:
            del snapshots[number]
        is_new = catalog.published != self._catalog.published
        self._catalog, self.snapshots = catalog, snapshots
        if is_new:
            log.info("serving a snapshot", extra={"fields": {"snapshot": catalog.published}})
        self._cluster.introduction.serving = catalog.published

    async def _ask_workers(self) -> None:
        try:
            await self._cluster.survey(max(self._settings().deadline, _MIN_TIMEOUT))
            self._problem = None
        except QuadrankError as error:
            self._problem = error
        for worker, stream in self.streams.items():
            stream.set_failure(self._cluster.down.get(worker) or stream.stall())

    def _generations_changed(self) -> bool:
        """Whether any worker has restarted, or found its files changed, since the last call."""
        old = self._generations
        self._generations = {w: each.generation for w, each in self._cluster.descriptions.items()}
        return not old.items() <= self._generations.items()

    async def _opened(
        self, snapshots: dict[int, ServedSnapshot], manifest: Manifest
    ) -> ServedSnapshot:
        served = snapshots.get(manifest.number) or ServedSnapshot(manifest)
        for shard, worker in zip(served.shards, self._cluster.hosts(manifest), strict=True):
            shard.stream = self.streams[worker] if worker else None
        now = time.monotonic()
        await asyncio.gather(
            *(
                self._open(served, shard, shard.stream)
                for shard in served.shards
                if shard.stream and shard.stream.up and not shard.summary
                if shard.broken_since is None or now - shard.broken_since > _RETRY_SECONDS
            )
        )
        if self._settings().semantic:
            await asyncio.gather(*(self._open_vectors(served, shard) for shard in served.shards))
        return snapshots.setdefault(manifest.number, served)

    async def _open_vectors(self, served: ServedSnapshot, shard: ServedShard) -> None:
        """They come after the snapshot is published, so each poll asks until they are there."""
        if shard.stream and shard.is_available and shard.vectors == VectorsSummary():
            call = ShardRequest(served.number, [shard.name], (), OpenVectors())
            try:
                (outcome,) = await shard.stream.ask_slow(call, _OPENING_SECONDS)
            except QuadrankError as error:
                shard.stream.set_failure(error)
            else:
                shard.vectors = outcome if isinstance(outcome, VectorsSummary) else shard.vectors

    async def _open(self, served: ServedSnapshot, shard: ServedShard, stream: SearchStream) -> None:
        call = ShardRequest(served.number, [shard.name], self._settings().hidden, OpenIndex())
        try:
            (outcome,) = await stream.ask_slow(call, _OPENING_SECONDS)
        except QuadrankError as error:
            stream.set_failure(error)
            return
        if isinstance(outcome, IndexSummary):
            served.set_summary(shard, outcome)
        elif isinstance(outcome, ShardFailure) and not outcome.gone:
            if shard.broken_since is None:
                log.warning("an index does not open", extra={"fields": {"cause": outcome.message}})
            shard.broken_since, shard.problem = time.monotonic(), outcome.message
