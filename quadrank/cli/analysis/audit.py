"""`quadrank audit`, and the page of `report --html`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from msgspec.structs import astuple
from typer import Option

from linkanalysis.audit import RENDER_ADVICE, Audit, BrokenLink, DomainAudit, audit_csv
from linkanalysis.figures.chart import NEEDS_MATPLOTLIB, can_draw
from linkanalysis.figures.domains import domain_map
from linkanalysis.report.page import render_report
from quadrank.cli.analysis.output import Output, Rows, formatted, print_rest, print_section
from quadrank.cli.options import CheckDocuments
from quadrank.cli.output import destination, is_standard_output, print_line, print_table, say
from quadrank.jobs.analysis import labeller_for
from quadrank.jobs.audit import run_audit
from quadrank.jobs.options import Location, Snapshot
from quadrank.jobs.reading import OpenSnapshot, open_snapshot
from quadrank.jobs.workspace import Workspace
from webcore.plaintext import counted

_MAX_DOMAINS = 50  # an import can have many thousands
_KINDS = (
    "Broken",
    "Chains",
    "Dead ends",
    "No title",
    "Same title",
    "Copies",
    "Orphans",
    "Empty",
    "Not content",
)


def audit(
    location: Location,
    output: Output,
    domain: Annotated[
        list[str] | None,
        Option("--domain", metavar="NAME", help="Report only on this domain. Repeatable."),
    ] = None,
    check_documents: CheckDocuments = False,
    top: Rows = 10,
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Also write everything to fix as a spreadsheet.")
    ] = None,
    snapshot: Snapshot = None,
) -> None:
    with open_snapshot(Workspace(location, say), snapshot) as opened:
        found, _ = run_audit(opened, check_documents, domain or ())
    if csv is not None:
        with destination(csv) as file:
            file.write(audit_csv(found.domains))
        if is_standard_output(csv):
            return
    is_live, number = opened.manifest.corpus.source == "crawl", opened.manifest.number
    output.show(
        found,
        lambda: _print(found, top, is_live),
        lambda: [domain_map(found.flow)],
        snapshot=number,
    )


def write_html_report(snapshot: OpenSnapshot, path: Path, top: int, check_documents: bool) -> None:
    with destination(path) as file:
        found, graph = run_audit(snapshot, check_documents)
        page = render_report(graph, snapshot.manifest, found, top, labeller_for(snapshot, graph))
        file.write(page.encode())
    say(f"Wrote {path}" if can_draw() else f"Wrote {path} with tables only: {NEEDS_MATPLOTLIB}")


def _print(found: Audit, top: int, is_live: bool) -> None:
    by_name, most = {domain.name: domain for domain in found.domains}, max(top, _MAX_DOMAINS)
    totals, flows = found.flow.domains[:most], found.flow.between
    domains = [by_name[total.domain] for total in totals]
    print_table(
        ("Domain", "Pages", *_KINDS),
        ((d.name, d.pages, *map(len, astuple(d)[2:])) for d in domains),
    )
    print_rest(len(found.domains), most)
    for domain in domains:
        for title, entries in _findings(domain, top):
            if entries and top:
                print_line()
                print_line(f"{domain.name}: {title}")
                for lines in entries[:top]:
                    for line in lines:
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
    checked, unchecked = found.documents_checked, found.documents_unchecked
    if checked or (unchecked and is_live):
        print_line()
        advice = "" if checked else "; --check-documents tests them"
        print_line(f"{counted(checked, 'document')} checked, {unchecked:,} not{advice}")


def _findings(domain: DomainAudit, top: int) -> Iterator[tuple[str, Sequence[Sequence[str]]]]:
    """Each kind of finding, with the lines of each of its entries."""
    yield (
        "broken links, by the share of all score that they waste",
        [_broken(link, top) for link in domain.broken_links],
    )
    yield (
        "redirect chains",
        [
            [f"{' -> '.join(c.urls)}  ({c.ends}; linked from {counted(c.linking_pages, 'page')})"]
            for c in domain.redirect_chains
        ],
    )
    yield "dead ends", [[url] for url in domain.dead_ends]
    yield "pages without a title", [[url] for url in domain.missing_titles]
    yield (
        "titles that several pages have",
        [[f'"{each.title}"', *_listed("", each.pages, top)] for each in domain.duplicate_titles],
    )
    yield (
        "pages with the same content",
        [[first, *_listed("= ", rest, top)] for first, *rest in domain.duplicate_pages],
    )
    yield "sitemap pages that nothing links to", [[url] for url in domain.sitemap_orphans]
    yield (
        f"pages that look empty without JavaScript ({RENDER_ADVICE})",
        [[url] for url in domain.needs_javascript],
    )
    yield (
        "pages that are ranked, but kept out of the results",
        [[f"{each.url}  ({each.reason})"] for each in domain.not_content],
    )


def _broken(link: BrokenLink, top: int) -> list[str]:
    head = f"{link.wasted:.4%}  {link.url}  ({link.reason}{'' if link.lasting else '; may pass'})"
    if link.template:
        return [head, f"    in the template of {len(link.pages):,} pages, such as {link.pages[0]}"]
    return [head, *_listed("on ", link.pages, top)]


def _listed(lead: str, urls: Sequence[str], top: int) -> list[str]:
    rest = [f"    and {len(urls) - top:,} more"] if len(urls) > top else []
    return [f"    {lead}{url}" for url in urls[:top]] + rest
