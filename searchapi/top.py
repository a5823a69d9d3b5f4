"""The best scores of a snapshot, less the hidden URLs."""

import asyncio
import heapq
from itertools import islice

from searchapi.scatter_gather import ScatterGather
from searchapi.schema import Ranked, Top
from searchapi.snapshot import ServedShard
from webcore.errors import NoSnapshotError, QuadrankError
from webcore.stubs import reading_pb2 as pb
from webcore.stubs.reading_pb2_grpc import ReadingStub


async def top(scatter: ScatterGather, limit: int, offset: int, names: tuple[str, ...]) -> Top:
    served = scatter.served
    domains = served.numbers_of(names)
    lists = await asyncio.gather(
        *(_best(scatter, shard, offset + limit, domains) for shard in served.holding(domains))
    )
    merged = heapq.merge(*lists, key=lambda node: (-node.score, node.url))
    ranked = [
        Ranked(
            n.url, "document" if n.document else "page", n.score, n.title, served.domains[n.domain]
        )
        for n in islice(merged, offset, offset + limit)
    ]
    return Top(served.number, bool(scatter.lost), scatter.missing, ranked)


async def _best(
    scatter: ScatterGather, shard: ServedShard, count: int, domains: tuple[int, ...]
) -> list[pb.Node]:
    if shard.stream is None or shard in scatter.lost:
        return []
    worker = shard.stream.worker
    request = pb.TopRequest(
        ref=pb.ShardRef(snapshot=scatter.served.number, shard=shard.name),
        limit=count,
        domains=domains,
        hidden=scatter.settings.hidden,
    )
    try:
        reply = await worker.call(ReadingStub(worker.channel).Top, request, scatter.timeout())
    except QuadrankError as error:
        scatter.lost.add(shard)
        scatter.outdated |= isinstance(error, NoSnapshotError)
        return []
    return list(reply.nodes)
