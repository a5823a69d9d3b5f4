"""Reads the records of a WARC or ARC file, with their HTTP responses, and verifies their digests.

A damaged record is skipped, and the next one found. warcio's iterator is not used, because it
cannot go on after damage, and passes a truncated file silently.
"""

import base64
import hashlib
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO

from multidict import CIMultiDict
from warcio.bufferedreaders import ChunkedDataReader
from warcio.statusandheaders import StatusAndHeadersParser

from crawler.visitor import MAX_PAGE_BYTES
from importers.archives.stream import ArchiveStream, Position
from importers.inputs import read_failure

MAX_HEAD_BYTES = 1 << 20
KEPT_KINDS = ("response", "revisit", "resource")

_MAX_LINE = 64 << 10
_METHOD_BYTES = 16
_MAX_BLOCK = MAX_PAGE_BYTES + MAX_HEAD_BYTES
_WARC_LINE = re.compile(rb"WARC/\d\.\d+\r?\n")
# Version 1 has one field between the date and the length, and version 2 has six.
_ARC_LINE = re.compile(
    rb"([a-zA-Z][\w+.-]*:.*?) [\w.:-]+ (\d{14})\d{0,3} (?:.* )?(\d{1,15}) ?\r?\n"
)
_WARC_HEADS = StatusAndHeadersParser([], verify=False)

_STATUS_LINE = re.compile(rb"\s{0,8}HTTP/[\d.]+ +(\d{3})\b")
_HEAD_END = re.compile(rb"\r?\n\r?\n")
_DIGEST = re.compile(r"(sha-?1|sha-?256|md5):([0-9a-z]+)=*", re.IGNORECASE)


class FramingError(Exception):
    """The bytes do not make a record."""


@dataclass(frozen=True)
class ArchiveRecord:
    position: Position
    fields: dict[str, str]  # WARC's, by their names in lower case
    block: bytes  # of a response or a WAT record; of a request, only the start; or else empty
    overflowed: bool  # `block` is only the start

    def field(self, name: str) -> str:
        return self.fields.get(f"warc-{name}", "").strip("<>")

    @property
    def is_wat(self) -> bool:
        return _is_wat(self.fields)


def _is_wat(fields: dict[str, str]) -> bool:
    is_json = fields.get("content-type", "").startswith("application/json")
    return is_json and fields.get("warc-type") == "metadata"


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
            skip(offset, _unpacking_reason(error, goes_on, start))
            if not goes_on:
                return
            lost = True
        else:
            yield record


def with_methods(records: Iterable[ArchiveRecord]) -> Iterator[tuple[ArchiveRecord, str]]:
    """Each response with the method of the request just before or after it; by default GET."""
    waiting = None  # a response or a request that has no partner yet
    for record in records:
        is_request = record.field("type") == "request"
        if not (is_request or record.field("type") in KEPT_KINDS or record.is_wat):
            continue
        if waiting and (waiting.field("type") == "request") != is_request:
            request, response = (record, waiting) if is_request else (waiting, record)
            if _belong_together(request, response):
                waiting = None
                yield response, (request.block.split() or [b"GET"])[0].decode("latin-1").upper()
                continue
        if waiting and waiting.field("type") != "request":
            yield waiting, "GET"
        waiting = record
    if waiting and waiting.field("type") != "request":
        yield waiting, "GET"


def _belong_together(request: ArchiveRecord, response: ArchiveRecord) -> bool:
    if named := {request.field("concurrent-to"), response.field("concurrent-to")} - {""}:
        return not named.isdisjoint((request.field("record-id"), response.field("record-id")))
    return all(request.field(name) == response.field(name) for name in ("target-uri", "date"))


def record_at(stream: ArchiveStream, position: Position) -> ArchiveRecord:
    """Read a record again. Raises FramingError, EOFError or zlib.error if the file changed."""
    stream.seek(position)
    return _record(stream, position, stream.readline(_MAX_LINE))


