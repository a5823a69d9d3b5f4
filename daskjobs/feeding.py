"""Parcels for the rank workers, made on the Dask workers."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from daskjobs.shares import Shares
from webcore.batches import ShardBatch

Packer = Callable[[Iterable[Any], int], Iterable[ShardBatch]]


def parcels_from(source: Shares, pack: Packer, shards: int) -> Iterator[ShardBatch]:
    """Only one share's parcels are in this process at a time."""
    every = []
    tasks = source.tasks(_parcels, pack=pack, shards=shards)
    for losses, parcels in source.session.stream("reading", tasks):
        every.append(losses)
        yield from parcels
    source.note(every)


def _parcels(content: Iterable[Any], pack: Packer, shards: int) -> list[ShardBatch]:
    return list(pack(content, shards))
