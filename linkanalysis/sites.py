"""Which site a page belongs to, and the graph of sites."""

import re
from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from linkanalysis.graph import Graph, Partition, distinct_pairs
from webcore.arrays import Ints, Mask

# A site needs this many pages that link to one target before that can be called a menu.
MIN_TEMPLATE_PAGES = 5

_ADDRESS = re.compile(r"(?:[a-z][a-z0-9+.-]*://)?(?:www\.)?([^/?#]*)([^?#]*)", re.IGNORECASE)
_HOME_FOLDER = re.compile(
    r"(.*?/)(?:~|%7e)([^/]+)|(/(?:users?|people|homes|homepages|members)/)([^/.]+)(?=/|$)",
    re.IGNORECASE,
)


class Clustering(StrEnum):
    HOME = "home"
    HOST = "host"
    DOMAIN = "domain"
    NONE = "none"


def _host_and_path(name: str) -> tuple[str, str]:
    found = _ADDRESS.match(name)
    assert found  # every part of the pattern may be empty
    return found[1].lower() or name, found[2]


def host_of(name: str) -> str:
    """The host, without `www.`, of a URL with or without its scheme."""
    return _host_and_path(name)[0]


def home_of(name: str) -> str:
    """The personal folder that holds a page, as `host/~name/`, or else its host."""
    host, path = _host_and_path(name)
    found = _HOME_FOLDER.match(path)
    if not found:
        return host
    return f"{host}{found[1]}~{found[2]}/" if found[2] else f"{host}{found[0]}/"


def on_hosts(names: Sequence[str], hosts: Sequence[str]) -> Mask:
    """Which names are on one of `hosts` or below it: `gov` takes in `www.nasa.gov:8080`."""
    endings = tuple("." + host_of(host.lstrip("*.")) for host in hosts)

    def matches(name: str) -> bool:
        host = "." + host_of(name)
        return host.endswith(endings) or host.rpartition(":")[0].endswith(endings)

    return np.fromiter(map(matches, names), np.bool_, len(names))


def sites_of(graph: Graph, by: Clustering = Clustering.DOMAIN) -> Partition:
    """The nodes' sites. In a graph without domains, each host is one."""
    if by is Clustering.NONE:
        return Partition(graph.names, np.arange(len(graph), dtype=np.int32))
    if by is Clustering.HOME:
        return _homes(graph)
    if by is Clustering.DOMAIN and graph.domains is not None:
        return graph.domains
    return Partition.by_key(map(host_of, graph.names))


def _homes(graph: Graph) -> Partition:
    """Personal folders; the rest of a host is one home, or one for each domain that shares it."""
    homes = Partition.by_key(map(home_of, graph.names))
    if graph.domains is None:
        return homes
    domain_names = graph.domains.names
    tenanted, _, _ = distinct_pairs(homes.of_node, graph.domains.of_node, len(domain_names))
    shared = (np.bincount(tenanted) > 1).tolist()
    return Partition.by_key(
        domain_names[domain] if shared[home] else homes.names[home]
        for home, domain in zip(homes.of_node.tolist(), graph.domains.of_node.tolist(), strict=True)
    )


def crossing(graph: Graph, sites: Partition) -> Mask:
    """Which links leave their site. The others are navigational."""
    leaves: Mask = sites.of_node[graph.sources] != sites.of_node[graph.targets]
    return leaves


def site_graph(graph: Graph, sites: Partition) -> tuple[Graph, Ints]:
    """One node for each site, and for each link between sites the page links behind it."""
    between = graph.keeping(crossing(graph, sites))
    sources, targets, counts = distinct_pairs(
        sites.of_node[between.sources], sites.of_node[between.targets], len(sites.names)
    )
    scores = None if graph.scores is None else sites.totals(graph.scores)
    return Graph(sites.names, sources, targets, scores), counts


def is_template(holders: Ints, linking_pages: Ints) -> Mask:
    """Whether a link that `holders` of a site's `linking_pages` carry is part of its template."""
    return (holders >= MIN_TEMPLATE_PAGES) & (2 * holders > linking_pages)


def without_templates(graph: Graph) -> Graph:
    """The graph less menus and footers: a site's links to what most of its pages link to."""
    sites = sites_of(graph)
    site = sites.of_node[graph.sources]
    keys = site.astype(np.int64) * len(graph) + graph.targets
    _, pair, holders = np.unique(keys, return_inverse=True, return_counts=True)
    return graph.keeping(~is_template(holders[pair], sites.totals(graph.out_degrees > 0)[site]))


def thinned(graph: Graph, templates: bool = True, navigation: bool = True) -> Graph:
    """The graph with or without its template links, and those that stay within a site."""
    if not templates:
        graph = without_templates(graph)
    return graph if navigation else graph.keeping(crossing(graph, sites_of(graph)))
