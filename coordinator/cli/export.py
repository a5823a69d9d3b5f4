"""`quadrank export`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from coordinator.cli.options import DEFAULT_DATA, Config, Data, Snapshot

if TYPE_CHECKING:
    from coordinator.reading import SnapshotReader


class Table(StrEnum):
    NODES = "nodes"
    LINKS = "links"
    URLS = "urls"


class Format(StrEnum):
    CSV = "csv"


def export(
    table: Annotated[Table, typer.Argument(help="What to export.")],
    kind: Annotated[Format, typer.Option("--format")] = Format.CSV,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE")] = None,
    snapshot: Snapshot = None,
    config: Config = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Write a snapshot's nodes, links or URLs as a table."""
    import csv
    import io
    import sys
    from contextlib import nullcontext

    from coordinator.cli.workspace import Workspace
    from webcore.files import replacing
    from webcore.plaintext import spreadsheet_cell

    async def write(reader: "SnapshotReader") -> None:
        from coordinator.exporting import TABLES

        header, batches = TABLES[table]
        with replacing(output) if output else nullcontext(sys.stdout.buffer) as file:
            text = io.TextIOWrapper(file, "utf-8", newline="")
            writer = csv.writer(text, lineterminator="\n")
            writer.writerow(header)
            async for rows in batches(reader):
                writer.writerows(
                    [spreadsheet_cell(c) if isinstance(c, str) else c for c in row] for row in rows
                )
            text.detach()

    Workspace(data, config).read(snapshot, write)
