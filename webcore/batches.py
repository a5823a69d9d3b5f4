"""What was read from files, divided among the shards in batches of bounded size."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import Raw, msgpack

from webcore.messages.importing import Capture, LinkBatch, shard_of

BATCH_BYTES = 2 << 20


class ShardBatch(NamedTuple):
    shard: int
    content: LinkBatch | bytes  # the bytes are a list of captures, as MessagePack
    size: int  # in links, or in captures


def link_batches(batches: Iterable[LinkBatch], shards: int) -> Iterator[ShardBatch]:
    """A link goes where its source belongs. The owner of its target hears of that name later."""
    for batch in batches:
        parts = divided(batch, partial(shard_of, shards=shards)) if shards > 1 else [(0, batch)]
        yield from (ShardBatch(shard, part, len(part.sources)) for shard, part in parts)


def divided(batch: LinkBatch, owner_of: Callable[[str], int]) -> Iterator[tuple[int, LinkBatch]]:
    """By the owners of the links' sources, and of the names that have no link."""
    alone = np.ones(len(batch.names), np.bool_)
    alone[batch.sources] = alone[batch.targets] = False
    loops = np.flatnonzero(alone)  # a link to itself is no link, but keeps the name
    ends = np.stack([np.append(batch.sources, loops), np.append(batch.targets, loops)])
    sources, source_of = np.unique(ends[0], return_inverse=True)
    owners = np.array([owner_of(batch.names[n]) for n in sources.tolist()], np.int64)[source_of]
    order = np.argsort(owners, kind="stable")
    distinct, firsts = np.unique(owners[order], return_index=True)
    for owner, links in zip(distinct.tolist(), np.split(order, firsts)[1:], strict=True):
        used, renumbered = np.unique(ends[:, links], return_inverse=True)
        names = [batch.names[n] for n in used.tolist()]
        yield owner, LinkBatch(names, *renumbered.reshape(2, -1).astype(np.int32))


def capture_batches(captures: Iterable[Capture], shards: int) -> Iterator[ShardBatch]:
    waiting: list[list[Raw]] = [[] for _ in range(shards)]
    sizes = [0] * shards
    for capture in captures:
        shard, packed = shard_of(capture.visit.url, shards), msgpack.encode(capture)
        waiting[shard].append(Raw(packed))
        sizes[shard] += len(packed)
        if sizes[shard] >= BATCH_BYTES:
            yield ShardBatch(shard, msgpack.encode(waiting[shard]), len(waiting[shard]))
            waiting[shard], sizes[shard] = [], 0
    for shard, rest in enumerate(waiting):
        if rest:
            yield ShardBatch(shard, msgpack.encode(rest), len(rest))
