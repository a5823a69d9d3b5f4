"""Runs each check that a snapshot allows, and says which requests would allow more."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from linkanalysis.audit.findings import PROBLEMS
from linkanalysis.audit.links import LinkAudit
from linkanalysis.audit.pages import inspect_pages, list_merged, orphans
from linkanalysis.audit.results import Audit, DomainAudit
from linkanalysis.audit.seen import Mentions, SeenUrls
from linkanalysis.flow import score_flow
from linkanalysis.graph import Graph
from linkanalysis.sites import domains_of
from webcore.arrays import Ints, Mask
from webcore.plaintext import counted
from webcore.records import Outcome, Visit
from webcore.tables import NONE, Flag
from webcore.urls import host_key

_ANSWERED = (Outcome.DOCUMENT, Outcome.BROKEN, Outcome.FAILED)
_KNOWN = (Outcome.PAGE, Outcome.BROKEN, Outcome.FAILED, Outcome.BLOCKED, Outcome.EXCLUDED)
_WHY_NO_SITEMAP = ": there is none, or the config lacks sitemaps = true"
_WIKI_LIST = re.compile("[/=]Special:")  # MediaWiki shows an empty list with the status 404
_NEED_CONTENT = ("missing_titles", "duplicate_titles", "duplicate_pages", "needs_javascript")
_NEED_REFERENCES = ("missing_resources", "missing_fragments", "broken_canonicals")
_NEED_ANSWERS = ("broken_links", "redirect_chains", "redirected_links", "noindex_links")


@dataclass(frozen=True)
class Requests:
    """Which kinds of URL the audit asks the servers about, and their answers."""

    documents: bool = False
    external: bool = False
    resources: bool = False
    answers: Mapping[str, Visit] | None = None  # until they have been asked

    def __bool__(self) -> bool:
        return self.documents or self.external or self.resources


def urls_to_check(
    graph: Graph, seen: SeenUrls, requests: Requests, domains: Sequence[int], hosts: set[str]
) -> list[str]:
    """What pages of these domains name, and the crawl has not fetched. `hosts` are the owner's."""
    is_chosen, (end, _) = np.isin(domains_of(graph).of_node, domains), seen.chains

    def named(mentions: Mentions, among: Mask) -> list[str]:
        rows = np.unique(end[mentions.targets[is_chosen[mentions.sources]]])
        return seen.url.texts(rows[among[rows]])

    urls: list[str] = []
    if requests.documents:
        urls += named(seen.links, seen.having(Outcome.DOCUMENT) & (seen.digest == 0))
    if requests.external:
        urls += named(seen.all_links, seen.having(Outcome.OUT_OF_SCOPE))
        unfollowed = named(seen.unfollowed, seen.having(Outcome.NOFOLLOW))
        urls += (url for url in unfollowed if not _WIKI_LIST.search(url))
    if requests.resources:
        files = named(Mentions.joined([seen.resources, seen.canonicals]), _is_unknown(seen))
        urls += (url for url in files if requests.external or host_key(url) in hosts)
    return list(dict.fromkeys(urls))


def audit(
    graph: Graph,
    seen: SeenUrls,
    damping: float,
    is_crawl: bool,
    requests: Requests,
    only: Sequence[int] = (),
) -> Audit:
    """`only` numbers the domains to report on."""
    assert graph.documents is not None
    sites, links = domains_of(graph), LinkAudit(graph, seen, requests.answers or {})
    pages = sites.totals(~graph.documents)
    domains = [DomainAudit(name, int(n)) for name, n in zip(sites.names, pages, strict=True)]
    _note_gaps(graph, seen, is_crawl, requests, domains)

    def fill(key: str, found: Iterable[tuple[int, Any]]) -> None:
        for domain in domains:
            if key not in domain.not_checked:
                setattr(domain, key, [])
        for number, each in found:
            if key not in domains[number].not_checked:
                getattr(domains[number], key).append(each)

    fill(
        "broken_links", sorted(links.broken_links(damping), key=lambda f: (-f[1].wasted, f[1].url))
    )
    fill("redirect_chains", sorted(links.chains(), key=lambda f: (-f[1].linking_pages, f[1].urls)))
    fill("sitemap_orphans", ((number, url) for url, number in sorted(orphans(graph, seen))))
    for check in (
        links.broken_external,
        links.missing_resources,
        links.missing_fragments,
        links.broken_canonicals,
        links.redirected_links,
        links.noindex_links,
        links.blocked_links,
        links.unverified,
    ):
        fill(check.__name__, sorted(check(), key=lambda f: (-f[1].exposure, f[1].url)))
    inspect_pages(graph, seen, domains)
    list_merged(graph, seen, domains)

    is_document = seen.having(Outcome.DOCUMENT)
    answered = int(np.count_nonzero(is_document & ~_is_unanswered(seen, requests)))
    return Audit(
        [domains[number] for number in only] or domains,
        score_flow(graph, damping, only),
        answered,
        int(graph.documents.sum()) - answered,
    )


