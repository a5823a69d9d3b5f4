"""How score passes between domains along their links."""

import numpy as np
from msgspec import Struct
from scipy.sparse import coo_array

from linkanalysis.graph import Graph
from linkanalysis.sites import domains_of
from webcore.arrays import Floats


class Balance(Struct, frozen=True):
    domain: str
    nodes: int
    score: float
    kept: float  # passed along its own links
    received: float
    given: float


class Stream(Struct, frozen=True):
    source: str
    target: str
    links: int
    score: float


class Flow(Struct, frozen=True):
    """The score that links carry in one step of the ranking. The largest are first."""

    domains: list[Balance]
    between: list[Stream]


def link_shares(graph: Graph, damping: float) -> Floats:
    """For each node, the score that each of its links carries."""
    assert graph.scores is not None
    return damping * graph.scores / np.maximum(graph.out_degrees, 1)


def score_flow(graph: Graph, damping: float) -> Flow:
    sites = domains_of(graph)
    count = len(sites.names)
    ends = sites.of_node[graph.sources], sites.of_node[graph.targets]
    carried, links = (
        coo_array((weights, ends), shape=(count, count)).tocsr().tocoo()
        for weights in (
            link_shares(graph, damping)[graph.sources],
            np.ones(len(graph.sources), int),
        )
    )
    apart = links.row != links.col
    sources, targets, scores = links.row[apart], links.col[apart], carried.data[apart]
    balances = map(
        Balance,
        sites.names,
        sites.totals().tolist(),
        sites.totals(graph.scores).tolist(),
        carried.diagonal().tolist(),
        np.bincount(targets, scores, count).tolist(),
        np.bincount(sources, scores, count).tolist(),
    )
    streams = map(
        Stream,
        map(sites.names.__getitem__, sources.tolist()),
        map(sites.names.__getitem__, targets.tolist()),
        links.data[apart].tolist(),
        scores.tolist(),
    )
    return Flow(
        sorted(balances, key=lambda each: (-each.score, each.domain)),
        sorted(streams, key=lambda each: (-each.score, each.source, each.target)),
    )
