"""Triangles of an undirected graph, in bounded memory.

Every edge is pointed at its end of higher degree. A hub then has few edges leading out, so the
work is at most of the order of edges^1.5, and each triangle is met once: at the edge between its
two lower corners.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from webcore.arrays import Ints, owners_of

BLOCK_WORK = 1 << 23  # neighbours compared in one block, which bounds the block's memory


def count_triangles(edges: csr_array) -> Ints:
    """How many triangles have a corner at each node. `edges` is symmetric, with no diagonal."""
    size = edges.shape[0]
    degrees = np.diff(edges.indptr)
    place = np.empty(size, np.int32)
    place[np.argsort(degrees, kind="stable")] = np.arange(size)
    upward = edges.copy()
    upward.data = np.repeat(place, degrees) < place[edges.indices]
    upward.eliminate_zeros()
    lows, middles = owners_of(upward.indptr), upward.indices
    corners = np.zeros(size, np.int64)
    for block, highs in _in_common(upward, lows, middles):
        found = np.diff(highs.indptr).astype(np.int64)
        np.add.at(corners, lows[block], found)
        np.add.at(corners, middles[block], found)
        corners += np.bincount(highs.indices, minlength=size)
    return corners


def shared_neighbours(edges: csr_array, firsts: Ints, seconds: Ints) -> Ints:
    """How many triangles stand on the edge between each of `firsts` and its second."""
    shared = np.zeros(len(firsts), np.int64)
    for block, common in _in_common(edges, firsts, seconds):
        shared[block] = np.diff(common.indptr)
    return shared


def _in_common(edges: csr_array, firsts: Ints, seconds: Ints) -> Iterator[tuple[slice, csr_array]]:
    """Block by block, a row for each pair that holds the columns that both of its rows have."""
    lengths = np.diff(edges.indptr)
    costs = lengths[firsts] + lengths[seconds]
    spent = np.cumsum(costs, dtype=np.int64)
    start = 0
    while start < len(costs):
        allowed = spent[start] - costs[start] + BLOCK_WORK
        block = slice(start, max(int(np.searchsorted(spent, allowed, side="right")), start + 1))
        yield block, edges[firsts[block]].multiply(edges[seconds[block]])
        start = block.stop
