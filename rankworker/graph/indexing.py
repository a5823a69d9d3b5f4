"""The input of a shard's index: its searchable pages, read on demand from the crawl."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from rankworker.crawling.journal import JournalReader
from rankworker.graph.subgraph import ShardLinks
from rankworker.index import IndexPage, PageDigests
from rankworker.index.statistics import term_keys
from webcore.arrays import Array, Ints
from webcore.cancellation import check_cancelled
from webcore.documents import with_names
from webcore.messages.ranking import Anchors
from webcore.records import Text
from webcore.tables import UrlTable


class NodeAnchors(NamedTuple):
    """The texts of the links to each node, by its position in the shard."""

    of: Callable[[int], list[tuple[str, int]]]
    digests: Array

    @classmethod
    def none(cls, nodes: int) -> "NodeAnchors":
        return cls(lambda _: [], np.zeros(nodes, np.uint64))


def node_anchors(table: UrlTable, links: ShardLinks, inbound: Anchors) -> NodeAnchors:
    """The shard's own anchors and those from other shards, summed by text and sorted."""
    nodes = links.subgraph.base + np.arange(len(links.subgraph) + 1)
    own_starts = np.searchsorted(links.anchor_nodes, nodes).data
    inbound_starts = np.searchsorted(inbound.node, nodes).data
    texts, numbers, counts = table.anchors, links.anchor_texts.data, links.anchor_counts.data

    def anchors_of(node: int) -> list[tuple[str, int]]:
        found: dict[str, int] = defaultdict(int)
        for n in range(own_starts[node], own_starts[node + 1]):
            found[texts[numbers[n]]] += counts[n]
        for n in range(inbound_starts[node], inbound_starts[node + 1]):
            found[inbound.text[n]] += int(inbound.count[n])
        return sorted(found.items())

    own = _sums(term_keys(texts)[links.anchor_texts], links.anchor_counts, own_starts)
    return NodeAnchors(
        anchors_of, own + _sums(term_keys(inbound.text), inbound.count, inbound_starts)
    )


def _sums(hashes: Array, counts: Ints, starts: memoryview) -> Array:
    """A sum is the same however a text's count is spread over rows."""
    running = np.append(np.uint64(0), np.cumsum(hashes * counts.astype(np.uint64)))
    sums: Array = np.diff(running[np.asarray(starts)])
    return sums


class CrawledPages(Sequence[IndexPage]):
    """The pages at the positions `nodes`. `rows` has every node's row in the table."""

    def __init__(
        self, table: UrlTable, journal: JournalReader, rows: Ints, nodes: Ints, anchors: NodeAnchors
    ) -> None:
        self._table, self._journal, self._anchors = table, journal, anchors
        self._rows, self._nodes = rows[nodes], nodes

    def __len__(self) -> int:
        return len(self._nodes)

    def __getitem__(self, place: int) -> IndexPage:  # type: ignore[override]
        row, node = self._rows.item(place), self._nodes.item(place)
        text, anchors = partial(self._text, row, node), partial(self._anchors.of, node)
        return IndexPage(self._table.url[row], self._table.domain.item(row), text, anchors)

    def digests(self) -> PageDigests:
        """Reads each page's record, but inflates none."""
        table, anchors = self._table, self._anchors.digests[self._nodes]
        texts = np.empty(len(self), np.uint64)
        for place in table.record[self._rows].argsort().data:  # in the journal's order
            check_cancelled()
            row = self._rows.item(place)
            record = self._journal.read(table.record.item(row))
            file_type = record.visit.file_type
            named = file_type and (file_type, anchors.item(place))  # a document, by its anchors
            names = f"{table.url[row]} {table.domain.item(row)} {named}"
            texts[place] = xxh3_64_intdigest(names.encode(), xxh3_64_intdigest(record.packed_text))
        return PageDigests(texts, anchors)

    def _text(self, row: int, node: int) -> Text:
        check_cancelled()
        record = self._journal.read(self._table.record.item(row))
        if not (file_type := record.visit.file_type):
            return record.text()
        found = record.text() if record.packed_text else Text(type=file_type)
        return with_names(found, self._table.url[row], self._anchors.of(node))
