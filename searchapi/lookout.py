"""Keeping up with the cluster: which workers answer, and which snapshot is published."""

import asyncio
import logging
import time
from collections.abc import Callable

from searchapi.edition import Edition, Shard
from searchapi.line import Line
from webcore.catalog import Manifest
from webcore.errors import QuadrankError
from webcore.query.messages import Call, Failure, Summarise, Summary
from webcore.settings import SearchSettings
from webcore.wire.cluster import Cluster

SURVEY_SECONDS = 0.5
_LEAST_PATIENCE = 1.0  # seconds of silence, however short the deadline, before a worker is lost
_OPENING_SECONDS = 120.0  # for an index to be checked; a frozen worker is noticed sooner
_RETRY_SECONDS = 5.0  # before an index that did not open is tried again

log = logging.getLogger(__name__)


class Lookout:
    """A newly published snapshot is served only once its indexes are open."""

    def __init__(self, cluster: Cluster, settings: Callable[[], SearchSettings]) -> None:
        self.lines = {worker: Line(worker) for worker in cluster.workers}
        self._cluster = cluster
        self._settings = settings
        self._catalog = cluster.catalog
        self.editions: dict[int, Edition] = {}
        self._problem: QuadrankError | None = None  # why the last survey learnt nothing
        self._survey: asyncio.Task[None] | None = None

    def manifest(self, snapshot: str | None) -> Manifest:
        if self._problem and not self._catalog.epoch:
            raise self._problem.with_traceback(None)
        return self._catalog.snapshot(snapshot)

    def published(self) -> Edition:
        return self.editions[self.manifest(None).number]

    async def edition(self, snapshot: str | None) -> Edition:
        manifest = self.manifest(snapshot)
        return self.editions.get(manifest.number) or await self._opened(manifest)

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(SURVEY_SECONDS)
            try:
                await self.refresh()
            except Exception:
                log.exception("the workers could not be surveyed")

    async def refresh(self) -> None:
        """Survey the cluster, or join the survey in hand."""
        if self._survey is None or self._survey.done():
            self._survey = asyncio.create_task(self._take_stock())
        await asyncio.shield(self._survey)

    async def close(self) -> None:
        for line in self.lines.values():
            line.hang_up(QuadrankError("search is stopping"))
        if self._survey:
            self._survey.cancel()
            await asyncio.wait([self._survey])

    async def _take_stock(self) -> None:
        deadline = max(self._settings().deadline, _LEAST_PATIENCE)
        try:
            await self._cluster.survey(deadline)
            self._problem = None
        except QuadrankError as error:
            self._problem = error
        for worker, line in self.lines.items():
            line.note(self._cluster.down.get(worker))
        catalog = self._cluster.catalog
        wanted = {catalog.published, *self.editions}
        kept = [manifest for manifest in catalog.snapshots if manifest.number in wanted]
        await asyncio.gather(*map(self._opened, kept))
        if catalog.published != self._catalog.published:
            log.info("serving a snapshot", extra={"fields": {"snapshot": catalog.published}})
        self._catalog = catalog
        for number in self.editions.keys() - {each.number for each in catalog.snapshots}:
            del self.editions[number]

    async def _opened(self, manifest: Manifest) -> Edition:
        edition = self.editions.get(manifest.number) or Edition(manifest)
        for shard, worker in zip(edition.shards, self._cluster.hosts(manifest), strict=True):
            shard.line = self.lines[worker] if worker else None
        now = time.monotonic()
        await asyncio.gather(
            *(
                self._open(edition, shard, shard.line)
                for shard in edition.shards
                if shard.line and shard.line.up and not shard.term_filter
                if shard.broken_since is None or now - shard.broken_since > _RETRY_SECONDS
            )
        )
        return self.editions.setdefault(manifest.number, edition)

    async def _open(self, edition: Edition, shard: Shard, line: Line) -> None:
        call = Call(edition.number, [shard.name], self._settings().hidden, Summarise())
        try:
            (outcome,) = await line.study(call, _OPENING_SECONDS)
        except QuadrankError as error:
            line.note(error)
            return
        if isinstance(outcome, Summary):
            shard.term_filter, shard.broken_since = outcome.bits, None
        elif isinstance(outcome, Failure) and not outcome.gone:
            if shard.broken_since is None:
                log.warning("an index does not open", extra={"fields": {"cause": outcome.message}})
            shard.broken_since, shard.problem = time.monotonic(), outcome.message
