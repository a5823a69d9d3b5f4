"""The journal: an append-only log of a shard's fetches in one crawl.

After a header, each record is: a checksum; three lengths; the visit; its outline (title and
links); its text. The last two are compressed apart, so that resuming never inflates the text.
"""

import os
import struct
import time
import zlib
from pathlib import Path
from typing import NamedTuple, Self

from msgspec import msgpack

from webcore.files import FORMAT_VERSION, check_version, damaged, naming_failures, replacing
from webcore.packing import PackedPage, unpack_outline, unpack_text
from webcore.records import Links, Page, Text, Visit

SYNC_SECONDS = 5.0  # a power failure loses at most this much fetching
RESUMABLE_SECONDS = 7 * 86_400

_HEADER = struct.Struct("<4sI")
_MAGIC = b"QRJL"
_CHECKSUM = struct.Struct("<I")
_LENGTHS = struct.Struct("<III")
_FRAME_SIZE = _CHECKSUM.size + _LENGTHS.size
_VISITS = msgpack.Decoder(Visit)


class JournalRecord(NamedTuple):
    visit: Visit
    packed_outline: bytes = b""
    packed_text: bytes = b""
    offset: int = -1  # at which `read` finds it, once it is in a journal

    @classmethod
    def of(cls, visit: Visit, page: Page | PackedPage | None) -> Self:
        packed = PackedPage.of(page) if isinstance(page, Page) else page
        return cls(visit, *packed) if packed else cls(visit)

    def outline(self) -> tuple[str, Links | None]:
        """The title and the links."""
        return unpack_outline(self.packed_outline) if self.packed_outline else ("", None)

    def text(self) -> Text:
        return unpack_text(self.packed_text)


class JournalReader:
    def __init__(self, path: Path, flags: int = os.O_RDONLY) -> None:
        self.path = path
        self.offsets: dict[str, int] = {}  # of each URL's last record, once scanned
        with naming_failures("open", path):
            self._file = open(os.open(path, flags), "rb", buffering=0)  # noqa: PTH123, SIM115
            self._size = os.fstat(self._file.fileno()).st_size
            header = self._file.read(_HEADER.size)
        if len(header) < _HEADER.size or not header.startswith(_MAGIC):
            raise damaged(path, "its header is unreadable")
        check_version(path, _HEADER.unpack(header)[1])

    def close(self) -> None:
        self._file.close()

    def scan(self) -> bool:
        """Fill `offsets`, up to the first torn or damaged record. True if there is none."""
        end = _HEADER.size
        while found := self._read(end):
            self.offsets[found[0].visit.url], end = end, found[1]
        whole, self._size = end == self._size, end
        return whole

    def find(self, url: str) -> JournalRecord | None:
        return self.read(self.offsets[url]) if url in self.offsets else None

    def read(self, offset: int) -> JournalRecord:
        if found := self._read(offset):
            return found[0]
        raise damaged(self.path, f"wrong checksum at byte {offset}")

    def _read(self, offset: int) -> tuple[JournalRecord, int] | None:
        """The record at `offset` and where it ends, if it is intact."""
        with naming_failures("read", self.path):
            frame = os.pread(self._file.fileno(), _FRAME_SIZE, offset)
            if len(frame) < _FRAME_SIZE:
                return None
            visit, outline, text = _LENGTHS.unpack_from(frame, _CHECKSUM.size)
            end = offset + _FRAME_SIZE + visit + outline + text
            if end > self._size:
                return None
            body = os.pread(self._file.fileno(), visit + outline + text, offset + _FRAME_SIZE)
        if zlib.crc32(body, zlib.crc32(frame[_CHECKSUM.size :])) != _CHECKSUM.unpack_from(frame)[0]:
            return None
        middle = visit + outline
        packed = body[visit:middle], body[middle:]
        return JournalRecord(_VISITS.decode(body[:visit]), *packed, offset), end


class Journal(JournalReader):
    """A journal open for appending. Whatever follows its last intact record is truncated.

    It starts empty on a `restart`, or if the file is missing, unreadable or too old to resume.
    """

    def __init__(self, path: Path, restart: bool = False) -> None:
        if restart or not _is_resumable(path):
            with replacing(path) as file:
                file.write(_HEADER.pack(_MAGIC, FORMAT_VERSION))
        super().__init__(path, os.O_RDWR | os.O_APPEND)
        self._synced = time.monotonic()
        if not self.scan():
            with naming_failures("repair", path):
                os.ftruncate(self._file.fileno(), self._size)

    def append(self, record: JournalRecord) -> int:
        """Returns the record's offset."""
        parts = (msgpack.encode(record.visit), record.packed_outline, record.packed_text)
        body = b"".join((_LENGTHS.pack(*map(len, parts)), *parts))
        rest = memoryview(_CHECKSUM.pack(zlib.crc32(body)) + body)
        offset, end = self._size, self._size + len(rest)
        with naming_failures("write", self.path):
            while rest:
                rest = rest[os.write(self._file.fileno(), rest) :]
        self.offsets[record.visit.url], self._size = offset, end
        if time.monotonic() - self._synced > SYNC_SECONDS:
            self.sync()
        return offset

    def sync(self) -> None:
        with naming_failures("write", self.path):
            os.fsync(self._file.fileno())
        self._synced = time.monotonic()


def _is_resumable(path: Path) -> bool:
    if not path.exists():
        return False
    with naming_failures("open", path), path.open("rb") as file:
        header, age = file.read(_HEADER.size), time.time() - path.stat().st_mtime
    return len(header) == _HEADER.size and header.startswith(_MAGIC) and age < RESUMABLE_SECONDS
