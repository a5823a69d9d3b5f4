"""Triangles of an undirected graph, in bounded memory.

Every edge is pointed at its end of higher degree. A hub then has few edges leading out, so the
work is at most of the order of edges^1.5, and each triangle is met once: at the edge between its
two lower corners. Menus tie the best linked pages into a dense core, whose own triangles are
counted faster in sets of bits.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from webcore.arrays import Ints, owners_of

BLOCK_WORK = 1 << 23  # neighbours compared in one block, which bounds the block's memory
MAX_CORE = 1 << 14  # nodes, whose sets of bits take 32 MiB
_WORDS_PER_ENTRY = 2  # of 64 bits, compared in the time that one entry of a list takes
_CACHED_WORDS = 1 << 15


def count_triangles(edges: csr_array) -> Ints:
    """How many triangles have a corner at each node. `edges` is symmetric, with no diagonal."""
    size = edges.shape[0]
    degrees = np.diff(edges.indptr)
    order = np.argsort(-degrees, kind="stable")
    place = np.empty(size, np.int32)
    place[order] = np.arange(size)
    upward = edges.copy()
    upward.data = np.repeat(place, degrees) > place[edges.indices]
    upward.eliminate_zeros()
    core = order[: _core_size(upward, order)]
    corners = np.zeros(size, np.int64)
    corners[core] = _count_in_core(edges[core][:, core])
    lows, middles = owners_of(upward.indptr), upward.indices
    outside = place[lows] >= len(core)
    lows, middles = lows[outside], middles[outside]
    for block, highs in _in_common(upward, lows, middles):
        found = np.diff(highs.indptr).astype(np.int64)
        np.add.at(corners, lows[block], found)
        np.add.at(corners, middles[block], found)
        np.add.at(corners, highs.indices, 1)
    return corners


def _core_size(upward: csr_array, order: Ints) -> int:
    """How many of the best linked nodes are cheaper to compare as sets of bits than as lists."""
    lengths = np.diff(upward.indptr).astype(np.int64)
    best = order[:MAX_CORE]
    as_lists = np.cumsum(lengths[best] ** 2 + upward[best] @ lengths)
    as_bits = np.cumsum(lengths[best]) * (np.arange(len(best)) // 64 + 1)
    return int(np.argmax(np.append(0, _WORDS_PER_ENTRY * as_lists - as_bits)))


def _count_in_core(edges: csr_array) -> Ints:
    """A triangle is met on each of its edges, and so twice at each corner."""
    size, words = edges.shape[0], edges.shape[0] // 64 + 1
    firsts, seconds = owners_of(edges.indptr), edges.indices
    bits = np.zeros((size, words), np.uint64)
    np.add.at(bits, (firsts, seconds // 64), np.uint64(1) << (seconds % 64).astype(np.uint64))
    firsts, seconds = firsts[firsts < seconds], seconds[firsts < seconds]
    met, step = np.zeros(size, np.int64), _CACHED_WORDS // words
    for start in range(0, len(firsts), step):
        one, other = firsts[start : start + step], seconds[start : start + step]
        shared = np.bitwise_count(bits[one] & bits[other]).sum(axis=1, dtype=np.int64)
        np.add.at(met, one, shared)
        np.add.at(met, other, shared)
    return met // 2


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
