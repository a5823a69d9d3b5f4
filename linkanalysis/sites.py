"""Which site a page belongs to, and the graph of sites."""

import re
from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from linkanalysis.graph import Graph, Partition, distinct_pairs
from webcore.arrays import Ints, Mask
from webcore.messages.importing import NO_HOST, OTHER_HOSTS

_POOLS = frozenset((NO_HOST, OTHER_HOSTS))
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
    """The nodes' sites. Where there are no domains, or one pools many hosts, each host is one."""
    if by is Clustering.NONE:
        return Partition(graph.names, np.arange(len(graph), dtype=np.int32))
    if by is Clustering.HOME:
        return _homes(graph)
    if by is Clustering.DOMAIN and graph.domains and _POOLS.isdisjoint(graph.domains.names):
        return graph.domains
    return Partition.by_key(map(host_of, graph.names))


def domains_of(graph: Graph) -> Partition:
    """The domains as the snapshot names them, or else the hosts."""
    return graph.domains or sites_of(graph)


def _homes(graph: Graph) -> Partition:
    """Personal folders; the rest of a host is one home, or one for each domain that shares it."""
    homes = Partition.by_key(map(home_of, graph.names))
    if graph.domains is None:
        return homes
    domain_names = graph.domains.names
    home_of_pair, _, _ = distinct_pairs(homes.of_node, graph.domains.of_node, len(domain_names))
    shared = (np.bincount(home_of_pair) > 1).tolist()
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
