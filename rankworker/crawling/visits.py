"""What the URL table needs of a crawl's visits, in arrays. All else stays in the journal."""

import struct
from collections.abc import Iterator

import numpy as np

from crawler.frontier import Frontier
from rankworker.crawling.journal import Journal, JournalRecord
from rankworker.crawling.text_pool import TextPool
from webcore.arrays import Array
from webcore.interning import IntLists
from webcore.records import Links, Visit
from webcore.tables import CODE, NONE, Flag

_FIELDS = {
    "record": "q",
    "digest": "Q",
    "title": "i",
    "reason": "i",
    "status": "H",
    "outcome": "B",
    "flags": "B",
}
_ROW = struct.Struct("=" + "".join(_FIELDS.values()))
_UNVISITED = _ROW.pack(NONE, 0, 0, 0, 0, 0, 0)
_BLOCK = 256  # rows that are added at a time
_CACHED_ANCHORS, _CACHED_TEXTS = 20_000, 2000


class Visits:
    """A row for each URL of the frontier. A URL that was not visited has the record NONE."""

    def __init__(self, frontier: Frontier, journal: Journal) -> None:
        self.frontier, self.journal = frontier, journal
        folder = journal.path.parent
        self.anchors = IntLists()  # parallel to the frontier's links
        self.anchor_texts = TextPool(folder, _CACHED_ANCHORS)
        self.titles, self.reasons = (TextPool(folder, _CACHED_TEXTS) for _ in range(2))
        for pool in (self.titles, self.reasons):
            pool.number("")  # it is number 0
        self._rows = bytearray()

    def add(self, record: JournalRecord) -> None:
        """Note a visit, and give it to the frontier."""
        visit, (title, links) = record.visit, record.outline()
        number, followed = self.frontier.record(visit, links)
        if followed is not None:
            self.anchors[number] = self.anchor_texts.numbers(followed.anchors)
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
            visit.status,
            CODE[outcome],
            flags_of(visit),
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
        self.frontier.links[number] = self.anchors[number] = ()

    def take_links(self, number: int) -> Links:
        """Remove and return a page's links, once the crawl has ended."""
        has_links = len(self.frontier.links[number]) > 0
        self.drop_links(number)
        if has_links and (record := self.record(number)) and (links := record.outline()[1]):
            followed = self.frontier.followed(record.visit.url, links)[0]
            return Links(followed.urls, followed.anchors)
        return Links()

    def absorb(self, url: str, links: Links, depth: int, in_sitemap: bool) -> None:
        """Give a page what its duplicate on another shard had, once the crawl has ended."""
        number = self.frontier.absorb(url, links.urls, depth, in_sitemap)
        self.anchors[number] = [*self.anchors[number], *self.anchor_texts.numbers(links.anchors)]

    def take_rows(self) -> Array:
        """Remove the rows, and return them as a structured array."""
        size = len(self.frontier.urls)
        self._grow(size)
        rows, self._rows = self._rows, bytearray()
        return np.frombuffer(rows, list(_FIELDS.items()), size)

    def close(self) -> None:
        for pool in (self.anchor_texts, self.titles, self.reasons):
            pool.close()

    def _grow(self, size: int) -> None:
        self._rows += _UNVISITED * (size - len(self._rows) // _ROW.size)


def flags_of(visit: Visit) -> int:
    return (
        (Flag.NOINDEX.value if visit.noindex else 0)
        | (Flag.KEPT.value if visit.kept else 0)
        | (Flag.NEEDS_SCRIPTS.value if visit.needs_scripts else 0)
        | (Flag.SEARCHED_DOCUMENT.value if visit.file_type else 0)
    )
