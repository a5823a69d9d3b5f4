"""Findings about pages themselves: dead ends, titles, duplicates and orphans."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from linkanalysis.audit.results import DomainAudit, DuplicateTitle, NotContent
from linkanalysis.audit.seen import SeenUrls
from linkanalysis.graph import Graph, distances
from linkanalysis.sites import domains_of
from webcore.arrays import Mask
from webcore.records import MAX_REDIRECTS, Outcome
from webcore.tables import NONE, Flag
from webcore.urls import is_document


def inspect_pages(graph: Graph, seen: SeenUrls, domains: list[DomainAudit]) -> None:
    assert graph.scores is not None and graph.titles is not None
    scores, domain_of = graph.scores, domains_of(graph).of_node
    rows = np.flatnonzero(seen.having(Outcome.PAGE))
    digests = dict(zip(seen.node[rows].tolist(), seen.digest[rows].tolist(), strict=True))
    shells = set(seen.node[rows[seen.flagged(Flag.NEEDS_SCRIPTS)[rows]]].tolist())
    may_lead_on = graph.out_degrees > 0
    may_lead_on[seen.unfollowed.to(seen.node != NONE).sources] = True
    # Without content, a reason says why a page of an import was never read.
    is_unread = (seen.digest[rows] == 0) & (np.diff(seen.reason.starts)[rows] > 0)
    may_lead_on[seen.node[rows[is_unread]]] = True
    by_title, by_content = defaultdict(list), defaultdict(list)
    set_aside = rows[seen.flagged(Flag.NOT_CONTENT)[rows]].tolist()
    reasons = {int(seen.node[row]): seen.reason[row].partition(":")[0] for row in set_aside}
    for node in sorted(digests, key=lambda node: (-scores[node], graph.names[node])):
        url, title, domain = graph.names[node], graph.titles[node], domains[domain_of[node]]
        if node in reasons:
            domain.not_content.append(NotContent(url, reasons[node]))
            continue
        # An edge list does not tell its documents from its pages.
        if not (may_lead_on[node] or node in shells or ("://" in url and is_document(url))):
            domain.dead_ends.append(url)
        if node in shells:
            domain.needs_javascript.append(url)
        if not digests[node]:
            continue  # known only by its links, as in an edge list
        by_content[digests[node]].append(node)
        if title:
            by_title[domain_of[node], title].append(url)
        else:
            domain.missing_titles.append(url)
    for (number, title), urls in sorted(by_title.items(), key=lambda item: -len(item[1])):
        if len(urls) > 1:
            domains[number].duplicate_titles.append(DuplicateTitle(title, urls))
    for nodes in sorted(by_content.values(), key=len, reverse=True):
        if len(nodes) > 1:
            urls = [graph.names[node] for node in nodes]
            for number in set(domain_of[nodes].tolist()):
                domains[number].duplicate_pages.append(urls)


def list_merged(graph: Graph, seen: SeenUrls, domains: list[DomainAudit]) -> None:
    """The duplicates that `deduplicate` found by their text, each set after the page that stays."""
    assert graph.scores is not None
    scores, domain_of = graph.scores, domains_of(graph).of_node
    copies = defaultdict(list)
    for row in np.flatnonzero(seen.having(Outcome.TWIN) & (seen.digest != 0)).tolist():
        if seen.reason[row] and seen.node[row] != NONE:
            copies[int(seen.node[row])].append(row)
    for node in sorted(copies, key=lambda node: (-scores[node], graph.names[node])):
        urls = [graph.names[node], *sorted(seen.url[row] for row in copies[node])]
        for number in {int(domain_of[node]), *seen.domain[copies[node]].tolist()}:
            domains[number].duplicate_pages.append(urls)


def orphans(graph: Graph, seen: SeenUrls) -> Iterator[tuple[str, int]]:
    """The pages that a sitemap leads to, and no path of links from any home page does."""
    (end, hops), is_node = seen.chains, seen.node != NONE
    listed = seen.flagged(Flag.IN_SITEMAP) & (seen.domain != NONE)
    if not listed.any():
        return
    links = seen.all_links.to(is_node)
    every = Graph.of(graph.names, links.sources, seen.node[links.targets])

    def reached_from(rows: Mask) -> Mask:
        starts = np.full(len(graph), np.inf)
        starts[seen.node[rows & is_node]] = 0
        return np.isfinite(distances(every, starts))

    is_reached = reached_from(seen.depth == 0)
    is_orphan = reached_from(listed) & ~is_reached
    is_orphan[seen.node[is_node & seen.flagged(Flag.NOT_CONTENT)]] = False
    domain_of = domains_of(graph).of_node
    for node in np.flatnonzero(is_orphan).tolist():
        yield graph.names[node], int(domain_of[node])
    is_linked = np.zeros(len(end), np.bool_)
    is_linked[end[seen.all_links.targets[is_reached[seen.all_links.sources]]]] = True
    is_broken = seen.having(Outcome.BROKEN, Outcome.FAILED)[end] | (hops > MAX_REDIRECTS)
    unfetched = listed & ~is_node & ~is_broken & ~is_linked[end] & (seen.depth[end] != 0)
    unfetched &= ~seen.having(Outcome.EXCLUDED)[end]
    for row in np.flatnonzero(unfetched).tolist():
        yield seen.url[row], int(seen.domain[row])
