"""Crawls, rankings, reports and skipped input, as text."""

from collections.abc import Sequence

from quadrank.cli.output import PARTIAL, print_line, print_table, say, show
from quadrank.jobs.results import Report, SnapshotSummary
from webcore.catalog import DomainSummary, Ranking
from webcore.messages.importing import Damage
from webcore.plaintext import counted

_MAX_DOMAINS = 300  # rows of the table; an import can have many thousands
_SHOWN_DAMAGE = 20


def show_report(report: Report, as_json: bool) -> int:
    """Returns the exit status."""
    show(report, as_json, _print_report)
    return PARTIAL if report.failed else 0


def show_damage(skipped: int, damage: Sequence[Damage]) -> int:
    """Says what was skipped, naming every damaged file. Returns the exit status."""
    if not skipped:
        return 0
    last_of_file = {each.file: each for each in damage}
    shown = sorted({*last_of_file.values(), *damage[:_SHOWN_DAMAGE]})
    say(f"Skipped {counted(skipped, 'damaged part')} of the input:")
    for each in shown:
        say(f"  {each}")
    if skipped > len(shown):
        say(f"  and {skipped - len(shown):,} more")
    return PARTIAL


def _print_report(report: Report) -> None:
    print_domains(report.domains)
    print_line()
    print_ranking(report)
    if report.top:
        print_line()
        rows = (
            (place, f"{node.score:.9f}", node.url + "  (document)" * (node.kind == "document"))
            for place, node in enumerate(report.top, 1)
        )
        print_table(("#", "Score", "URL"), rows)


def print_domains(domains: Sequence[DomainSummary]) -> None:
    shown = domains
    if len(domains) > _MAX_DOMAINS:
        shown = sorted(domains, key=lambda domain: -domain.pages)[:_MAX_DOMAINS]
    rows: list[Sequence[object]] = [
        (d.name, d.pages, d.documents, d.moved_to or d.root) for d in shown
    ]
    of = f"{len(domains):,} domains; --json lists all" if shown is not domains else ""
    rows.append(("Total", sum(d.pages for d in domains), sum(d.documents for d in domains), of))
    print_table(("Domain", "Pages", "Documents", "Root"), rows)
    remarks = []
    for domain in domains:
        if domain.state == "stale" and domain.unfetched:
            remarks.append(f"{domain.name} is stale: its crawl is incomplete")
        elif domain.state == "stale":
            remarks.append(f"{domain.name} is stale: it keeps pages of its last good crawl")
        if domain.moved_to:
            remarks.append(f"{domain.name} has moved from {domain.root} to {domain.moved_to}")
        failed = " failed" if domain.state == "failed" else ""
        remarks += [f"{domain.name}{failed}: {note}" for note in domain.notes]
    remarks += _set_aside(domains)
    for line in ["", *remarks] if remarks else ():
        print_line(line)


def _set_aside(domains: Sequence[DomainSummary]) -> list[str]:
    twins = sum(domain.outcomes.get("twin", 0) for domain in domains)
    errors, others = sum(d.soft_404s for d in domains), sum(d.not_content for d in domains)
    if not errors and not others:
        return []
    return [
        f"Kept out of the results: {counted(twins, 'duplicate')}, {counted(errors, 'soft 404')}, "
        f"and {counted(others, 'page')} such as archives and login forms; `audit` lists them"
    ]


def print_ranking(summary: SnapshotSummary) -> None:
    label = f" ({summary.label})" if summary.label else ""
    nodes = f"{counted(summary.pages, 'page')}, {counted(summary.documents, 'document')}"
    links = f"{counted(summary.links, 'link')}, {summary.cross_links:,} of them across domains"
    print_line(f"Snapshot {summary.snapshot}{label}: {nodes}, {links}")
    print_line(_ending(summary.ranking))


def _ending(ranking: Ranking) -> str:
    verdict = "converged in" if ranking.converged else "has NOT converged after"
    toggles = f"; {counted(ranking.toggling, 'toggling score')} resolved" * bool(ranking.toggling)
    rounds = counted(ranking.rounds, "round")
    return f"PageRank {verdict} {rounds}, with a residual of {ranking.residual:.1e}{toggles}"
