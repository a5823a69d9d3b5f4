"""Reads the captures in archives: those in a range of one file, or in all files.

A revisit record has no body, and uses that of an original record, which may be in any file.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import msgspec
from multidict import CIMultiDict

from crawler.extraction.pool import CORES, BlockingPool
from importers.archives.captures import (
    capture_of,
    has_content,
    is_whole,
    timestamp_of,
    with_precedence,
)
from importers.archives.records import (
    ArchivedResponse,
    ArchiveRecord,
    FramingError,
    digest_of,
    is_intact,
    plain_digest,
    read_records,
    record_at,
    response_in,
    with_methods,
)
from importers.archives.stream import ArchiveStream, Position
from importers.archives.wat import described_response
from importers.inputs import READ_ERRORS, Input, read_failure
from webcore.messages.importing import Capture, Damage, Losses
from webcore.records import Outcome, Visit
from webcore.urls import canonical

_OF_THE_BODY = ("Content-Encoding", "Transfer-Encoding")

_ORPHAN = "a revisit whose original is in none of the files"


class Place(NamedTuple):
    file: int  # among the inputs
    position: Position


class Original(NamedTuple):
    key: str
    timestamp: str
    url: str
    place: Place


class Revisit(NamedTuple):
    key: str
    url: str
    date: str
    refers_to: str  # a URL
    status: int  # 0 if the original's status and headers stand
    headers: tuple[tuple[str, str], ...]
    place: Place

    def with_body_of(self, original: ArchivedResponse) -> ArchivedResponse:
        if not self.status:
            return original
        headers = CIMultiDict(self.headers)
        for name in _OF_THE_BODY:
            headers.popall(name, None)
            headers.extend((name, value) for value in original.headers.getall(name, ()))
        headers.setdefault("Content-Type", original.headers.get("Content-Type", ""))
        return ArchivedResponse(self.status, headers, original.payload)


class RevisitMatch(NamedTuple):
    original: Place | None
    revisit: Revisit


def match_revisits(
    originals: Iterable[Original], revisits: Iterable[Revisit]
) -> Iterator[RevisitMatch]:
    """Match each revisit by key: to the latest original at the URL it names, or else at any."""
    wanted = list(revisits)
    keys = {revisit.key for revisit in wanted}
    places: dict[tuple[str, str], Place] = {}
    for key, _, url, place in sorted(each for each in originals if each.key in keys):
        places[key, url] = places[key, ""] = place
    for revisit in wanted:
        found = places.get((revisit.key, revisit.refers_to)) or places.get((revisit.key, ""))
        yield RevisitMatch(found, revisit)


class FileRange(NamedTuple):
    """The records of a file that begin in a range of offsets."""

    number: int  # of the file, among the inputs
    file: Input
    start: int = 0
    stop: int | None = None


class Entry(NamedTuple):
    """An intact record of an http(s) URL."""

    record: ArchiveRecord
    url: str
    response: ArchivedResponse
    place: Place

    def originals(self) -> list[Original]:
        """One for each key by which a revisit may refer to this record."""
        record, url, response, place = self
        if record.field("type") == "revisit" or record.is_wat:
            return []
        has_page = has_content(url, response.status) and is_whole(response)
        keys = {plain_digest(record.field("payload-digest")) or digest_of(response.payload)}
        keys |= {record.field("record-id"), url if has_page else ""}
        timestamp = timestamp_of(record.field("date"))
        return [Original(key, timestamp, url, place) for key in keys if key]

    def revisit(self) -> Revisit | None:
        """None unless the record needs an original's body, which a redirect or image does not."""
        record, url, response, place = self
        if record.field("type") != "revisit":
            return None
        status = response.status if record.block and response.status != 304 else 0
        declared = response.headers.get("Content-Type", "").lower()
        is_media = declared.startswith(("image/", "audio/", "video/", "font/", "application/pdf"))
        if not has_content(url, status or 200) or (status and is_media):
            return None
        refers_to = canonical(record.field("refers-to-target-uri")) or url
        by_date = "not-modified" in record.field("profile")
        digest = "" if by_date else plain_digest(record.field("payload-digest"))
        key = digest or record.field("refers-to") or refers_to
        headers = tuple(response.headers.items()) if status else ()
        return Revisit(key, url, record.field("date"), refers_to, status, headers, place)

    def capture(self, pool: BlockingPool) -> Capture:
        """Only for an entry whose `revisit` is None."""
        date, partial = self.record.field("date"), _is_partial(self.record, self.response)
        return capture_of(self.url, date, self.response, partial, pool)


