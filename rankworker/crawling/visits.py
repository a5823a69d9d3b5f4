"""What the URL table needs of a crawl's visits, in arrays. All else stays in the journal."""

import struct
from array import array
from collections.abc import Iterator

import numpy as np

from crawler.frontier import Frontier
from rankworker.crawling.journal import Journal, JournalRecord
from rankworker.crawling.previous_links import PreviousLinks, previous_anchors
from rankworker.crawling.text_pool import TextPool
from webcore.arrays import Array, Ints
from webcore.columns import StringPieces
from webcore.interning import IntLists
from webcore.records import Links, Visit
from webcore.tables import CODE, NONE, Flag

_FIELDS = {
    "record": "q",
    "digest": "Q",
    "title": "i",
    "reason": "i",
    "previous_row": "i",  # where the previous table has the anchors, or NONE
    "status": "H",
    "outcome": "B",
    "flags": "B",
    "has_plain_links": "B",
}
_ROW = struct.Struct("=" + "".join(_FIELDS.values()))
_DTYPE = np.dtype(list(_FIELDS.items()))
_UNVISITED = _ROW.pack(NONE, 0, 0, 0, NONE, 0, 0, 0, 0)
_BLOCK = 256  # rows that are added at a time
_CACHED_ANCHORS, _CACHED_TEXTS = 20_000, 2000


class Visits:
    """A row for each URL of the frontier. A URL that was not visited has the record NONE."""

    def __init__(
        self, frontier: Frontier, journal: Journal, previous: PreviousLinks | None = None
    ) -> None:
        self.frontier, self.journal, self._previous = frontier, journal, previous
        self._previous_folder = previous.folder if previous else None
        folder = journal.path.parent
        self._anchors = IntLists()  # parallel to the frontier's links, unless those were reused
        self._anchor_texts = TextPool(folder, _CACHED_ANCHORS)
        self.titles, self.reasons = (TextPool(folder, _CACHED_TEXTS) for _ in range(2))
        for pool in (self.titles, self.reasons):
            pool.number("")  # it is number 0
        self._rows = bytearray()

    def add(self, record: JournalRecord) -> None:
        """Note a visit, and give it to the frontier."""
        visit, frontier, previous = record.visit, self.frontier, self._previous
        row = previous.row_of(record) if previous else NONE
        if previous and row != NONE:
            title, is_plain = previous.title(row), True
            number = frontier.record_numbers(visit, *previous.targets(row, frontier.numbers))
        else:
            title, links = record.outline()
            number, anchors, is_plain = frontier.record(visit, links)
            self._anchors[number] = self._anchor_texts.numbers(anchors)
        if number * _ROW.size >= len(self._rows):
            self._grow(number + _BLOCK)
        outcome, reason = self.frontier.outcome_of(visit)
        _ROW.pack_into(
            self._rows,
            number * _ROW.size,
            record.offset,
            int.from_bytes(visit.digest[:8]),
            self.titles.number(title),
            self.reasons.number(reason),
            row,
            visit.status,
            CODE[outcome],
            flags_of(visit),
            is_plain,
        )

    def record(self, number: int) -> JournalRecord | None:
        """The URL's record, from the journal."""
        self._grow(number + 1)
        offset = _ROW.unpack_from(self._rows, number * _ROW.size)[0]
        return None if offset == NONE else self.journal.read(offset)

    def records(self) -> Iterator[tuple[int, JournalRecord]]:
        for number in range(len(self.frontier.urls)):
            if record := self.record(number):
                yield number, record

    def drop_links(self, number: int) -> None:
        self._replace_anchors(number, [])
        self.frontier.links[number] = array("i")

    def take_links(self, number: int) -> Links:
        """Remove and return a page's links, once the crawl has ended."""
        links = self._followed(number)
        self.drop_links(number)
        return Links(links.urls, links.anchors)

    def absorb(self, url: str, links: Links, depth: int, in_sitemap: bool) -> None:
        """Give a page what its duplicate on another shard had, once the crawl has ended."""
        number = self.frontier.numbers[url]
        if self._row(number)["has_plain_links"]:
            self._replace_anchors(number, self._followed(number).anchors)
        self.frontier.absorb(url, links.urls, depth, in_sitemap)
        self._anchors[number] += self._anchor_texts.numbers(links.anchors)

    def take_rows(self) -> Array:
        """Remove the rows, and return them as a structured array."""
        size = len(self.frontier.urls)
        self._grow(size)
        rows, self._rows, self._previous = self._rows, bytearray(), None
        return np.frombuffer(rows, _DTYPE, size)

    def take_anchors(
        self, order: Ints, previous_rows: Ints, counts: Ints
    ) -> tuple[Ints, StringPieces]:
        """The anchors of the URLs in `order`, each with `counts` links; and the anchors' texts."""
        anchors, is_reused = self._anchors.take(order)[1], previous_rows != NONE
        if self._previous_folder and is_reused.any():
            old = previous_anchors(
                self._previous_folder, previous_rows[is_reused], self._anchor_texts
            )
            is_old = np.repeat(is_reused, counts)
            new, anchors = anchors, np.empty(len(is_old), np.int32)
            anchors[is_old], anchors[~is_old] = old, new
            del old, new, is_old
        return anchors, self._anchor_texts.finish(anchors)

    def close(self) -> None:
        for pool in (self._anchor_texts, self.titles, self.reasons):
            pool.close()

    def _followed(self, number: int) -> Links:
        record = self.record(number)
        links = record.outline()[1] if record else None
        return self.frontier.followed(record.visit.url, links)[0] if record and links else Links()

    def _replace_anchors(self, number: int, texts: list[str]) -> None:
        self._anchors[number] = self._anchor_texts.numbers(texts)
        row = self._row(number)
        row["previous_row"], row["has_plain_links"] = NONE, False

    def _row(self, number: int) -> Array:
        """A view. The rows cannot grow while it lasts."""
        self._grow(number + 1)
        return np.frombuffer(self._rows, _DTYPE, 1, number * _ROW.size)

    def _grow(self, size: int) -> None:
        self._rows += _UNVISITED * (size - len(self._rows) // _ROW.size)


def flags_of(visit: Visit) -> int:
    return (
        (Flag.NOINDEX.value if visit.noindex else 0)
        | (Flag.KEPT.value if visit.kept else 0)
        | (Flag.NEEDS_SCRIPTS.value if visit.needs_scripts else 0)
        | (Flag.SEARCHED_DOCUMENT.value if visit.file_type else 0)
    )
