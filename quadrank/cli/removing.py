"""`quadrank remove`."""

from typing import Annotated

from typer import Argument, Option

from quadrank.cli.options import Json
from quadrank.cli.output import PARTIAL, print_line, print_table, say, show
from quadrank.jobs import removing
from quadrank.jobs.options import Location
from quadrank.jobs.removing import RemovalReport


def remove(
    location: Location,
    urls: Annotated[list[str] | None, Argument(metavar="[URL...]")] = None,
    undo: Annotated[bool, Option("--undo", help="Let these URLs be shown again.")] = False,
    listing: Annotated[bool, Option("--list", help="List the URLs that are removed.")] = False,
    as_json: Json = False,
) -> int:
    """It holds for every snapshot, works during a run, and deletes nothing from the disk."""
    report = removing.remove(location, say, urls or (), undo, listing)
    show(report, as_json, _print_list if listing else _print_restored if undo else _print_removed)
    return PARTIAL if listing and report.problems else 0


def _print_removed(report: RemovalReport) -> None:
    where = "no snapshot that could be read" if report.problems else "no snapshot"
    for each in report.urls:
        for page in each.pages:
            print_line(f"Removed {page}{f', for which {each.url} stands' * (page != each.url)}")
        for twin in each.twins:
            print_line(f"Removed {twin}, which has the same content")
        if not each.pages:
            print_line(
                f"Recorded {each.url}, which is shown in {where}; it stays out if it appears"
            )


def _print_restored(report: RemovalReport) -> None:
    for each in report.urls:
        for page in each.pages:
            print_line(f"Restored {page}")
        if not each.pages:
            print_line(f"{each.url} was not removed")


def _print_list(report: RemovalReport) -> None:
    if not report.removed:
        print_line("No URL is removed")
        return
    rows = ((r.url, r.time, r.by, "" if r.given == r.url else r.given) for r in report.removed)
    print_table(("URL", "Removed", "By", "Given as"), rows)
