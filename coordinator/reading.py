"""Reading one snapshot from all of its shards, over gRPC."""

import heapq
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import islice
from typing import Any

import numpy as np

from webcore.arrays import Array, Strings
from webcore.catalog import Manifest
from webcore.errors import UsageError, WorkerLostError
from webcore.messages.graph import Node, Sources, UrlRecord
from webcore.stubs import reading_pb2 as pb
from webcore.stubs.reading_pb2_grpc import ReadingStub
from webcore.tables import GraphTable, UrlTable
from webcore.wire.client import QUICK, SLOW, Worker
from webcore.wire.cluster import Cluster, Endpoints, on_any_copy, together
from webcore.wire.convert import from_message


class ShardReader:
    """Fetches one shard's stored columns, which webcore/tables.py describes."""

    def __init__(self, copies: Sequence[Worker], snapshot: int, name: str) -> None:
        self._copies = copies
        self.ref = pb.ShardRef(snapshot=snapshot, shard=name)

    async def call(self, method: str, request: object, deadline: float = QUICK) -> Any:
        """A unary method of the Reading service."""
        return await on_any_copy(
            self._copies,
            lambda w: w.call(getattr(ReadingStub(w.channel), method), request, deadline),
        )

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

    async def ragged(self, starts: str, values: str) -> tuple[Array, Array] | None:
        """Two columns of the URL table, or None if they are empty, or missing as in format 1."""
        with suppress(UsageError):
            if len(begins := await self._column(UrlTable.FILE, starts)):
                return begins, await self._column(UrlTable.FILE, values)
        return None

    async def _column(self, file: str, name: str) -> Array:
        request = pb.ColumnRequest(ref=self.ref, file=file, column=name)

        async def read(worker: Worker) -> Array:
            data, dtype, stub = bytearray(), "u1", ReadingStub(worker.channel)
            with worker.translating_errors():
                async for piece in stub.Column(request, timeout=SLOW, metadata=worker.metadata):
                    data += piece.data
                    dtype = piece.dtype
            return np.frombuffer(data, dtype)

        return await on_any_copy(self._copies, read)


class SnapshotReader:
    """Unlike a search, a read is never partial: it fails if any shard is missing."""

    def __init__(self, cluster: Cluster, manifest: Manifest) -> None:
        self.manifest = manifest
        self.changes = cluster.changes.values()
        self.shards = []
        for shard, copies in zip(manifest.corpus.shards, cluster.copies(manifest), strict=True):
            if not copies:
                causes = "".join(f"; {error}" for error in cluster.down.values())
                raise WorkerLostError(
                    f"no worker has shard {shard.name} of snapshot {manifest.number}{causes}"
                )
            self.shards.append(ShardReader(copies, manifest.number, shard.name))

    async def top(self, limit: int) -> list[Node]:
        replies = await together(
            s.call("Top", pb.TopRequest(ref=s.ref, limit=limit), SLOW) for s in self.shards
        )
        best = heapq.merge(*(each.nodes for each in replies), key=lambda n: (-n.score, n.url))
        return [from_message(node, Node) for node in islice(best, limit)]

    async def lookup(self, url: str) -> UrlRecord:
        replies = await together(
            s.call("Lookup", pb.LookupRequest(ref=s.ref, url=url)) for s in self.shards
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
            return from_message(await shard.call("Sources", request), Sources)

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
            s.call("Ahead", pb.AheadRequest(ref=s.ref, score=node.score, url=node.url))
            for s in self.shards
        )
        return 1 + sum(int(reply.nodes) for reply in replies)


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
