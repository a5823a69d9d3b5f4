"""`quadrank compare`."""

from typing import Annotated

from typer import Argument

from quadrank.cli.analyze import DEFAULT_ROWS, Plots, Rows
from quadrank.cli.options import DEFAULT_DATA, Config, Data, Json
from webcore.errors import UsageError


def compare(
    snapshots: Annotated[
        list[str],
        Argument(metavar="A B [C]...", help="Snapshots by number or label, oldest first."),
    ],
    top: Rows = DEFAULT_ROWS,
    plots: Plots = None,
    as_json: Json = False,
    config: Config = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Show what changed between snapshots."""
    if len(snapshots) < 2:
        raise UsageError("name two or more snapshots; list them with: quadrank snapshots")

    from linkanalysis import comparison
    from quadrank.cli.analysis.comparison import show_comparison
    from quadrank.cli.analysis.loading import load_version
    from quadrank.cli.analysis.outlet import Outlet
    from quadrank.cli.analysis.source import Source
    from quadrank.cli.workspace import Workspace

    outlet, workspace = Outlet(as_json, plots), Workspace(data, config)
    with workspace.connect() as endpoints:
        sources = [Source(workspace, endpoints, snapshot) for snapshot in snapshots]
        found = comparison.compare((source.read(load_version) for source in sources), top)
    show_comparison(found, top, outlet)
