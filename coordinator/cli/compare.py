"""`quadrank compare`."""

from typing import Annotated

from typer import Argument

from coordinator.cli.analyze import DEFAULT_ROWS, Plots, Rows
from coordinator.cli.options import DEFAULT_DATA, Config, Data, Json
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

    from coordinator.cli.analysis.comparison import show_comparison
    from coordinator.cli.analysis.loading import load_version
    from coordinator.cli.analysis.outlet import Outlet
    from coordinator.cli.analysis.source import Source
    from coordinator.cli.workspace import Workspace
    from linkanalysis import comparison

    outlet, workspace = Outlet(as_json, plots), Workspace(data, config)
    with workspace.connect() as endpoints:
        sources = [Source(workspace, endpoints, snapshot) for snapshot in snapshots]
        found = comparison.compare((source.read(load_version) for source in sources), top)
    show_comparison(found, top, outlet)
