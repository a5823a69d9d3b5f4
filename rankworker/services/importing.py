"""The Importing service. The work itself runs in threads, so that search goes on meanwhile."""

import logging
from asyncio import to_thread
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
    from rankworker.importing.archives import ArchiveIntake
    from rankworker.importing.graphs import GraphIntake
    from rankworker.importing.intake import Intake

_log = logging.getLogger("quadrank.worker")


class ImportingService(ImportingServicer):
    def __init__(self, data: DataFolder, lease: Lease) -> None:
        self._data, self._lease = data, lease
        self._intakes: dict[tuple[int, str], Intake] = {}
        lease.on_end.append(self._intakes.clear)

    async def Begin(self, request: pb.BeginRequest, context: object) -> Empty:
        self._lease.check(request.intake.lease)
        intake = await to_thread(self._begin, request)
        self._lease.check(request.intake.lease)
        self._intakes[request.intake.corpus, request.intake.shard] = intake
        return Empty()

    async def Add(self, request: pb.AddRequest, context: object) -> Empty:
        await to_thread(_add, self._intake(request.intake), request)
        return Empty()

    async def Exchange(self, request: pb.ExchangeRequest, context: object) -> pb.Mentions:
        intake, mentions = self._intake(request.intake), from_message(request.mentions, Mentions)
        return pb.Mentions(**to_fields(await to_thread(intake.exchange, mentions)))

    async def Survey(self, request: pb.Intake, context: object) -> pb.SurveyReply:
        return pb.SurveyReply(hosts=to_fields(await to_thread(self._intake(request).survey)))

    async def Seal(self, request: pb.SealRequest, context: object) -> pb.SealReply:
        ref, intake = request.intake, self._intake(request.intake)
        counts = await to_thread(intake.seal, list(request.domains))
        intake.close()
        self._intakes.pop((ref.corpus, ref.shard), None)
        _log.info("import sealed", extra={"fields": {"shard": ref.shard, "corpus": ref.corpus}})
        return pb.SealReply(counts=to_fields(counts))

    def _begin(self, request: pb.BeginRequest) -> "Intake":
        from rankworker.importing.archives import ArchiveIntake  # a worker that only serves
        from rankworker.importing.graphs import GraphIntake  # skips these

        folder = self._data.crawl(request.intake.shard, request.intake.corpus)
        kind = ArchiveIntake if request.archives else GraphIntake
        return kind(folder, request.position, request.shards)

    def _intake(self, ref: pb.Intake) -> "Intake":
        self._lease.check(ref.lease)
        if intake := self._intakes.get((ref.corpus, ref.shard)):
            return intake
        raise WorkerLostError(f"it is not taking in import {ref.corpus} for {ref.shard}")


def _add(intake: "Intake", request: pb.AddRequest) -> None:
    if request.HasField("links"):
        cast("GraphIntake", intake).add(from_message(request.links, LinkBatch))
    else:
        cast("ArchiveIntake", intake).add(msgpack.decode(request.captures, type=list[Capture]))
