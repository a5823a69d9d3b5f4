"""`quadrank queries`."""

from pathlib import Path
from typing import Annotated

from msgspec.structs import astuple
from typer import Option

from coordinator.query_counts import QueryReport
from quadrank.cli.options import Json
from quadrank.cli.output import (
    PARTIAL,
    destination,
    is_standard_output,
    print_line,
    print_table,
    say,
    show,
)
from quadrank.jobs import queries as job
from quadrank.jobs.options import MAX_INT, Location
from quadrank.jobs.workspace import Workspace
from webcore.settings import MAX_LOG_DAYS


def queries(
    location: Location,
    days: Annotated[
        int, Option(metavar="N", min=1, max=MAX_LOG_DAYS, help="Days to count, today included.")
    ] = job.DEFAULT_DAYS,
    top: Annotated[int, Option(metavar="N", min=0, max=MAX_INT, help="Queries in each list.")] = 25,
    clicked: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write each query and its clicked pages, for `evaluate`."),
    ] = None,
    as_json: Json = False,
) -> int:
    """The search server keeps the log if `log` is on in [search], as it is under `site`."""
    workspace = Workspace(location, say, passwords=False)
    report, tally = job.queries(workspace, days, top, with_pairs=clicked is not None)
    if clicked is not None:
        with destination(clicked) as file:
            file.write(job.clicked_csv(tally))
    if clicked is None or not is_standard_output(clicked):
        show(report, as_json, _print)
    return PARTIAL if report.problems else 0


def _print(report: QueryReport) -> None:
    period = "today" if report.days == 1 else f"in the last {report.days} days"
    if not report.searches:
        print_line(
            f"No search was logged {period}. The server logs them if `log` is on in [search]"
        )
        return
    print_line(f"{report.searches:,} search{'es' * (report.searches > 1)} {period}")
    tables = {
        ("Top queries", "Searches", "Clicks"): report.top,
        ("With no result", "Searches"): report.no_results,
        ("With results, but no click", "Searches"): report.no_clicks,
        ("Day (UTC)", "Searches", "No result", "Clicks"): [d for d in report.trend if d.searches],
    }
    for headings, rows in tables.items():
        if rows:
            print_line()
            print_table(headings, map(astuple, rows))  # type: ignore[call-overload]
