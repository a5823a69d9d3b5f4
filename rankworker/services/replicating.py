"""The Replicating service."""

import shutil
from asyncio import to_thread
from functools import partial
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from rankworker.catalog_file import CatalogFile
from rankworker.copies import Copies, StoredFile, child, read_piece, write_piece
from rankworker.edits.applying import catch_up, superseded_before
from rankworker.edits.log import EditLog, log_of
from rankworker.layout import INCOMING, DataFolder
from rankworker.lease import Lease
from rankworker.membership import reserve
from webcore.errors import StorageError
from webcore.stubs import replicating_pb2 as pb
from webcore.stubs.custody_pb2 import Empty
from webcore.stubs.replicating_pb2_grpc import ReplicatingServicer


class ReplicatingService(ReplicatingServicer):
    def __init__(self, data: DataFolder, lease: Lease) -> None:
        self._data, self._lease, self._copies = data, lease, Copies()
        self._catalog = CatalogFile(data.catalogs).read
        lease.on_end.append(self._copies.forget)  # so that each session notices new damage

    async def Reserve(self, request: pb.ReserveRequest, context: object) -> Empty:
        self._lease.check(request.lease)
        await self._lease.run(reserve, self._data.membership, request.epoch)
        return Empty()

    async def List(self, request: pb.ListFilesRequest, context: object) -> pb.Listings:
        self._lease.check(request.lease)
        reply = pb.Listings()
        for folder in request.folders:
            path = self._path(request.shard, folder)
            files, problem = await self._lease.run(self._copies.listing, path, folder.is_crawl)
            reply.listings.append(_listing(files, problem))
        return reply

    async def Read(self, request: pb.ReadPieceRequest, context: object) -> pb.FilePiece:
        self._lease.check(request.lease)
        path = child(self._path(request.shard, request.folder), request.name)
        return pb.FilePiece(data=await self._lease.run(read_piece, path, request.offset))

    async def Write(self, request: pb.WritePieceRequest, context: object) -> Empty:
        self._lease.check(request.lease)
        path = child(self._data.shard(request.shard) / INCOMING, request.checksum)
        await self._lease.run(write_piece, path, request.offset, request.data)
        return Empty()

    async def Assemble(self, request: pb.AssembleRequest, context: object) -> pb.Listing:
        self._lease.check(request.lease)
        shard, folder = request.shard, request.folder
        files = [StoredFile(each.name, each.size, each.checksum) for each in request.files]
        apply = partial(catch_up, self._catalog(), self._data, shard, folder.number)
        path, edits = self._path(shard, folder), None if folder.is_crawl else apply
        return _listing(await self._lease.run(self._copies.assemble, path, files, edits))

    async def Drop(self, request: pb.DropRequest, context: object) -> Empty:
        self._lease.check(request.lease)
        for shard in request.shards:
            await self._lease.run(self._data.drop, shard)
        for shard in self._data.shards():
            await self._lease.run(shutil.rmtree, self._data.shard(shard) / INCOMING, True)
        return Empty()

    async def ListEdits(self, request: pb.ListEditsRequest, context: object) -> pb.EditNames:
        return pb.EditNames(
            names=await to_thread(self._log(request.shard).names, request.verify),
            superseded_before=await to_thread(superseded_before, self._data, request.shard),
        )

    async def ReadEdits(self, request: pb.EditFile, context: object) -> pb.EditFile:
        request.data = await to_thread(self._log(request.shard).read_file, request.name)
        request.checksum = xxh3_128_hexdigest(request.data)
        return request

    async def AddEdits(self, request: pb.EditFile, context: object) -> Empty:
        if xxh3_128_hexdigest(request.data) != request.checksum:
            raise StorageError(f"the edits {request.name} were damaged on their way")
        await to_thread(self._log(request.shard).add_file, request.name, request.data)
        return Empty()

    def _path(self, shard: str, folder: pb.Folder) -> Path:
        return (self._data.crawl if folder.is_crawl else self._data.snapshot)(shard, folder.number)

    def _log(self, shard: str) -> EditLog:
        return log_of(self._data.snapshot(shard, 0))


def _listing(files: list[StoredFile], problem: str = "") -> pb.Listing:
    return pb.Listing(files=(pb.StoredFile(**each._asdict()) for each in files), problem=problem)
