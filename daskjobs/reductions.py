"""Filters and reductions from splits of links to the small values that the analyses need."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from daskjobs.neighbours import Neighbourhoods, neighbour_rows
from daskjobs.splits import Split, Splits, contents
from daskjobs.tasks import packed, shuffle, shuffle_packed, task, tree_reduce, unpacked
from linkanalysis.degrees import DegreeCensus
from linkanalysis.graph import Graph
from linkanalysis.levels import LevelCensus
from linkanalysis.sites import Clustering, home_of, host_of
from linkanalysis.templates import filter_links
from webcore.batches import divided
from webcore.messages.importing import LinkBatch, Losses, Numbering

_BUCKETS_PER_GROUP = 4
_SITE_OF: dict[Clustering, Callable[[str], str]] = {
    Clustering.HOME: home_of,
    Clustering.HOST: host_of,
    Clustering.DOMAIN: host_of,
    Clustering.NONE: str,
}


def merge_batches(batches: Iterable[LinkBatch]) -> LinkBatch:
    """Each name once, and each link once, as a `Graph` has them."""
    numbering, links = Numbering(), [np.empty((2, 0), np.int32)]
    for batch in batches:
        links.append(numbering.numbers(batch.names)[np.stack([batch.sources, batch.targets])])
    sources, targets = np.concatenate(links, axis=1)
    names = list(numbering)
    graph = Graph.of(names, sources, targets)
    return LinkBatch(names, graph.sources, graph.targets)


def filtered_splits(links: Splits, templates: bool, navigation: bool) -> Splits:
    """A template shows only among all of a site's links, so for that they are brought together."""
    if not templates:
        readings = links.tasks(_by_site, buckets=_BUCKETS_PER_GROUP * links.groups)
        gathered = shuffle_packed(contents(readings), links.groups)
        [groups] = links.keep(readings, {"gathering sites": gathered})
        splits = [Split(partial(_whole_sites, navigation), (group,)) for group in groups]
        return Splits(links.session, splits, links.losses)
    if navigation:
        return links
    splits = [split._replace(read=partial(_between_sites, split.read)) for split in links.splits]
    return replace(links, splits=splits)


def _by_site(batches: Iterable[LinkBatch], buckets: int) -> pd.DataFrame:
    links = merge_batches(batches)
    parts = divided(links, lambda name: zlib.crc32(host_of(name).encode()) % buckets)
    return packed((str(bucket), part) for bucket, part in parts)


def _whole_sites(navigation: bool, rows: pd.DataFrame, losses: Losses) -> Iterator[LinkBatch]:
    yield _filtered(merge_batches(unpacked(rows)), templates=False, navigation=navigation)


def _between_sites(
    read: Callable[..., Iterable[LinkBatch]], *needs: Any, losses: Losses
) -> Iterator[LinkBatch]:
    for batch in read(*needs, losses=losses):
        yield _filtered(batch, templates=True, navigation=False)


def _filtered(batch: LinkBatch, templates: bool, navigation: bool) -> LinkBatch:
    graph = filter_links(Graph.of(*batch), templates, navigation)
    return LinkBatch(batch.names, graph.sources, graph.targets)


def degree_census(
    links: Splits, top: int, hosts: Sequence[str], excluded: Sequence[str]
) -> DegreeCensus:
    readings = links.tasks(neighbour_rows, with_sites=False)
    groups = shuffle(contents(readings), neighbour_rows([], False), links.groups)
    parts = [task(_degrees, group, top=top, hosts=hosts, excluded=excluded) for group in groups]
    census: DegreeCensus = links.finish(
        readings, tree_reduce(DegreeCensus.pooled, parts, top=top), counting=parts
    )
    return census


def level_census(links: Splits) -> LevelCensus:
    readings = links.tasks(neighbour_rows, with_sites=True)
    groups = shuffle(contents(readings), neighbour_rows([], True), links.groups)
    parts = [task(_levels, group) for group in groups]
    census: LevelCensus = links.finish(
        readings, tree_reduce(LevelCensus.pooled, parts), counting=parts
    )
    return census


def graph_of_sites(links: Splits, by: Clustering) -> Graph:
    readings = links.tasks(_site_links, by=by)
    return Graph(*links.finish(readings, tree_reduce(merge_batches, contents(readings))))


def _degrees(
    rows: pd.DataFrame, top: int, hosts: Sequence[str], excluded: Sequence[str]
) -> DegreeCensus:
    here = Neighbourhoods(rows)
    return DegreeCensus.of(here.names, here.in_degrees, here.out_degrees, top, hosts, excluded)


def _levels(rows: pd.DataFrame) -> LevelCensus:
    here = Neighbourhoods(rows)
    return LevelCensus.of(here.names, here.in_degrees, here.cross_site_in_degrees)


def _site_links(batches: Iterable[LinkBatch], by: Clustering) -> LinkBatch:
    renamed = (batch._replace(names=list(map(_SITE_OF[by], batch.names))) for batch in batches)
    return merge_batches(renamed)
