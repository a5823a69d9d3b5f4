"""The Building service. The work itself runs in threads, so that search goes on meanwhile."""

import logging
from asyncio import to_thread
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TYPE_CHECKING, Any

import msgspec
from google.protobuf.message import Message

from rankworker.catalog_file import CatalogFile
from rankworker.edits.applying import catch_up
from rankworker.index.build import DEFAULT_BUDGET
from rankworker.index.reader import segment_files
from rankworker.index.vectors import write_vectors
from rankworker.layout import DataFolder
from rankworker.lease import Lease
from webcore.embedding import ModelFiles
from webcore.errors import NoSnapshotError, UsageError, WorkerLostError
from webcore.messages.ranking import (
    Anchors,
    Boundary,
    BoundaryNodes,
    Connected,
    Destinations,
    Flow,
    StepInput,
)
from webcore.stubs import building_pb2 as pb
from webcore.stubs.building_pb2_grpc import BuildingServicer
from webcore.tally import KeyCounts
from webcore.wire.convert import fields_of, from_fields, to_fields
from webcore.wire.streaming import Fields, from_chunks, reply_kind, request_kind, to_chunks

if TYPE_CHECKING:
    from rankworker.graph.build import ShardBuild

_log = logging.getLogger("quadrank.worker")

Handler = Callable[["BuildingService", Fields], Awaitable[object]]
_HANDLERS: dict[str, Handler] = {}


def _streamable(handler: Handler) -> Callable[..., Any]:
    """Offers `handler`, from a request's fields to a reply's, as a unary call and in `Streamed`."""
    _HANDLERS[method := handler.__name__] = handler

    async def unary(self: "BuildingService", request: Message, context: object) -> Message:
        return reply_kind(method)(**to_fields(await handler(self, fields_of(request))))

    return unary


def _streamed_kind(method: str) -> type[Message]:
    if method not in _HANDLERS:
        raise UsageError(f"{method[:40]!r} is no method that can be streamed")
    return request_kind(method)


def _job(request: Fields) -> pb.Job:
    return pb.Job(**request.get("job", {}))


class BuildingService(BuildingServicer):
    def __init__(self, data: DataFolder, lease: Lease) -> None:
        self._data, self._lease = data, lease
        self._builds: dict[tuple[int, str], ShardBuild] = {}
        lease.on_end.append(self._builds.clear)

    async def Streamed(
        self, chunks: AsyncIterator[pb.Chunk], context: object
    ) -> AsyncIterator[pb.Chunk]:
        method, request = await from_chunks(chunks, _streamed_kind)
        for chunk in to_chunks(method, reply_kind(method), await _HANDLERS[method](self, request)):
            yield chunk

    @_streamable
    async def Open(self, request: Fields) -> Boundary:
        self._lease.check((job := _job(request)).lease)
        build = await self._lease.run(self._open, job, request)
        self._lease.check(job.lease)
        self._builds[job.snapshot, job.shard] = build
        return await self._lease.run(build.resolver.boundary)

    @_streamable
    async def Resolve(self, request: Fields) -> Destinations:
        return await self._lease.run(self._build(request).resolver.resolve, request["urls"])

    @_streamable
    async def Connect(self, request: Fields) -> Connected:
        build, boundary = self._build(request), from_fields(request["boundary"], Destinations)
        return await self._lease.run(build.connect, request["base"], boundary)

    @_streamable
    async def Start(self, request: Fields) -> Flow:
        build, entrances = self._build(request), from_fields(request["ports"], BoundaryNodes)
        settings = request["nodes"], request["damping"], request["sweeps"]
        return await self._lease.run(build.start, entrances, *settings)

    @_streamable
    async def Step(self, request: Fields) -> Fields:
        ranker = self._build(request).ranker
        inputs = [from_fields(each, StepInput) for each in request["moves"]]
        return {"strides": await self._lease.run(ranker.step, inputs)}

    @_streamable
    async def Settle(self, request: Fields) -> Fields:
        ranker = self._build(request).ranker
        return {"value": await self._lease.run(ranker.settle, request["weights"])}

    @_streamable
    async def Round(self, request: Fields) -> Flow:
        return await self._lease.run(self._build(request).ranker.round, request["total"])

    @_streamable
    async def Measure(self, request: Fields) -> Fields:
        build, inflow = self._build(request), from_fields(request["inflow"], Flow)
        return {"value": await self._lease.run(build.finish_ranking, inflow)}

    @_streamable
    async def CountBlocks(self, job: Fields) -> KeyCounts:
        return await self._lease.run(self._build({"job": job}).count_blocks)

    @_streamable
    async def Write(self, request: Fields) -> KeyCounts:
        build, anchors = self._build(request), from_fields(request["anchors"], Anchors)
        words = msgspec.json.decode(request["stop_words"])
        stop_words = None if words is None else tuple(words)
        blocks = from_fields(request["blocks"], KeyCounts) if "blocks" in request else None
        return await self._lease.run(build.write, anchors, stop_words, blocks)

    @_streamable
    async def Finish(self, request: Fields) -> Fields:
        job, build = _job(request), self._build(request)
        await self._lease.run(build.finish, from_fields(request["totals"], KeyCounts))
        self._builds.pop((job.snapshot, job.shard), None)
        catalog = CatalogFile(self._data.catalogs).read()
        await self._lease.run(catch_up, catalog, self._data, job.shard, job.snapshot)
        fields = {"shard": job.shard, "snapshot": job.snapshot}
        _log.info("snapshot written", extra={"fields": fields})
        return {}

    async def Embed(
        self, request: pb.EmbedRequest, context: object
    ) -> AsyncIterator[pb.EmbedProgress]:
        """It works step by step, so that it stops when its caller does."""
        data, shard = self._data, request.shard
        if not (folder := data.snapshot(shard, request.snapshot)).is_dir():
            raise NoSnapshotError(f"{folder} does not exist")
        segments = segment_files(folder, request.updates_only)
        if not segments:
            return
        others = [data.snapshot(shard, n) for n in data.snapshots(shard) if n != request.snapshot]
        model = await to_thread(ModelFiles, request.model)
        steps = write_vectors(segments, reversed(others), model, max(request.threads, 1))
        while counts := await to_thread(next, steps, None):
            yield pb.EmbedProgress(done=counts[0], total=counts[1])

    def _open(self, job: pb.Job, request: Fields) -> "ShardBuild":
        from rankworker.graph.build import ShardBuild  # a worker that only serves skips it

        data, shard = self._data, job.shard
        earlier = [data.snapshot(shard, n) for n in data.snapshots(shard) if 0 < n < job.snapshot]
        previous = earlier[-1] if earlier and not request["compact"] else None
        budget = request["index_megabytes"] << 20 or DEFAULT_BUDGET
        return ShardBuild(
            data.crawl(shard, request["crawl"]),
            data.snapshot(shard, job.snapshot),
            previous,
            budget,
        )

    def _build(self, request: Fields) -> "ShardBuild":
        self._lease.check((job := _job(request)).lease)
        if build := self._builds.get((job.snapshot, job.shard)):
            return build
        raise WorkerLostError(f"it is not building snapshot {job.snapshot} of {job.shard}")
