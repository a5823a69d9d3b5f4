"""The graph of sites as two tables."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from coordinator.reading import SnapshotReader
from linkanalysis.graph import Graph, Partition
from linkanalysis.sites import Clustering, crossing, site_graph, sites_of
from quadrank.exports.pages import SEPARATOR, anchor_texts
from quadrank.exports.table import Cell, Parts, Table
from quadrank.jobs.loading import load_graph

MAX_TEXTS = 5  # the commonest of those on the links from one site to another


async def site_tables(reader: SnapshotReader, by: str, anchors: bool) -> tuple[Table, Table]:
    pages = await load_graph(reader)
    sites = sites_of(pages, Clustering(by))
    graph, weights = site_graph(pages, sites)

    async def nodes() -> Parts:
        assert pages.documents is not None and graph.scores is not None
        counts = (sites.totals(kind).astype(int) for kind in (~pages.documents, pages.documents))
        columns = *counts, graph.scores, graph.in_degrees, graph.out_degrees
        rows = zip(sites.names, *(column.tolist() for column in columns), strict=True)
        yield zip(*sorted(rows, key=lambda row: (-row[3], row[0])), strict=True)

    async def links() -> Parts:
        ends = graph.sources.data, graph.targets.data
        columns: list[Iterable[Cell]] = [map(sites.names.__getitem__, end) for end in ends]
        columns.append(weights.data)
        if anchors:
            texts = await _texts(reader, pages, sites)
            columns.append(texts.get(pair, "") for pair in zip(*ends, strict=True))
        yield columns

    about_sites = {"site": str, "pages": int, "documents": int, "score": float}
    about_links: dict[str, type] = {"source": str, "target": str, "weight": int}
    return (
        Table(about_sites | {"in_degree": int, "out_degree": int}, nodes()),
        Table(about_links | ({"anchor": str} if anchors else {}), links()),
    )


async def _texts(
    reader: SnapshotReader, pages: Graph, sites: Partition
) -> dict[tuple[int, int], str]:
    texts = np.concatenate([await anchor_texts(shard) for shard in reader.shards])
    chosen = crossing(pages, sites) & (texts != "")
    ends = (sites.of_node[nodes[chosen]].tolist() for nodes in (pages.sources, pages.targets))
    counts = Counter(zip(*ends, texts[chosen], strict=True))
    commonest: dict[tuple[int, int], list[str]] = {}
    for source, target, text in sorted(counts, key=lambda key: (-counts[key], key[2])):
        commonest.setdefault((source, target), []).append(text)
    return {pair: SEPARATOR.join(found[:MAX_TEXTS]) for pair, found in commonest.items()}