def _is_unknown(seen: SeenUrls) -> Mask:
    unknown: Mask = ~seen.having(*_KNOWN) & (seen.digest == 0)
    return unknown


def _is_unanswered(seen: SeenUrls, requests: Requests) -> Mask:
    unanswered = _is_unknown(seen)
    answers = (u for u, visit in (requests.answers or {}).items() if visit.outcome in _ANSWERED)
    unanswered[[seen.row_of[url] for url in answers if url in seen.row_of]] = False
    return unanswered


def _note_gaps(
    graph: Graph, seen: SeenUrls, is_crawl: bool, requests: Requests, domains: list[DomainAudit]
) -> None:
    """Fills in `not_checked` and `partly_checked`."""
    size, domain_of, (end, _) = len(domains), domains_of(graph).of_node, seen.chains

    def with_any(rows: Mask | list[int]) -> Ints:
        numbers = seen.domain[rows]
        return np.bincount(numbers[numbers != NONE], minlength=size)

    def targets(mentions: Mentions, among: Mask) -> Ints:
        sources, rows, _ = mentions.to(among[end])
        distinct = np.unique(end[rows].astype(np.int64) * size + domain_of[sources])
        return np.bincount(distinct % size, minlength=size)

    with_content, with_references = with_any(seen.digest != 0), with_any(list(seen.references))
    with_sitemap, unanswered = (
        with_any(seen.flagged(Flag.IN_SITEMAP)),
        _is_unanswered(seen, requests),
    )
    documents = targets(seen.links, unanswered & seen.having(Outcome.DOCUMENT))
    unfollowed = targets(seen.unfollowed, unanswered & seen.having(Outcome.NOFOLLOW))
    canonicals, resources = (targets(m, unanswered) for m in (seen.canonicals, seen.resources))
    has_answers = is_crawl or with_content.any() or len(seen.texts.data)  # a link report's texts
    for number, domain in enumerate(domains):
        gaps = domain.not_checked
        for flag, key, is_asked in (
            ("--check-external", "broken_external", requests.external),
            ("--check-resources", "missing_resources", requests.resources),
            ("--check-external", "unverified", requests.external or requests.resources),
        ):
            if not is_asked:
                gaps[key] = f"it takes {flag}" if is_crawl else "an import has no live sites"
        if not with_sitemap[number]:
            gaps["sitemap_orphans"] = "no sitemap was read" + _WHY_NO_SITEMAP * is_crawl
        if not is_crawl:
            gaps["blocked_links"] = "an import has no robots.txt"
        if not with_references[number]:
            why = "it takes a new crawl" if is_crawl else "the import has no HTML"
            gaps |= dict.fromkeys(_NEED_REFERENCES, why)
            if not is_crawl:
                gaps |= dict.fromkeys(("duplicate_pages", "needs_javascript", "noindex_links"), why)
        if not with_content[number]:
            gaps |= dict.fromkeys(_NEED_CONTENT, "the import has no titles or text")
        if not has_answers:
            gaps |= dict.fromkeys(_NEED_ANSWERS, "the import has only names and links")
        if is_crawl and not domain.pages:
            gaps |= {each.key: "no page could be crawled" for each in PROBLEMS.values()}
        for key, count, noun, flag, is_asked in (
            ("broken_links", documents, "linked document", "documents", requests.documents),
            ("broken_links", unfollowed, "nofollow link", "external", requests.external),
            ("broken_canonicals", canonicals, "canonical URL", "resources", requests.resources),
            ("missing_resources", resources, "file", "external", requests.external),
        ):
            if count[number] and key not in gaps:
                advice = (
                    ", as no clear answer came" if is_asked else f", as it takes --check-{flag}"
                )
                note = f"{counted(count[number], noun)} not checked{advice * is_crawl}"
                earlier = domain.partly_checked.get(key)
                domain.partly_checked[key] = f"{earlier}; {note}" if earlier else note
