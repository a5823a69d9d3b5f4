"""The best scores of a snapshot, less the hidden URLs."""

import heapq
from itertools import islice

from searchapi.scatter_gather import ScatterGather
from searchapi.schema import Ranked, Top
from webcore.stubs import reading_pb2 as pb


async def top(scatter: ScatterGather, limit: int, offset: int, names: tuple[str, ...]) -> Top:
    served = scatter.served
    domains = served.numbers_of(names)

    def request(ref: pb.ShardRef) -> pb.TopRequest:
        hidden = scatter.settings.hidden
        return pb.TopRequest(ref=ref, limit=offset + limit, domains=domains, hidden=hidden)

    found = await scatter.read(served.holding(domains), "Top", request, pb.Nodes)
    merged = heapq.merge(*(each.nodes for each in found), key=lambda node: (-node.score, node.url))
    ranked = [
        Ranked(
            n.url, "document" if n.document else "page", n.score, n.title, served.domains[n.domain]
        )
        for n in islice(merged, offset, offset + limit)
    ]
    return Top(served.number, bool(scatter.lost), scatter.missing, ranked)
