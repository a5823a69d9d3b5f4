"""The journal: a shard's log of fetches, in append-only files that later crawls share.

After a header, each record is: a checksum; three lengths; the visit; its outline (title and
links); its text. The last two are compressed apart, so that resuming never inflates the text.
A reference is a record without an outline, whose text is the position of the record that has both.

A position is a file's number and an offset in it. It holds from crawl to crawl, until compaction.
"""

import math
import os
import struct
import threading
import time
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple, Self

from msgspec import msgpack
from msgspec.structs import replace

from rankworker.crawling.positions import PositionIndex, key_of
from rankworker.layout import JOURNAL_INDEX, journal_name, journal_number
from webcore.cancellation import check_cancelled
from webcore.errors import StorageError
from webcore.files import FORMAT_VERSION, check_version, damaged, naming_failures, replacing
from webcore.packing import PackedPage, unpack_outline, unpack_text
from webcore.records import Links, Page, Text, Visit
from webcore.tables import NONE

SYNC_SECONDS = 5.0  # a power failure loses about this much fetching
RESUMABLE_SECONDS = 7 * 86_400

OFFSET_BITS = 38
# In an index's value, above the position: this time the server answered 304.
NOT_MODIFIED = 1 << 62

_MAGIC = b"QRJL"
_HEADER = struct.Struct("<4sI")
HEADER = _HEADER.pack(_MAGIC, FORMAT_VERSION)
_OFFSET_MASK = (1 << OFFSET_BITS) - 1
_FRAME = struct.Struct("<IIII")
_CHECKSUM = struct.Struct("<I")
_LENGTHS = struct.Struct("<III")
_POSITION = struct.Struct("<q")
_REUSE = struct.Struct("<Qq")  # a URL's key, and its value in the index
_READ_AHEAD = 8 << 10  # most records are shorter, and take one system call
_VISITS = msgpack.Decoder(Visit)
_SYNCER = ThreadPoolExecutor(1, "journal-sync")  # a slow disk must not stall the event loop


class JournalRecord(NamedTuple):
    visit: Visit
    packed_outline: bytes = b""
    packed_text: bytes = b""
    offset: int = NONE  # its position in the journal that it was read from or stored in

    @classmethod
    def of(cls, visit: Visit, page: Page | PackedPage | None) -> Self:
        packed = PackedPage.of(page) if isinstance(page, Page) else page
        return cls(visit, *packed) if packed else cls(visit)

    def outline(self) -> tuple[str, Links | None]:
        """The title and the links."""
        return unpack_outline(self.packed_outline) if self.packed_outline else ("", None)

    def text(self) -> Text:
        return unpack_text(self.packed_text)

    def encode(self) -> bytes:
        parts = (msgpack.encode(self.visit), self.packed_outline, self.packed_text)
        body = b"".join((_LENGTHS.pack(*map(len, parts)), *parts))
        return _CHECKSUM.pack(zlib.crc32(body)) + body


class _JournalFile:
    def __init__(self, path: Path, flags: int = os.O_RDONLY) -> None:
        self.path = path
        with naming_failures("open", path):
            self.file = open(os.open(path, flags), "rb", buffering=0)  # noqa: PTH123, SIM115
            self.size = os.fstat(self.file.fileno()).st_size
            header = self.file.read(_HEADER.size)
        try:
            if len(header) < _HEADER.size or not header.startswith(_MAGIC):
                raise damaged(path, "its header is unreadable")
            check_version(path, _HEADER.unpack(header)[1])
        except StorageError:
            self.file.close()
            raise

    def pread(self, size: int, offset: int) -> bytes:
        try:
            return os.pread(self.file.fileno(), size, offset)
        except OSError:
            with naming_failures("read", self.path):
                raise

    def parts(self, offset: int) -> tuple[bytes, bytes, bytes] | None:
        """The visit, outline and text of the record at `offset`, if it is intact."""
        data = self.pread(_READ_AHEAD, offset)
        if len(data) < _FRAME.size:
            return None
        checksum, visit, outline, text = _FRAME.unpack_from(data)
        outline_at = _FRAME.size + visit
        text_at = outline_at + outline
        end = text_at + text
        if offset + end > self.size:
            return None
        if end > len(data):
            data = self.pread(end, offset)
        if zlib.crc32(memoryview(data)[_CHECKSUM.size : end]) != checksum:
            return None
        return data[_FRAME.size : outline_at], data[outline_at:text_at], data[text_at:end]

    def scan(self, index: PositionIndex) -> int:
        """Index the records up to the first torn or damaged one. Returns where they end."""
        end, start = _HEADER.size, journal_number(self.path.name) << OFFSET_BITS
        while parts := self.parts(end):
            index.put(key_of(_VISITS.decode(parts[0]).url), start + end)
            end += _FRAME.size + sum(map(len, parts))
        return end

    def append(self, data: bytes) -> int:
        offset, rest = self.size, memoryview(data)
        try:
            while rest:
                rest = rest[os.write(self.file.fileno(), rest) :]
        except OSError:
            with naming_failures("write", self.path):
                raise
        self.size += len(data)
        return offset

    def truncate(self, size: int) -> None:
        if size < self.size:
            with naming_failures("repair", self.path):
                os.ftruncate(self.file.fileno(), size)
            self.size = size

    def sync(self) -> None:
        with naming_failures("write", self.path):
            os.fsync(self.file.fileno())


