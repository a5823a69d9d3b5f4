"""Each node's valence, triangles and curvature, after Eckmann and Moses.

A node's valence is its number of neighbours, its curvature is the local clustering coefficient,
and a co-link is a reciprocal link.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from linkanalysis.graph import Graph
from linkanalysis.triangles import count_triangles
from webcore.arrays import Floats, Ints


@dataclass(frozen=True)
class LocalCurvature:
    """An undirected graph with each node's valence, triangles and curvature."""

    edges: csr_array
    valences: Ints
    triangles: Ints
    curvatures: Floats  # 0 for a node with fewer than two neighbours

    @classmethod
    def of(cls, edges: csr_array) -> Self:
        valences, triangles = np.diff(edges.indptr).astype(np.int64), count_triangles(edges)
        curvatures = 2 * triangles / np.maximum(valences * (valences - 1), 1)
        return cls(edges, valences, triangles, curvatures)

    def neighbours(self, node: int) -> Ints:
        found: Ints = self.edges.indices[self.edges.indptr[node] : self.edges.indptr[node + 1]]
        return found


@dataclass(frozen=True)
class Landscape:
    """The curvature of a graph's nodes over all links, co-links alone, and one-way links alone."""

    graph: Graph
    full: LocalCurvature
    co_links: LocalCurvature
    one_way: LocalCurvature

    @classmethod
    def of(cls, graph: Graph) -> Self:
        links = graph.matrix(np.int8)
        directions = links + links.T
        either, both = directions > 0, directions > 1
        return cls(graph, *map(LocalCurvature.of, (either, both, either != both)))

    @property
    def views(self) -> tuple[LocalCurvature, LocalCurvature, LocalCurvature]:
        return self.full, self.co_links, self.one_way
