"""The PageRank formula, as one shard sees it."""

import numpy as np
from scipy.sparse import csc_array

from rankworker.graph.subgraph import Subgraph
from webcore.arrays import Floats, Ints
from webcore.messages.ranking import Flow

SIGNIFICANT_DIGITS = 11


class Formula:
    """An inflow has a share for each of `entrances`, and the score of all shards' dead ends."""

    def __init__(self, subgraph: Subgraph, entrances: Ints, nodes: int, damping: float) -> None:
        self.size, self.nodes, self.damping = len(subgraph), nodes, damping
        out_degrees = np.diff(subgraph.link_starts)
        self._dead_ends = np.flatnonzero(out_degrees == 0)
        self._entrances = entrances - subgraph.base

        inside = subgraph.owns(subgraph.link_targets)
        exits, exit_of = np.unique(subgraph.link_targets[~inside], return_inverse=True)
        rows = subgraph.link_targets - np.int32(subgraph.base)
        rows[~inside] = self.size + exit_of
        shares = np.repeat(1 / np.maximum(out_degrees, 1), out_degrees)
        starts = subgraph.link_starts.astype(np.int32 if len(rows) < 2**31 else np.int64)
        matrix = csc_array((shares, rows, starts), (self.size + len(exits), self.size)).tocsr()
        self._inner, self._outer = matrix[: self.size], matrix[self.size :]

    def uniform(self) -> Floats:
        return np.full(self.size, 1 / self.nodes)

    def dead(self, scores: Floats) -> float:
        return float(scores[self._dead_ends].sum())

    def outflow(self, scores: Floats) -> Flow:
        return Flow(self._outer @ scores, self.dead(scores))

    def apply(self, scores: Floats, inflow: Flow) -> Floats:
        if self.nodes == 1:
            return self.uniform()
        others = self.nodes - 1
        result: Floats = self._inner @ scores
        result[self._entrances] += inflow.shares
        result[self._dead_ends] -= scores[self._dead_ends] / others
        result *= self.damping
        result += (1 - self.damping) / self.nodes + self.damping * inflow.dead / others
        return result


def rounded(scores: Floats) -> Floats:
    """Each score as the float nearest to its first SIGNIFICANT_DIGITS digits."""
    tiny = scores < 1e-11  # for these, the power of ten below would not be exact
    exponents = np.floor(np.log10(np.where(tiny, 1, scores)))
    scale = 10.0 ** (SIGNIFICANT_DIGITS - 1 - exponents)
    result: Floats = np.rint(scores * scale) / scale
    result[tiny] = [float(f"{score:.{SIGNIFICANT_DIGITS}g}") for score in scores[tiny]]
    return result
