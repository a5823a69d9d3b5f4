"""The admin service, `Custody` on the wire: the lease, the catalog and pruning."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator

import msgspec

from rankworker.catalog_file import CatalogFile
from rankworker.layout import DataFolder
from rankworker.lease import Lease
from rankworker.reader_cache import ReaderCache
from webcore.catalog import Catalog
from webcore.stubs import custody_pb2 as pb
from webcore.stubs.custody_pb2_grpc import CustodyServicer

_log = logging.getLogger("quadrank.worker")


class AdminService(CustodyServicer):
    def __init__(
        self, data: DataFolder, folder_id: str, lease: Lease, readers: ReaderCache
    ) -> None:
        self._data, self._folder_id, self._lease, self._readers = data, folder_id, lease, readers
        self._file = CatalogFile(data.catalogs)
        self._holdings: tuple[Catalog, list[pb.Holding]] | None = None

    async def Describe(self, request: pb.DescribeRequest, context: object) -> pb.Description:
        catalog = self._file.read()
        is_in_step = request.known_epoch == catalog.epoch != 0
        if not (is_in_step and self._holdings and self._holdings[0] is catalog):
            self._holdings = (catalog, [self._holding(shard) for shard in self._data.shards()])
            self._readers.keep_only({snapshot.number for snapshot in catalog.snapshots})
        return pb.Description(
            epoch=catalog.epoch,
            catalog=msgspec.json.encode(catalog) if catalog.epoch > request.known_epoch else b"",
            holdings=self._holdings[1],
            holder=self._lease.holder,
            folder_id=self._folder_id,
            problem=self._file.problem,
            cluster=catalog.cluster,
            cores=os.cpu_count() or 1,
        )

    async def Hold(self, request: pb.HoldRequest, context: object) -> AsyncIterator[pb.Empty]:
        self._lease.take(request.lease, request.holder)
        _log.info("lease taken", extra={"fields": {"holder": request.holder}})
        # The call's task ends with the stream, wherever this generator then stands.
        if task := asyncio.current_task():
            task.add_done_callback(lambda _: self._lease.end(request.lease))
        yield pb.Empty()
        await asyncio.Event().wait()

    async def Store(self, request: pb.StoreRequest, context: object) -> pb.Empty:
        self._lease.check(request.lease)
        catalog = msgspec.json.decode(request.catalog, type=Catalog)
        await asyncio.to_thread(self._file.write, catalog)
        fields = {"epoch": catalog.epoch, "published": catalog.published}
        _log.info("catalog stored", extra={"fields": fields})
        return pb.Empty()

    async def Prune(self, request: pb.PruneRequest, context: object) -> pb.Empty:
        self._lease.check(request.lease)
        catalog = self._file.read()
        if catalog.epoch:
            crawls = {catalog.unfinished_crawl, catalog.crawl.number if catalog.crawl else 0}
            snapshots = {snapshot.number for snapshot in catalog.snapshots}
            self._readers.keep_only(snapshots)
            await asyncio.to_thread(self._data.prune, {*crawls, *request.spared}, snapshots)
            self._holdings = None
        return pb.Empty()

    def _holding(self, shard: str) -> pb.Holding:
        data = self._data
        return pb.Holding(shard=shard, crawls=data.crawls(shard), snapshots=data.snapshots(shard))
