"""Kleinberg's hubs and authorities."""

import numpy as np
from msgspec import Struct

from linkanalysis.graph import Graph, highest
from webcore.arrays import Floats

MAX_ROUNDS = 1000
TOLERANCE = 1e-10  # the L1 change of the hub scores in one round
_DECIMALS = 9  # scores are rounded, so that equal pages tie and vanishing ones are not listed


class Scored(Struct, frozen=True):
    url: str
    score: float


class Hits(Struct, frozen=True):
    links: int
    rounds: int
    converged: bool
    authorities: list[Scored]
    hubs: list[Scored]


def analyze_hits(graph: Graph, top: int) -> Hits:
    """Each kind of score sums to 1. The uniform start decides between equally strong regions."""
    links = graph.matrix(np.float64)
    hubs: Floats = np.ones(len(graph)) / max(len(graph), 1)
    authorities: Floats = np.zeros(len(graph))
    rounds, converged = 0, links.nnz == 0
    while not converged and rounds < MAX_ROUNDS:
        authorities = links.T @ hubs
        authorities /= authorities.sum()
        before, hubs = hubs, links @ authorities
        hubs /= hubs.sum()
        rounds, converged = rounds + 1, bool(np.abs(hubs - before).sum() < TOLERANCE)

    def best(scores: Floats) -> list[Scored]:
        rounded = scores.round(_DECIMALS)
        found = highest(rounded, graph.names, top)
        return [Scored(graph.names[node], float(rounded[node])) for node in found]

    return Hits(links.nnz, rounds, converged, best(authorities), best(hubs) if rounds else [])