class JournalReader:
    """Reads records by position. `path` is one file of a crawl; the others open on first use."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._files: dict[int, _JournalFile] = {}
        self._opening = threading.Lock()

    def close(self) -> None:
        for each in self._files.values():
            each.file.close()

    def read(self, position: int) -> JournalRecord:
        visit, outline, text = self._parts(position)
        if text and not outline:
            _, outline, text = self._parts(*_POSITION.unpack(text))
        return JournalRecord(_VISITS.decode(visit), outline, text, position)

    def extents(self, position: int) -> Iterator[tuple[int, int]]:
        """The position and size of a record, and then of the one that it refers to. Unchecked."""
        file, offset = self.file(position >> OFFSET_BITS), position & _OFFSET_MASK
        if len(frame := file.pread(_FRAME.size, offset)) < _FRAME.size:
            raise damaged(file.path, "it is cut short")
        _, visit, outline, text = _FRAME.unpack(frame)
        yield position, _FRAME.size + visit + outline + text
        if text and not outline:
            yield from self.extents(*_POSITION.unpack(self._parts(position)[2]))

    def file(self, number: int) -> _JournalFile:
        if number not in self._files:
            with self._opening:
                if number not in self._files:
                    self._files[number] = _JournalFile(self._path_of(number))
        return self._files[number]

    def _path_of(self, number: int) -> Path:
        is_given = number == journal_number(self.path.name)
        return self.path if is_given else self.path.with_name(journal_name(number))

    def _parts(self, position: int) -> tuple[bytes, bytes, bytes]:
        file, offset = self.file(position >> OFFSET_BITS), position & _OFFSET_MASK
        if parts := file.parts(offset):
            return parts
        raise damaged(file.path, f"wrong checksum at byte {offset}")

    def _read_indexed(self, url: str, value: int) -> JournalRecord | None:
        record = self.read(value & ~NOT_MODIFIED)
        visit, outline, text, position = record
        if visit.url != url:  # another URL has the same key
            return None
        if value & NOT_MODIFIED:
            return JournalRecord(replace(visit, status=304), outline, text, position)
        return record


class FinishedJournal(JournalReader):
    """A finished crawl's records, by URL. One that cannot be read is missing, and sets `damage`."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        super().__init__(folder / names[0])
        self.damage: StorageError | None = None
        if journal_number(names[0]) or (folder / JOURNAL_INDEX).exists():
            self.index = PositionIndex.open(folder / JOURNAL_INDEX)
        else:  # format 1 has one file, and no index
            self.index = PositionIndex()
            if self.file(0).scan(self.index) < self.file(0).size:
                self.damage = damaged(self.path, "wrong checksum")

    def find(self, url: str) -> JournalRecord | None:
        value = self.index.get(key_of(url))
        try:
            return None if value is None else self._read_indexed(url, value)
        except StorageError as error:
            self.damage = self.damage or error
            return None

    def verify(self) -> None:
        """Reads every record that is in use. Raises StorageError."""
        if self.damage:
            raise self.damage
        for value in self.index.arrays()[1].data:
            check_cancelled()
            self.read(value & ~NOT_MODIFIED)


