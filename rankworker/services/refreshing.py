"""The Refreshing service."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, nullcontext
from typing import TYPE_CHECKING

from rankworker.catalog_file import CatalogFile
from rankworker.edits.applying import catch_up, catch_up_served, has_unranked_edits, served_pages
from rankworker.edits.log import EditLog, log_of
from rankworker.edits.visitors import Visitors
from rankworker.index.updates import merge_updates
from rankworker.layout import DataFolder
from webcore.errors import NoSnapshotError, StorageError, WorkerLostError
from webcore.messages.refresh import router_of
from webcore.plan import Router
from webcore.records import HostLease
from webcore.settings import Domain
from webcore.stubs import refreshing_pb2 as pb
from webcore.stubs.custody_pb2 import Empty
from webcore.stubs.refreshing_pb2_grpc import RefreshingServicer
from webcore.wire.convert import from_message, to_fields

if TYPE_CHECKING:
    from crawler.visitor import Visitor
    from rankworker.edits.classifying import StoredSite
    from rankworker.edits.refreshing import ShardRefresh

_log = logging.getLogger("quadrank.worker")
_LOCK_POLL_SECONDS = 0.01


class RefreshingService(RefreshingServicer):
    def __init__(self, data: DataFolder, visitors: Visitors) -> None:
        self._data, self._visitors = data, visitors
        self._catalog = CatalogFile(data.catalogs).read
        self._merges: set[asyncio.Task[None]] = set()

    async def Crawls(self, request: Empty, context: object) -> pb.ShardNames:
        return pb.ShardNames(shards=self._visitors.crawling)

    async def Refresh(self, request: pb.RefreshRequest, context: object) -> pb.RefreshReply:
        name, leases = request.shard, [from_message(each, HostLease) for each in request.hosts]
        log = log_of(self._data.snapshot(name, 0))
        self._router_with(name)
        async with _fetching(log):
            router, last_crawl = self._router_with(name), self._catalog().last_corpus_number
            shard = router.shard_names.index(name)
            refresh, leases = await self._visitors.fetch(
                router, shard, leases, lambda v: self._fetch(router, shard, v, request)
            )
            # If the caller goes away now, the lock must still outlast the writing.
            storing = asyncio.create_task(asyncio.to_thread(self._store, name, refresh, last_crawl))
            try:
                await asyncio.shield(storing)
            finally:
                await asyncio.wait([storing])
        _log.info("pages refreshed", extra={"fields": {"shard": name, "urls": len(request.urls)}})
        results = list(refresh.results.values())
        return pb.RefreshReply(results=to_fields(results), hosts=to_fields(leases))

    async def CatchUp(self, request: pb.EditsRequest, context: object) -> Empty:
        for shard in request.shards:
            await asyncio.to_thread(catch_up, self._catalog(), self._data, shard, request.snapshot)
        return Empty()

    async def Merge(self, request: pb.EditsRequest, context: object) -> Empty:
        self._merges.add(task := asyncio.create_task(asyncio.to_thread(self._merge, request)))
        task.add_done_callback(self._merges.discard)
        if not request.in_background:
            await task
        return Empty()

    async def Unranked(self, request: pb.ShardNames, context: object) -> pb.ShardNames:
        crawl = self._catalog().crawl
        folders = {s: self._data.crawl(s, crawl.number) for s in request.shards} if crawl else {}
        found = [s for s, f in folders.items() if await asyncio.to_thread(has_unranked_edits, f)]
        return pb.ShardNames(shards=found)

    def _router_with(self, shard: str) -> Router:
        catalog = self._catalog()
        router, folder = router_of(catalog), self._data.snapshot(shard, catalog.snapshot().number)
        if shard not in router.shard_names or not folder.is_dir():
            raise NoSnapshotError(f"{folder} does not exist")
        return router

    async def _fetch(
        self, router: Router, shard: int, visitor: "Visitor", request: pb.RefreshRequest
    ) -> "ShardRefresh":
        from rankworker.edits.refreshing import ShardRefresh

        folder = self._data.snapshot(router.shard_names[shard], self._catalog().published)
        pages = await asyncio.to_thread(served_pages, folder)
        domain, crawl = router.plan.domains[router.domain_of[shard]], self._catalog().crawl
        crawled = (each for each in (crawl.domains if crawl else ()) if each.name == domain.name)
        roots = [domain.root, *(each.landing for each in crawled if each.landing)]
        site = await asyncio.to_thread(self._stored_site, router.shard_names[shard], domain, roots)
        with closing(site) if site else nullcontext():
            refresh = ShardRefresh(router, shard, roots, visitor, pages, site)
            await refresh.run(request.urls, set(request.distinct))
        return refresh

    def _stored_site(self, shard: str, domain: Domain, roots: list[str]) -> "StoredSite | None":
        from rankworker.edits.classifying import StoredSite

        crawl = self._catalog().crawl
        if crawl is None or not (domain.deduplicate or domain.detect_soft_404):
            return None
        try:
            return StoredSite(self._data.crawl(shard, crawl.number), domain, roots)
        except StorageError:
            if self._catalog().crawl != crawl:
                raise WorkerLostError("a crawl has just finished") from None
            raise

    def _store(self, shard: str, refresh: "ShardRefresh", last_crawl: int) -> None:
        """The catalog is read after the append, so that no new snapshot misses the edits."""
        if refresh.edits:
            log_of(self._data.snapshot(shard, 0)).append(refresh.edits, last_crawl)
        catch_up_served(self._catalog(), self._data, shard)

    def _merge(self, request: pb.EditsRequest) -> None:
        """A merge changes no answer, so one that fails is only logged."""
        for shard in request.shards:
            try:
                merge_updates(self._data.snapshot(shard, request.snapshot))
            except StorageError as error:
                _log.warning("update segments were not merged: %s", error)


@asynccontextmanager
async def _fetching(log: EditLog) -> AsyncIterator[None]:
    while True:
        with log.try_fetching() as is_held:
            if is_held:
                yield
                return
        await asyncio.sleep(_LOCK_POLL_SECONDS)
