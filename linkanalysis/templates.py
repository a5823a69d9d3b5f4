"""Links that come with a page's template, as in menus and footers, and say nothing of the page."""

import numpy as np

from linkanalysis.graph import Graph
from linkanalysis.sites import crossing, sites_of
from webcore.arrays import Array, Ints, Mask

MIN_TEMPLATE_PAGES = 5  # that link to one target, before that can be called a site's template
MENU_LINKS = 5  # a section's menu is at least this many links...
MENU_PAGES = 10  # ...that this many pages of one site all carry

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def is_template(carriers: Ints | int, linking_pages: Ints) -> Mask:
    """Whether a link that `carriers` of a site's `linking_pages` carry is part of its template."""
    return (carriers >= MIN_TEMPLATE_PAGES) & (2 * carriers > linking_pages)


def filter_links(
    graph: Graph, templates: bool = True, navigation: bool = True, menus: bool = True
) -> Graph:
    """The graph without the kinds of link whose flags are false.

    Template links are on most pages of a site, navigation stays within a site, and menus are the
    template and the menus of sections.
    """
    if templates and navigation and menus:
        return graph
    sites = sites_of(graph)
    kept = crossing(graph, sites) | navigation
    if not (templates and menus):
        site = sites.of_node[graph.sources]
        carriers = _occurrences(site.astype(np.int64) * len(graph) + graph.targets)
        template = is_template(carriers, sites.totals(graph.out_degrees > 0)[site])
        if not menus:
            common = (carriers >= MENU_PAGES - 1) & ~template
            template[common] = _in_menus(graph.keeping(common), sites.of_node)
        kept &= ~template
    return graph.keeping(kept)


def _in_menus(graph: Graph, site_of: Ints) -> Mask:
    """With each page's links in the order of their names, a menu is a run that many pages share."""
    linked = np.flatnonzero(graph.in_degrees)
    place = np.zeros(len(graph), np.int64)
    place[sorted(linked.tolist(), key=graph.names.__getitem__)] = np.arange(len(linked))
    # A menu lists the page that it is on, but the graph has dropped that link.
    sources, targets = np.append(graph.sources, linked), place[np.append(graph.targets, linked)]
    order = np.argsort(sources * len(graph) + targets)
    sources, targets = sources[order], targets[order].astype(np.uint64)
    starts = np.flatnonzero(sources[: 1 - MENU_LINKS] == sources[MENU_LINKS - 1 :])
    runs = site_of[sources[starts]].astype(np.uint64)
    for step in range(MENU_LINKS):
        runs = runs * _HASH_MULTIPLIER + targets[starts + step]
    starts = starts[_occurrences(runs) >= MENU_PAGES]
    found = np.zeros(len(order), np.bool_)
    for step in range(MENU_LINKS):
        found[order[starts + step]] = True
    return found[: len(graph.sources)]


def _occurrences(keys: Array) -> Ints:
    """For each key, how many are equal to it."""
    _, number, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[number]
