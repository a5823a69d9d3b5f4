"""Parses the HTTP response in a record, and verifies the record's digest. No I/O."""

import base64
import hashlib
import re
from dataclasses import dataclass
from io import BytesIO

from multidict import CIMultiDict
from warcio.bufferedreaders import ChunkedDataReader

from importers.archives.records import MAX_HEAD_BYTES, ArchiveRecord

_STATUS_LINE = re.compile(rb"\s{0,8}HTTP/[\d.]+ +(\d{3})\b")
_HEAD_END = re.compile(rb"\r?\n\r?\n")
_DIGEST = re.compile(r"(sha-?1|sha-?256|md5):([0-9a-z]+)=*", re.IGNORECASE)


@dataclass(frozen=True)
class ArchivedResponse:
    status: int
    headers: CIMultiDict[str]  # bytes that are not UTF-8 are kept, as surrogates
    payload: bytes  # as stored: perhaps in chunks, perhaps compressed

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
