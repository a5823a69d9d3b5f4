"""Triangles of an undirected graph, in bounded memory.

Every edge is pointed at its end of higher degree. A hub then has few edges leading out, and no
product below pairs up the neighbours of a hub: the work is at most of the order of edges^1.5.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from webcore.arrays import Ints

BLOCK_WORK = 1 << 23  # products of two entries in one block, which bounds the block's memory


def count_triangles(edges: csr_array) -> Ints:
    """How many triangles have a corner at each node. `edges` is symmetric, with no diagonal."""
    size = edges.shape[0]
    place = np.empty(size, np.int32)
    place[np.argsort(np.diff(edges.indptr), kind="stable")] = np.arange(size)
    rows, columns = np.repeat(place, np.diff(edges.indptr)), place[edges.indices]
    rows, columns = rows[rows < columns], columns[rows < columns]
    upward = csr_array((np.ones(len(rows), np.int32), (rows, columns)), shape=edges.shape)
    corners = np.zeros(size, np.int64)
    # A triangle's corners are low, middle and high. Its edge from low to high counts the middles.
    for block, closed in _closed_paths(upward, upward):
        corners[block] += closed.sum(axis=1)
        np.add.at(corners, closed.indices, closed.data.astype(np.int64))
    # Its edge from middle to high counts the lows.
    for block, closed in _closed_paths(upward.T.tocsr(), upward):
        corners[block] += closed.sum(axis=1)
    return corners[place]


def shared_neighbours(edges: csr_array, firsts: Ints, seconds: Ints) -> Ints:
    """How many triangles stand on the edge between each of `firsts` and its second."""
    degrees = np.diff(edges.indptr).astype(np.int64)
    shared = np.zeros(len(firsts), np.int64)
    for block in _blocks(degrees[firsts] + degrees[seconds]):
        shared[block] = np.diff(edges[firsts[block]].multiply(edges[seconds[block]]).indptr)
    return shared


def _closed_paths(first_step: csr_array, upward: csr_array) -> Iterator[tuple[slice, csr_array]]:
    """For each upward edge, the number of two-step paths between its ends, by blocks of rows."""
    for block in _blocks(first_step @ np.diff(upward.indptr).astype(np.int64)):
        yield block, (first_step[block] @ upward).multiply(upward[block])


def _blocks(costs: Ints) -> Iterator[slice]:
    spent = np.cumsum(costs)
    start = 0
    while start < len(costs):
        allowed = spent[start] - costs[start] + BLOCK_WORK
        stop = max(int(np.searchsorted(spent, allowed, side="right")), start + 1)
        yield slice(start, stop)
        start = stop