def read_entries(part: FileRange, losses: Losses) -> Iterator[Entry]:
    def skip(offset: int, reason: str) -> None:
        losses.add(Damage(part.file.name, byte=offset, reason=reason))

    for record, method in with_methods(records_of(part, skip)):
        if not (url := canonical(record.field("target-uri"))):
            continue
        response, place = response_in(record), Place(part.number, record.position)
        if not is_intact(record, response):
            skip(record.position.offset, "the record does not match its digest")
        elif not record.is_wat:
            yield Entry(record, url, replace(response, method=method), place)
        else:
            try:
                described = described_response(record.block)
            except msgspec.DecodeError as error:
                skip(record.position.offset, f"the WAT record is malformed ({error})")
                continue
            if described:
                response, date = described
                fields = record.fields | {"warc-date": date or record.field("date")}
                yield Entry(replace(record, fields=fields), url, response, place)


def read_revisits(
    files: Sequence[Input], matches: Iterable[RevisitMatch], losses: Losses
) -> Iterator[Capture]:
    """The captures of revisits. Each original is read once, in file order."""
    met: list[tuple[Place, Revisit]] = []
    for original, revisit in matches:
        if original:
            met.append((original, revisit))
            continue
        file, offset = files[revisit.place.file], revisit.place.position.offset
        losses.add(Damage(file.name, byte=offset, reason=_ORPHAN))
        yield with_precedence(Visit(revisit.url, Outcome.FAILED, _ORPHAN), revisit.date)
    for number, group in groupby(sorted(met), lambda match: match[0].file):
        try:
            yield from _revisit_captures(files[number], group)
        except (FramingError, *READ_ERRORS):
            losses.add(Damage(files[number].name, reason="the file changed while it was read"))


def read_archives(
    files: Sequence[Input], losses: Losses, on_entry: Callable[[Place], None] = lambda place: None
) -> Generator[Capture, None, None]:
    """All captures. The files are read a second time only if a revisit needs an original."""
    parts = [FileRange(number, file) for number, file in enumerate(files)]
    revisits = []

    def whole_entries() -> Iterator[Entry]:
        for entry in (entry for part in parts for entry in read_entries(part, losses)):
            on_entry(entry.place)
            if revisit := entry.revisit():
                revisits.append(revisit)
            else:
                yield entry

    yield from _captures_on_every_core(whole_entries())
    if revisits:
        entries = (entry for part in parts for entry in read_entries(part, Losses()))
        originals = (original for entry in entries for original in entry.originals())
        yield from read_revisits(files, match_revisits(originals, revisits), losses)


def _captures_on_every_core(entries: Iterable[Entry]) -> Iterator[Capture]:
    pending: deque[Future[Capture]] = deque()
    with BlockingPool() as pool, ThreadPoolExecutor(CORES) as threads:
        for entry in entries:
            pending.append(threads.submit(entry.capture, pool))
            if len(pending) > 2 * CORES:
                yield pending.popleft().result()
        for each in pending:
            yield each.result()


def records_of(part: FileRange, skip: Callable[[int, str], None]) -> Iterator[ArchiveRecord]:
    if not part.file.size:
        skip(0, "the file is empty")
    try:
        with part.file.open_stored() as file:
            stream = ArchiveStream(file, part.file.compression)
            stream.seek(Position(part.start))
            yield from read_records(stream, skip, part.stop)
    except READ_ERRORS as error:
        skip(part.start, read_failure(error))


def _revisit_captures(source: Input, matches: Iterable[tuple[Place, Revisit]]) -> Iterator[Capture]:
    with source.open_stored() as file, BlockingPool() as pool:
        stream = ArchiveStream(file, source.compression)
        for place, group in groupby(matches, lambda match: match[0]):
            record = record_at(stream, place.position)
            original = response_in(record)
            for _, revisit in group:
                response = revisit.with_body_of(original)
                is_partial = _is_partial(record, original)
                yield capture_of(revisit.url, revisit.date, response, is_partial, pool)


def _is_partial(record: ArchiveRecord, response: ArchivedResponse) -> bool:
    is_range = response.status == 206 and not is_whole(response)
    return bool(record.field("truncated") or record.field("segment-number") or is_range)
