"""Parcels for the rank workers, made on the Dask workers."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from daskjobs.shares import Shares
from webcore.parcels import Parcel

Packer = Callable[[Iterable[Any], int], Iterable[Parcel]]


def parcels_from(source: Shares, pack: Packer, shards: int) -> Iterator[Parcel]:
    """Only one share's parcels are in this process at a time."""
    every = []
    tasks = source.tasks(_parcels, pack=pack, shards=shards)
    for losses, parcels in source.session.stream("reading", tasks):
        every.append(losses)
        yield from parcels
    source.note(every)


def _parcels(content: Iterable[Any], pack: Packer, shards: int) -> list[Parcel]:
    return list(pack(content, shards))
