"""Counts by 64-bit key: how shards pool statistics without sending the things counted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from webcore.arrays import Array


class KeyCounts(NamedTuple):
    keys: Array  # uint64, distinct
    counts: Array  # int64


def summed(tallies: Sequence[KeyCounts]) -> KeyCounts:
    """All the keys, ascending, with their total counts."""
    keys = np.concatenate([np.zeros(0, np.uint64), *(tally.keys for tally in tallies)])
    counts = np.concatenate([np.zeros(0, np.int64), *(tally.counts for tally in tallies)])
    order = keys.argsort()
    keys = keys[order]
    firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
    return KeyCounts(keys[firsts], np.add.reduceat(counts[order], firsts))


def counts_of(keys: Array, ascending: KeyCounts, default: Array | int) -> Array:
    if not len(ascending.keys):
        return np.broadcast_to(default, len(keys)).astype(np.int64)
    places = ascending.keys[:-1].searchsorted(keys)
    return np.where(ascending.keys[places] == keys, ascending.counts[places], default)


def pool(tallies: Sequence[KeyCounts]) -> list[KeyCounts]:
    """Each tally again, with the same keys and the counts of all of them together."""
    totals = summed(tallies)
    return [KeyCounts(each.keys, counts_of(each.keys, totals, 0)) for each in tallies]
