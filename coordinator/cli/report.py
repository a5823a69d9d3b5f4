"""`quadrank report`."""

from typing import TYPE_CHECKING

from coordinator.cli.options import DEFAULT_DATA, DEFAULT_TOP, Config, Data, Json, Snapshot, Top

if TYPE_CHECKING:
    from coordinator.reading import SnapshotReader


def report(
    top: Top = DEFAULT_TOP,
    snapshot: Snapshot = None,
    as_json: Json = False,
    config: Config = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Show the pages per domain, how the ranking ended, and the best scores."""
    from coordinator.cli.summary import print_report
    from coordinator.cli.workspace import Workspace

    async def show(reader: "SnapshotReader") -> None:
        print_report(reader.manifest, await reader.top(top), as_json)

    Workspace(data, config).read(snapshot, show)
