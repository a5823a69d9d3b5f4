"""`quadrank report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from quadrank.cli.audit import CheckDocuments
from quadrank.cli.options import DEFAULT_DATA, DEFAULT_TOP, Config, Data, Json, Snapshot, Top
from webcore.errors import UsageError

if TYPE_CHECKING:
    from coordinator.reading import SnapshotReader


def report(
    top: Top = DEFAULT_TOP,
    html: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write one offline page with the audit and all analyses."),
    ] = None,
    check_documents: CheckDocuments = False,
    snapshot: Snapshot = None,
    as_json: Json = False,
    config: Config = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Show the pages per domain, how the ranking ended, and the best scores."""
    from quadrank.cli.summary import print_report
    from quadrank.cli.workspace import Workspace

    if check_documents and html is None:
        raise UsageError("--check-documents goes with --html FILE, or with: quadrank audit")
    if html is not None:
        from quadrank.cli.analysis.html_report import write_html_report
        from quadrank.cli.analysis.source import opened

        with opened(data, config, snapshot) as source:
            write_html_report(source, html, top, check_documents)
        if not as_json:
            return

    async def show(reader: "SnapshotReader") -> None:
        print_report(reader.manifest, await reader.top(top), as_json)

    Workspace(data, config).read(snapshot, show)
