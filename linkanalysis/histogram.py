"""How often each degree occurs: all that a fit needs, however large the graph."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from webcore.arrays import Ints


@dataclass(frozen=True)
class Histogram:
    """Distinct values in ascending order, each with a positive count."""

    values: Ints
    counts: Ints

    @classmethod
    def of(cls, samples: Ints) -> Self:
        values, counts = np.unique(samples, return_counts=True)
        return cls(values.astype(np.int64), counts)

    @classmethod
    def pooled(cls, parts: Iterable[Self]) -> Self:
        """The histogram of all the parts' samples together."""
        every = [cls.of(np.zeros(0, np.int64)), *parts]
        values, place = np.unique(np.concatenate([p.values for p in every]), return_inverse=True)
        counts = np.zeros(len(values), np.int64)
        np.add.at(counts, place, np.concatenate([part.counts for part in every]))
        return cls(values[counts > 0], counts[counts > 0])

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    @property
    def total(self) -> int:
        return int(self.values @ self.counts)

    @property
    def ranks(self) -> Ints:
        """For each value, how many samples are at least as large."""
        return np.cumsum(self.counts[::-1])[::-1]

    def at_least(self, least: int) -> Self:
        start = np.searchsorted(self.values, least)
        return type(self)(self.values[start:], self.counts[start:])
