"""Reading one snapshot from all of its shards, over gRPC."""

import heapq
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import islice

import numpy as np

from webcore.arrays import Array, Strings
from webcore.catalog import Manifest
from webcore.errors import WorkerLostError
from webcore.messages.graph import Node, Sources, UrlRecord
from webcore.stubs import reading_pb2 as pb
from webcore.stubs.reading_pb2_grpc import ReadingStub
from webcore.tables import GraphTable, UrlTable
from webcore.wire.client import SLOW, Worker
from webcore.wire.cluster import Cluster, Endpoints, together
from webcore.wire.convert import from_message


class ShardReader:
    """Fetches one shard's stored columns, which webcore/tables.py describes."""

    def __init__(self, worker: Worker, snapshot: int, name: str) -> None:
        self.worker = worker
        self.stub = ReadingStub(worker.channel)
        self.ref = pb.ShardRef(snapshot=snapshot, shard=name)

    async def url_table(self, *columns: str) -> UrlTable:
        """The URL table, with only these columns."""
        table = UrlTable.__new__(UrlTable)
        for name in columns:
            data: Array | Strings = (values := await self._column(UrlTable.FILE, name))
            if name in UrlTable.TEXT:
                data = Strings(values, await self._column(UrlTable.FILE, f"{name}.starts"))
            setattr(table, name, data)
        return table

    async def graph_table(self, *columns: str) -> GraphTable:
        """The graph table, with only these columns."""
        table = GraphTable.__new__(GraphTable)
        for name in columns:
            setattr(table, name, await self._column(GraphTable.FILE, name))
        return table

    async def _column(self, file: str, name: str) -> Array:
        request = pb.ColumnRequest(ref=self.ref, file=file, column=name)
        data, dtype = bytearray(), "u1"
        with self.worker.translating_errors():
            async for piece in self.stub.Column(
                request, timeout=SLOW, metadata=self.worker.metadata
            ):
                data += piece.data
                dtype = piece.dtype
        return np.frombuffer(data, dtype)


class SnapshotReader:
    """Unlike a search, a read is never partial: it fails if any shard is missing."""

    def __init__(self, cluster: Cluster, manifest: Manifest) -> None:
        self.manifest = manifest
        self.changes = cluster.changes.values()
        self.shards = []
        for shard, worker in zip(manifest.corpus.shards, cluster.hosts(manifest), strict=True):
            if worker is None:
                causes = "".join(f"; {error}" for error in cluster.down.values())
                raise WorkerLostError(
                    f"no worker has shard {shard.name} of snapshot {manifest.number}{causes}"
                )
            self.shards.append(ShardReader(worker, manifest.number, shard.name))

    async def top(self, limit: int) -> list[Node]:
        replies = await together(
            s.worker.call(s.stub.Top, pb.TopRequest(ref=s.ref, limit=limit), SLOW)
            for s in self.shards
        )
        best = heapq.merge(*(each.nodes for each in replies), key=lambda n: (-n.score, n.url))
        return [from_message(node, Node) for node in islice(best, limit)]

    async def lookup(self, url: str) -> UrlRecord:
        replies = await together(
            s.worker.call(s.stub.Lookup, pb.LookupRequest(ref=s.ref, url=url)) for s in self.shards
        )
        return from_message(
            max(replies, key=lambda each: (bool(each.outcome), each.seen)), UrlRecord
        )

    async def sources(self, target: Node | str, limit: int) -> Sources:
        """The pages that link to a node, or to a URL that is none."""

        async def ask(shard: ShardReader) -> Sources:
            request = pb.SourcesRequest(ref=shard.ref, limit=limit)
            if isinstance(target, Node):
                request.node = target.number
            else:
                request.url = target
            return from_message(await shard.worker.call(shard.stub.Sources, request), Sources)

        parts = await together(map(ask, self.shards))
        strong = (node for part in parts for node in part.strongest)
        shallow = (part.shallowest for part in parts if part.shallowest)
        return Sources(
            sum(part.count for part in parts),
            sorted(strong, key=lambda n: (-n.score / max(n.out_degree, 1), n.url))[:limit],
            min(shallow, key=lambda n: (n.depth, -n.score, n.url), default=None),
        )

    async def rank_of(self, node: Node) -> int:
        replies = await together(
            s.worker.call(s.stub.Ahead, pb.AheadRequest(ref=s.ref, score=node.score, url=node.url))
            for s in self.shards
        )
        return 1 + sum(reply.nodes for reply in replies)


async def reader_of_new(cluster: Cluster, manifest: Manifest) -> SnapshotReader:
    """For a snapshot that was made after the cluster's last survey."""
    await cluster.survey()
    return SnapshotReader(cluster, manifest)


@asynccontextmanager
async def reading(
    endpoints: Endpoints, snapshot: int | str | None
) -> AsyncIterator[SnapshotReader]:
    """The snapshot with this number or label, or the published one."""
    async with Cluster(endpoints) as cluster:
        await cluster.survey()
        yield SnapshotReader(cluster, cluster.catalog.snapshot(snapshot))
