"""The Importing service. The work itself runs in threads, so that search goes on meanwhile."""

import logging
from typing import TYPE_CHECKING, cast

from msgspec import msgpack

from rankworker.layout import DataFolder
from rankworker.lease import Lease
from webcore.errors import WorkerLostError
from webcore.messages.importing import Capture, LinkBatch, Mentions
from webcore.stubs import importing_pb2 as pb
from webcore.stubs.custody_pb2 import Empty
from webcore.stubs.importing_pb2_grpc import ImportingServicer
from webcore.wire.convert import from_message, to_fields

if TYPE_CHECKING:
    from rankworker.importing.shard_import import ArchiveImport, GraphImport, ShardImport

_log = logging.getLogger("quadrank.worker")


class ImportingService(ImportingServicer):
    def __init__(self, data: DataFolder, lease: Lease) -> None:
        self._data, self._lease = data, lease
        self._imports: dict[tuple[int, str], ShardImport] = {}
        lease.on_end.append(self._imports.clear)

    async def Begin(self, request: pb.BeginRequest, context: object) -> Empty:
        self._lease.check(request.intake.lease)
        job = await self._lease.run(self._begin, request)
        self._lease.check(request.intake.lease)
        self._imports[request.intake.corpus, request.intake.shard] = job
        return Empty()

    async def Add(self, request: pb.AddRequest, context: object) -> Empty:
        await self._lease.run(_add, self._import_of(request.intake), request)
        return Empty()

    async def Exchange(self, request: pb.ExchangeRequest, context: object) -> pb.Mentions:
        job, mentions = self._import_of(request.intake), from_message(request.mentions, Mentions)
        return pb.Mentions(**to_fields(await self._lease.run(job.exchange, mentions)))

    async def Survey(self, request: pb.Intake, context: object) -> pb.SurveyReply:
        return pb.SurveyReply(
            hosts=to_fields(await self._lease.run(self._import_of(request).survey))
        )

    async def Seal(self, request: pb.SealRequest, context: object) -> pb.SealReply:
        ref, job = request.intake, self._import_of(request.intake)
        counts = await self._lease.run(job.finish, list(request.domains))
        job.close()
        self._imports.pop((ref.corpus, ref.shard), None)
        _log.info("import sealed", extra={"fields": {"shard": ref.shard, "corpus": ref.corpus}})
        return pb.SealReply(counts=to_fields(counts))

    def _begin(self, request: pb.BeginRequest) -> "ShardImport":
        # Imported here, so that a worker that only serves does not load it.
        from rankworker.importing.shard_import import ArchiveImport, GraphImport

        folder = self._data.crawl(request.intake.shard, request.intake.corpus)
        if request.archives:
            return ArchiveImport(folder, request.position, request.shards, request.keep_uncaptured)
        return GraphImport(folder, request.position, request.shards)

    def _import_of(self, ref: pb.Intake) -> "ShardImport":
        self._lease.check(ref.lease)
        if job := self._imports.get((ref.corpus, ref.shard)):
            return job
        raise WorkerLostError(f"it is not taking in import {ref.corpus} for {ref.shard}")


def _add(job: "ShardImport", request: pb.AddRequest) -> None:
    if request.HasField("links"):
        cast("GraphImport", job).add(from_message(request.links, LinkBatch))
    else:
        cast("ArchiveImport", job).add(msgpack.decode(request.captures, type=list[Capture]))
