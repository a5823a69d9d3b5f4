"""The links that an analysis reads: those of a snapshot, or of files on a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from coordinator.events import Listener
from linkanalysis.curvature import CurvatureAnalysis, CurvatureOptions, Labeller, analyze_curvature
from linkanalysis.degrees import DegreeCensus
from linkanalysis.graph import Graph
from linkanalysis.levels import LevelCensus
from linkanalysis.sites import Clustering
from linkanalysis.templates import filter_links
from quadrank.jobs.inputs import open_on_dask
from quadrank.jobs.loading import has_text, load_graph
from quadrank.jobs.loop import wait
from quadrank.jobs.options import About, Columns, Location, Scheduler, Snapshot
from quadrank.jobs.reading import OpenSnapshot, open_snapshot
from quadrank.jobs.searching import searcher_for
from quadrank.jobs.workspace import Workspace
from webcore.arrays import Ints
from webcore.delimited import PADDING, SPACE, read_rows
from webcore.errors import UsageError
from webcore.plaintext import from_spreadsheet_cell, printable
from webcore.textfiles import read_text

if TYPE_CHECKING:
    from quadrank.jobs.dask_inputs import DaskInputs

MAX_LABEL_BYTES = 256 << 20

_INPUTS_HELP = "With --scheduler: files to read in place of a snapshot."


@dataclass(kw_only=True)
class LinkSource(Location):
    inputs: Annotated[Sequence[str], About("[INPUT]...", _INPUTS_HELP, positional=True)] = ()
    snapshot: Snapshot = None
    columns: Columns = None
    scheduler: Scheduler = None


class SnapshotLinks:
    """Has the same analyses as `DaskInputs`."""

    def __init__(self, snapshot: OpenSnapshot) -> None:
        self._snapshot, self._graph = snapshot, snapshot.read(load_graph)

    def provenance(self) -> dict[str, Any]:
        return {"snapshot": self._snapshot.manifest.number}

    def degrees(
        self,
        top: int,
        hosts: Sequence[str],
        excluded: Sequence[str],
        templates: bool,
        navigation: bool,
    ) -> DegreeCensus:
        graph = filter_links(self._graph, templates, navigation)
        degrees = graph.in_degrees, graph.out_degrees
        return DegreeCensus.of(graph.names, *degrees, top, hosts, excluded)

    def levels(self) -> LevelCensus:
        return LevelCensus.of_graph(self._graph)

    def curvature(
        self, by: str | None, options: CurvatureOptions, templates: bool, menus: bool
    ) -> tuple[Clustering, CurvatureAnalysis]:
        graph = filter_links(self._graph, templates, menus=menus)
        labeller = labeller_for(self._snapshot, graph)
        clustering = Clustering(by or (Clustering.HOME if labeller else Clustering.NONE))
        return clustering, analyze_curvature(graph, clustering, options, labeller)


def read_labels(path: Path) -> dict[str, str]:
    """On each line a node's name and its label. A header is a name that matches no node."""
    lines = read_text(path, MAX_LABEL_BYTES).split("\n")
    tables = (
        [
            (number, cells)
            for number, cells in read_rows(lines, delimiter, "strict", ("#",))
            if "".join(cells).strip(PADDING) or not cells
        ]
        for delimiter in ("\t", ";", ",", SPACE)
    )
    rows = max(tables, key=lambda table: sum(len(cells) > 1 for _, cells in table))
    if short := next((number for number, cells in rows if len(cells) < 2), 0 if rows else 1):
        raise UsageError(f"{printable(str(path))}, line {short}: expected a name and its label")
    pairs = ((from_spreadsheet_cell(c[0].strip(PADDING)), c[1].strip(PADDING)) for _, c in rows)
    return {name: label for name, label in pairs if label}


def labeller_for(snapshot: OpenSnapshot, graph: Graph) -> Labeller | None:
    """Labels groups of nodes with their distinctive terms. An edge list has no text for that."""

    async def label(groups: Sequence[Ints]) -> list[list[str]]:
        urls = [[graph.names[node] for node in nodes.tolist()] for nodes in groups]
        async with searcher_for(snapshot.workspace, snapshot.endpoints) as searcher:
            return await searcher.distinctive_terms(urls, snapshot=snapshot.name)

    return (lambda groups: wait(label(groups))) if snapshot.read(has_text) else None


@contextmanager
def open_links(source: LinkSource, emit: Listener) -> Iterator["SnapshotLinks | DaskInputs"]:
    if not (source.inputs or source.columns or source.scheduler):
        with open_snapshot(Workspace(source, emit), source.snapshot) as snapshot:
            yield SnapshotLinks(snapshot)
    elif not (source.inputs and source.scheduler):
        raise UsageError(
            "files are analysed with both INPUT... and --scheduler local|tcp://HOST:PORT; "
            "or make a snapshot of them with: quadrank import"
        )
    elif source.snapshot is not None:
        raise UsageError("give either INPUT... or --snapshot")
    else:
        with open_on_dask(source.inputs, source.columns, source.scheduler, emit) as files:
            yield files
