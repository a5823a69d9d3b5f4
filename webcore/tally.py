"""Counts by 64-bit key: how shards pool statistics without sending the things counted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from webcore.arrays import Array


class KeyCounts(NamedTuple):
    keys: Array  # uint64, distinct
    counts: Array  # int64


def pool(tallies: Sequence[KeyCounts]) -> list[KeyCounts]:
    """Each tally again, with the same keys and the counts of all of them together."""
    keys = np.unique(np.concatenate([tally.keys for tally in tallies]))
    places = [np.searchsorted(keys, tally.keys) for tally in tallies]
    totals = np.zeros(len(keys), np.int64)
    for tally, place in zip(tallies, places, strict=True):
        totals[place] += tally.counts
    return [KeyCounts(t.keys, totals[place]) for t, place in zip(tallies, places, strict=True)]
