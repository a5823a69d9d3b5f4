"""The files of an import or an analysis, read on a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING

from typer import Exit

from quadrank.cli.files import Files, Ticker, find_files
from webcore.batches import ShardBatch, capture_batches, link_batches
from webcore.errors import QuadrankError, UsageError

if TYPE_CHECKING:
    from daskjobs.session import DaskSession
    from daskjobs.splits import Splits
    from linkanalysis.degrees import DegreeCensus
    from linkanalysis.graph import Graph
    from linkanalysis.levels import LevelCensus
    from linkanalysis.sites import Clustering

_NEEDED = ("dask", "distributed", "pandas", "pyarrow", "indexed_gzip")


@dataclass
class DaskFiles(Files):
    session: "DaskSession" = field(kw_only=True)

    def batches(self, shards: int) -> Iterator[ShardBatch]:
        from daskjobs.splits import shard_batches

        pack = capture_batches if self.archives else link_batches
        yield from shard_batches(self._splits, pack, shards)
        self.losses = self._splits.losses

    def degrees(
        self,
        top: int,
        hosts: Sequence[str],
        excluded: Sequence[str],
        templates: bool,
        navigation: bool,
    ) -> "DegreeCensus":
        from daskjobs.reductions import degree_census

        links = self._links(templates, navigation)
        census = degree_census(links, top, hosts, excluded)
        self._conclude(links, census.inward.histogram.size)
        return census

    def levels(self) -> "LevelCensus":
        from daskjobs.reductions import level_census

        census = level_census(links := self._links())
        self._conclude(links, len(census.levels) + census.without_level)
        return census

    def sites(self, by: "Clustering", templates: bool) -> "Graph":
        from daskjobs.reductions import graph_of_sites

        graph = graph_of_sites(links := self._links(templates), by)
        self._conclude(links, len(graph))
        return graph

    @cached_property
    def _splits(self) -> "Splits":
        from daskjobs.archive_splits import capture_splits
        from daskjobs.graph_splits import graph_splits

        if self.archives:
            return capture_splits(self.session, self.inputs)
        return graph_splits(self.session, self.inputs, self.columns)

    def _links(self, templates: bool = True, navigation: bool = True) -> "Splits":
        from daskjobs.archive_graph import link_splits
        from daskjobs.reductions import filtered_splits

        links = link_splits(self._splits) if self.archives else self._splits
        return filtered_splits(links, templates, navigation)

    def _conclude(self, links: "Splits", found: int) -> None:
        self.losses = links.losses
        if not found:
            raise QuadrankError(self.why_empty())


@contextmanager
def on_dask(patterns: Sequence[str], columns: str | None, scheduler: str) -> Iterator[DaskFiles]:
    if not all(map(find_spec, _NEEDED)):
        raise UsageError("--scheduler needs Dask; install it with: pip install 'quadrank[dask]'")
    files = find_files(patterns, columns)
    from daskjobs.session import connected

    with connected(scheduler, Ticker()) as session:
        yield DaskFiles(files.inputs, files.columns, session=session)


@contextmanager
def analysed(
    patterns: Sequence[str] | None, columns: str | None, scheduler: str | None, snapshot: str | None
) -> Iterator[DaskFiles]:
    """Ends the command with the status that says so, if anything was skipped."""
    if not patterns or not scheduler:
        raise UsageError(
            "files are analysed with both INPUT... and --scheduler local|tcp://HOST:PORT; "
            "or make a snapshot of them with: quadrank import"
        )
    if snapshot is not None:
        raise UsageError("give either INPUT... or --snapshot")
    with on_dask(patterns, columns, scheduler) as files:
        yield files
    if status := files.confess():
        raise Exit(status)
