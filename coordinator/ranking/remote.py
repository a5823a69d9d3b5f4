"""The gRPC client of one shard's Building service."""

from typing import Any

import msgspec

from webcore.arrays import Floats
from webcore.messages.ranking import (
    Anchors,
    Boundary,
    BoundaryNodes,
    Connected,
    Destinations,
    Flow,
    StepInput,
    StepResult,
)
from webcore.stubs import building_pb2 as pb
from webcore.stubs.building_pb2_grpc import BuildingStub
from webcore.tally import KeyCounts
from webcore.wire.client import SLOW, Worker
from webcore.wire.convert import from_message, to_fields


class RemoteShard:
    def __init__(self, worker: Worker, lease: str, snapshot: int, name: str) -> None:
        self.worker = worker
        self._job = pb.Job(lease=lease, snapshot=snapshot, shard=name)
        self._stub = BuildingStub(worker.channel)

    async def open(self, crawl: int, index_megabytes: int = 0, compact: bool = False) -> Boundary:
        reply = await self._call(
            self._stub.Open,
            pb.OpenRequest,
            crawl=crawl,
            index_megabytes=index_megabytes,
            compact=compact,
        )
        return from_message(reply, Boundary)

    async def resolve(self, urls: list[str]) -> Destinations:
        reply = await self._call(self._stub.Resolve, pb.ResolveRequest, urls=urls)
        return from_message(reply, Destinations)

    async def connect(self, base: int, boundary: Destinations) -> Connected:
        reply = await self._call(
            self._stub.Connect, pb.ConnectRequest, base=base, boundary=boundary
        )
        return from_message(reply, Connected)

    async def start(
        self, entrances: BoundaryNodes, nodes: int, damping: float, sweeps: list[int]
    ) -> Flow:
        fields = {"ports": entrances, "nodes": nodes, "damping": damping, "sweeps": sweeps}
        return from_message(await self._call(self._stub.Start, pb.StartRequest, **fields), Flow)

    async def step(self, inputs: list[StepInput]) -> list[StepResult]:
        reply = await self._call(self._stub.Step, pb.StepRequest, moves=inputs)
        return [from_message(result, StepResult) for result in reply.strides]

    async def settle(self, weights: Floats) -> float:
        return float((await self._call(self._stub.Settle, pb.SettleRequest, weights=weights)).value)

    async def round(self, total: float) -> Flow:
        return from_message(await self._call(self._stub.Round, pb.RoundRequest, total=total), Flow)

    async def measure(self, inflow: Flow) -> float:
        return float((await self._call(self._stub.Measure, pb.MeasureRequest, inflow=inflow)).value)

    async def count_blocks(self) -> KeyCounts:
        reply = await self.worker.call(self._stub.CountBlocks, self._job, SLOW)
        return from_message(reply, KeyCounts)

    async def write(
        self, anchors: Anchors, stop_words: tuple[str, ...] | None, blocks: KeyCounts | None
    ) -> KeyCounts:
        words = msgspec.json.encode(stop_words)
        fields = {"anchors": anchors, "stop_words": words, "blocks": blocks}
        reply = await self._call(self._stub.Write, pb.WriteRequest, **fields)
        return from_message(reply, KeyCounts)

    async def finish(self, totals: KeyCounts) -> None:
        await self._call(self._stub.Finish, pb.FinishRequest, totals=totals)

    async def _call(self, method: Any, request: Any, **fields: object) -> Any:
        message = request(job=self._job, **{name: to_fields(each) for name, each in fields.items()})
        return await self.worker.call(method, message, SLOW)
