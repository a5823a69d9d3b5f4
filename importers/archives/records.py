"""Reads the records of a WARC or ARC file. A damaged one is skipped, and the next one found.

warcio's iterator is not used: it passes a truncated file silently, and cannot go on after damage.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BytesIO

from warcio.statusandheaders import StatusAndHeadersParser

from crawler.visitor import MAX_PAGE_BYTES
from importers.archives.stream import ArchiveStream, Position
from importers.inputs import read_failure

MAX_HEAD_BYTES = 1 << 20
KEPT_KINDS = ("response", "revisit", "resource")

_MAX_LINE = 64 << 10
_MAX_BLOCK = MAX_PAGE_BYTES + MAX_HEAD_BYTES
_WARC_LINE = re.compile(rb"WARC/\d\.\d+\r?\n")
# Version 1 has one field between the date and the length, and version 2 has six.
_ARC_LINE = re.compile(
    rb"([a-zA-Z][\w+.-]*:.*?) [\w.:-]+ (\d{14})\d{0,3} (?:.* )?(\d{1,15}) ?\r?\n"
)
_WARC_HEADS = StatusAndHeadersParser([], verify=False)


class FramingError(Exception):
    """The bytes do not make a record."""


@dataclass(frozen=True)
class ArchiveRecord:
    position: Position
    fields: dict[str, str]  # WARC's, by their names in lower case
    block: bytes  # empty unless it is of KEPT_KINDS
    overflowed: bool  # `block` is only the start

    def field(self, name: str) -> str:
        return self.fields.get(f"warc-{name}", "").strip("<>")


def read_records(
    stream: ArchiveStream, skip: Callable[[int, str], None], stop: int | None = None
) -> Iterator[ArchiveRecord]:
    """The records that begin before offset `stop`. `skip` gets the offset and cause of damage."""
    lost = False  # between damage and the next record
    while True:
        start = None
        try:
            if not stream.has_more():
                return
            start = stream.position
            if stop is not None and start.offset >= stop:
                return
            line = stream.readline(_MAX_LINE)
            if not line.strip() or (lost and not _starts_record(line)):
                continue
            lost = False
            record = _record(stream, start, line)
        except FramingError as error:
            assert start is not None
            skip(start.offset, str(error))
            lost = True
            if not start.within:  # a wrong length may have swallowed the next records
                stream.seek(start)
                stream.readline(_MAX_LINE)
        except (EOFError, zlib.error) as error:
            offset = (start or stream.position).offset
            if stop is not None and offset >= stop:
                return
            goes_on = stream.find_member(offset + 1)
            skip(offset, _gzip_reason(error, goes_on, start))
            if not goes_on:
                return
            lost = True
        else:
            yield record


def record_at(stream: ArchiveStream, position: Position) -> ArchiveRecord:
    """Read a record again. Raises FramingError, EOFError or zlib.error if the file changed."""
    stream.seek(position)
    return _record(stream, position, stream.readline(_MAX_LINE))


def _gzip_reason(error: Exception, goes_on: bool, start: Position | None) -> str:
    if goes_on:
        return "the compressed data is damaged"
    after = f", after {start.within:,} unpacked bytes" if start and start.within else ""
    rest = "" if isinstance(error, EOFError) else ", and nothing after it can be read"
    return read_failure(error) + after + rest


def _starts_record(line: bytes) -> bool:
    return bool(_WARC_LINE.fullmatch(line) or _ARC_LINE.fullmatch(line))


def _record(stream: ArchiveStream, start: Position, line: bytes) -> ArchiveRecord:
    if is_warc := bool(_WARC_LINE.fullmatch(line)):
        fields = _warc_fields(stream, line)
    elif arc := _ARC_LINE.fullmatch(line):
        fields = _arc_fields(arc)
    else:
        raise FramingError(
            "no record begins here" if stream.has_more() else "the file is cut short"
        )
    stated = fields.get("content-length", "")
    if not re.fullmatch(r"[0-9]{1,15}", stated):
        raise FramingError("the record has no valid length")
    length = int(stated)
    block, missing = stream.read(length, _MAX_BLOCK * (fields.get("warc-type") in KEPT_KINDS))
    if missing:
        raise FramingError("the file is cut short, or the record's length is wrong")
    line_ends = stream.skip_line_ends()
    if not line_ends and is_warc and not stream.gzipped and not stream.has_more():
        raise FramingError("the file is cut short")
    is_closed = line_ends >= 2 if is_warc else line_ends or fields["warc-type"] == "warcinfo"
    if not is_closed and stream.member_has_more() and not stream.continues_with(b"WARC/"):
        raise FramingError("the record's length is wrong")
    return ArchiveRecord(start, fields, block, length > _MAX_BLOCK)


def _warc_fields(stream: ArchiveStream, first: bytes) -> dict[str, str]:
    head = bytearray(first)
    while (line := stream.readline(_MAX_LINE)) not in (b"\r\n", b"\n"):
        if not line:
            raise FramingError("the file is cut short")
        head += line
        if len(head) > MAX_HEAD_BYTES or _WARC_LINE.fullmatch(line):
            raise FramingError("the record's header has no end")
    return {name.lower(): value for name, value in _WARC_HEADS.parse(BytesIO(head)).headers}


def _arc_fields(line: re.Match[bytes]) -> dict[str, str]:
    uri, date, length = (part.decode(errors="replace") for part in line.groups())
    return {
        "warc-type": "warcinfo" if uri.startswith("filedesc:") else "response",
        "warc-target-uri": uri,
        "warc-date": date,
        "content-length": length,
    }