def _unpacking_reason(error: Exception, goes_on: bool, start: Position | None) -> str:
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
    is_kept = fields.get("warc-type") in KEPT_KINDS or _is_wat(fields)
    keep = _MAX_BLOCK if is_kept else _METHOD_BYTES * (fields.get("warc-type") == "request")
    block, missing = stream.read(length, keep)
    if missing:
        raise FramingError("the file is cut short, or the record's length is wrong")
    line_ends = stream.skip_line_ends()
    if not line_ends and is_warc and not stream.is_compressed and not stream.has_more():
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


@dataclass(frozen=True)
class ArchivedResponse:
    status: int
    headers: CIMultiDict[str]  # bytes that are not UTF-8 are kept, as surrogates
    payload: bytes  # as stored: perhaps in chunks, perhaps compressed
    method: str = "GET"
    is_outline: bool = False  # rebuilt from a WAT record

    def unchunked(self) -> bytes:
        """The payload without chunk framing. Many archives keep the header but drop the framing."""
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            return self.payload
        return bytes(ChunkedDataReader(BytesIO(self.payload)).read())


def response_in(record: ArchiveRecord) -> ArchivedResponse:
    """A block with no HTTP header is a body, as in a resource record or in HTTP/0.9."""
    block, start = record.block, 0
    headers: CIMultiDict[str] = CIMultiDict()
    status = 200
    if record.field("type") == "resource":
        return ArchivedResponse(
            status, CIMultiDict({"Content-Type": record.fields.get("content-type", "")}), block
        )
    while line := _STATUS_LINE.match(block, start):
        end = _HEAD_END.search(block, line.end(), start + MAX_HEAD_BYTES)
        head = block[line.end() : end.start() if end else start + MAX_HEAD_BYTES]
        status, headers, start = int(line[1]), _headers(head), end.end() if end else len(block)
        if status >= 200:
            break
    return ArchivedResponse(status, headers, block[start:])


def _headers(head: bytes) -> CIMultiDict[str]:
    lines = re.sub(r"\r?\n[ \t]+", " ", head.decode(errors="surrogateescape")).split("\n")[1:]
    parts = (line.partition(":") for line in lines)
    return CIMultiDict(
        (n.strip(), v.strip(" \t\r")) for n, colon, v in parts if colon and n.isascii()
    )


def plain_digest(stated: str) -> str:
    """`algorithm:hex`, whether it was stated in hex or base 32; as it is if it is neither."""
    if found := _DIGEST.fullmatch(stated):
        algorithm, value = found[1].lower().replace("-", ""), found[2]
        size = hashlib.new(algorithm, usedforsecurity=False).digest_size
        if len(value) == 2 * size and re.fullmatch("[0-9a-fA-F]+", value):
            return f"{algorithm}:{value.lower()}"
        if len(value) == -(-size * 8 // 5) and re.fullmatch("[2-7a-zA-Z]+", value):
            return f"{algorithm}:{base64.b32decode(value + '=' * (-len(value) % 8), True).hex()}"
    return f"other:{stated}" if stated else ""


def digest_of(data: bytes, algorithm: str = "sha1") -> str:
    return f"{algorithm}:{hashlib.new(algorithm, data, usedforsecurity=False).hexdigest()}"


def is_intact(record: ArchiveRecord, response: ArchivedResponse) -> bool:
    """Verify the digest, except of an encoded or partial payload, on which writers disagree."""
    if record.overflowed or record.field("type") == "revisit":
        return True
    stated, data = plain_digest(record.field("block-digest")), record.block
    if not stated:
        encoded = "Transfer-Encoding" in response.headers or "Content-Encoding" in response.headers
        if encoded or record.field("truncated") or record.field("segment-number"):
            return True
        stated, data = plain_digest(record.field("payload-digest")), response.payload
    algorithm = stated.partition(":")[0]
    return algorithm in ("", "other") or digest_of(data, algorithm) == stated
