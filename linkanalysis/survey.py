"""The curvature analysis from start to finish: pages to sites, sites to labelled groups."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from linkanalysis.curvature import Curvature, analyze_curvature, find_anchor
from linkanalysis.graph import Graph, Partition
from linkanalysis.groups import DEFAULT_THRESHOLD, find_groups
from linkanalysis.landscape import Landscape
from linkanalysis.sites import Clustering, site_graph, sites_of
from webcore.arrays import Ints, starts_of
from webcore.errors import UsageError

MAX_LABELLED = 200
MIN_SITES = 30  # a graph of fewer sites is too small to show themes

# Given sets of pages, by node, the terms that set each apart.
Labeller = Callable[[Sequence[Ints]], Sequence[list[str]]]


@dataclass(frozen=True)
class Survey:
    landscape: Landscape
    groups: list[list[int]]
    found: Curvature


def survey(
    pages: Graph,
    by: Clustering = Clustering.NONE,
    threshold: float = DEFAULT_THRESHOLD,
    anchor: str | None = None,
    labeller: Labeller | None = None,
) -> Survey:
    sites, clustered = sites_of(pages, by), by is not Clustering.NONE
    graph = site_graph(pages, sites)[0] if clustered else pages
    centre = None if anchor is None else _centre(pages, sites, anchor, clustered)
    landscape = Landscape.of(graph)
    groups = find_groups(landscape, threshold)
    terms = labeller(_pages_of(groups[:MAX_LABELLED], sites)) if labeller and groups else []
    return Survey(landscape, groups, analyze_curvature(landscape, groups, threshold, centre, terms))


def survey_sites(sites: Graph, by: Clustering, threshold: float, anchor: str | None) -> Survey:
    """For a graph whose pages have been clustered `by` this already."""
    if anchor is not None:
        anchor = sites.names[find_anchor(sites.names, anchor, by is not Clustering.NONE)]
    return survey(sites, Clustering.NONE, threshold, anchor)


def _centre(pages: Graph, sites: Partition, anchor: str, clustered: bool) -> int:
    if clustered and anchor not in sites.names:
        with suppress(UsageError):  # it may be no page, and still name a site
            return int(sites.of_node[find_anchor(pages.names, anchor, False)])
    return find_anchor(sites.names, anchor, clustered)


def _pages_of(groups: Sequence[list[int]], sites: Partition) -> list[Ints]:
    by_site, starts = np.argsort(sites.of_node, kind="stable"), starts_of(sites.totals())
    return [np.concatenate([by_site[starts[s] : starts[s + 1]] for s in group]) for group in groups]
