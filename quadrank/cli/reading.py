"""`quadrank report`, `why` and `evaluate`."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

from typer import Argument, Option

from coordinator.why import Explanation
from quadrank.cli.options import Checks, Json, MatchOption
from quadrank.cli.output import print_line, print_table, say, show
from quadrank.cli.summary import show_report
from quadrank.jobs import reading
from quadrank.jobs.options import DEFAULT_TOP, Location, Snapshot, Top
from quadrank.jobs.workspace import Workspace
from searchapi.evaluation import Evaluation
from webcore.errors import UsageError
from webcore.plaintext import counted

_LISTED = 20


def report(
    location: Location,
    checks: Checks,
    top: Top = DEFAULT_TOP,
    html: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write one offline page with the audit and all analyses."),
    ] = None,
    domain: Annotated[
        str | None, Option(metavar="NAME", help="With --html: a page for this domain's owner.")
    ] = None,
    snapshot: Snapshot = None,
    as_json: Json = False,
) -> None:
    given = [name for name, value in (vars(checks) | {"domain": domain}).items() if value]
    if given and html is None:
        flag = given[0].replace("_", "-")
        raise UsageError(f"--{flag} goes with --html FILE, or with: quadrank audit")
    with reading.open_snapshot(Workspace(location, say), snapshot) as opened:
        if html is not None:  # the analyses are slow to import, and the plain report needs none
            write_html = resolve_name("quadrank.cli.analysis.audit:write_html_report")
            write_html(opened, html, top, checks, domain)
        if html is None or as_json:
            show_report(opened.report(top), as_json)


def why(
    location: Location,
    url: Annotated[str, Argument(metavar="URL")],
    snapshot: Snapshot = None,
    as_json: Json = False,
) -> None:
    with reading.open_snapshot(Workspace(location, say), snapshot) as opened:
        show(opened.why(url), as_json, _print_explanation)


def evaluate(
    location: Location,
    file: Annotated[
        Path, Argument(metavar="FILE", help="On each line a query, a tab and the right URL.")
    ],
    match: MatchOption = None,
    snapshot: Snapshot = None,
    as_json: Json = False,
) -> None:
    evaluation = reading.evaluate(Workspace(location, say), file, snapshot, match)
    show(evaluation, as_json, _print_evaluation)


def _print_explanation(found: Explanation) -> None:
    print_line(found.url)
    print_line(f"  {found.verdict}{f': {found.reason}' if found.reason else ''}")
    rank = "provisional" if found.rank is None else f"rank {found.rank:,}"
    facts = {
        "Title": found.title,
        "Domain": found.domain,
        "Score": None if found.score is None else f"{found.score:.11g}, {rank}",
        "Depth": found.depth,
    }
    for name, value in facts.items():
        if value not in (None, ""):
            print_line(f"  {name:<7}{value}")
    if found.refreshed:
        print_line(f"  Refreshed at {found.refreshed}")
    if len(found.path) > 1:
        print_line("  Clicks from the start:")
        for step, url in enumerate(found.path):
            print_line(f"    {step}  {url}")
    if found.in_links:
        print_line(f"  Linked from {counted(found.in_degree, 'page')}; the strongest pass on:")
        for link in found.in_links:
            print_line(f"    {link.passes:.2e}  {link.url}")
    if found.leads_to:
        print_line()
        _print_explanation(found.leads_to)


def _print_evaluation(evaluation: Evaluation) -> None:
    top = f"in the top {evaluation.cutoff}"
    print_line(f"Queries: {evaluation.queries:,}, on snapshot {evaluation.snapshot}")
    print_line(f"Match: {evaluation.match}")
    print_table(
        ["Order", "Mean reciprocal rank", "First", top.capitalize()],
        (
            [order, f"{each.mrr:.3f}", f"{each.first:.1%}", f"{each.found:.1%}"]
            for order, each in evaluation.orders.items()
        ),
    )
    missed = [trial.query for trial in evaluation.trials if not any(trial.places.values())]
    _print_list(f"Queries with no right answer {top} of either order:", missed)
    _print_list("Answers that search cannot give (ask: quadrank why URL):", evaluation.unknown)


def _print_list(heading: str, lines: list[str]) -> None:
    if lines:
        print(f"\n{heading}")
        for line in lines[:_LISTED]:
            print_line(f"  {line}")
        if len(lines) > _LISTED:
            print(f"  and {len(lines) - _LISTED:,} more; --json has them all")
