"""One shard's build, called over gRPC."""

from typing import Any

import msgspec

from webcore.arrays import Floats
from webcore.rank_talk import Anchors, Boundary, Connected, Destinations, Flow, Move, Ports, Stride
from webcore.stubs import building_pb2 as pb
from webcore.stubs.building_pb2_grpc import BuildingStub
from webcore.tally import Tally
from webcore.wire.client import SLOW, Worker
from webcore.wire.messages import plain, value_of


class RemoteShard:
    def __init__(self, worker: Worker, lease: str, snapshot: int, name: str) -> None:
        self.worker = worker
        self._job = pb.Job(lease=lease, snapshot=snapshot, shard=name)
        self._stub = BuildingStub(worker.channel)

    async def open(self, crawl: int) -> Boundary:
        return value_of(await self._call(self._stub.Open, pb.OpenRequest, crawl=crawl), Boundary)

    async def resolve(self, urls: list[str]) -> Destinations:
        reply = await self._call(self._stub.Resolve, pb.ResolveRequest, urls=urls)
        return value_of(reply, Destinations)

    async def connect(self, base: int, boundary: Destinations) -> Connected:
        reply = await self._call(
            self._stub.Connect, pb.ConnectRequest, base=base, boundary=boundary
        )
        return value_of(reply, Connected)

    async def start(self, ports: Ports, nodes: int, damping: float, sweeps: list[int]) -> Flow:
        fields = {"ports": ports, "nodes": nodes, "damping": damping, "sweeps": sweeps}
        return value_of(await self._call(self._stub.Start, pb.StartRequest, **fields), Flow)

    async def step(self, moves: list[Move]) -> list[Stride]:
        reply = await self._call(self._stub.Step, pb.StepRequest, moves=moves)
        return [value_of(stride, Stride) for stride in reply.strides]

    async def settle(self, weights: Floats) -> float:
        return float((await self._call(self._stub.Settle, pb.SettleRequest, weights=weights)).value)

    async def round(self, total: float) -> Flow:
        return value_of(await self._call(self._stub.Round, pb.RoundRequest, total=total), Flow)

    async def measure(self, inflow: Flow) -> float:
        return float((await self._call(self._stub.Measure, pb.MeasureRequest, inflow=inflow)).value)

    async def count_blocks(self) -> Tally:
        return value_of(await self.worker.call(self._stub.CountBlocks, self._job, SLOW), Tally)

    async def write(
        self, anchors: Anchors, stop_words: tuple[str, ...] | None, blocks: Tally | None
    ) -> Tally:
        words = msgspec.json.encode(stop_words)
        fields = {"anchors": anchors, "stop_words": words, "blocks": blocks}
        return value_of(await self._call(self._stub.Write, pb.WriteRequest, **fields), Tally)

    async def finish(self, totals: Tally) -> None:
        await self._call(self._stub.Finish, pb.FinishRequest, totals=totals)

    async def _call(self, method: Any, request: Any, **fields: object) -> Any:
        message = request(job=self._job, **{name: plain(each) for name, each in fields.items()})
        return await self.worker.call(method, message, SLOW)
