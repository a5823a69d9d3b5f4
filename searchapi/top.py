"""The best scores of a snapshot, less the hidden URLs."""

import asyncio
import heapq
from itertools import islice

from searchapi.scatter_gather import Reply, ScatterGather
from searchapi.schema import Ranked, Top
from searchapi.snapshot import ServedShard
from searchapi.stream import SearchStream
from webcore.errors import NoSnapshotError, QuadrankError
from webcore.messages.search import ShardFailure
from webcore.stubs import reading_pb2 as pb
from webcore.stubs.reading_pb2_grpc import ReadingStub
from webcore.wire.client import Worker


async def top(scatter: ScatterGather, limit: int, offset: int, names: tuple[str, ...]) -> Top:
    served = scatter.served
    domains = served.numbers_of(names)

    def send(stream: SearchStream, shards: list[ServedShard]) -> Reply:
        requests = (
            pb.TopRequest(
                ref=pb.ShardRef(snapshot=served.number, shard=shard.name),
                limit=offset + limit,
                domains=domains,
                hidden=scatter.settings.hidden,
            )
            for shard in shards
        )
        return asyncio.gather(*(_best(stream.worker, each, scatter.timeout()) for each in requests))

    found = await scatter.gather(served.holding(domains), send, pb.Nodes)
    merged = heapq.merge(
        *(each.nodes for each in found.values()), key=lambda node: (-node.score, node.url)
    )
    ranked = [
        Ranked(
            n.url, "document" if n.document else "page", n.score, n.title, served.domains[n.domain]
        )
        for n in islice(merged, offset, offset + limit)
    ]
    return Top(served.number, bool(scatter.lost), scatter.missing, ranked)


async def _best(worker: Worker, request: pb.TopRequest, seconds: float) -> pb.Nodes | ShardFailure:
    try:
        return await worker.call(ReadingStub(worker.channel).Top, request, seconds)
    except QuadrankError as error:
        return ShardFailure(str(error), gone=isinstance(error, NoSnapshotError))
