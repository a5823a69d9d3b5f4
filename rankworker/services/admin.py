"""The admin service, `Custody` on the wire: the lease, the catalog, changes, verifying, pruning."""

import asyncio
import logging
import os
import secrets
import time
from collections.abc import AsyncIterator
from functools import partial

import msgspec

from rankworker.catalog_file import CatalogFile
from rankworker.change_store import ChangeStore
from rankworker.copies import Copies
from rankworker.edits.applying import prune_edits
from rankworker.edits.log import log_of
from rankworker.layout import DataFolder
from rankworker.lease import Lease
from rankworker.membership import Membership, read_membership
from rankworker.reader_cache import ReaderCache
from rankworker.search_servers import SearchServers
from webcore.catalog import Catalog
from webcore.changes import decode_changes
from webcore.errors import StorageError, UsageError
from webcore.machine import machine_id
from webcore.memory import release_memory
from webcore.stubs import custody_pb2 as pb
from webcore.stubs.custody_pb2_grpc import CustodyServicer

_log = logging.getLogger("quadrank.worker")

_LISTING_SECONDS = 5.0  # a listing of the shards' folders is reused for so long


class AdminService(CustodyServicer):
    def __init__(
        self,
        data: DataFolder,
        folder_id: str,
        zone: str,
        lease: Lease,
        readers: ReaderCache,
        store: ChangeStore,
    ) -> None:
        self._data, self._folder_id, self._lease, self._readers = data, folder_id, lease, readers
        self._file, self._store = CatalogFile(data.catalogs), store
        self._catalog = Catalog()  # as last described
        self._holdings: list[pb.Holding] = []
        self._listed_until = 0.0
        self._generation = secrets.token_hex(8)
        self._machine, self._zone = machine_id(), zone
        self._servers = SearchServers()
        lease.on_end.append(_collect_garbage)

    async def Describe(self, request: pb.DescribeRequest, context: object) -> pb.Description:
        if self._store.unsaved and self._file.read().epoch:  # a deleted data folder stays deleted
            await self._save_changes()
        catalog, now = self._follow_files(), time.monotonic()
        is_replicated = request.relist or bool(catalog.placement) or catalog.replicas > 1
        if (
            is_replicated
            or not request.known_epoch == catalog.epoch != 0
            or now > self._listed_until
        ):
            self._holdings = [self._holding(shard, is_replicated) for shard in self._data.shards()]
            self._listed_until = now + _LISTING_SECONDS
        if request.server:
            self._servers.note_poll(request.server, request.followed)
        membership = read_membership(self._data.membership) if is_replicated else Membership()
        shown = catalog.without_secrets() if request.without_secrets else catalog
        return pb.Description(
            epoch=catalog.epoch,
            catalog=msgspec.json.encode(shown) if catalog.epoch > request.known_epoch else b"",
            holdings=self._holdings,
            holder=self._lease.holder,
            folder_id=self._folder_id,
            problem=self._file.problem or self._lost_catalog(catalog) or self._store.damage,
            cluster=catalog.cluster,
            cores=os.cpu_count() or 1,
            machine=self._machine,
            generation=self._generation,
            version=self._servers.version,
            changes=self._store.digest,
            member=membership.name,
            reserved=membership.reserved,
            zone=self._zone,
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
        catalog = msgspec.json.decode(request.catalog, type=Catalog)
        if request.is_missed and catalog.placement:
            await asyncio.to_thread(self._file.write, catalog)
        else:
            self._lease.check(request.lease)
            await self._lease.run(self._file.write, catalog)
        fields = {"epoch": catalog.epoch, "published": catalog.published}
        _log.info("catalog stored", extra={"fields": fields})
        return pb.Empty()

    async def Prune(self, request: pb.PruneRequest, context: object) -> pb.Empty:
        self._lease.check(request.lease)
        catalog = self._follow_files()
        if catalog.epoch:
            crawls = {catalog.unfinished_crawl, catalog.crawl.number if catalog.crawl else 0}
            snapshots = {snapshot.number for snapshot in catalog.stored}
            crawls.update(request.spared)
            await self._lease.run(self._data.prune, crawls, snapshots, catalog.placement)
            if catalog.crawl:
                await self._lease.run(self._data.prune_crawl, catalog.crawl.number)
            await self._lease.run(prune_edits, self._data)
            self._listed_until = 0.0
        return pb.Empty()

    async def Verify(self, request: pb.VerifyRequest, context: object) -> pb.Verified:
        find = self._data.crawl if request.crawl else self._data.snapshot
        folders = [find(shard, request.crawl or request.snapshot) for shard in request.shards]
        check = partial(Copies().problem_in, is_crawl=bool(request.crawl))
        problems = [await asyncio.to_thread(check, folder) for folder in folders]
        return pb.Verified(problems=[each or self._store.damage for each in problems])

    async def Watch(self, request: pb.WatchRequest, context: object) -> AsyncIterator[pb.Empty]:
        if task := asyncio.current_task():
            self._servers.stream_opened(request.server)
            task.add_done_callback(lambda _: self._servers.stream_ended(request.server))
        async for _ in self._servers.versions():
            yield pb.Empty()

    async def UntilServed(self, request: pb.Empty, context: object) -> pb.Served:
        self._follow_files()
        return pb.Served(by_all=await self._servers.until_followed())

    async def ListChanges(self, request: pb.Empty, context: object) -> pb.Changes:
        return pb.Changes(json=msgspec.json.encode(list(self._store.changes.values())))

    async def AddChanges(self, request: pb.Changes, context: object) -> pb.ChangesAdded:
        try:
            changes = decode_changes(request.json)
        except msgspec.DecodeError as error:
            raise UsageError(f"the changes are malformed: {error}") from None
        if self._store.add(changes):
            self._servers.note_change()
            _log.info("changes applied", extra={"fields": {"total": len(self._store.changes)}})
        return pb.ChangesAdded(problem=await self._save_changes())

    async def _save_changes(self) -> str:
        """Why it failed, if so. Each poll tries again."""
        try:
            await asyncio.to_thread(self._store.save)
        except StorageError as error:
            return str(error)
        return ""

    def _follow_files(self) -> Catalog:
        """Closes what is outdated. Files that were restored or deleted begin a new generation."""
        old, catalog = self._catalog, self._file.read()
        went_back = catalog is not old and 0 < old.epoch >= catalog.epoch
        if catalog is not old:
            self._catalog, self._listed_until = catalog, 0.0
            self._servers.note_change()
            if self._readers.keep_only({snapshot.number for snapshot in catalog.stored}):
                _collect_garbage()
        if self._readers.close_changed() or went_back:
            self._generation, self._listed_until = secrets.token_hex(8), 0.0
            self._servers.note_change()
            _collect_garbage()
        if self._store.follow() | self._readers.follow_updates():
            self._servers.note_change()
        return catalog

    def _lost_catalog(self, catalog: Catalog) -> str:
        if catalog.epoch or not any(each.snapshots for each in self._holdings):
            return ""
        return (
            f"{self._data.catalogs[0]} and its copy are missing, though there are snapshots; "
            f"restore them from a backup, or move {self._data.root / 'shards'} away to start afresh"
        )

    def _holding(self, shard: str, with_edits: bool) -> pb.Holding:
        data = self._data
        held = pb.Holding(shard=shard, crawls=data.crawls(shard), snapshots=data.snapshots(shard))
        if with_edits and (digest := (log := log_of(data.snapshot(shard, 0))).digest()):
            held.edits = digest
            held.behind.extend(n for n in held.snapshots if log.applied.get(n) != digest)
        return held


def _collect_garbage() -> None:
    """A deleted file keeps its space while a cycle refers to it, and a worker seldom collects."""
    release_memory()
