"""A snapshot's shards, joined into the values that the analyses read."""

from collections.abc import Iterable

import numpy as np

from coordinator.reading import SnapshotReader
from linkanalysis.audit import SeenUrls
from linkanalysis.comparison import Version
from linkanalysis.graph import Graph, Partition
from webcore.arrays import Array, Strings, owners_of
from webcore.records import Outcome
from webcore.tables import CODE, ELSEWHERE, NONE

_PER_URL = ("domain", "outcome", "depth", "digest", "flags")


async def load_graph(reader: SnapshotReader, with_titles: bool = False) -> Graph:
    names: list[str] = []
    titles: list[str] = []
    parts = []
    for shard in reader.shards:
        urls = await shard.url_table("url", "outcome", "domain", *["title"] * with_titles)
        graph = await shard.graph_table("row", "score", "link_starts", "link_targets")
        rows, sources = graph.row, owners_of(graph.link_starts) + len(names)
        names += map(urls.url.__getitem__, rows.tolist())
        if with_titles:
            titles += map(urls.title.__getitem__, rows.tolist())
        is_document = urls.outcome[rows] == CODE[Outcome.DOCUMENT]
        parts.append((sources, graph.link_targets, graph.score, is_document, urls.domain[rows]))
    sources, targets, scores, documents, domain_of = _joined(parts)
    domains = Partition([domain.name for domain in reader.manifest.corpus.domains], domain_of)
    return Graph(
        names, sources, targets, scores, titles if with_titles else None, documents, domains
    )


async def has_text(reader: SnapshotReader) -> bool:
    """False for an edge list, whose nodes are only names."""
    for shard in reader.shards:
        if ((await shard.url_table("record")).record != NONE).any():
            return True
    return False


async def load_version(reader: SnapshotReader) -> Version:
    leads_to: dict[str, int] = {}
    digests: dict[int, int] = {}
    for shard in reader.shards:
        urls = await shard.url_table("url", "outcome", "target", "digest")
        nodes = (await shard.graph_table("url_node")).url_node
        for row in np.flatnonzero((urls.target != NONE) & (nodes != NONE)).tolist():
            leads_to[urls.url[row]] = int(nodes[row])
        pages = (urls.outcome == CODE[Outcome.PAGE]) & (urls.digest != 0)
        digests.update(zip(nodes[pages].tolist(), urls.digest[pages].tolist(), strict=True))
    name = reader.manifest.label or str(reader.manifest.number)
    return Version(name, await load_graph(reader), leads_to, digests)


async def load_seen_urls(reader: SnapshotReader) -> SeenUrls:
    """Several shards may have seen a URL. Its owner's row is the one that counts."""
    row_of: dict[str, int] = {}
    reasons: dict[int, str] = {}
    owned, links = [], []
    for shard in reader.shards:
        columns = ("url", "reason", "target", "link_starts", "link_targets", *_PER_URL)
        urls = await shard.url_table(*columns)
        nodes = (await shard.graph_table("url_node")).url_node
        rows = np.fromiter((row_of.setdefault(url, len(row_of)) for url in urls.url), np.int32)
        own = urls.outcome != ELSEWHERE
        for row in np.flatnonzero(own & (np.diff(urls.reason.starts) > 0)).tolist():
            reasons[int(rows[row])] = urls.reason[row]
        targets = np.where(urls.target == NONE, NONE, rows[urls.target])
        owned.append(
            [c[own] for c in (rows, targets, nodes, *(getattr(urls, n) for n in _PER_URL))]
        )
        sources = nodes[owners_of(urls.link_starts)]
        links.append((sources[sources != NONE], rows[urls.link_targets[sources != NONE]]))
    rows, target, node, domain, outcome, depth, digest, flags = _joined(owned)

    def placed(values: Array, unknown: int) -> Array:
        column = np.full(len(row_of), unknown, values.dtype)
        column[rows] = values
        return column

    link_sources, link_targets = _joined(links)
    return SeenUrls(
        url=Strings.of(row_of),
        domain=placed(domain, NONE),
        outcome=placed(outcome, CODE[Outcome.UNVISITED]),
        reason=Strings.of(reasons.get(row, "") for row in range(len(row_of))),
        depth=placed(depth, NONE),
        target=placed(target, NONE),
        digest=placed(digest, 0),
        flags=placed(flags, 0),
        node=placed(node, NONE),
        link_sources=link_sources,
        link_targets=link_targets,
    )


def _joined(shards: Iterable[Iterable[Array]]) -> list[Array]:
    return [np.concatenate(pieces) for pieces in zip(*shards, strict=True)]
