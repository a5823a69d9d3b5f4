"""The gRPC client of one shard's Building service."""

import asyncio

import msgspec

from webcore.arrays import Floats, Strings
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
from webcore.stubs.building_pb2_grpc import BuildingStub
from webcore.tally import KeyCounts
from webcore.wire.client import SLOW, Worker
from webcore.wire.convert import from_fields
from webcore.wire.streaming import Fields, from_chunks, reply_kind, request_kind, to_chunks


class RemoteShard:
    """Every call is streamed, since most carry something that grows with the shard.

    `cores` counts those of the worker's machine. Hold one for a step that takes much memory.
    """

    def __init__(
        self, worker: Worker, cores: asyncio.Semaphore, lease: str, snapshot: int, name: str
    ) -> None:
        self.worker, self.cores = worker, cores
        self._job = {"lease": lease, "snapshot": snapshot, "shard": name}
        self._stub = BuildingStub(worker.channel)

    async def open(self, crawl: int, index_megabytes: int = 0, compact: bool = False) -> Boundary:
        fields = {"crawl": crawl, "index_megabytes": index_megabytes, "compact": compact}
        return from_fields(await self._call("Open", **fields), Boundary)

    async def resolve(self, urls: Strings) -> Destinations:
        return from_fields(await self._call("Resolve", urls=urls), Destinations)

    async def connect(self, base: int, boundary: Destinations) -> Connected:
        return from_fields(await self._call("Connect", base=base, boundary=boundary), Connected)

    async def start(
        self, entrances: BoundaryNodes, nodes: int, damping: float, sweeps: list[int]
    ) -> Flow:
        fields = {"ports": entrances, "nodes": nodes, "damping": damping, "sweeps": sweeps}
        return from_fields(await self._call("Start", **fields), Flow)

    async def step(self, inputs: list[StepInput]) -> list[StepResult]:
        reply = await self._call("Step", moves=inputs)
        return [from_fields(result, StepResult) for result in reply["strides"]]

    async def settle(self, weights: Floats) -> float:
        return float((await self._call("Settle", weights=weights))["value"])

    async def round(self, total: float) -> Flow:
        return from_fields(await self._call("Round", total=total), Flow)

    async def measure(self, inflow: Flow) -> float:
        return float((await self._call("Measure", inflow=inflow))["value"])

    async def count_blocks(self) -> KeyCounts:
        return from_fields(await self._send("CountBlocks", self._job), KeyCounts)

    async def write(
        self, anchors: Anchors, stop_words: tuple[str, ...] | None, blocks: KeyCounts | None
    ) -> KeyCounts:
        words = msgspec.json.encode(stop_words)
        reply = await self._call("Write", anchors=anchors, stop_words=words, blocks=blocks)
        return from_fields(reply, KeyCounts)

    async def finish(self, totals: KeyCounts) -> None:
        await self._call("Finish", totals=totals)

    async def _call(self, method: str, **fields: object) -> Fields:
        return await self._send(method, {"job": self._job, **fields})

    async def _send(self, method: str, request: object) -> Fields:
        chunks = to_chunks(method, request_kind(method), request)
        with self.worker.translating_errors():
            reply = self._stub.Streamed(chunks, timeout=SLOW, metadata=self.worker.metadata)
            _, fields = await from_chunks(reply, reply_kind)
        return fields
