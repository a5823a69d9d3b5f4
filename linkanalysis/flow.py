"""How score passes between domains along their links."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from msgspec import Struct
from scipy.sparse import coo_array

from linkanalysis.graph import Graph
from linkanalysis.sites import domains_of

MAX_PAIRS = 10_000  # an import can have millions


class DomainBalance(Struct, frozen=True):
    domain: str
    nodes: int
    score: float
    kept: float  # passed along its own links
    received: float
    given: float


class PairFlow(Struct, frozen=True):
    source: str
    target: str
    links: int
    score: float


class DomainFlow(Struct, frozen=True):
    """The score that links carry in one step of the ranking. The largest are first."""

    domains: list[DomainBalance]
    between: list[PairFlow]
    pairs: int  # of which `between` has the largest


def score_flow(graph: Graph, damping: float, only: Sequence[int] = ()) -> DomainFlow:
    """`only` numbers the domains of interest."""
    assert graph.scores is not None
    per_link = damping * graph.scores / np.maximum(graph.out_degrees, 1)
    sites = domains_of(graph)
    count = len(sites.names)
    ends = sites.of_node[graph.sources], sites.of_node[graph.targets]
    carried, links = (
        coo_array((weights, ends), shape=(count, count)).tocsr().tocoo()
        for weights in (per_link[graph.sources], np.ones(len(graph.sources), int))
    )
    apart = links.row != links.col
    sources, targets, scores = links.row[apart], links.col[apart], carried.data[apart]
    balances = map(
        DomainBalance,
        sites.names,
        sites.totals().tolist(),
        sites.totals(graph.scores).tolist(),
        carried.diagonal().tolist(),
        np.bincount(targets, scores, count).tolist(),
        np.bincount(sources, scores, count).tolist(),
    )
    wanted = np.isin(np.arange(count), only) if only else np.ones(count, np.bool_)
    pairs = np.flatnonzero(wanted[sources] | wanted[targets])
    place = np.argsort(sorted(range(count), key=sites.names.__getitem__))
    order = np.lexsort((place[targets[pairs]], place[sources[pairs]], -scores[pairs]))
    largest = pairs[order[:MAX_PAIRS]]
    between = map(
        PairFlow,
        map(sites.names.__getitem__, sources[largest].tolist()),
        map(sites.names.__getitem__, targets[largest].tolist()),
        links.data[apart][largest].tolist(),
        scores[largest].tolist(),
    )
    ranked = sorted(compress(balances, wanted), key=lambda each: (-each.score, each.domain))
    return DomainFlow(ranked, list(between), len(pairs))
