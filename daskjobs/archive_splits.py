"""Cuts archives into splits of captures. A revisit's original may be in any split."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import pandas as pd

from daskjobs.session import DaskSession
from daskjobs.splits import SPLIT_BYTES, Split, Splits, check_visible
from daskjobs.tasks import packed, shuffle_packed, task, unpacked
from importers.archives.reading import (
    FileRange,
    Original,
    Revisit,
    RevisitMatch,
    match_revisits,
    read_entries,
    read_revisits,
    records_of,
)
from importers.inputs import Input
from webcore.messages.importing import Capture, Losses


def capture_splits(session: DaskSession, files: Sequence[Input], size: int = SPLIT_BYTES) -> Splits:
    wholes = [FileRange(number, file) for number, file in enumerate(files)]
    plans = session.compute("dividing files", [task(_plan, whole=w, size=size) for w in wholes])
    parts = [part for each, _ in plans for part in each]
    splits = [Split(partial(_captures, part)) for part in parts]
    if any(has_revisits for _, has_revisits in plans):
        indexes = [task(_revisit_index, part=part) for part in parts]
        groups = shuffle_packed(indexes, len(parts))
        inputs, matches = session.keep(
            {
                "listing files": [task(_same, value=files)],
                "matching revisits": [task(_matches, group) for group in groups],
            }
        )
        splits += [Split(read_revisits, (*inputs, each)) for each in matches]
    return Splits(session, splits)


def _plan(whole: FileRange, size: int) -> tuple[list[FileRange], bool]:
    """Split a file at intact records, so that damage is reported as in a single pass."""
    check_visible(whole.file)
    cuts, has_revisits = [0], False
    for record in records_of(whole, lambda offset, reason: None):
        has_revisits |= record.field("type") == "revisit"
        if not record.position.within and record.position.offset - cuts[-1] >= size:
            cuts.append(record.position.offset)
    bounds = pairwise([*cuts, None])
    return [whole._replace(start=start or 0, stop=stop) for start, stop in bounds], has_revisits


def _captures(part: FileRange, losses: Losses) -> Iterator[Capture]:
    check_visible(part.file)
    return (entry.capture() for entry in read_entries(part, losses) if not entry.revisit())


def _revisit_index(part: FileRange) -> pd.DataFrame:
    rows: list[Original | Revisit] = []
    for entry in read_entries(part, Losses()):
        rows += [revisit] if (revisit := entry.revisit()) else entry.originals()
    return packed((row.key, row) for row in rows)


def _matches(rows_by_key: pd.DataFrame) -> list[RevisitMatch]:
    rows = list(unpacked(rows_by_key))
    originals = [row for row in rows if isinstance(row, Original)]
    return list(match_revisits(originals, [row for row in rows if isinstance(row, Revisit)]))


def _same(value: object) -> object:
    """As a task's result, a long list is sent once, and not with every task that needs it."""
    return value
