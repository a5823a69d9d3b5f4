"""What was read from files, divided among the shards in batches of bounded size."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Raw, msgpack

from webcore.import_talk import Capture, LinkBatch, shard_of

PARCEL_BYTES = 2 << 20


class Parcel(NamedTuple):
    shard: int
    content: LinkBatch | bytes  # the bytes are a list of captures, as MessagePack
    size: int  # in links, or in captures


def link_parcels(batches: Iterable[LinkBatch], shards: int) -> Iterator[Parcel]:
    """A link goes where its source belongs. The owner of its target hears of that name later."""
    for batch in batches:
        if shards == 1:
            yield Parcel(0, batch, len(batch.sources))
            continue
        routed = np.ones(len(batch.names), np.bool_)
        routed[batch.targets] = False
        routed[batch.sources] = True
        owners = np.full(len(batch.names), -1)
        owners[routed] = [shard_of(batch.names[n], shards) for n in np.flatnonzero(routed).tolist()]
        for shard in np.unique(owners[routed]).tolist():
            named = owners == shard
            links = named[batch.sources]
            named[batch.targets[links]] = True
            renumbered = np.cumsum(named, dtype=np.int32) - 1
            names = [batch.names[n] for n in np.flatnonzero(named).tolist()]
            ends = renumbered[batch.sources[links]], renumbered[batch.targets[links]]
            yield Parcel(shard, LinkBatch(names, *ends), len(ends[0]))


def capture_parcels(captures: Iterable[Capture], shards: int) -> Iterator[Parcel]:
    waiting: list[list[Raw]] = [[] for _ in range(shards)]
    sizes = [0] * shards
    for capture in captures:
        shard, packed = shard_of(capture.visit.url, shards), msgpack.encode(capture)
        waiting[shard].append(Raw(packed))
        sizes[shard] += len(packed)
        if sizes[shard] >= PARCEL_BYTES:
            yield Parcel(shard, msgpack.encode(waiting[shard]), len(waiting[shard]))
            waiting[shard], sizes[shard] = [], 0
    for shard, rest in enumerate(waiting):
        if rest:
            yield Parcel(shard, msgpack.encode(rest), len(rest))
