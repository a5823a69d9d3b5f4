"""The input files of an import or an analysis, read on a Dask cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from daskjobs.archives import capture_splits, link_splits
from daskjobs.graph_splits import graph_splits
from daskjobs.reductions import degree_census, filtered_splits, graph_of_sites, level_census
from daskjobs.session import DaskSession
from daskjobs.splits import Split, Splits, shard_batches
from importers.inputs import Kind
from importers.link_reports import read_link_reports
from linkanalysis.curvature import CurvatureAnalysis, CurvatureOptions, analyze_site_curvature
from linkanalysis.degrees import DegreeCensus
from linkanalysis.levels import LevelCensus
from linkanalysis.sites import Clustering
from quadrank.jobs.inputs import InputFiles
from webcore.batches import ShardBatch, capture_batches, link_batches
from webcore.errors import QuadrankError


@dataclass
class DaskInputs(InputFiles):
    session: DaskSession = field(kw_only=True)

    def batches(self, shards: int) -> Iterator[ShardBatch]:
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
    ) -> DegreeCensus:
        links = self._links(templates, navigation)
        census = degree_census(links, top, hosts, excluded)
        self._record_losses(links, census.inward.histogram.size)
        return census

    def levels(self) -> LevelCensus:
        census = level_census(links := self._links())
        self._record_losses(links, len(census.levels) + census.without_level)
        return census

    def curvature(
        self, by: str | None, options: CurvatureOptions, templates: bool, menus: bool
    ) -> tuple[Clustering, CurvatureAnalysis]:
        """`menus` must be true: only a snapshot can tell them."""
        clustering = Clustering(by or (Clustering.HOME if self.archives else Clustering.NONE))
        graph = graph_of_sites(links := self._links(templates), clustering)
        self._record_losses(links, len(graph))
        return clustering, analyze_site_curvature(graph, clustering, options)

    @cached_property
    def _splits(self) -> Splits:
        if self.inputs[0].kind is Kind.LINK_REPORT:
            return Splits(self.session, [Split(partial(read_link_reports, self.inputs))])
        if self.archives:
            return capture_splits(self.session, self.inputs)
        return graph_splits(self.session, self.inputs, self.columns)

    def _links(self, templates: bool = True, navigation: bool = True) -> Splits:
        links = link_splits(self._splits) if self.archives else self._splits
        return filtered_splits(links, templates, navigation)

    def _record_losses(self, links: Splits, found: int) -> None:
        self.losses = links.losses
        if not found:
            raise QuadrankError(self.why_empty())
