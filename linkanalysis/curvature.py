"""Curvature and thematic groups, after Eckmann and Moses.

A node's valence is its number of neighbours, its curvature is the local clustering coefficient,
and a co-link is a reciprocal link.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import Struct
from scipy.sparse import coo_array, csr_array, triu
from scipy.sparse.csgraph import connected_components

from linkanalysis.graph import Graph, Partition
from linkanalysis.sites import Clustering, home_of, host_of, site_graph, sites_of
from linkanalysis.triangles import count_triangles, shared_neighbours
from webcore.arrays import Floats, Ints, starts_of
from webcore.errors import UsageError
from webcore.plaintext import printable
from webcore.urls import twin_key

DEFAULT_THRESHOLD = 0.3
MIN_MEMBERS = 3
_SLOPE_TOLERANCE = 0.2
MAX_LABELLED = 200  # groups
MIN_SITES = 30  # a graph of fewer sites is too small to show themes

# For each array of pages, the terms that are most characteristic of them.
Labeller = Callable[[Sequence[Ints]], Sequence[list[str]]]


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


def find_groups(landscape: Landscape, threshold: float) -> list[list[int]]:
    """Nodes whose curvature reaches `threshold`, joined by co-links whose curvature does too.

    A link's curvature is the share of its smaller end's other neighbours that the larger end has
    too. Without that test, one stray co-link would fuse two groups. The largest group is first.
    """
    full, names = landscape.full, landscape.graph.names
    high = full.curvatures >= threshold
    firsts, seconds = triu(landscape.co_links.edges).coords
    inside = high[firsts] & high[seconds]
    order = np.random.default_rng(0).permutation(int(inside.sum()))
    firsts, seconds = firsts[inside][order], seconds[inside][order]
    component: Ints = np.arange(len(names))
    # A link within a component cannot change it. Trying a random few first leaves most untested.
    batch = int(high.sum())
    while len(firsts):
        one, other = firsts[:batch], seconds[:batch]
        possible = np.maximum(np.minimum(full.valences[one], full.valences[other]) - 1, 1)
        curved = shared_neighbours(full.edges, one, other) / possible >= threshold
        component = _merged_components(component, one[curved], other[curved])
        apart = batch + np.flatnonzero(component[firsts[batch:]] != component[seconds[batch:]])
        firsts, seconds, batch = firsts[apart], seconds[apart], 2 * batch
    groups: dict[int, list[int]] = {}
    for node in np.flatnonzero(np.bincount(component)[component] >= MIN_MEMBERS).tolist():
        groups.setdefault(component[node], []).append(node)
    named = [sorted(members, key=names.__getitem__) for members in groups.values()]
    return sorted(named, key=lambda members: (-len(members), names[members[0]]))


def _merged_components(component: Ints, firsts: Ints, seconds: Ints) -> Ints:
    bridges = coo_array(
        (np.ones(len(firsts), np.bool_), (component[firsts], component[seconds])),
        shape=(len(component), len(component)),
    )
    merged: Ints = connected_components(bridges, directed=False)[1]
    return merged[component]


class MeanCurvatures(Struct, frozen=True):
    full: float
    co_links: float
    one_way: float


class TriangleCounts(Struct, frozen=True):
    full: int
    co_links: int
    one_way: int


class AnchorMeans(Struct, frozen=True):
    """An anchor and its nearest neighbours."""

    name: str
    nodes: int
    mean: MeanCurvatures


class ValenceBand(Struct, frozen=True):
    """The nodes whose valence lies between two successive powers of two."""

    valence: float
    nodes: int
    curvature: float


class ValenceLaw(Struct, frozen=True):
    """curvature = coefficient * valence ** exponent, fitted to the bands."""

    coefficient: float | None
    exponent: float | None
    bands: list[ValenceBand]
    summary: str = ""


class ThematicGroup(Struct, frozen=True):
    members: list[str]
    centre: str  # the member with most neighbours
    curvature: float
    terms: list[str]


class Curvature(Struct, frozen=True):
    nodes: int
    links: int
    co_links: int
    triangles: TriangleCounts
    mean: MeanCurvatures
    summary: str
    anchor: AnchorMeans | None
    valence: ValenceLaw
    threshold: float
    coverage: float  # the share of nodes that are in a group
    groups: list[ThematicGroup]


def summarize_curvature(
    landscape: Landscape,
    groups: Sequence[list[int]],
    threshold: float,
    anchor: int | None = None,
    terms: Sequence[list[str]] = (),
) -> Curvature:
    """`groups` were found at `threshold`; `terms` label as many of them as it has entries."""
    graph, full = landscape.graph, landscape.full
    views = full, landscape.co_links, landscape.one_way

    def means(nodes: Ints | slice) -> MeanCurvatures:
        return MeanCurvatures(*(_mean(view.curvatures[nodes]) for view in views))

    around = None
    if anchor is not None:
        near = np.append(full.neighbours(anchor), anchor)
        around = AnchorMeans(graph.names[anchor], len(near), means(near))
    overall = means(slice(None))
    return Curvature(
        nodes=len(graph),
        links=len(graph.sources),
        co_links=landscape.co_links.edges.nnz // 2,
        triangles=TriangleCounts(*(int(view.triangles.sum()) // 3 for view in views)),
        mean=overall,
        summary=_summary(overall),
        anchor=around,
        valence=_valence_law(full),
        threshold=threshold,
        coverage=sum(map(len, groups)) / max(len(graph), 1),
        groups=[
            ThematicGroup(
                [graph.names[node] for node in members],
                graph.names[members[full.valences[members].argmax()]],
                _mean(full.curvatures[members]),
                terms[number] if number < len(terms) else [],
            )
            for number, members in enumerate(groups)
        ],
    )


def find_anchor(names: Sequence[str], typed: str, clustered: bool = False) -> int:
    """The node that a user means. Among sites, the address of any page names its site."""
    wanted = typed.strip()
    for key in (str, _spelling, *((home_of, host_of) if clustered else ())):
        sought = key(wanted)
        compared = map(_spelling, names) if key is _spelling else names
        found = [node for node, name in enumerate(compared) if name == sought]
        if found:
            return min(found, key=lambda node: (len(names[node]), names[node]))
    raise UsageError(
        f"the anchor '{printable(typed)}' is not in the graph; "
        "list the names with: quadrank export nodes"
    )


def _spelling(name: str) -> str:
    return twin_key(name if "://" in name else f"http://{name}").rstrip("/")


def _mean(values: Floats) -> float:
    """Exactly rounded, so that the order of the nodes cannot show."""
    return math.fsum(values.tolist()) / max(len(values), 1)


def _summary(mean: MeanCurvatures) -> str:
    if not mean.full:
        return "The graph has no triangles, so it has no curvature."
    kept = mean.one_way / mean.full
    finding = f"Without its co-links the graph has {kept:.0%} of its mean curvature"
    if kept <= 1 / 2.5:
        return f"{finding}: co-links carry it, as Eckmann and Moses found."
    return f"{finding}; Eckmann and Moses found 40% or less, so co-links matter less here."


def _valence_law(view: LocalCurvature) -> ValenceLaw:
    doubling = np.frexp(view.valences)[1]
    bands = []
    for power in np.unique(doubling[view.valences >= 2]):
        inside = doubling == power
        valence = float(view.valences[inside].mean())
        bands.append(ValenceBand(valence, int(inside.sum()), _mean(view.curvatures[inside])))
    points = np.log([(band.valence, band.curvature) for band in bands if band.curvature > 0])
    if len(points) < 2:
        return ValenceLaw(None, None, bands)
    slope, intercept = np.polyfit(points[:, 0], points[:, 1], 1)
    law = f"Curvature goes as {math.exp(intercept):.2f} * valence^{slope:.2f}"
    agrees = abs(slope + 1) <= _SLOPE_TOLERANCE
    summary = f"{law}, {'much like' if agrees else 'unlike'} the 2 / valence of Eckmann and Moses."
    return ValenceLaw(math.exp(intercept), float(slope), bands, summary)


@dataclass(frozen=True)
class CurvatureAnalysis:
    landscape: Landscape
    groups: list[list[int]]
    found: Curvature


def analyze_curvature(
    pages: Graph,
    by: Clustering = Clustering.NONE,
    threshold: float = DEFAULT_THRESHOLD,
    anchor: str | None = None,
    labeller: Labeller | None = None,
) -> CurvatureAnalysis:
    """Cluster the pages into sites, then find and label the groups among those."""
    sites, clustered = sites_of(pages, by), by is not Clustering.NONE
    graph = site_graph(pages, sites)[0] if clustered else pages
    centre = None if anchor is None else _anchor_node(pages, sites, anchor, clustered)
    landscape = Landscape.of(graph)
    groups = find_groups(landscape, threshold)
    terms = labeller(_pages_of(groups[:MAX_LABELLED], sites)) if labeller and groups else []
    found = summarize_curvature(landscape, groups, threshold, centre, terms)
    return CurvatureAnalysis(landscape, groups, found)


def analyze_site_curvature(
    sites: Graph, by: Clustering, threshold: float, anchor: str | None
) -> CurvatureAnalysis:
    """For a graph whose pages have been clustered `by` this already."""
    if anchor is not None:
        anchor = sites.names[find_anchor(sites.names, anchor, by is not Clustering.NONE)]
    return analyze_curvature(sites, Clustering.NONE, threshold, anchor)


def _anchor_node(pages: Graph, sites: Partition, anchor: str, clustered: bool) -> int:
    if clustered and anchor not in sites.names:
        with suppress(UsageError):  # it may be no page, and still name a site
            return int(sites.of_node[find_anchor(pages.names, anchor, False)])
    return find_anchor(sites.names, anchor, clustered)


def _pages_of(groups: Sequence[list[int]], sites: Partition) -> list[Ints]:
    by_site, starts = np.argsort(sites.of_node, kind="stable"), starts_of(sites.totals())
    return [np.concatenate([by_site[starts[s] : starts[s + 1]] for s in group]) for group in groups]
