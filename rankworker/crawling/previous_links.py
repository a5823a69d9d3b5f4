"""The links of unchanged pages, taken as arrays from the previous crawl's URL table.

That spares a recrawl the unpacking and looking up of each link. A page is unchanged if its record
has the journal position that the table gives for it.
"""

from array import array
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from rankworker.crawling.journal import JournalRecord
from rankworker.crawling.text_pool import TextPool
from webcore.arrays import Array, Ints, take_runs
from webcore.errors import StorageError
from webcore.interning import StringNumbers, chunks
from webcore.tables import NONE, UrlTable

_MANY = 40  # links, from which on NumPy is faster than a loop


class PreviousLinks:
    """Serves one frontier. Its arrays are no larger than those that the frontier will have."""

    @classmethod
    def open(cls, folder: Path, rules: Sequence[int]) -> Self | None:
        """None unless the table is intact, and its links were chosen by the same `rules`."""
        try:
            table = UrlTable.open(folder)
            if list(getattr(table, "link_rules", ())) != list(rules):
                return None
            table.columns.verify()
            return cls(UrlTable.open(folder))  # a new mapping, so that little of it is resident
        except StorageError:
            return None

    def __init__(self, table: UrlTable) -> None:
        self.folder, self._urls, self._titles = table.columns.path.parent, table.url, table.title
        rows = np.flatnonzero(table.has_plain_links).astype(np.int32)
        rows = rows[np.argsort(table.record[rows])]
        self._rows, self._positions = rows.data, table.record[rows].data
        self._links = table.link_starts.data, table.link_targets
        self._unfollowed = table.unfollowed_starts.data, table.unfollowed_targets
        self._numbers = array("i", [NONE]) * len(table.url)  # of each row, in the frontier
        self._number_array = np.frombuffer(self._numbers, np.int32)

    def row_of(self, record: JournalRecord) -> int:
        """The row that has this record's title and links, or NONE."""
        at = bisect_left(self._positions, record.offset)
        if at == len(self._rows) or self._positions[at] != record.offset:
            return NONE
        row: int = self._rows[at]
        return row if self._urls[row] == record.visit.url else NONE

    def title(self, row: int) -> str:
        return self._titles[row]

    def targets(self, row: int, numbers: StringNumbers) -> tuple["array[int]", "array[int]"]:
        """The frontier's numbers of the links that are followed, and of the others."""
        starts, targets = self._links
        followed = self._numbered(targets[starts[row] : starts[row + 1]], numbers)
        starts, targets = self._unfollowed
        if starts[row] == starts[row + 1]:
            return followed, array("i")
        return followed, self._numbered(targets[starts[row] : starts[row + 1]], numbers)

    def _numbered(self, rows: Array, numbers: StringNumbers) -> "array[int]":
        known = self._numbers
        if len(rows) >= _MANY:
            found = self._number_array.take(rows)
            if found[found.argmin()] != NONE:
                return array("i", found.tobytes())
            new = rows[found == NONE].tolist()
        else:
            new = rows.tolist()
        for row in new:
            if known[row] == NONE:
                known[row] = numbers[self._urls[row]]
        return array("i", self._number_array.take(rows).tobytes())


def previous_anchors(folder: Path, rows: Ints, pool: TextPool) -> Array:
    """The numbers in `pool` of the anchors of these rows of the table in `folder`, end to end."""
    table = UrlTable.open(folder)
    starts = table.link_starts
    anchors = take_runs(table.link_anchors, starts[rows], starts[rows + 1] - starts[rows])
    del table, starts
    anchor_texts = UrlTable.open(folder).anchors
    numbers = np.zeros(len(anchor_texts), np.int32)
    for part in chunks(len(anchors)):
        numbers[anchors[part]] = 1  # marks those that are used
    for part in chunks(len(numbers), 10_000):
        used = np.flatnonzero(numbers[part]) + part.start
        numbers[used] = pool.numbers(anchor_texts.texts(used))
    for part in chunks(len(anchors)):
        anchors[part] = numbers[anchors[part]]
    return anchors
