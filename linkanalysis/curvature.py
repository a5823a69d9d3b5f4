"""The analysis of curvature, after Eckmann and Moses: its means, its law and its groups."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from unicodedata import normalize

import numpy as np
from msgspec import Struct

from linkanalysis.graph import Graph, Partition
from linkanalysis.groups import (
    DEFAULT_THRESHOLD,
    THRESHOLDS,
    Rule,
    Trial,
    find_groups,
    group_numbers,
    judge,
)
from linkanalysis.landscape import Landscape, LocalCurvature
from linkanalysis.levels import level_of
from linkanalysis.sites import Clustering, home_of, host_of, site_graph, sites_of
from linkanalysis.spreadsheets import as_csv
from webcore.arrays import Floats, Ints, starts_of
from webcore.errors import UsageError
from webcore.plaintext import printable
from webcore.urls import twin_key

MAX_GROUP_SHARE = 0.25  # of the nodes; a larger group has probably fused several themes
_SLOPE_TOLERANCE = 0.2
MAX_LABELLED = 200  # groups
CARRIED_SHARE = 0.4  # of the mean curvature; if no more is left without co-links, they carry it
MIN_SITES = 30  # a graph of fewer sites is too small to show themes
_NODE_COLUMNS = (
    *("name", "level", "valence", "triangles", "curvature"),
    *("co_link_curvature", "one_way_curvature", "group"),
)

# For each array of pages, the terms that are most characteristic of them.
Labeller = Callable[[Sequence[Ints]], Sequence[list[str]]]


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
    links: int  # among them
    co_links: int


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
    anchors: list[AnchorMeans]  # `anchor` is the last
    rule: Rule
    warning: str
    labelled: int  # nodes with a known label
    agreement: float | None
    sweep: list[Trial]


@dataclass(frozen=True)
class CurvatureOptions:
    threshold: float | None = DEFAULT_THRESHOLD  # None for that of the greatest modularity
    rule: Rule = "links"
    anchors: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)  # known ones, by a node's name
    sweep: bool = False


@dataclass(frozen=True)
class CurvatureAnalysis:
    landscape: Landscape
    groups: list[list[int]]
    anchors: list[int]
    found: Curvature

    def nodes_csv(self) -> bytes:
        graph, (full, co_links, one_way) = self.landscape.graph, self.landscape.views
        figures = full.valences, full.triangles, *(v.curvatures for v in (full, co_links, one_way))
        groups = (number or None for number in group_numbers(self.groups, len(graph)).tolist())
        columns = map(level_of, graph.names), *(each.tolist() for each in figures), groups
        return as_csv(_NODE_COLUMNS, zip(graph.names, *columns, strict=True))


def analyze_curvature(
    pages: Graph,
    by: Clustering = Clustering.NONE,
    options: CurvatureOptions | None = None,
    labeller: Labeller | None = None,
) -> CurvatureAnalysis:
    """Cluster the pages into sites, then find and label the groups among those."""
    options = options or CurvatureOptions()
    sites, clustered = sites_of(pages, by), by is not Clustering.NONE
    graph = site_graph(pages, sites)[0] if clustered else pages
    anchors = [_anchor_node(pages, sites, each, clustered) for each in options.anchors]
    labels, landscape, rule = (
        _by_node(graph.names, options.labels),
        Landscape.of(graph),
        options.rule,
    )
    threshold, sweep = options.threshold, []
    if options.sweep or labels or threshold is None:
        sweep = [judge(landscape, find_groups(landscape, t, rule), t, labels) for t in THRESHOLDS]
    if threshold is None:
        threshold = max(reversed(sweep), key=lambda trial: trial.modularity).threshold
    groups = find_groups(landscape, threshold, rule)
    terms = labeller(_pages_of(groups[:MAX_LABELLED], sites)) if labeller and groups else []
    chosen, full = judge(landscape, groups, threshold, labels), landscape.full
    around, overall = [_around(landscape, node) for node in anchors], _means(landscape, slice(None))
    found = Curvature(
        nodes=len(graph),
        links=len(graph.sources),
        co_links=landscape.co_links.edges.nnz // 2,
        triangles=TriangleCounts(*(int(view.triangles.sum()) // 3 for view in landscape.views)),
        mean=overall,
        summary=_summary(overall),
        anchor=around[-1] if around else None,
        valence=_valence_law(full),
        threshold=threshold,
        coverage=chosen.coverage,
        groups=[
            ThematicGroup(
                [graph.names[node] for node in members],
                graph.names[members[full.valences[members].argmax()]],
                _mean(full.curvatures[members]),
                terms[number] if number < len(terms) else [],
            )
            for number, members in enumerate(groups)
        ],
        anchors=around,
        rule=rule,
        warning=_warning(chosen.largest, len(graph)),
        labelled=len(labels),
        agreement=chosen.agreement,
        sweep=sweep,
    )
    return CurvatureAnalysis(landscape, groups, anchors, found)


def analyze_site_curvature(
    sites: Graph, by: Clustering, options: CurvatureOptions
) -> CurvatureAnalysis:
    """For a graph whose pages have been clustered `by` this already."""
    nodes = (find_anchor(sites.names, each, by is not Clustering.NONE) for each in options.anchors)
    options = replace(options, anchors=[sites.names[node] for node in nodes])
    return analyze_curvature(sites, Clustering.NONE, options)


def _means(landscape: Landscape, nodes: Ints | slice) -> MeanCurvatures:
    return MeanCurvatures(*(_mean(view.curvatures[nodes]) for view in landscape.views))


def _around(landscape: Landscape, anchor: int) -> AnchorMeans:
    near = np.append(landscape.full.neighbours(anchor), anchor)
    either, both, _ = (int(view.edges[near][:, near].nnz) // 2 for view in landscape.views)
    name = landscape.graph.names[anchor]
    return AnchorMeans(name, len(near), _means(landscape, near), either + both, both)


def _by_node(names: Sequence[str], labels: Mapping[str, str]) -> dict[int, str]:
    if not labels:
        return {}
    spelled = {_spelling(name): label for name, label in labels.items()} | dict(labels)
    found = (spelled.get(name, spelled.get(_spelling(name))) for name in names)
    if known := {node: label for node, label in enumerate(found) if label is not None}:
        return known
    raise UsageError(
        "no name in the labels is that of a node; list the names with --nodes FILE, or see --by"
    )


def _warning(largest: int, nodes: int) -> str:
    if nodes < MIN_SITES or largest <= MAX_GROUP_SHARE * nodes:
        return ""
    return f"One group has {largest:,} of the {nodes:,} nodes, so it may fuse several themes."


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
    name = normalize("NFC", name)
    return twin_key(name if "://" in name else f"http://{name}").rstrip("/")


def _mean(values: Floats) -> float:
    """Exactly rounded, so that the order of the nodes cannot show."""
    return math.fsum(values.tolist()) / max(len(values), 1)


def _summary(mean: MeanCurvatures) -> str:
    if not mean.full:
        return "The graph has no triangles, so it has no curvature."
    kept = mean.one_way / mean.full
    finding = f"Without its co-links the graph keeps {kept:.0%} of its mean curvature"
    if kept >= 1:
        return (
            f"Mean curvature is no lower without the co-links ({mean.one_way:.3f} against "
            f"{mean.full:.3f}), so they do not carry it here, unlike in Eckmann and Moses's crawls."
        )
    if kept <= CARRIED_SHARE:
        return f"{finding}: most triangles need a co-link, as Eckmann and Moses found."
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


def _anchor_node(pages: Graph, sites: Partition, anchor: str, clustered: bool) -> int:
    if clustered and anchor not in sites.names:
        with suppress(UsageError):  # it may be no page, and still name a site
            return int(sites.of_node[find_anchor(pages.names, anchor, False)])
    return find_anchor(sites.names, anchor, clustered)


def _pages_of(groups: Sequence[list[int]], sites: Partition) -> list[Ints]:
    by_site, starts = np.argsort(sites.of_node, kind="stable"), starts_of(sites.totals())
    return [np.concatenate([by_site[starts[s] : starts[s + 1]] for s in group]) for group in groups]
