"""Saves a finished crawl: links the journal files that it still uses, and compacts the others.

Garbage is the records that the crawl no longer refers to. A file with too much of it is replaced:
its live records go into one new file. Files are never changed, so a kill at any step loses nothing.
"""

from array import array
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from rankworker.crawling.journal import HEADER, NOT_MODIFIED, OFFSET_BITS, Journal
from rankworker.crawling.positions import PositionIndex
from rankworker.layout import JOURNAL_INDEX, journal_name, journal_number, journal_path
from webcore.arrays import Ints, Strings
from webcore.cancellation import check_cancelled
from webcore.columns import LargeColumn
from webcore.files import naming_failures, replacing, share
from webcore.tables import NONE, UrlTable

MAX_GARBAGE = 0.25  # of a file's bytes
MAX_FILES = 12
LARGE = 0.25  # of the live bytes: a file with more is not rewritten just to have fewer files


def save_crawl(table: UrlTable, journal: Journal) -> None:
    """Store the table beside the journal, with its `record` and `journal` brought up to date.

    `journal` stays readable, at the positions that it gave.
    """
    folder, (keys, values) = journal.path.parent, journal.index.arrays()
    has_record = table.record != NONE
    table.deferred = chain(table.deferred, _references(journal, table.record.copy()))
    live = np.union1d(values & ~NOT_MODIFIED, table.record[has_record])
    live_bytes, content_files = _survey(journal, live)
    sizes = {number: journal.file(number).size - len(HEADER) for number in live_bytes}
    is_forced = journal.compact or bool(journal.previous and journal.previous.damage)
    doomed = files_to_compact(live_bytes, sizes, is_forced)
    kept = live_bytes.keys() - doomed
    journal.sync()  # before the table that points into it
    for number in kept - {journal_number(journal.path.name)}:
        path = folder / journal_name(number)
        with naming_failures("replace", path):
            path.unlink(missing_ok=True)  # an earlier pass may have left it
        share(journal.file(number).path, path)
    names = [journal_name(number) for number in sorted(kept, reverse=True)]
    if doomed:
        moves = np.isin(live >> OFFSET_BITS, list(doomed)) | np.isin(content_files, list(doomed))
        moved, path = live.copy(), journal_path(folder, "compacted")
        moved[moves] = _rewrite(journal, live[moves], path)
        table.record[has_record] = moved[np.searchsorted(live, table.record[has_record])]
        values = moved[np.searchsorted(live, values & ~NOT_MODIFIED)] | values & NOT_MODIFIED
        names.insert(0, path.name)
    PositionIndex(keys, values).save(folder / JOURNAL_INDEX)
    table.journal = Strings.of(names or [journal.path.name])
    table.fetched_by[0] = journal.fetched_by
    table.save(folder)


def _references(journal: Journal, positions: Ints) -> Iterator[LargeColumn]:
    """A snapshot outlives its crawl's journal, so the table has a copy of them."""
    data, starts = bytearray(), array("q", [0])
    for position in positions.data:
        if position != NONE:
            data += journal.read(position).visit.references
        starts.append(len(data))
    yield "reference_starts", np.frombuffer(starts, np.int64)
    yield "references", np.frombuffer(data, np.uint8)


def files_to_compact(live: dict[int, int], sizes: dict[int, int], is_forced: bool) -> set[int]:
    """`live` and `sizes` give each file's bytes of live records, and of all records."""
    if is_forced and live != sizes:
        return set(live)
    doomed = {file for file, size in sizes.items() if size - live[file] > MAX_GARBAGE * size}
    if len(live) - len(doomed) + bool(doomed) > MAX_FILES:
        large = LARGE * sum(live.values())
        doomed |= {file for file in live if live[file] <= large}
    return doomed


def _survey(journal: Journal, live: Ints) -> tuple[dict[int, int], Ints]:
    """The live bytes of each file, and for each record the file that has its text."""
    live_bytes: Counter[int] = Counter()
    content_files = array("i")
    for position in live.data:
        for part, size in journal.extents(position):
            live_bytes[file := part >> OFFSET_BITS] += size
        content_files.append(file)
    return dict(live_bytes), np.frombuffer(content_files, np.int32)


def _rewrite(journal: Journal, positions: Ints, path: Path) -> Ints:
    """Copy these records to a new file, with references resolved. Returns their new positions."""
    start, moved = journal_number(path.name) << OFFSET_BITS, array("q")
    with replacing(path) as file:
        end = file.write(HEADER)
        for position in positions.data:
            check_cancelled()
            moved.append(start + end)
            end += file.write(journal.read(position).encode())
    return np.frombuffer(moved, np.int64)
