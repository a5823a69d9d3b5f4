"""Gathers what an audit needs: every URL of the snapshot and, if asked, the state of documents."""

import asyncio
import time
from collections.abc import Sequence

import numpy as np

from coordinator.session import ClusterSession
from linkanalysis.audit import Audit, SeenUrls, audit
from linkanalysis.graph import Graph
from quadrank.cli.analysis.loading import load_inventory
from quadrank.cli.analysis.source import Source
from quadrank.cli.output import say
from quadrank.cli.progress import PlainLines
from webcore.errors import UsageError
from webcore.plaintext import counted
from webcore.plan import Plan
from webcore.records import Outcome, Visit

_SECONDS_BETWEEN_LINES = 5.0
_NAMES_OFFERED = 20


def run_audit(
    source: Source, graph: Graph, check_documents: bool, only: Sequence[str] = ()
) -> Audit:
    """`graph` is the source's, with titles. `only` names the domains to report on."""
    chosen = _domains_named(source, only)
    plan = _plan(source) if check_documents else None
    seen = source.read(load_inventory)
    checked = _check(source, plan, _documents(graph, seen, chosen)) if plan else {}
    return audit(graph, seen, source.manifest.ranking.damping, checked, chosen)


def _domains_named(source: Source, wanted: Sequence[str]) -> list[int]:
    domains = source.manifest.corpus.domains
    numbers = {
        spelling.casefold().rstrip("/"): number
        for number, domain in enumerate(domains)
        for spelling in (domain.root, domain.name)
    }
    chosen = set()
    for text in wanted:
        if (number := numbers.get(text.strip().casefold().rstrip("/"))) is None:
            choices = ", ".join(domain.name for domain in domains[:_NAMES_OFFERED])
            raise UsageError(f"--domain {text} is none of the domains; choose from: {choices}")
        chosen.add(number)
    return sorted(chosen) or list(range(len(domains)))


def _plan(source: Source) -> Plan:
    """The rules that a crawl would follow now."""
    corpus = source.manifest.corpus
    if corpus.source != "crawl":
        raise UsageError("--check-documents asks live sites, and this snapshot was imported")
    settings = source.workspace.settings
    if not settings.domains:
        settings = source.catalog.settings
    roots = {domain.name: domain.root for domain in settings.domains}
    moved = {
        d.name: d.moved_to for d in corpus.domains if d.moved_to and roots.get(d.name) == d.root
    }
    return Plan(settings.domains, settings.crawl, moved)


def _documents(graph: Graph, seen: SeenUrls, domains: Sequence[int]) -> list[str]:
    """Those that pages of these domains link to."""
    assert graph.domains is not None
    linked = np.zeros(len(graph), np.bool_)
    linked[graph.targets[np.isin(graph.domains.of_node, domains)[graph.sources]]] = True
    rows = np.flatnonzero(seen.having(Outcome.DOCUMENT))
    return [seen.url[row] for row in rows[linked[seen.node[rows]]].tolist()]


def _check(source: Source, plan: Plan, urls: list[str]) -> dict[str, Visit]:
    """It holds the cluster, so that no crawl adds its requests to these."""
    from crawler.checking import check_documents

    last_line = time.monotonic()

    def progress(done: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            say(f"  {done:,} of {len(urls):,}")
            last_line = time.monotonic()

    async def work(_: ClusterSession) -> dict[str, Visit]:
        say(f"Checking {counted(len(urls), 'document')}")
        return await check_documents(plan, urls, progress)

    with source.workspace.holding(source.endpoints, "audit", PlainLines()) as coordinator:
        return asyncio.run(coordinator.run(work))
