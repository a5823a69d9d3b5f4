"""The job `audit`."""

from collections.abc import Sequence

import numpy as np

from coordinator.events import Notice, throttled
from coordinator.session import ClusterSession
from linkanalysis.audit import Audit, SeenUrls, audit
from linkanalysis.graph import Graph
from quadrank.jobs.loading import load_graph, load_seen_urls
from quadrank.jobs.loop import wait
from quadrank.jobs.reading import OpenSnapshot
from quadrank.jobs.workspace import find_domains
from webcore.catalog import DomainNames
from webcore.errors import UsageError
from webcore.plaintext import counted
from webcore.plan import Plan
from webcore.records import Outcome, Visit


def run_audit(
    snapshot: OpenSnapshot, check_documents: bool, only: Sequence[str] = ()
) -> tuple[Audit, Graph]:
    """`only` names the domains to report on. The graph is the snapshot's, with titles."""
    domains = snapshot.manifest.corpus.domains
    names = [domain.name for domain in domains]
    spellings = DomainNames(text.rstrip("/") for d in domains for text in (d.root, d.name))

    def by_root(text: str) -> int | None:
        number = spellings.find(text.strip().rstrip("/"))
        return None if number is None else number // 2  # each domain has two spellings

    chosen = sorted(find_domains("--domain", only, names, by_root) or range(len(names)))
    plan = _plan(snapshot) if check_documents else None
    graph = snapshot.read(lambda reader: load_graph(reader, with_titles=True))
    seen = snapshot.read(load_seen_urls)
    checked = _check(snapshot, plan, _documents(graph, seen, chosen)) if plan else {}
    return audit(graph, seen, snapshot.manifest.ranking.damping, checked, chosen), graph


def _plan(snapshot: OpenSnapshot) -> Plan:
    """The rules that a crawl would follow now."""
    corpus = snapshot.manifest.corpus
    if corpus.source != "crawl":
        raise UsageError("--check-documents asks live sites, and this snapshot was imported")
    settings = snapshot.workspace.settings
    if not settings.domains:
        settings = snapshot.catalog.settings
    roots = {domain.name: domain.root for domain in settings.domains}
    moved = {
        d.name: d.moved_to for d in corpus.domains if d.moved_to and roots.get(d.name) == d.root
    }
    return Plan(settings.domains, settings.crawl, moved)


def _documents(graph: Graph, seen: SeenUrls, domains: Sequence[int]) -> list[str]:
    """The documents that pages of these domains link to, less those that the crawl has read."""
    assert graph.domains is not None
    linked = np.zeros(len(graph), np.bool_)
    linked[graph.targets[np.isin(graph.domains.of_node, domains)[graph.sources]]] = True
    rows = np.flatnonzero(seen.having(Outcome.DOCUMENT) & (seen.digest == 0))
    return [seen.url[row] for row in rows[linked[seen.node[rows]]].tolist()]


def _check(snapshot: OpenSnapshot, plan: Plan, urls: list[str]) -> dict[str, Visit]:
    """The cluster is held meanwhile, so that no crawl adds its requests to these."""
    from crawler.checking import check_documents

    workspace = snapshot.workspace
    progress = throttled(workspace.emit)

    async def work(_: ClusterSession) -> dict[str, Visit]:
        workspace.emit(Notice(f"Checking {counted(len(urls), 'document')}"))
        return await check_documents(plan, urls, lambda n: progress(f"{n:,} of {len(urls):,}"))

    return wait(workspace.change(snapshot.endpoints, "audit", work))
