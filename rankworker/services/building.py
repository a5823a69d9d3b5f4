"""The Building service. The work itself runs in threads, so that search goes on meanwhile."""

import logging
from asyncio import to_thread
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

import msgspec

from rankworker.catalog_file import CatalogFile
from rankworker.edits.applying import catch_up
from rankworker.index.build import DEFAULT_BUDGET
from rankworker.index.reader import segment_files
from rankworker.index.vectors import write_vectors
from rankworker.layout import DataFolder
from rankworker.lease import Lease
from webcore.embedding import ModelFiles
from webcore.errors import NoSnapshotError, WorkerLostError
from webcore.messages.ranking import Anchors, BoundaryNodes, Destinations, Flow, StepInput
from webcore.stubs import building_pb2 as pb
from webcore.stubs.building_pb2_grpc import BuildingServicer
from webcore.stubs.custody_pb2 import Empty
from webcore.tally import KeyCounts
from webcore.wire.convert import array_of, from_message, to_fields

if TYPE_CHECKING:
    from rankworker.graph.build import ShardBuild

_log = logging.getLogger("quadrank.worker")


class BuildingService(BuildingServicer):
    def __init__(self, data: DataFolder, lease: Lease) -> None:
        self._data, self._lease = data, lease
        self._builds: dict[tuple[int, str], ShardBuild] = {}
        lease.on_end.append(self._builds.clear)

    async def Open(self, request: pb.OpenRequest, context: object) -> pb.Boundary:
        self._lease.check(request.job.lease)
        build = await self._lease.run(self._open, request)
        self._lease.check(request.job.lease)
        self._builds[request.job.snapshot, request.job.shard] = build
        return pb.Boundary(**to_fields(await self._lease.run(build.resolver.boundary)))

    async def Resolve(self, request: pb.ResolveRequest, context: object) -> pb.Destinations:
        resolver = self._build(request.job).resolver
        return pb.Destinations(
            **to_fields(await self._lease.run(resolver.resolve, list(request.urls)))
        )

    async def Connect(self, request: pb.ConnectRequest, context: object) -> pb.Connected:
        build, boundary = self._build(request.job), from_message(request.boundary, Destinations)
        return pb.Connected(
            **to_fields(await self._lease.run(build.connect, request.base, boundary))
        )

    async def Start(self, request: pb.StartRequest, context: object) -> pb.Flow:
        build, entrances = self._build(request.job), from_message(request.ports, BoundaryNodes)
        settings = request.nodes, request.damping, list(request.sweeps)
        return pb.Flow(**to_fields(await self._lease.run(build.start, entrances, *settings)))

    async def Step(self, request: pb.StepRequest, context: object) -> pb.StepReply:
        ranker = self._build(request.job).ranker
        inputs = [from_message(each, StepInput) for each in request.moves]
        return pb.StepReply(strides=to_fields(await self._lease.run(ranker.step, inputs)))

    async def Settle(self, request: pb.SettleRequest, context: object) -> pb.Amount:
        ranker = self._build(request.job).ranker
        return pb.Amount(value=await self._lease.run(ranker.settle, array_of(request.weights)))

    async def Round(self, request: pb.RoundRequest, context: object) -> pb.Flow:
        ranker = self._build(request.job).ranker
        return pb.Flow(**to_fields(await self._lease.run(ranker.round, request.total)))

    async def Measure(self, request: pb.MeasureRequest, context: object) -> pb.Amount:
        build = self._build(request.job)
        return pb.Amount(
            value=await self._lease.run(build.finish_ranking, from_message(request.inflow, Flow))
        )

    async def CountBlocks(self, request: pb.Job, context: object) -> pb.Tally:
        return pb.Tally(**to_fields(await self._lease.run(self._build(request).count_blocks)))

    async def Write(self, request: pb.WriteRequest, context: object) -> pb.Tally:
        build, anchors = self._build(request.job), from_message(request.anchors, Anchors)
        words = msgspec.json.decode(request.stop_words)
        stop_words = None if words is None else tuple(words)
        blocks = from_message(request.blocks, KeyCounts) if request.HasField("blocks") else None
        return pb.Tally(
            **to_fields(await self._lease.run(build.write, anchors, stop_words, blocks))
        )

    async def Finish(self, request: pb.FinishRequest, context: object) -> Empty:
        job = request.job
        await self._lease.run(self._build(job).finish, from_message(request.totals, KeyCounts))
        self._builds.pop((job.snapshot, job.shard), None)
        catalog = CatalogFile(self._data.catalogs).read()
        await self._lease.run(catch_up, catalog, self._data, job.shard, job.snapshot)
        fields = {"shard": job.shard, "snapshot": job.snapshot}
        _log.info("snapshot written", extra={"fields": fields})
        return Empty()

    async def Embed(
        self, request: pb.EmbedRequest, context: object
    ) -> AsyncIterator[pb.EmbedProgress]:
        """It works step by step, so that it stops when its caller does."""
        data, shard = self._data, request.shard
        if not (folder := data.snapshot(shard, request.snapshot)).is_dir():
            raise NoSnapshotError(f"{folder} does not exist")
        segments = segment_files(folder, request.updates_only)
        others = [data.snapshot(shard, n) for n in data.snapshots(shard) if n != request.snapshot]
        model = await to_thread(ModelFiles, request.model)
        steps = write_vectors(segments, reversed(others), model, max(request.threads, 1))
        while counts := await to_thread(next, steps, None):
            yield pb.EmbedProgress(done=counts[0], total=counts[1])

    def _open(self, request: pb.OpenRequest) -> "ShardBuild":
        from rankworker.graph.build import ShardBuild  # a worker that only serves skips SciPy

        data, job, shard = self._data, request.job, request.job.shard
        earlier = [data.snapshot(shard, n) for n in data.snapshots(shard) if n < job.snapshot]
        previous = earlier[-1] if earlier and not request.compact else None
        budget = request.index_megabytes << 20 or DEFAULT_BUDGET
        return ShardBuild(
            data.crawl(shard, request.crawl), data.snapshot(shard, job.snapshot), previous, budget
        )

    def _build(self, job: pb.Job) -> "ShardBuild":
        self._lease.check(job.lease)
        if build := self._builds.get((job.snapshot, job.shard)):
            return build
        raise WorkerLostError(f"it is not building snapshot {job.snapshot} of {job.shard}")
