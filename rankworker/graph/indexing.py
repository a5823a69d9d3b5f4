"""Indexes a shard's pages, or reuses the last snapshot's index if its inputs were the same."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import Stemmer
from msgspec import msgpack

import rankworker.index
import webcore
from rankworker.crawling.journal import JournalReader
from rankworker.graph.subgraph import ShardLinks
from rankworker.index import IndexPage, write_index
from rankworker.layout import INDEX, INDEX_INPUTS
from webcore.arrays import Ints
from webcore.cancellation import check_cancelled
from webcore.columns import Columns
from webcore.documents import with_names
from webcore.errors import StorageError
from webcore.files import share
from webcore.jsonfiles import read_json, write_json
from webcore.messages.ranking import Anchors
from webcore.records import Text
from webcore.tables import UrlTable
from webcore.tally import KeyCounts

AnchorsOf = Callable[[int], list[tuple[str, int]]]  # of a node, by its position in the shard


def anchor_lookup(table: UrlTable, links: ShardLinks, inbound: Anchors) -> AnchorsOf:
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

    return anchors_of


def index_pages(
    table: UrlTable, journal: JournalReader, rows: Ints, nodes: Ints, anchors_of: AnchorsOf
) -> list[IndexPage]:
    """The pages at the positions `nodes`. `rows` has every node's row in the table."""

    def text(offset: int, row: int, node: int) -> Text:
        check_cancelled()
        record = journal.read(offset)
        if not (file_type := record.visit.file_type):
            return record.text()
        found = record.text() if record.packed_text else Text(type=file_type)
        return with_names(found, table.url[row], anchors_of(node))

    rows = rows[nodes]
    columns = (nodes, rows, table.domain[rows], table.record[rows])
    return [
        IndexPage(table.url[row], domain, partial(text, at, row, node), partial(anchors_of, node))
        for node, row, domain, at in zip(*(each.tolist() for each in columns), strict=True)
    ]


def update_index(
    folder: Path,
    previous_folder: Path | None,
    pages: Sequence[IndexPage],
    packed_texts: Iterable[bytes],
    stop_words: tuple[str, ...] | None,
    blocks: KeyCounts | None,
) -> None:
    inputs = hashlib.sha256(msgpack.encode((_index_code(), Stemmer.version(), stop_words)))
    for column in blocks or ():
        inputs.update(column.tobytes())
    for page, text in zip(pages, packed_texts, strict=True):
        check_cancelled()
        inputs.update(msgpack.encode((page.url, page.domain, page.anchors(), text)))

    if previous_folder and _holds_index_of(previous_folder, inputs.hexdigest()):
        share(previous_folder / INDEX, folder / INDEX)
    else:
        write_index(folder / INDEX, pages, stop_words, blocks)
    write_json(folder / INDEX_INPUTS, inputs.hexdigest())


@cache
def _index_code() -> bytes:
    """A digest of the code that makes an index, so that an upgrade never reuses an old one."""
    folders = (Path(rankworker.index.__file__).parent, Path(webcore.__file__).parent)
    files = sorted(
        f for folder in folders for f in folder.rglob("*") if f.suffix in (".py", ".txt")
    )
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).digest()


def _holds_index_of(folder: Path, inputs: str) -> bool:
    try:
        if read_json(folder / INDEX_INPUTS, str) != inputs:
            return False
        Columns(folder / INDEX).verify()
    except StorageError:
        return False
    return True
