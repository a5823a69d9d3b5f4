"""The jobs `audit` and `dismiss`."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from coordinator.events import Notice, throttled
from coordinator.reading import SnapshotReader
from coordinator.session import ClusterSession
from linkanalysis.audit.findings import PROBLEMS, Progress, progress, without_dismissed
from linkanalysis.audit.results import Audit
from linkanalysis.audit.running import Requests, audit, urls_to_check
from linkanalysis.audit.seen import SeenUrls
from linkanalysis.graph import Graph
from quadrank.jobs.changes import make_change, stored_changes
from quadrank.jobs.loading import load_graph, load_seen_urls
from quadrank.jobs.loop import wait
from quadrank.jobs.reading import OpenSnapshot
from quadrank.jobs.workspace import find_domains
from webcore.catalog import DomainNames, Manifest
from webcore.changes import DISMISS, UNDISMISS, Dismissal, dismissals_in, in_force
from webcore.errors import UsageError
from webcore.plaintext import counted, printable
from webcore.plan import Plan
from webcore.records import Visit
from webcore.urls import host_key

NO_REQUESTS = Requests()


class Audited(NamedTuple):
    found: Audit
    graph: Graph  # the snapshot's, with titles
    requests: Requests


def run_audit(
    snapshot: OpenSnapshot,
    requests: Requests = NO_REQUESTS,
    only: Sequence[str] = (),
    with_dismissed: bool = False,
) -> Audited:
    """`only` names the domains to report on. No request is sent if `requests` has answers."""

    async def load(reader: SnapshotReader) -> tuple[Graph, SeenUrls, set[Dismissal]]:
        graph = await load_graph(reader, with_titles=True)
        seen = await load_seen_urls(reader, requests.resources)
        return graph, seen, set() if with_dismissed else dismissals_in(reader.changes)

    manifest, chosen = snapshot.manifest, domain_numbers(snapshot.manifest, only)
    is_crawl = manifest.corpus.source == "crawl"
    if requests and not is_crawl:
        flag = (
            "documents" if requests.documents else "external" if requests.external else "resources"
        )
        raise UsageError(f"--check-{flag} asks live sites, and this snapshot was imported")
    graph, seen, dismissals = snapshot.read(load)
    if requests and requests.answers is None:
        requests = replace(requests, answers=_ask(snapshot, graph, seen, requests, chosen))
    found = audit(graph, seen, manifest.ranking.damping, is_crawl, requests, chosen)
    return Audited(after_dismissals(found, dismissals), graph, requests)


def after_dismissals(found: Audit, dismissals: Collection[Dismissal]) -> Audit:
    domains = [without_dismissed(each, dismissals) for each in found.domains]
    return msgspec.structs.replace(found, domains=domains)


def since_last(snapshot: OpenSnapshot, audited: Audited) -> tuple[Manifest, Progress] | None:
    """For an audit of one domain: the last earlier snapshot that has its pages, and the changes."""
    (domain,), now = audited.found.domains, snapshot.manifest
    earlier = [
        each
        for each in snapshot.catalog.snapshots
        if each.number < now.number and each.corpus.source == now.corpus.source
        if any(d.name == domain.name and d.pages for d in each.corpus.domains)
    ]
    if not earlier:
        return None
    last = max(earlier, key=lambda each: each.number)
    opened = OpenSnapshot(snapshot.workspace, snapshot.endpoints, f"#{last.number}")
    (before,) = run_audit(opened, audited.requests, [domain.name]).found.domains
    return last, progress(before, domain)


def domain_numbers(manifest: Manifest, only: Sequence[str]) -> list[int]:
    """Those that `only` gives by name or by root, or else all."""
    domains = manifest.corpus.domains
    spellings = DomainNames(text.rstrip("/") for d in domains for text in (d.root, d.name))

    def by_root(text: str) -> int | None:
        typed = (scheme + text.strip().rstrip("/") for scheme in ("", "https://", "http://"))
        found = (number for number in map(spellings.find, typed) if number is not None)
        return next((number // 2 for number in found), None)  # each domain has two spellings

    names = [domain.name for domain in domains]
    return sorted(find_domains("--domain", only, names, by_root) or range(len(names)))


def plan_of(snapshot: OpenSnapshot) -> Plan:
    """The rules that a crawl would follow now."""
    corpus = snapshot.manifest.corpus
    settings = snapshot.workspace.settings
    if not settings.domains:
        settings = snapshot.catalog.settings
    roots = {domain.name: domain.root for domain in settings.domains}
    moved = {
        d.name: d.moved_to for d in corpus.domains if d.moved_to and roots.get(d.name) == d.root
    }
    return Plan(settings.domains, settings.crawl, moved)


def _ask(
    snapshot: OpenSnapshot, graph: Graph, seen: SeenUrls, requests: Requests, chosen: list[int]
) -> dict[str, Visit]:
    """The cluster is held meanwhile, so that no crawl adds its requests to these."""
    from crawler.checking import check_urls

    workspace, plan = snapshot.workspace, plan_of(snapshot)
    roots = (*(domain.root for domain in plan.domains), *plan.moved.values())
    hosts = set(map(host_key, (*roots, *graph.names)))
    urls, report = urls_to_check(graph, seen, requests, chosen, hosts), throttled(workspace.emit)

    def may_leave(url: str) -> bool:
        return requests.external or (requests.resources and host_key(url) in hosts)

    async def work(_: ClusterSession) -> dict[str, Visit]:
        noun = "URL" if requests.external or requests.resources else "document"
        workspace.emit(Notice(f"Checking {counted(len(urls), noun)}"))
        return await check_urls(plan, urls, may_leave, lambda n: report(f"{n:,} of {len(urls):,}"))

    return wait(workspace.change(snapshot.endpoints, "audit", work))


def problem_named(typed: str) -> str:
    """By its name in the spreadsheet, with spaces or hyphens, or by its key in the JSON."""
    wanted = typed.strip().casefold().replace("-", " ").replace("_", " ")
    for each in PROBLEMS.values():
        if wanted in (each.name.casefold(), each.key.replace("_", " ")):
            return each.name
    names = ", ".join(name.replace(" ", "-") for name in PROBLEMS)
    raise UsageError(f"there is no problem '{printable(typed[:80])}'; there are: {names}")


def dismiss(snapshot: OpenSnapshot, dismissal: Dismissal) -> None:
    make_change(snapshot.workspace, snapshot.endpoints, DISMISS, dismissal=dismissal)


def undo_dismissal(snapshot: OpenSnapshot, dismissal: Dismissal) -> None:
    """One without a domain undoes that of any domain."""
    matching = [
        change
        for change in in_force(stored_changes(snapshot.endpoints), DISMISS)
        if (own := change.dismissal) and dismissal in (own, Dismissal(own.problem, own.url))
    ]
    if not matching:
        raise UsageError("that finding is not dismissed; see: quadrank dismiss --list")
    for change in matching:
        cluster = snapshot.workspace, snapshot.endpoints
        make_change(*cluster, UNDISMISS, undoes=change.id, dismissal=change.dismissal)
