"""From shares of links to the small values that the analyses finish in one place."""

from collections.abc import Callable, Iterable, Sequence

import pandas as pd

from daskjobs.batches import merged
from daskjobs.neighbours import Neighbourhoods, neighbour_rows
from daskjobs.shares import Shares, contents
from daskjobs.tasks import fold, regroup, task
from linkanalysis.degrees import DegreeCensus
from linkanalysis.graph import Graph
from linkanalysis.levels import LevelCensus
from linkanalysis.sites import Clustering, home_of, host_of
from webcore.messages.importing import LinkBatch

_SITE_OF: dict[Clustering, Callable[[str], str]] = {
    Clustering.HOME: home_of,
    Clustering.HOST: host_of,
    Clustering.DOMAIN: host_of,
    Clustering.NONE: str,
}


def degree_census(
    links: Shares, top: int, hosts: Sequence[str], excluded: Sequence[str]
) -> DegreeCensus:
    readings = links.tasks(neighbour_rows, with_sites=False)
    groups = regroup(contents(readings), neighbour_rows([], False), links.groups)
    parts = [task(_degrees, group, top=top, hosts=hosts, excluded=excluded) for group in groups]
    census: DegreeCensus = links.finish(
        readings, fold(DegreeCensus.pooled, parts, top=top), counting=parts
    )
    return census


def level_census(links: Shares) -> LevelCensus:
    readings = links.tasks(neighbour_rows, with_sites=True)
    groups = regroup(contents(readings), neighbour_rows([], True), links.groups)
    parts = [task(_levels, group) for group in groups]
    census: LevelCensus = links.finish(readings, fold(LevelCensus.pooled, parts), counting=parts)
    return census


def graph_of_sites(links: Shares, by: Clustering) -> Graph:
    readings = links.tasks(_site_links, by=by)
    return Graph(*links.finish(readings, fold(merged, contents(readings))))


def _degrees(
    rows: pd.DataFrame, top: int, hosts: Sequence[str], excluded: Sequence[str]
) -> DegreeCensus:
    here = Neighbourhoods(rows)
    return DegreeCensus.of(here.names, here.in_degrees, here.out_degrees, top, hosts, excluded)


def _levels(rows: pd.DataFrame) -> LevelCensus:
    here = Neighbourhoods(rows)
    return LevelCensus.of(here.names, here.in_degrees, here.cross_site_in_degrees)


def _site_links(batches: Iterable[LinkBatch], by: Clustering) -> LinkBatch:
    return merged(batch._replace(names=list(map(_SITE_OF[by], batch.names))) for batch in batches)
