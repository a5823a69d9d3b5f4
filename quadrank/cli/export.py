"""`quadrank export`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from quadrank.cli.analyze import By
from quadrank.cli.options import DEFAULT_DATA, Config, Data, Snapshot
from webcore.errors import UsageError

if TYPE_CHECKING:
    from coordinator.reading import SnapshotReader
    from quadrank.exports.table import Table


class Part(StrEnum):
    NODES = "nodes"
    LINKS = "links"
    URLS = "urls"
    GRAPH = "graph"


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    PARQUET = "parquet"
    GRAPHML = "graphml"
    GEXF = "gexf"


_WHOLE_GRAPH = (Format.GRAPHML, Format.GEXF)
_BY_SUFFIX = {f".{kind}": kind for kind in Format} | {".ndjson": Format.JSONL}


def export(
    part: Annotated[Part, Argument(help="GraphML and GEXF always hold both nodes and links.")],
    kind: Annotated[
        Format | None, Option("--format", help="By default what FILE ends in, or else csv.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Instead of standard output.")
    ] = None,
    by: Annotated[By, Option(help="Export the graph of sites, not of pages.")] = By.NONE,
    anchors: Annotated[
        bool | None,
        Option("--anchors/--no-anchors", help="The links' text.  [default: in all but csv]"),
    ] = None,
    snapshot: Snapshot = None,
    config: Config = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Write a snapshot's nodes, links, URLs or whole graph."""
    from quadrank.cli.destination import destination
    from quadrank.cli.workspace import Workspace
    from quadrank.exports import flat

    usual = Format.GRAPHML if part is Part.GRAPH else Format.CSV
    chosen = kind or _BY_SUFFIX.get(output.suffix.lower() if output else "", usual)
    _check(part, chosen, by, output)

    async def write(reader: "SnapshotReader") -> None:
        tables = await _tables(reader, by, chosen is not Format.CSV if anchors is None else anchors)
        with destination(output) as file:
            if chosen in _WHOLE_GRAPH:
                from quadrank.exports.graphs import write_gexf, write_graphml

                write_graph = write_gexf if chosen is Format.GEXF else write_graphml
                await write_graph(file, tables[Part.NODES], tables[Part.LINKS])
            else:
                await flat.WRITERS[chosen](file, tables[part])

    Workspace(data, config).read(snapshot, write)


def _check(part: Part, kind: Format, by: By, output: Path | None) -> None:
    import sys

    from quadrank.cli.destination import is_standard_output
    from quadrank.exports.flat import require_pyarrow

    if part is Part.GRAPH and kind not in _WHOLE_GRAPH:
        raise UsageError(f"{kind} holds one table; export nodes and links, or use graphml or gexf")
    if part is Part.URLS and kind in _WHOLE_GRAPH:
        raise UsageError("the URLs are a table, not a graph; use csv, jsonl or parquet")
    if part is Part.URLS and by is not By.NONE:
        raise UsageError("--by goes with nodes, links and graph, and not with urls")
    if kind is Format.PARQUET:
        require_pyarrow()
        if is_standard_output(output) and sys.stdout.isatty():
            raise UsageError("Parquet is not text; name a file with -o FILE")


async def _tables(reader: "SnapshotReader", by: By, anchors: bool) -> dict[Part, "Table"]:
    if by is By.NONE:
        from quadrank.exports.pages import link_table, node_table, outcome_table

        nodes, links = node_table(reader), link_table(reader, anchors)
        return {Part.NODES: nodes, Part.LINKS: links, Part.URLS: outcome_table(reader)}
    from linkanalysis.sites import Clustering
    from quadrank.cli.analysis.site_tables import site_tables

    nodes, links = await site_tables(reader, Clustering(by), anchors)
    return {Part.NODES: nodes, Part.LINKS: links}
