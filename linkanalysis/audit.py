"""What the owner of each domain should fix."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec import Struct

from linkanalysis.broken_links import BrokenLink, broken_links
from linkanalysis.flow import Flow, score_flow
from linkanalysis.graph import Graph, distinct_pairs
from linkanalysis.inventory import Inventory
from linkanalysis.sites import domains_of
from webcore.records import MAX_REDIRECTS, Outcome, Visit
from webcore.tables import NONE, OUTCOMES, Flag, redirect_problem
from webcore.urls import is_document


class Chain(Struct, frozen=True):
    urls: list[str]
    ends: str  # the outcome of the last URL, or why there is no last
    linking_pages: int


class SharedTitle(Struct, frozen=True):
    title: str
    pages: list[str]


class DomainAudit(Struct, frozen=True):
    """In each list, what matters most is first."""

    name: str
    pages: int
    broken_links: list[BrokenLink] = []
    redirect_chains: list[Chain] = []
    dead_ends: list[str] = []
    missing_titles: list[str] = []
    duplicate_titles: list[SharedTitle] = []
    duplicate_pages: list[list[str]] = []  # a set that spans domains is listed in each
    sitemap_orphans: list[str] = []


class Audit(Struct, frozen=True):
    domains: list[DomainAudit]
    flow: Flow
    documents_checked: int
    documents_unchecked: int


def audit(
    graph: Graph,
    seen: Inventory,
    damping: float,
    checked: Mapping[str, Visit],
    only: Sequence[int] = (),
) -> Audit:
    """`checked` says what came of asking for documents, by the URL of their node.

    `only` numbers the domains to report on.
    """
    assert graph.documents is not None
    sites = domains_of(graph)
    pages = sites.totals(~graph.documents)
    domains = [DomainAudit(name, int(n)) for name, n in zip(sites.names, pages, strict=True)]
    broken = broken_links(graph, seen, damping, checked)
    for number, link in sorted(broken, key=lambda found: (-found[1].wasted, found[1].url)):
        domains[number].broken_links.append(link)
    chains = _chains(seen, len(graph))
    for number, chain in sorted(chains, key=lambda found: (-found[1].linking_pages, found[1].urls)):
        domains[number].redirect_chains.append(chain)
    for url, number in sorted(_orphans(graph, seen)):
        domains[number].sitemap_orphans.append(url)
    _inspect_pages(graph, seen, domains)
    verdicts = Outcome.DOCUMENT, Outcome.BROKEN, Outcome.FAILED
    answered = sum(visit.outcome in verdicts for visit in checked.values())
    unchecked = int(graph.documents.sum()) - answered
    return Audit(
        [domains[number] for number in only] or domains,
        score_flow(graph, damping, only),
        answered,
        unchecked,
    )


def _inspect_pages(graph: Graph, seen: Inventory, domains: list[DomainAudit]) -> None:
    assert graph.scores is not None and graph.titles is not None
    scores, domain_of = graph.scores, domains_of(graph).of_node
    rows = np.flatnonzero(seen.having(Outcome.PAGE))
    digests = dict(zip(seen.node[rows].tolist(), seen.digest[rows].tolist(), strict=True))
    by_title, by_content = defaultdict(list), defaultdict(list)
    for node in sorted(digests, key=lambda node: (-scores[node], graph.names[node])):
        url, title, domain = graph.names[node], graph.titles[node], domains[domain_of[node]]
        # An edge list does not tell its documents from its pages.
        if not graph.out_degrees[node] and not ("://" in url and is_document(url)):
            domain.dead_ends.append(url)
        if not digests[node]:
            continue  # known only by its links, as in an edge list
        by_content[digests[node]].append(node)
        if title:
            by_title[domain_of[node], title].append(url)
        else:
            domain.missing_titles.append(url)
    for (number, title), urls in sorted(by_title.items(), key=lambda item: -len(item[1])):
        if len(urls) > 1:
            domains[number].duplicate_titles.append(SharedTitle(title, urls))
    for nodes in sorted(by_content.values(), key=len, reverse=True):
        if len(nodes) > 1:
            urls = [graph.names[node] for node in nodes]
            for number in set(domain_of[nodes].tolist()):
                domains[number].duplicate_pages.append(urls)


def _chains(seen: Inventory, nodes: int) -> Iterator[tuple[int, Chain]]:
    """Two or more redirects in a row, from each URL at which a visitor can enter them."""
    end, hops = seen.chains
    long = (hops >= 2) & (seen.domain != NONE)
    chosen = long[seen.link_targets]
    linked, _, _ = distinct_pairs(seen.link_targets[chosen], seen.link_sources[chosen], nodes)
    holders = np.bincount(linked, minlength=len(long))
    midway = np.zeros(len(long), np.bool_)
    midway[seen.target[seen.target != NONE]] = True
    for row in np.flatnonzero(long & ((holders > 0) | ~midway)).tolist():
        path = [row]
        while seen.outcome[path[-1]] == seen.outcome[row] and len(path) <= MAX_REDIRECTS:
            path.append(int(seen.target[path[-1]]))
            if path[-1] in path[:-1]:
                break
        ends = redirect_problem(int(hops[row])) or OUTCOMES[seen.outcome[end[row]]].value
        yield seen.domain[row], Chain([seen.url[step] for step in path], ends, int(holders[row]))


def _orphans(graph: Graph, seen: Inventory) -> Iterator[tuple[str, int]]:
    """URLs in a sitemap that no other page links to, by any of their addresses."""
    end, _ = seen.chains
    reached = np.zeros(len(end), np.bool_)
    reached[end[seen.link_targets]] = True
    nodes = np.flatnonzero(seen.node != NONE)
    reached[nodes] = graph.in_degrees[seen.node[nodes]] > 0
    listed = (seen.flags & Flag.IN_SITEMAP.value > 0) & (seen.domain != NONE)
    for row in np.flatnonzero(listed & ~reached[end] & (seen.depth[end] != 0)).tolist():
        yield seen.url[row], seen.domain[row]
