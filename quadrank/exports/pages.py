"""A snapshot as tables, a shard at a time."""

from typing import NamedTuple

import numpy as np

from coordinator.reading import ShardReader, SnapshotReader
from quadrank.exports.table import Cell, Parts, Table
from webcore.arrays import Array, owners_of
from webcore.tables import ELSEWHERE, NONE, OUTCOMES, Flag, redirect_problem

SEPARATOR = " | "  # between the texts of one link


class NodeRow(NamedTuple):
    url: str
    kind: str
    domain: str
    depth: int | None
    score: float
    in_degree: int
    out_degree: int
    title: str


class LinkRow(NamedTuple):
    source: str
    target: str
    anchor: str = ""


def node_table(reader: SnapshotReader) -> Table:
    return Table(NodeRow.__annotations__ | {"depth": int}, _nodes(reader))


def link_table(reader: SnapshotReader, anchors: bool) -> Table:
    names = ["source", "target", *["anchor"] * anchors]
    return Table(dict.fromkeys(names, str), _links(reader, anchors))


def outcome_table(reader: SnapshotReader) -> Table:
    names = dict.fromkeys(["url", "outcome", "reason", "domain"], str)
    return Table(names | {"depth": int, "status": int, "target": str}, _urls(reader))


async def _nodes(reader: SnapshotReader) -> Parts:
    domains = [domain.name for domain in reader.manifest.corpus.domains]
    for shard in reader.shards:
        urls = await shard.url_table("url", "outcome", "domain", "depth", "title")
        graph = await shard.graph_table("row", "score", "in_degree", "link_starts", "order")
        rows, order = graph.row[graph.order].tolist(), graph.order
        yield (
            map(urls.url.__getitem__, rows),
            (OUTCOMES[code].value for code in urls.outcome[rows].tolist()),
            map(domains.__getitem__, urls.domain[rows].tolist()),
            (None if depth == NONE else depth for depth in urls.depth[rows].tolist()),
            graph.score[order].tolist(),
            graph.in_degree[order].tolist(),
            np.diff(graph.link_starts)[order].tolist(),
            map(urls.title.__getitem__, rows),
        )


async def _links(reader: SnapshotReader, anchors: bool) -> Parts:
    names: list[str] = []
    for shard in reader.shards:
        urls, graph = await shard.url_table("url"), await shard.graph_table("row")
        names += map(urls.url.__getitem__, graph.row.tolist())
    for shard in reader.shards:
        graph = await shard.graph_table("base", "link_starts", "link_targets")
        ends = (owners_of(graph.link_starts) + graph.base[0], graph.link_targets)
        texts = [await anchor_texts(shard)] if anchors else []
        yield [*(map(names.__getitem__, nodes.data) for nodes in ends), *texts]


async def _urls(reader: SnapshotReader) -> Parts:
    domains = [*(domain.name for domain in reader.manifest.corpus.domains), ""]
    outside: set[str] = set()  # several shards may have seen a URL that none owns
    for shard in reader.shards:
        columns = ("url", "outcome", "reason", "domain", "depth", "status", "target", "flags")
        urls, graph = await shard.url_table(*columns), await shard.graph_table("url_hops")
        rows: list[tuple[Cell, ...]] = []
        for row in np.flatnonzero(urls.outcome != ELSEWHERE).tolist():
            url, is_outside = urls.url[row], urls.domain[row] == NONE
            if url in outside:
                continue
            if is_outside:
                outside.add(url)
            reason = redirect_problem(int(graph.url_hops[row])) or urls.reason[row]
            rows.append(
                (
                    url,
                    OUTCOMES[urls.outcome[row]].value,
                    _with_flags(reason, Flag(int(urls.flags[row]))),
                    domains[urls.domain[row]],
                    None if is_outside or urls.depth[row] == NONE else int(urls.depth[row]),
                    int(urls.status[row]) or None,
                    "" if urls.target[row] == NONE else urls.url[int(urls.target[row])],
                )
            )
        yield zip(*rows, strict=True)


def _with_flags(reason: str, flags: Flag) -> str:
    if Flag.KEPT in flags:
        reason = f"last good version kept: {reason}"
    return "; ".join(filter(None, ["noindex" if Flag.NOINDEX in flags else "", reason]))


async def anchor_texts(shard: ShardReader) -> Array:
    """For each link of the shard's graph, its distinct texts as one str, in the page's order."""
    urls = await shard.url_table("link_starts", "link_targets", "link_anchors", "anchors")
    graph = await shard.graph_table("base", "link_starts", "link_targets", "url_node")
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
