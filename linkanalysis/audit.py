"""The site audit: broken links, redirect chains, dead ends, titles, duplicates and orphans."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from linkanalysis.flow import DomainFlow, score_flow
from linkanalysis.graph import Graph, distinct_pairs
from linkanalysis.sites import domains_of
from linkanalysis.spreadsheets import as_csv
from linkanalysis.templates import is_template
from webcore.arrays import Array, Ints, Mask, Strings
from webcore.chains import follow
from webcore.records import MAX_REDIRECTS, Outcome, Visit
from webcore.tables import CODE, NONE, OUTCOMES, Flag, redirect_problem
from webcore.urls import is_document

CSV_COLUMNS = ("domain", "problem", "url", "found_on", "detail", "wasted")
RENDER_ADVICE = "send the text in the HTML, or set render = true"


@dataclass(frozen=True)
class SeenUrls:
    """Every URL that a crawl saw, and the links as written, before redirects are followed.

    The columns are those of `webcore.tables`, with all shards' rows in one table.
    """

    url: Strings
    domain: Array
    outcome: Array
    reason: Strings
    depth: Array
    target: Array
    digest: Array
    flags: Array
    node: Array  # the node that the URL leads to, through any redirects
    link_sources: Array  # nodes
    link_targets: Array  # rows

    def having(self, *outcomes: Outcome) -> Mask:
        return np.isin(self.outcome, [CODE[outcome] for outcome in outcomes])

    @cached_property
    def chains(self) -> tuple[Ints, Ints]:
        """For each row, the row at which its redirects end, and their number."""
        return follow(self.target, self.having(Outcome.REDIRECT).astype(np.int8))


class BrokenLink(Struct, frozen=True):
    url: str
    reason: str
    lasting: bool  # False for a failure that may pass, such as a timeout or a 503
    wasted: float  # the score that it would receive if the links of its pages all worked
    template: bool  # on most pages of the domain, so one edit mends them all
    pages: list[str]  # the best first


def broken_links(
    graph: Graph, seen: SeenUrls, damping: float, checked: Mapping[str, Visit]
) -> Iterator[tuple[int, BrokenLink]]:
    """Each broken URL once for each domain that links to it, with that domain's number.

    `checked` has the outcomes of HEAD requests for documents, by the URL of their node.
    """
    assert graph.scores is not None
    scores, sites, (end, hops) = graph.scores, domains_of(graph), seen.chains
    missing = {}
    for row in np.flatnonzero(seen.having(Outcome.DOCUMENT)).tolist():
        visit = checked.get(seen.url[row])
        if visit and visit.outcome in (Outcome.BROKEN, Outcome.FAILED):
            missing[row] = visit
    broken = seen.having(Outcome.BROKEN, Outcome.FAILED)
    broken[list(missing)] = True
    chosen = (broken[end] | (hops > MAX_REDIRECTS))[seen.link_targets]
    rows, linking, _ = distinct_pairs(
        seen.link_targets[chosen], seen.link_sources[chosen], len(graph)
    )
    uncounted = np.bincount(linking[seen.node[rows] == NONE], minlength=len(graph))
    links = graph.out_degrees + uncounted
    linking_pages = sites.totals(links > 0)

    keys = rows.astype(np.int64) * len(sites.names) + sites.of_node[linking]
    order = np.argsort(keys, kind="stable")
    distinct, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    for key, start, count in zip(distinct.tolist(), starts, counts, strict=True):
        row, domain = divmod(key, len(sites.names))
        pages, last = linking[order[start : start + count]], int(end[row])
        reason, outcome = seen.reason[last], OUTCOMES[seen.outcome[last]]
        if last in missing:
            reason, outcome = missing[last].reason, missing[last].outcome
        if hops[row] > MAX_REDIRECTS:
            reason, outcome = redirect_problem(int(hops[row])), Outcome.BROKEN
        elif hops[row]:
            reason = f"redirects to {seen.url[last]}: {reason}"
        ranked = sorted((-scores[page], graph.names[page]) for page in pages.tolist())
        link = BrokenLink(
            url=seen.url[row],
            reason=reason,
            lasting=outcome is Outcome.BROKEN,
            wasted=damping * float((scores[pages] / links[pages]).sum()),
            template=bool(is_template(count, linking_pages[domain])),
            pages=[name for _, name in ranked],
        )
        yield domain, link


class Chain(Struct, frozen=True):
    urls: list[str]
    ends: str  # the outcome of the last URL, or why there is no last
    linking_pages: int


class DuplicateTitle(Struct, frozen=True):
    title: str
    pages: list[str]


class NotContent(Struct, frozen=True):
    url: str
    reason: str


class DomainAudit(Struct, frozen=True):
    """One domain's findings. Each list has the most important first."""

    name: str
    pages: int
    broken_links: list[BrokenLink] = []
    redirect_chains: list[Chain] = []
    dead_ends: list[str] = []
    missing_titles: list[str] = []
    duplicate_titles: list[DuplicateTitle] = []
    duplicate_pages: list[list[str]] = []  # a set that spans domains is listed in each
    sitemap_orphans: list[str] = []
    needs_javascript: list[str] = []  # pages that look empty without it
    not_content: list[NotContent] = []  # ranked, but kept out of the results; nothing to fix


