"""The captures in archives: in a stretch of one file, or in all of them."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from importers.archives.captures import capture_of, ranked
from importers.archives.records import KEPT_KINDS, Misframed, Record, read_records, record_at
from importers.archives.responses import Response, is_intact, response_in
from importers.archives.revisits import (
    Loan,
    Original,
    Place,
    Revisit,
    lend,
    originals_in,
    revisit_in,
)
from importers.archives.unpacker import Position, Unpacker
from importers.inputs import Input, trouble
from webcore.messages.importing import Capture, Damage, Losses
from webcore.records import Outcome, Visit
from webcore.urls import canonical

_ORPHAN = "a revisit whose original is in none of the files"


class Stretch(NamedTuple):
    """The records of a file that begin from one offset up to another."""

    number: int  # of the file, among the inputs
    file: Input
    start: int = 0
    stop: int | None = None


class Entry(NamedTuple):
    """An intact record of an http(s) URL."""

    url: str
    record: Record
    response: Response
    place: Place

    def revisit(self) -> Revisit | None:
        return revisit_in(*self._parts) if self.record.field("type") == "revisit" else None

    def originals(self) -> list[Original]:
        return [] if self.record.field("type") == "revisit" else originals_in(*self._parts)

    def capture(self) -> Capture:
        """Not for one that has a `revisit`."""
        date, partial = self.record.field("date"), _is_partial(self.record, self.response)
        return capture_of(self.url, date, self.response, partial)

    @property
    def _parts(self) -> tuple[Record, str, Response, Place]:
        return self.record, self.url, self.response, self.place


def read_entries(stretch: Stretch, losses: Losses) -> Iterator[Entry]:
    def skip(offset: int, reason: str) -> None:
        losses.add(Damage(stretch.file.name, byte=offset, reason=reason))

    for record in records_of(stretch, skip):
        if record.field("type") in KEPT_KINDS and (url := canonical(record.field("target-uri"))):
            response = response_in(record)
            if is_intact(record, response):
                yield Entry(url, record, response, Place(stretch.number, record.position))
            else:
                skip(record.position.offset, "the record does not match its digest")


def read_loans(files: Sequence[Input], loans: Iterable[Loan], losses: Losses) -> Iterator[Capture]:
    """Originals are read in the order in which they are stored, each once."""
    met: list[tuple[Place, Revisit]] = []
    for original, revisit in loans:
        if original:
            met.append((original, revisit))
            continue
        file, offset = files[revisit.place.file], revisit.place.position.offset
        losses.add(Damage(file.name, byte=offset, reason=_ORPHAN))
        yield ranked(Visit(revisit.url, Outcome.FAILED, _ORPHAN), revisit.date)
    for number, group in groupby(sorted(met), lambda loan: loan[0].file):
        try:
            yield from _borrowed(files[number], group)
        except (Misframed, OSError, EOFError, zlib.error):
            losses.add(Damage(files[number].name, reason="the file changed while it was read"))


def read_archives(
    files: Sequence[Input], losses: Losses, on_entry: Callable[[Place], None] = lambda place: None
) -> Iterator[Capture]:
    """The files are gone through a second time only if some revisit needs an original."""
    stretches = [Stretch(number, file) for number, file in enumerate(files)]
    revisits = []
    for entry in (entry for stretch in stretches for entry in read_entries(stretch, losses)):
        on_entry(entry.place)
        if revisit := entry.revisit():
            revisits.append(revisit)
        else:
            yield entry.capture()
    if revisits:
        entries = (entry for stretch in stretches for entry in read_entries(stretch, Losses()))
        originals = (original for entry in entries for original in entry.originals())
        yield from read_loans(files, lend(originals, revisits), losses)


def records_of(stretch: Stretch, skip: Callable[[int, str], None]) -> Iterator[Record]:
    if not stretch.file.size:
        skip(0, "the file is empty")
    try:
        with stretch.file.path.open("rb") as file:
            stream = Unpacker(file, bool(stretch.file.compression))
            stream.seek(Position(stretch.start))
            yield from read_records(stream, skip, stretch.stop)
    except OSError as error:
        skip(stretch.start, trouble(error))


def _borrowed(source: Input, loans: Iterable[tuple[Place, Revisit]]) -> Iterator[Capture]:
    with source.path.open("rb") as file:
        stream = Unpacker(file, bool(source.compression))
        for place, group in groupby(loans, lambda loan: loan[0]):
            record = record_at(stream, place.position)
            original = response_in(record)
            for _, revisit in group:
                response = revisit.borrowing(original)
                yield capture_of(revisit.url, revisit.date, response, _is_partial(record, original))


def _is_partial(record: Record, response: Response) -> bool:
    return bool(
        record.field("truncated") or record.field("segment-number") or response.status == 206
    )
