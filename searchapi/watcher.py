"""Polls the cluster: which workers answer, and which snapshot is published."""

import asyncio
import logging
import time
from collections.abc import Callable

from searchapi.snapshot import ServedShard, ServedSnapshot
from searchapi.stream import SearchStream
from webcore.catalog import Manifest
from webcore.errors import QuadrankError
from webcore.messages.search import IndexSummary, OpenIndex, ShardFailure, ShardRequest
from webcore.settings import Preset, SearchSettings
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
        self._cluster = cluster
        self._settings = settings
        self._catalog = cluster.catalog
        self.snapshots: dict[int, ServedSnapshot] = {}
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
        return self.snapshots.get(manifest.number) or await self._opened(manifest)

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(SURVEY_SECONDS)
            try:
                await self.refresh()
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

    async def _poll(self) -> None:
        deadline = max(self._settings().deadline, _MIN_TIMEOUT)
        try:
            await self._cluster.survey(deadline)
            self._problem = None
        except QuadrankError as error:
            self._problem = error
        for worker, stream in self.streams.items():
            stream.set_failure(self._cluster.down.get(worker))
        catalog = self._cluster.catalog
        wanted = {catalog.published, *self.snapshots}
        kept = [manifest for manifest in catalog.snapshots if manifest.number in wanted]
        await asyncio.gather(*map(self._opened, kept))
        if catalog.published != self._catalog.published:
            log.info("serving a snapshot", extra={"fields": {"snapshot": catalog.published}})
        self._catalog = catalog
        for number in self.snapshots.keys() - {each.number for each in catalog.snapshots}:
            del self.snapshots[number]

    async def _opened(self, manifest: Manifest) -> ServedSnapshot:
        served = self.snapshots.get(manifest.number) or ServedSnapshot(manifest)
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
        return self.snapshots.setdefault(manifest.number, served)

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
