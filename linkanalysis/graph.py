"""The in-memory link graph that every analysis reads."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from webcore.arrays import Array, Floats, Ints, Mask, starts_of


@dataclass(frozen=True)
class Partition:
    """Nodes divided into named parts, such as domains or hosts."""

    names: Sequence[str]
    of_node: Ints

    @classmethod
    def by_key(cls, keys: Iterable[str]) -> Self:
        numbers: dict[str, int] = {}
        of_node = np.fromiter((numbers.setdefault(key, len(numbers)) for key in keys), np.int32)
        return cls(list(numbers), of_node)

    def totals(self, values: Array | None = None) -> Array:
        """For each part, the sum of its nodes' values, or the number of its nodes."""
        return np.bincount(self.of_node, values, len(self.names))


@dataclass(frozen=True)
class Graph:
    """Named nodes and their links. Names need not be URLs.

    Links are distinct, never lead from a node to itself, and are ordered by source, then target.
    `Graph.of` makes them so.
    """

    names: Sequence[str]
    sources: Ints
    targets: Ints
    scores: Floats | None = None
    titles: Sequence[str] | None = None
    documents: Mask | None = None
    domains: Partition | None = None

    @classmethod
    def of(cls, names: Sequence[str], sources: Ints, targets: Ints, **columns: Any) -> Self:
        sources, targets, _ = distinct_pairs(sources, targets, len(names))
        apart = sources != targets
        return cls(names, sources[apart], targets[apart], **columns)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def in_degrees(self) -> Ints:
        return np.bincount(self.targets, minlength=len(self))

    @cached_property
    def out_degrees(self) -> Ints:
        return np.bincount(self.sources, minlength=len(self))

    def keeping(self, links: Mask) -> Self:
        """The same nodes with only these links."""
        return replace(self, sources=self.sources[links], targets=self.targets[links])

    def matrix(self, dtype: type) -> csr_array:
        """A one in row `source` and column `target` for each link."""
        starts = starts_of(self.out_degrees)
        if starts[-1] <= np.iinfo(np.int32).max:
            starts = starts.astype(np.int32)
        ones: Array = np.ones(len(self.targets), dtype)
        return csr_array((ones, self.targets, starts), shape=(len(self), len(self)))


def distinct_pairs(firsts: Ints, seconds: Ints, limit: int) -> tuple[Ints, Ints, Ints]:
    """The distinct pairs in order, and how often each occurs. All `seconds` are below `limit`."""
    keys, counts = np.unique(firsts.astype(np.int64) * limit + seconds, return_counts=True)
    return (keys // limit).astype(np.int32), (keys % limit).astype(np.int32), counts


def highest(values: Array, names: Sequence[str], count: int) -> list[int]:
    """The positions of the `count` highest positive values. Ties are ordered by name."""
    found = np.flatnonzero(values > 0)
    if 0 < count < len(found):
        found = found[values[found] >= np.partition(values[found], -count)[-count]]
    return heapq.nsmallest(count, found.tolist(), key=lambda at: (-values[at], names[at]))


def distances(graph: Graph, starts: Floats, lengths: Floats | None = None) -> Floats:
    """For each node, the least sum of a node's `starts` and the lengths of the links from there.

    A link's length is 1 unless `lengths` has it. Infinity is no start, and no path.
    """
    size, first = len(graph), np.flatnonzero(np.isfinite(starts))
    weights = np.append(np.ones(len(graph.targets)) if lengths is None else lengths, starts[first])
    rows = starts_of(np.append(graph.out_degrees, len(first))).astype(np.int32)
    targets = np.append(graph.targets, first).astype(np.int32)
    with_origin = csr_array((weights, targets, rows), shape=(size + 1, size + 1))
    found: Floats = dijkstra(with_origin, indices=size)[:size]
    return found
