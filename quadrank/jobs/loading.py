"""A snapshot's shards, joined into the values that the analyses read."""

from array import array
from collections.abc import Iterable, Iterator

import numpy as np

from coordinator.reading import ShardReader, SnapshotReader
from linkanalysis.audit.seen import Mentions, SeenUrls
from linkanalysis.comparison import Version
from linkanalysis.graph import Graph, Partition
from webcore.arrays import Array, Mask, Strings, owners_of
from webcore.packing import unpack_references
from webcore.records import Outcome, References, ResourceKind
from webcore.tables import CODE, ELSEWHERE, NONE, Flag, UrlTable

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


async def load_seen_urls(reader: SnapshotReader, with_resources: bool = False) -> SeenUrls:
    """Several shards may have seen a URL. Its owner's row is the one that counts."""
    row_of: dict[str, int] = {}
    reasons: dict[int, str] = {}
    owned, links, anchors = [], [], list[Strings]()
    others = _OtherMentions(row_of, with_resources)
    for shard in reader.shards:
        columns = ("url", "reason", "target", "link_starts", "link_targets", *_PER_URL)
        urls = await shard.url_table(*columns, "link_anchors", "anchors")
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
        written = sources, rows[urls.link_targets], urls.link_anchors + sum(map(len, anchors))
        links.append(Mentions(*(column[sources != NONE] for column in written)))
        anchors.append(urls.anchors)
        for row, references, packed in await page_references(shard, urls):
            others.add(int(rows[row]), int(nodes[row]), references, packed)
    rows, target, node, domain, outcome, depth, digest, flags = _joined(owned)

    def placed(values: Array, unknown: int) -> Array:
        column = np.full(len(row_of), unknown, values.dtype)
        column[rows] = values
        return column

    first_text = sum(map(len, anchors))
    return SeenUrls(
        url=Strings.of(row_of),
        row_of=row_of,
        domain=placed(domain, NONE),
        outcome=placed(outcome, CODE[Outcome.UNVISITED]),
        reason=Strings.of(reasons.get(row, "") for row in range(len(row_of))),
        depth=placed(depth, NONE),
        target=placed(target, NONE),
        digest=placed(digest, 0),
        flags=placed(flags, 0),
        node=placed(node, NONE),
        texts=Strings.concatenate([*anchors, Strings.of(others.texts)]),
        links=Mentions.joined(links),
        unfollowed=_mentions(others.unfollowed, first_text),
        canonicals=_mentions(others.canonicals, first_text),
        resources=_mentions(others.resources, first_text),
        resource_kinds=others.kinds,
        references=others.packed,
    )


class _OtherMentions:
    """What pages name besides their followed links, as runs of a node, a row and a text."""

    def __init__(self, row_of: dict[str, int], with_resources: bool) -> None:
        self._row_of, self._with_resources = row_of, with_resources
        self.unfollowed, self.canonicals, self.resources = array("i"), array("i"), array("i")
        self.texts: dict[str, int] = {}
        self.kinds: dict[int, ResourceKind] = {}
        self.packed: dict[int, memoryview] = {}

    def add(self, row: int, node: int, references: References, packed: memoryview) -> None:
        if packed:
            self.packed[row] = packed
        for url, text in references.unfollowed.items():
            self.unfollowed.extend(self._run(node, url, text))
        if references.canonical:
            self.canonicals.extend(self._run(node, references.canonical, ""))
        for url, (kind, text) in references.resources.items() if self._with_resources else ():
            self.resources.extend(run := self._run(node, url, text))
            self.kinds[run[1]] = kind

    def _run(self, node: int, url: str, text: str) -> tuple[int, int, int]:
        row = self._row_of.setdefault(url, len(self._row_of))
        return node, row, self.texts.setdefault(text, len(self.texts))


def _mentions(runs: "array[int]", first_text: int) -> Mentions:
    sources, targets, texts = np.frombuffer(runs, np.int32).reshape(-1, 3).T
    return Mentions(sources, targets, texts + first_text)


async def page_references(
    shard: ShardReader, urls: UrlTable
) -> Iterator[tuple[int, References, memoryview]]:
    """Each page's row, and its references both unpacked and as stored.

    Their `unfollowed` also has the links that the crawl chose not to follow, without a text.
    """
    nothing = np.zeros(len(urls.url) + 1, np.int64), np.zeros(0, np.uint8)
    starts, stored = await shard.ragged("reference_starts", "references") or nothing
    firsts, targets = await shard.ragged("unfollowed_starts", "unfollowed_targets") or nothing

    def read(row: int) -> tuple[int, References, memoryview]:
        packed = stored.data[starts[row] : starts[row + 1]]
        references = unpack_references(packed) if packed else References()
        if firsts[row + 1] - firsts[row] > len(references.unfollowed):
            for url in urls.url.texts(targets[firsts[row] : firsts[row + 1]]):
                references.unfollowed.setdefault(url, "")
        return row, references, packed

    has_any = (np.diff(starts) > 0) | (np.diff(firsts) > 0)
    return map(read, np.flatnonzero(has_any & (urls.outcome == CODE[Outcome.PAGE])).tolist())


async def load_nofollow_pages(reader: SnapshotReader) -> set[str]:
    """The pages that say that none of their links count."""
    found: set[str] = set()
    for shard in reader.shards:
        urls = await shard.url_table("url", "outcome")
        found.update(
            urls.url[row] for row, each, _ in await page_references(shard, urls) if each.nofollow
        )
    return found


async def load_depths(reader: SnapshotReader) -> tuple[Array, Mask]:
    """Each node's depth, and whether a sitemap lists it."""
    parts = []
    for shard in reader.shards:
        urls, rows = await shard.url_table("depth", "flags"), (await shard.graph_table("row")).row
        parts.append((urls.depth[rows], urls.flags[rows] & Flag.IN_SITEMAP.value > 0))
    depths, is_listed = _joined(parts)
    return depths, is_listed


def _joined(shards: Iterable[Iterable[Array]]) -> list[Array]:
    return [np.concatenate(pieces) for pieces in zip(*shards, strict=True)]
