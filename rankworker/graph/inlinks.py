"""A subgraph's links by target, laid out so that NumPy sums over them quickly.

This is a sparse matrix of ones, in sliced ELLPACK form. It multiplies about as fast as SciPy's, in
less memory, and spares every run SciPy's import.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rankworker.graph.subgraph import Subgraph
from webcore.arrays import (
    Array,
    Floats,
    Ints,
    owners_of,
    pairs,
    run_starts,
    spans,
    starts_of,
    unpair,
)

_SLICE_LINKS = 1 << 15  # so that the values gathered for a slice stay in the processor's cache
_MAX_WIDTH = 32  # with more links than this to a node, the cost for each node no longer counts
_MIN_NODES = 512  # with fewer nodes than this, the cost of one more call does


class _Slice(NamedTuple):
    """The links into consecutive nodes: a column for each, or a run that begins at `starts`."""

    nodes: slice
    sources: Ints
    starts: Ints | None

    def add_up(self, values: Array, sums: Array) -> None:
        gathered = values.take(self.sources, mode="wrap")  # the mode with no bounds check
        if self.starts is None:
            np.add.reduce(gathered, axis=0, out=sums[self.nodes])
        else:
            np.add.reduceat(gathered, self.starts, out=sums[self.nodes])


class Group(NamedTuple):
    """Consecutive nodes. Those with the same number of in-links are never in different groups."""

    nodes: slice
    slices: list[_Slice]

    def add_up(self, values: Array, sums: Array) -> Array:
        """Sums `values` over each node's in-links, into its place in `sums`. Returns that part."""
        for each in self.slices:
            each.add_up(values, sums)
        return sums[self.nodes]


class InLinks:
    """Renumbers the nodes by descending count of in-links from the shard itself.

    Every vector is in that numbering: `order` leads from it to the subgraph's, and `number` back.
    With `small_groups`, nodes of rare counts make several groups, not one.
    """

    def __init__(self, subgraph: Subgraph, small_groups: bool) -> None:
        size = len(subgraph)
        keys = pairs(subgraph.link_targets, owners_of(subgraph.link_starts))
        keys.sort()
        starts = np.searchsorted(keys, (subgraph.base + np.arange(size + 1)) << 32)
        self.degrees = degrees = np.diff(starts).astype(np.int32)  # in the subgraph's numbering
        most = degrees.max(initial=0)
        fewer = (most - degrees).astype(np.min_scalar_type(most))  # 16 bits get a radix sort
        self.order = np.argsort(fewer, kind="stable").astype(np.int32)
        self.number = numbers = np.empty(size, np.intp)
        numbers[self.order] = np.arange(size)

        exits, exit_sources = unpair(np.concatenate([keys[: starts[0]], keys[starts[-1] :]]))
        self.exit_sources = numbers.take(exit_sources)
        self._exit_of = owners_of(run_starts(exits)).astype(np.intp)

        begins, degrees = starts[self.order], degrees[self.order]
        self.groups: list[Group] = []
        for nodes, is_even in _groups(degrees, _SLICE_LINKS // 2 if small_groups else np.inf):
            slices = []
            for part in _parts(nodes, degrees):
                at: Ints
                if is_even:
                    at, runs = begins[part] + np.arange(degrees[part.start])[:, None], None
                else:
                    at, runs = spans(begins[part], degrees[part]), starts_of(degrees[part])[:-1]
                slices.append(_Slice(part, numbers.take(keys.take(at) & 0xFFFFFFFF), runs))
            self.groups.append(Group(nodes, slices))

    def add_up(self, values: Floats) -> Floats:
        sums = np.empty_like(values)
        for group in self.groups:
            group.add_up(values, sums)
        return sums

    def add_up_exits(self, values: Floats) -> Floats:
        """Sums a value for each of `exit_sources` by its target in another shard, ascending."""
        sums = np.bincount(self._exit_of, values)
        return sums.astype(np.float64, copy=False)  # it is an integer array if empty


def _groups(degrees: Ints, group_links: float) -> Iterator[tuple[slice, bool]]:
    """Divides descending `degrees`, and says of each group whether its nodes have just one."""
    first = links = 0
    for begin, end in pairwise(run_starts(degrees).tolist()):
        degree = int(degrees[begin])
        is_even = not degree or (degree <= _MAX_WIDTH and end - begin >= _MIN_NODES)
        if first < begin and (is_even or links >= group_links):
            yield slice(first, begin), False
            first, links = begin, 0
        if is_even:
            yield slice(begin, end), True
            first = end
        else:
            links += degree * (end - begin)
    if first < len(degrees):
        yield slice(first, len(degrees)), False


def _parts(nodes: slice, degrees: Ints) -> Iterator[slice]:
    before = starts_of(degrees[nodes])[:-1]
    cuts = nodes.start + run_starts(before // _SLICE_LINKS)
    return (slice(begin, end) for begin, end in pairwise(cuts.tolist()))
