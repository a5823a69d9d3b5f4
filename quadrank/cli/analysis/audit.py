"""`quadrank audit` and `dismiss`, and the page of `report --html`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from msgspec.structs import astuple
from typer import Argument, Option

from linkanalysis.audit.findings import Finding, audit_csv, findings, gaps
from linkanalysis.audit.results import Audit, DomainAudit
from linkanalysis.audit.running import Requests
from linkanalysis.figures.chart import NEEDS_MATPLOTLIB, can_draw
from linkanalysis.figures.domains import domain_map
from linkanalysis.report.page import render_report
from quadrank.cli.analysis.output import Output, Rows, formatted, print_rest, print_section
from quadrank.cli.options import Checks, Json
from quadrank.cli.output import (
    destination,
    is_standard_output,
    print_json,
    print_line,
    print_table,
    say,
)
from quadrank.jobs import audit as job
from quadrank.jobs.analysis import labeller_for
from quadrank.jobs.changes import stored_changes
from quadrank.jobs.options import Location, Snapshot
from quadrank.jobs.reading import OpenSnapshot, open_snapshot
from quadrank.jobs.workspace import Workspace
from webcore.changes import DISMISS, Dismissal, in_force
from webcore.errors import UsageError
from webcore.plaintext import counted
from webcore.urls import typed_url

_MAX_DOMAINS = 50  # an import can have many thousands
_COLUMNS = {
    "Broken": "broken_links",
    "External": "broken_external",
    "Resources": "missing_resources",
    "Fragments": "missing_fragments",
    "No title": "missing_titles",
    "Orphans": "sitemap_orphans",
}


def audit(
    location: Location,
    output: Output,
    checks: Checks,
    domain: Annotated[
        list[str] | None,
        Option("--domain", metavar="NAME", help="Report only on this domain. Repeatable."),
    ] = None,
    top: Rows = 10,
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Also write everything to fix as a spreadsheet.")
    ] = None,
    snapshot: Snapshot = None,
) -> None:
    with open_snapshot(Workspace(location, say), snapshot) as opened:
        found = job.run_audit(opened, _requests(checks), domain or ()).found
    if csv is not None:
        with destination(csv) as file:
            file.write(audit_csv(found.domains))
        if is_standard_output(csv):
            return
    output.show(
        found,
        lambda: _print(found, top),
        lambda: [domain_map(found.flow)],
        snapshot=opened.manifest.number,
    )


def dismiss(
    location: Location,
    problem: Annotated[str | None, Argument(metavar="[PROBLEM]", help="As in: dead-end")] = None,
    url: Annotated[str | None, Argument(metavar="[URL]", help="As the audit gives it.")] = None,
    domain: Annotated[
        str | None, Option(metavar="NAME", help="Only in this domain's audit.")
    ] = None,
    undo: Annotated[bool, Option("--undo", help="List this finding again.")] = False,
    listing: Annotated[bool, Option("--list", help="List what is dismissed.")] = False,
    as_json: Json = False,
) -> None:
    if (problem or undo) if listing else not (problem and url):
        raise UsageError("give a problem and a URL, or else --list alone")
    name = job.problem_named(problem) if problem else ""
    with open_snapshot(Workspace(location, say), None) as opened:
        if url:
            numbers = job.domain_numbers(opened.manifest, [domain]) if domain else []
            owner = opened.manifest.corpus.domains[numbers[0]].name if numbers else ""
            dismissal = Dismissal(name, _as_listed(url, opened), owner)
            (job.undo_dismissal if undo else job.dismiss)(opened, dismissal)
        changes = in_force(stored_changes(opened.endpoints), DISMISS)
    rows = [(*astuple(each.dismissal), each.by, each.time) for each in changes if each.dismissal]
    if as_json:
        keys = "problem", "url", "domain", "by", "time"
        print_json({"dismissed": [dict(zip(keys, row, strict=True)) for row in rows]})
    elif url:
        print_line(f"{'Listed again' if undo else 'Dismissed'}: {name}, {dismissal.url}")
    elif rows:
        print_table(("Problem", "URL", "Domain", "By", "When"), rows)
    else:
        print_line("No finding is dismissed")


def _as_listed(typed: str, snapshot: OpenSnapshot) -> str:
    if snapshot.manifest.corpus.source != "crawl":
        return typed  # a node's name need be no URL
    address, mark, fragment = typed.strip().partition("#")
    return typed_url(address) + mark + fragment


def write_html_report(
    snapshot: OpenSnapshot, path: Path, top: int, checks: Checks, domain: str | None
) -> None:
    if domain is not None and len(job.domain_numbers(snapshot.manifest, [domain])) != 1:
        raise UsageError("--domain takes one domain; write a report for each")
    with destination(path) as file:
        audited = job.run_audit(snapshot, _requests(checks), [domain] if domain else ())
        found, graph, _ = audited
        since = job.since_last(snapshot, audited) if domain else None
        labeller = labeller_for(snapshot, graph)
        page = render_report(graph, snapshot.manifest, found, top, labeller, bool(domain), since)
        file.write(page.encode())
    say(f"Wrote {path}" if can_draw() else f"Wrote {path} with tables only: {NEEDS_MATPLOTLIB}")


def _requests(checks: Checks) -> Requests:
    return Requests(checks.check_documents, checks.check_external, checks.check_resources)


def _print(found: Audit, top: int) -> None:
    by_name, most = {domain.name: domain for domain in found.domains}, max(top, _MAX_DOMAINS)
    totals, flows = found.flow.domains[:most], found.flow.between
    domains = [by_name[total.domain] for total in totals]
    print_table(("Domain", "Pages", *_COLUMNS, "Other"), map(_counts, domains))
    print_rest(len(found.domains), most)
    for domain in domains if top else ():
        for problem, entries in findings(domain).items():
            print_line()
            print_line(f"{domain.name}: {problem.heading} ({problem.name.replace(' ', '-')})")
            for finding in entries[:top]:
                for line in _lines(finding, top):
                    print_line(f"  {line}")
            print_rest(len(entries), top, "  ")
    if flows:
        print_section(
            "Score, and what links carry of it in one step",
            ("Domain", "Score", "Kept", "Received", "Given"),
            ((b.domain, *(formatted(share, ".3%") for share in astuple(b)[2:])) for b in totals),
        )
        rows = ((s.source, s.target, s.links, formatted(s.score, ".4%")) for s in flows[:top])
        print_section("", ("From", "To", "Links", "Score"), rows)
        print_rest(len(flows), top)
        if found.flow.pairs > len(flows):
            print_line(f"These are the largest of {found.flow.pairs:,} flows")
    print_line()
    for line in gaps(domains):
        print_line(line)
    checked, unchecked = found.documents_checked, found.documents_unchecked
    if checked:
        print_line(f"{counted(checked, 'document')} checked, {unchecked:,} not")
    if aside := sum(len(domain.not_content) for domain in found.domains):
        print_line(f"{counted(aside, 'page')} ranked, but kept out of the results; see --json")
    if dismissed := sum(domain.dismissed for domain in found.domains):
        print_line(f"{counted(dismissed, 'finding')} dismissed; see: quadrank dismiss --list")


def _counts(domain: DomainAudit) -> tuple[object, ...]:
    counts = {problem.key: len(found) for problem, found in findings(domain).items()}
    own = [
        "not checked" if k in domain.not_checked else counts.pop(k, 0) for k in _COLUMNS.values()
    ]
    return domain.name, domain.pages, *own, sum(counts.values()) if domain.pages else "not checked"


def _lines(finding: Finding, top: int) -> Iterator[str]:
    yield finding.url + (f"  ({finding.detail})" if finding.detail else "")
    pages, shown = finding.pages, 1 if finding.template else top
    where = f"in the template of {len(pages):,} pages, such as" if finding.template else "on"
    for page, text in zip(pages[:shown], finding.texts, strict=False):
        yield f'    "{text}" {where} {page}' if text else f"    {where} {page}"
    if len(pages) > shown and not finding.template:
        yield f"    and {len(pages) - shown:,} more"
