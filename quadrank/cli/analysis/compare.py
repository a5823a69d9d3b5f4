"""`quadrank compare`."""

from typing import Annotated

from typer import Argument

from linkanalysis import comparison
from linkanalysis.comparison import Change, Comparison
from linkanalysis.figures.rankings import comparison_charts
from quadrank.cli.analysis.output import (
    DEFAULT_ROWS,
    Output,
    Rows,
    exponent,
    formatted,
    print_rest,
    print_section,
)
from quadrank.cli.output import print_line, print_table, say
from quadrank.jobs.loading import load_version
from quadrank.jobs.options import Location
from quadrank.jobs.reading import OpenSnapshot
from quadrank.jobs.workspace import Workspace
from webcore.errors import UsageError

_SIZES = ("Snapshot", "Pages", "Documents", "Links")
_EXPONENTS = ("In: whole", "In: tail", "Out: whole", "Out: tail")


def compare(
    location: Location,
    output: Output,
    snapshots: Annotated[
        list[str],
        Argument(metavar="A B [C]...", help="Snapshots by number or label, oldest first."),
    ],
    top: Rows = DEFAULT_ROWS,
) -> None:
    if len(snapshots) < 2:
        raise UsageError("name two or more snapshots; list them with: quadrank snapshots")
    workspace = Workspace(location, say)
    with workspace.connect() as endpoints:
        opened = [OpenSnapshot(workspace, endpoints, snapshot) for snapshot in snapshots]
        found = comparison.compare((each.read(load_version) for each in opened), top)
    output.show(found, lambda: _print(found, top), lambda: comparison_charts(found))


def _print(found: Comparison, top: int) -> None:
    print_table(
        (*_SIZES, *_EXPONENTS),
        (
            (
                *(size.snapshot, size.pages, size.documents, size.links),
                *(
                    exponent(f)
                    for side in (size.inward, size.outward)
                    for f in (side.whole, side.tail)
                ),
            )
            for size in found.snapshots
        ),
    )
    for change in found.changes:
        _print_change(change, top)


def _print_change(change: Change, top: int) -> None:
    print_line()
    counts = f"{len(change.new):,} new, {len(change.gone):,} gone, {len(change.moved):,} moved"
    print_line(f"From {change.before} to {change.after}: {counts}")
    for name, urls in ("New", change.new), ("Gone", change.gone):
        print_section("", (name,), ((url,) for url in urls[:top]))
        print_rest(len(urls), top)
    moves = ((move.url, move.to, move.evidence) for move in change.moved[:top])
    print_section("", ("Moved", "To", "Known by"), moves)
    print_rest(len(change.moved), top)
    for measure, shifts, form in (
        ("score", change.score, ".9f"),
        ("in-degree", change.in_degree, ",.0f"),
    ):
        for name, rows in ("Risers", shifts.risers), ("Fallers", shifts.fallers):
            print_section(
                "",
                ("Before", "After", f"{name} by {measure}"),
                (
                    (formatted(row.before, form), formatted(row.after, form), row.url)
                    for row in rows
                ),
            )
