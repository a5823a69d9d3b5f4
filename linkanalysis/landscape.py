"""Local curvature, after Eckmann and Moses: the share of a node's neighbours that are linked."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from linkanalysis.graph import Graph
from linkanalysis.triangles import count_triangles
from webcore.arrays import Floats, Ints


@dataclass(frozen=True)
class Surface:
    """An undirected graph with each node's triangles."""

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
    """A graph seen three ways: all links, those that are returned, and those that are not."""

    graph: Graph
    full: Surface
    co_links: Surface
    one_way: Surface

    @classmethod
    def of(cls, graph: Graph) -> Self:
        links = graph.matrix(np.int8)
        directions = links + links.T
        either, both = directions > 0, directions > 1
        return cls(graph, Surface.of(either), Surface.of(both), Surface.of(either != both))
