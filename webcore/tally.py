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


class Pool:
    """Sums tallies as they arrive, so that few are held at a time."""

    def __init__(self) -> None:
        self._totals, self._waiting, self._waiting_keys = summed([]), list[KeyCounts](), 0

    def add(self, tally: KeyCounts) -> None:
        self._waiting.append(tally)
        self._waiting_keys += len(tally.keys)
        if self._waiting_keys > len(self._totals.keys) / 8:  # a merge copies the totals
            self._merge()

    def totals_of(self, keys: Array) -> KeyCounts:
        if self._waiting:
            self._merge()
        return KeyCounts(keys, counts_of(keys, self._totals, 0))

    def _merge(self) -> None:
        new, (keys, counts) = summed(self._waiting), self._totals
        self._waiting, self._waiting_keys = [], 0
        places = keys.searchsorted(new.keys)
        is_known = places != keys.searchsorted(new.keys, "right")
        counts[places[is_known]] += new.counts[is_known]
        places, new = places[~is_known], KeyCounts(new.keys[~is_known], new.counts[~is_known])
        self._totals = KeyCounts(
            np.insert(keys, places, new.keys), np.insert(counts, places, new.counts)
        )


def pool(tallies: Sequence[KeyCounts]) -> list[KeyCounts]:
    """Each tally again, with the same keys and the counts of all of them together."""
    together = Pool()
    for tally in tallies:
        together.add(tally)
    return [together.totals_of(tally.keys) for tally in tallies]