class Journal(JournalReader):
    """A crawl's journal, open for appending. Whatever follows its last intact record is truncated.

    A record that `previous` has is not written again. A log beside the file lists those, so that
    the crawl can resume. Each starts empty on a `restart`, or if it is missing, unreadable or
    too old to resume. `compact` asks that no garbage be left when the crawl is saved.
    """

    def __init__(
        self,
        path: Path,
        restart: bool = False,
        previous: FinishedJournal | None = None,
        compact: bool = False,
    ) -> None:
        super().__init__(path)
        self.previous, self.compact = previous, compact
        self.fetched_by = 0  # the crawl that made its requests, for the URL table
        self.index = PositionIndex()  # of the records that this crawl has stored or found
        self._resumed = PositionIndex()
        self._number = journal_number(path.name)
        log = path.with_name(f"{path.name}.reused")
        restart = restart or min(_age(path), _age(log)) > RESUMABLE_SECONDS
        for each in (log, path) if previous else (path,):
            if restart or _age(each) == math.inf:
                with replacing(each) as file:
                    file.write(HEADER)
        self._log = _JournalFile(log, os.O_RDWR | os.O_APPEND) if previous else None
        self._file = self._files[self._number] = _JournalFile(path, os.O_RDWR | os.O_APPEND)
        self._resume_reuses()
        self._file.truncate(self._file.scan(self._resumed))
        self._synced = time.monotonic()
        self._syncing: Future[None] | None = None

    def close(self) -> None:
        if self._syncing and not self._syncing.cancel():
            wait([self._syncing])
        super().close()
        if self._log:
            self._log.file.close()

    def file(self, number: int) -> _JournalFile:
        if number != self._number and self.previous:
            return self.previous.file(number)
        return super().file(number)

    def find(self, url: str) -> JournalRecord | None:
        """A record from before a resume is missing if what it refers to can no longer be read."""
        key = key_of(url)
        if (value := self.index.get(key)) is not None:
            return self._read_indexed(url, value)
        if (value := self._resumed.get(key)) is None:
            return None
        try:
            record = self._read_indexed(url, value)
        except StorageError:
            return None
        self.index.put(key, value)
        return record

    def append(self, record: JournalRecord) -> int:
        """Returns the record's position."""
        old = self.previous.find(record.visit.url) if self.previous else None
        return self.store(record, old).offset

    def store(self, record: JournalRecord, old: JournalRecord | None) -> JournalRecord:
        """Like `append`, given the URL's record in the previous crawl. Sets the position."""
        visit, outline, text, _ = record
        key = key_of(visit.url)
        if (
            not old
            or old.offset == NONE
            or text != old.packed_text
            or outline != old.packed_outline
        ):
            position = self._write(record)
        elif self._log and _is_same(visit, old.visit) and not self._has_written(key):
            position = old.offset
            self._log.append(_REUSE.pack(key, position | NOT_MODIFIED * (visit.status == 304)))
        elif outline:
            *_, (content, _) = self.extents(old.offset)
            position = self._write(JournalRecord(visit, b"", _POSITION.pack(content)))
        else:
            position = self._write(record)
        self.index.put(key, position | NOT_MODIFIED * (visit.status == 304))
        if time.monotonic() - self._synced > SYNC_SECONDS:
            self._start_sync()
        return JournalRecord(visit, outline, text, position)

    def sync(self) -> None:
        if self._syncing:
            self._syncing.result()  # the system reports a failure only once
        self._sync_files()

    def _start_sync(self) -> None:
        """Raises if the last one failed."""
        if self._syncing:
            if not self._syncing.done():
                return
            self._syncing.result()
        self._syncing, self._synced = _SYNCER.submit(self._sync_files), time.monotonic()

    def _sync_files(self) -> None:
        for each in filter(None, (self._file, self._log)):
            each.sync()

    def _write(self, record: JournalRecord) -> int:
        if self._file.size > _OFFSET_MASK:
            raise StorageError(
                f"{self.path} is at the limit of 256 GiB; give the domain more shards"
            )
        return self._number << OFFSET_BITS | self._file.append(record.encode())

    def _has_written(self, key: int) -> bool:
        """On resuming, the file overrides the log, so a URL that is in the file must stay there."""
        value = self.index.get(key) or self._resumed.get(key)
        return value is not None and (value & ~NOT_MODIFIED) >> OFFSET_BITS == self._number

    def _resume_reuses(self) -> None:
        """An entry needs no checksum, since it counts only if the previous crawl's index agrees."""
        if not (self._log and self.previous):
            return
        log = self._log
        log.truncate(log.size - (log.size - _HEADER.size) % _REUSE.size)
        for key, value in _REUSE.iter_unpack(log.pread(log.size - _HEADER.size, _HEADER.size)):
            known = self.previous.index.get(key)
            if known is not None and known | NOT_MODIFIED == value | NOT_MODIFIED:
                self._resumed.put(key, value)


def _is_same(visit: Visit, old: Visit) -> bool:
    """Whether the visits differ at most in that one was answered with 304."""
    if visit.status != old.status and {visit.status, old.status} == {200, 304}:
        visit = replace(visit, status=old.status)
    return visit == old


def _age(path: Path) -> float:
    """The seconds since the file was written to; infinite if it is missing or has no header."""
    if not path.exists():
        return math.inf
    with naming_failures("open", path), path.open("rb") as file:
        header, age = file.read(_HEADER.size), time.time() - path.stat().st_mtime
    return age if len(header) == _HEADER.size and header.startswith(_MAGIC) else math.inf