class Audit(Struct, frozen=True):
    domains: list[DomainAudit]
    flow: DomainFlow
    documents_checked: int
    documents_unchecked: int


def audit(
    graph: Graph,
    seen: SeenUrls,
    damping: float,
    checked: Mapping[str, Visit],
    only: Sequence[int] = (),
) -> Audit:
    """`checked` has the outcomes of HEAD requests for documents, by the URL of their node.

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
    _list_merged(graph, seen, domains)
    conclusive = Outcome.DOCUMENT, Outcome.BROKEN, Outcome.FAILED
    fetched = np.flatnonzero(seen.having(Outcome.DOCUMENT) & (seen.digest != 0)).tolist()
    answers = {url for url, visit in checked.items() if visit.outcome in conclusive}
    answered = len(answers.union(seen.url[row] for row in fetched))
    unchecked = int(graph.documents.sum()) - answered
    return Audit(
        [domains[number] for number in only] or domains,
        score_flow(graph, damping, only),
        answered,
        unchecked,
    )


def _inspect_pages(graph: Graph, seen: SeenUrls, domains: list[DomainAudit]) -> None:
    assert graph.scores is not None and graph.titles is not None
    scores, domain_of = graph.scores, domains_of(graph).of_node
    rows = np.flatnonzero(seen.having(Outcome.PAGE))
    digests = dict(zip(seen.node[rows].tolist(), seen.digest[rows].tolist(), strict=True))
    shells = set(seen.node[rows[seen.flags[rows] & Flag.NEEDS_SCRIPTS.value > 0]].tolist())
    by_title, by_content = defaultdict(list), defaultdict(list)
    set_aside = rows[seen.flags[rows] & Flag.NOT_CONTENT.value > 0].tolist()
    reasons = {int(seen.node[row]): seen.reason[row].partition(":")[0] for row in set_aside}
    for node in sorted(digests, key=lambda node: (-scores[node], graph.names[node])):
        url, title, domain = graph.names[node], graph.titles[node], domains[domain_of[node]]
        if node in reasons:
            domain.not_content.append(NotContent(url, reasons[node]))
            continue
        # An edge list does not tell its documents from its pages.
        if not graph.out_degrees[node] and not ("://" in url and is_document(url)):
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


def _list_merged(graph: Graph, seen: SeenUrls, domains: list[DomainAudit]) -> None:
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


def _chains(seen: SeenUrls, nodes: int) -> Iterator[tuple[int, Chain]]:
    """Two or more redirects in a row, from each URL at which a visitor can enter them."""
    end, hops = seen.chains
    long = (hops >= 2) & (seen.domain != NONE)
    chosen = long[seen.link_targets]
    linked, _, _ = distinct_pairs(seen.link_targets[chosen], seen.link_sources[chosen], nodes)
    linking = np.bincount(linked, minlength=len(long))
    midway = np.zeros(len(long), np.bool_)
    midway[seen.target[seen.target != NONE]] = True
    for row in np.flatnonzero(long & ((linking > 0) | ~midway)).tolist():
        path = [row]
        while seen.outcome[path[-1]] == seen.outcome[row] and len(path) <= MAX_REDIRECTS:
            path.append(int(seen.target[path[-1]]))
            if path[-1] in path[:-1]:
                break
        ends = redirect_problem(int(hops[row])) or OUTCOMES[seen.outcome[end[row]]].value
        yield (
            seen.domain[row],
            Chain([seen.url[step] for step in path], ends, int(linking[row])),
        )


def _orphans(graph: Graph, seen: SeenUrls) -> Iterator[tuple[str, int]]:
    """URLs in a sitemap that no other page links to, by any of their addresses."""
    end, _ = seen.chains
    reached = np.zeros(len(end), np.bool_)
    reached[end[seen.link_targets]] = True
    nodes = np.flatnonzero(seen.node != NONE)
    reached[nodes] = graph.in_degrees[seen.node[nodes]] > 0
    listed = (seen.flags & Flag.IN_SITEMAP.value > 0) & (seen.domain != NONE)
    for row in np.flatnonzero(listed & ~reached[end] & (seen.depth[end] != 0)).tolist():
        yield seen.url[row], seen.domain[row]


class Finding(NamedTuple):
    problem: str
    url: str
    found_on: str = ""
    detail: str = ""
    wasted: float | None = None


# By problem: a heading, and what to do.
ADVICE = {
    "broken link": ("Broken links", "Visitors who follow these get an error. Mend or delete them."),
    "redirect chain": ("Redirect chains", "Each step slows the page. Link to the last address."),
    "dead end": ("Dead ends", "These pages link to no other. Add a way on."),
    "missing title": ("Pages without a title", "Results need one. Give each its own."),
    "duplicate title": ("Shared titles", "These look alike in results. Give each its own."),
    "duplicate page": ("Copies", "Redirect each copy to the original."),
    "only in the sitemap": ("Orphans", "No page links to these. Link to them, or retire them."),
    "empty without JavaScript": ("Empty without JavaScript", "Search cannot read these pages."),
}


def audit_csv(domains: Iterable[DomainAudit]) -> bytes:
    """A row for each thing to fix."""
    return as_csv(CSV_COLUMNS, ((each.name, *row) for each in domains for row in findings(each)))


def findings(domain: DomainAudit) -> Iterator[Finding]:
    for link in domain.broken_links:
        pages, detail = link.pages, link.reason
        if link.template:
            pages, detail = pages[:1], f"{detail}; in the template of {len(pages):,} pages"
        yield from (Finding("broken link", link.url, page, detail, link.wasted) for page in pages)
    for chain in domain.redirect_chains:
        detail = f"to {' to '.join(chain.urls[1:])} ({chain.ends})"
        yield Finding("redirect chain", chain.urls[0], "", detail)
    yield from (Finding("dead end", url) for url in domain.dead_ends)
    yield from (Finding("missing title", url) for url in domain.missing_titles)
    for shared in domain.duplicate_titles:
        yield from (Finding("duplicate title", url, "", shared.title) for url in shared.pages)
    for first, *copies in domain.duplicate_pages:
        yield from (Finding("duplicate page", url, "", f"same as {first}") for url in copies)
    yield from (Finding("only in the sitemap", url) for url in domain.sitemap_orphans)
    for url in domain.needs_javascript:
        yield Finding("empty without JavaScript", url, "", RENDER_ADVICE)
