"""The words on a shard's links."""

import numpy as np

from coordinator.reading import ShardReader
from coordinator.tables import graph_table, url_table
from webcore.arrays import Array, owners_of
from webcore.tables import NONE

SEPARATOR = " | "


async def anchor_texts(shard: ShardReader) -> Array:
    """For each link of the shard's graph, its distinct texts as one str, in the page's order."""
    urls = await url_table(shard, "link_starts", "link_targets", "link_anchors", "anchors")
    graph = await graph_table(shard, "base", "link_starts", "link_targets", "url_node")
    links = _keys(owners_of(graph.link_starts) + graph.base[0], graph.link_targets)
    sources = graph.url_node[owners_of(urls.link_starts)]
    targets = graph.url_node[urls.link_targets]
    worded = np.diff(urls.anchors.starts)[urls.link_anchors] > 0
    counted = worded & (sources != NONE) & (targets != NONE) & (targets != sources)
    link = np.searchsorted(links, _keys(sources[counted], targets[counted]))
    texts = np.array(list(urls.anchors), object)[urls.link_anchors[counted]]

    joined = np.full(len(links), "", object)
    joined[link] = texts
    repeated = np.bincount(link)[link] > 1
    several: dict[int, dict[str, None]] = {}
    for number, text in zip(link[repeated].tolist(), texts[repeated], strict=True):
        several.setdefault(number, {})[text] = None
    for number, distinct in several.items():
        joined[number] = SEPARATOR.join(distinct)
    return joined


def _keys(sources: Array, targets: Array) -> Array:
    keys: Array = sources.astype(np.int64) << 32 | targets
    return keys
