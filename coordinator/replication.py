"""Puts each shard's crawl, snapshots and edits on as many workers as `replicas` asks for."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from coordinator.events import Listener, Notice, throttled
from coordinator.placement import holders_of, place_replicas, zone_of
from coordinator.session import ClusterSession
from webcore.catalog import Catalog, Copy
from webcore.errors import StorageError
from webcore.stubs import replicating_pb2 as pb
from webcore.stubs.replicating_pb2_grpc import ReplicatingStub
from webcore.wire.client import SLOW, Worker
from webcore.wire.cluster import together
from webcore.wire.edits import share_edits

_SHARDS_AT_ONCE = 4


class _Folder(NamedTuple):
    is_crawl: bool
    number: int

    @property
    def message(self) -> pb.Folder:
        return pb.Folder(is_crawl=self.is_crawl, number=self.number)


_Holders = dict[_Folder, list[Worker]]


async def commit(
    session: ClusterSession,
    emit: Listener,
    crawlers: Mapping[str, Worker] | None = None,
    **changes: Any,
) -> int:
    """Updates the catalog, once all that it will list has its copies. Returns the bytes copied.

    `crawlers` have the shards of a new crawl. With no changes, it only restores copies.
    """
    if session.replicas == 1 and not session.catalog.placement:
        if changes:
            await session.update(**changes)
        return 0
    replication = _Replication(session, emit)
    await replication.plan(changes, crawlers or {})
    await replication.copy()
    await session.update(**changes, placement=replication.placement(), replicas=session.replicas)
    await replication.drop_spare_copies()
    if session.replicas == 1:
        await session.update(placement={})
    await session.survey()
    return replication.copied


class _Replication:
    def __init__(self, session: ClusterSession, emit: Listener) -> None:
        self.copied = 0
        self._session, self._cluster, self._lease = session, session.cluster, session.lease
        self._emit, self._progress = emit, throttled(emit)
        self._holders: dict[str, _Holders] = {}
        self._targets: dict[str, list[Worker]] = {}
        self._damaged: set[str] = set()  # shards of which some folder has no sound copy

    async def plan(self, changes: dict[str, Any], crawlers: Mapping[str, Worker]) -> None:
        cluster = self._cluster
        await self._session.survey()
        catalog = replace(cluster.catalog, **changes)
        self._find_holders(catalog, crawlers)
        by_address = {worker.address: worker for worker in cluster.workers}
        pinned = {s: by_address[a] for s, a in self._session.pinned.items() if a in by_address}
        resuming = {s: ws[0] for s, ws in holders_of(cluster, catalog.unfinished_crawl).items()}
        holders = {}
        for shard, folders in self._holders.items():
            if found := [worker for workers in folders.values() for worker in workers]:
                # Those that have the most come first, and among them the catalog's order holds.
                ordered = dict.fromkeys([*cluster.listed(shard), *found])
                holders[shard] = sorted(filter(found.count, ordered), key=found.count, reverse=True)
        zones = {worker: zone_of(cluster, worker) for worker in cluster.workers}
        firsts = resuming | dict(crawlers)
        self._targets = place_replicas(holders, zones, self._session.replicas, firsts, pinned)

    def _find_holders(self, catalog: Catalog, crawlers: Mapping[str, Worker]) -> None:
        if crawl := catalog.crawl:
            holders = holders_of(self._cluster, crawl.number)
            for name in (shard.name for shard in crawl.shards):
                found = [crawlers[name]] if crawlers else holders.get(name, [])
                self._holders[name] = {_Folder(True, crawl.number): found}
        for snapshot in reversed(catalog.snapshots):
            copies = zip(snapshot.corpus.shards, self._cluster.copies(snapshot), strict=True)
            for shard, workers in copies:
                self._holders.setdefault(shard.name, {})[_Folder(False, snapshot.number)] = workers

    def placement(self) -> dict[str, tuple[Copy, ...]]:
        """A shard with no sound copy here keeps those that are away, which may be sound."""
        descriptions, old = self._cluster.descriptions, self._cluster.catalog.placement
        here = {each.member for each in descriptions.values()}
        return {
            shard: (
                *(Copy(descriptions[w].member, w.address) for w in workers),
                *(c for c in old.get(shard, ()) if shard in self._damaged and c.member not in here),
            )
            for shard, workers in self._targets.items()
        }

    async def copy(self) -> None:
        turns = asyncio.Semaphore(_SHARDS_AT_ONCE)

        async def copy_shard(shard: str) -> None:
            async with turns:
                await self._share_edits(shard, verify=True)
                await self._copy_shard(shard)
                await self._share_edits(shard)  # an older snapshot may need older edits

        await together(map(copy_shard, self._targets))

    async def drop_spare_copies(self) -> None:
        """A refresh may have written to one of them meanwhile."""
        await self._session.survey()
        await together(map(self._share_edits, self._targets))

        async def drop(worker: Worker) -> None:
            held = (each.shard for each in self._cluster.descriptions[worker].holdings)
            spare = [s for s in held if worker not in self._targets.get(s, [worker])]
            request = pb.DropRequest(lease=self._lease, shards=set(spare) - self._damaged)
            await worker.call(ReplicatingStub(worker.channel).Drop, request, SLOW)

        await together(map(drop, self._cluster.workers))

    async def _share_edits(self, shard: str, verify: bool = False) -> None:
        if sources := [w for w, each in self._cluster.holdings(shard).items() if each.edits]:
            _, failures = await share_edits(shard, sources, self._targets[shard], verify)
            for error in failures.values():
                raise error

    async def _copy_shard(self, shard: str) -> None:
        holders = self._holders[shard]
        workers = list({worker: None for each in holders.values() for worker in each})
        listed = await together(self._list(worker, shard) for worker in workers)
        listings = dict(zip(workers, listed, strict=True))
        for folder in filter(holders.__getitem__, holders):
            found = {worker: listings[worker][folder] for worker in holders[folder]}
            source = min(found, key=lambda w: (bool(found[w].problem), -len(found[w].files)))
            if problem := found[source].problem:
                self._damaged.add(shard)
                self._emit(Notice(f"No copy is sound: worker {source.address}: {problem}"))
            for target in self._targets[shard]:
                own = found.get(target)
                if own is None or (not problem and own != found[source]):
                    await self._copy_folder(shard, folder, found[source].files, source, target)
                    if own and own.problem:
                        restored = f"Restored from worker {source.address}"
                        self._emit(Notice(f"{restored}: worker {target.address}: {own.problem}"))

    async def _list(self, worker: Worker, shard: str) -> dict[_Folder, pb.Listing]:
        held = [folder for folder, workers in self._holders[shard].items() if worker in workers]
        request = pb.ListFilesRequest(
            lease=self._lease, shard=shard, folders=(f.message for f in held)
        )
        reply = await worker.call(ReplicatingStub(worker.channel).List, request, SLOW)
        return dict(zip(held, reply.listings, strict=True))

    async def _copy_folder(
        self,
        shard: str,
        folder: _Folder,
        files: Sequence[pb.StoredFile],
        source: Worker,
        target: Worker,
    ) -> None:
        reader, writer = ReplicatingStub(source.channel), ReplicatingStub(target.channel)
        common: dict[str, Any] = {"lease": self._lease, "shard": shard}
        assembly = pb.AssembleRequest(**common, folder=folder.message, files=files)
        if not (lacking := (await target.call(writer.Assemble, assembly, SLOW)).files):
            return
        for file in lacking:
            wanted = pb.ReadPieceRequest(**common, folder=folder.message, name=file.name)
            while True:
                data = (await source.call(reader.Read, wanted, SLOW)).data
                piece = pb.WritePieceRequest(
                    **common, checksum=file.checksum, offset=wanted.offset, data=data
                )
                await target.call(writer.Write, piece, SLOW)
                wanted.offset, self.copied = wanted.offset + len(data), self.copied + len(data)
                self._progress(f"{self.copied / 1e6:,.0f} MB copied between workers")
                if not data or wanted.offset >= file.size:
                    break
        for file in (await target.call(writer.Assemble, assembly, SLOW)).files:
            raise StorageError(
                f"the file {file.name} of shard {shard} changed on its way from worker "
                f"{source.address} to {target.address}; repeat the command"
            )
