"""Leaving out template links, or those that stay within a site."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from daskjobs.batches import merged
from daskjobs.shares import Share, Shares, contents
from daskjobs.tasks import packed, regroup_packed, unpacked
from linkanalysis.graph import Graph
from linkanalysis.sites import host_of
from linkanalysis.templates import thinned
from webcore.batches import divided
from webcore.messages.importing import LinkBatch, Losses

_BUNDLES_IN_A_GROUP = 4


def thinned_shares(links: Shares, templates: bool, navigation: bool) -> Shares:
    """A template shows only among all of a site's links, so for that they are brought together."""
    if not templates:
        readings = links.tasks(_by_site, bundles=_BUNDLES_IN_A_GROUP * links.groups)
        gathered = regroup_packed(contents(readings), links.groups)
        [groups] = links.keep(readings, {"gathering sites": gathered})
        shares = [Share(partial(_whole_sites, navigation), (group,)) for group in groups]
        return Shares(links.session, shares, links.losses)
    if navigation:
        return links
    shares = [share._replace(read=partial(_between_sites, share.read)) for share in links.shares]
    return replace(links, shares=shares)


def _by_site(batches: Iterable[LinkBatch], bundles: int) -> pd.DataFrame:
    parts = divided(merged(batches), lambda name: zlib.crc32(host_of(name).encode()) % bundles)
    return packed((str(bundle), part) for bundle, part in parts)


def _whole_sites(navigation: bool, rows: pd.DataFrame, losses: Losses) -> Iterator[LinkBatch]:
    yield _thin(merged(unpacked(rows)), templates=False, navigation=navigation)


def _between_sites(
    read: Callable[..., Iterable[LinkBatch]], *needs: Any, losses: Losses
) -> Iterator[LinkBatch]:
    for batch in read(*needs, losses=losses):
        yield _thin(batch, templates=True, navigation=False)


def _thin(batch: LinkBatch, templates: bool, navigation: bool) -> LinkBatch:
    graph = thinned(Graph.of(*batch), templates, navigation)
    return LinkBatch(batch.names, graph.sources, graph.targets)
