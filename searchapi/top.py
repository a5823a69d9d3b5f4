"""The best scores of a snapshot, less the hidden URLs."""

import asyncio
import heapq
from itertools import islice

from searchapi.answers import Ranked, Top
from searchapi.edition import Shard
from searchapi.inquiry import Inquiry
from webcore.errors import NoSnapshotError, QuadrankError
from webcore.stubs import reading_pb2 as pb
from webcore.stubs.reading_pb2_grpc import ReadingStub


async def top(inquiry: Inquiry, limit: int, offset: int, names: tuple[str, ...]) -> Top:
    edition = inquiry.edition
    domains = edition.numbers_of(names)
    lists = await asyncio.gather(
        *(_best(inquiry, shard, offset + limit, domains) for shard in edition.holding(domains))
    )
    merged = heapq.merge(*lists, key=lambda node: (-node.score, node.url))
    ranked = [
        Ranked(
            n.url, "document" if n.document else "page", n.score, n.title, edition.domains[n.domain]
        )
        for n in islice(merged, offset, offset + limit)
    ]
    return Top(edition.number, bool(inquiry.lost), inquiry.missing, ranked)


async def _best(
    inquiry: Inquiry, shard: Shard, count: int, domains: tuple[int, ...]
) -> list[pb.Node]:
    if shard.line is None or shard in inquiry.lost:
        return []
    worker = shard.line.worker
    request = pb.TopRequest(
        ref=pb.ShardRef(snapshot=inquiry.edition.number, shard=shard.name),
        limit=count,
        domains=domains,
        hidden=inquiry.settings.hidden,
    )
    try:
        reply = await worker.call(ReadingStub(worker.channel).Top, request, inquiry.patience())
    except QuadrankError as error:
        inquiry.lost.add(shard)
        inquiry.outdated |= isinstance(error, NoSnapshotError)
        return []
    return list(reply.nodes)
