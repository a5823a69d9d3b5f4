"""`quadrank export`."""

import sys
from enum import StrEnum
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

from typer import Argument, Option

from coordinator.reading import SnapshotReader
from quadrank.cli.options import By
from quadrank.cli.output import destination, is_standard_output, say
from quadrank.exports.flat import WRITERS, require_pyarrow
from quadrank.exports.graphs import write_gexf, write_graphml
from quadrank.exports.pages import link_table, node_table, outcome_table
from quadrank.exports.table import Table
from quadrank.jobs.options import Location, Snapshot
from quadrank.jobs.reading import open_snapshot
from quadrank.jobs.workspace import Workspace
from webcore.errors import UsageError


class Part(StrEnum):
    NODES = "nodes"
    LINKS = "links"
    URLS = "urls"
    ALL_LINKS = "all-links"
    GRAPH = "graph"


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    PARQUET = "parquet"
    GRAPHML = "graphml"
    GEXF = "gexf"


_WHOLE_GRAPH = (Format.GRAPHML, Format.GEXF)
_NO_GRAPH = (Part.URLS, Part.ALL_LINKS)
_BY_SUFFIX = {f".{kind}": kind for kind in Format} | {".ndjson": Format.JSONL}


def export(
    location: Location,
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
) -> None:
    usual = Format.GRAPHML if part is Part.GRAPH else Format.CSV
    chosen = kind or _BY_SUFFIX.get(output.suffix.lower() if output else "", usual)
    _check(part, chosen, by, output)

    async def write(reader: SnapshotReader) -> None:
        with_anchors = chosen is not Format.CSV if anchors is None else anchors
        tables = await _tables(reader, part, by, with_anchors)
        with destination(output) as file:
            if chosen in _WHOLE_GRAPH:
                write_graph = write_gexf if chosen is Format.GEXF else write_graphml
                await write_graph(file, tables[Part.NODES], tables[Part.LINKS])
            else:
                await WRITERS[chosen](file, tables[part])

    with open_snapshot(Workspace(location, say), snapshot) as opened:
        opened.read(write)


def _check(part: Part, kind: Format, by: By, output: Path | None) -> None:
    if part is Part.GRAPH and kind not in _WHOLE_GRAPH:
        raise UsageError(f"{kind} holds one table; export nodes and links, or use graphml or gexf")
    if part in _NO_GRAPH and kind in _WHOLE_GRAPH:
        raise UsageError(f"{part} is a table, not a graph; use csv, jsonl or parquet")
    if part in _NO_GRAPH and by is not By.NONE:
        raise UsageError(f"--by goes with nodes, links and graph, and not with {part}")
    if kind is Format.PARQUET:
        require_pyarrow()
        if is_standard_output(output) and sys.stdout.isatty():
            raise UsageError("Parquet is not text; name a file with -o FILE")


async def _tables(reader: SnapshotReader, part: Part, by: By, anchors: bool) -> dict[Part, Table]:
    if part is Part.ALL_LINKS:
        return {part: resolve_name("quadrank.exports.all_links:all_links_table")(reader)}
    if by is By.NONE:
        nodes, links = node_table(reader), link_table(reader, anchors)
        return {Part.NODES: nodes, Part.LINKS: links, Part.URLS: outcome_table(reader)}
    site_tables = resolve_name("quadrank.exports.sites:site_tables")  # SciPy is slow to import
    nodes, links = await site_tables(reader, by, anchors)
    return {Part.NODES: nodes, Part.LINKS: links}
