"""The file of named arrays in which crawl tables, graphs and indexes are stored.

Layout: the arrays, each on a 16-byte boundary; a JSON directory; a footer with the directory's
length and checksum, the format version and a magic word. A long array also has a checksum for each
chunk, so that a part of it can be read without the rest.
"""

import os
import struct
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import zstandard

from webcore.arrays import Array, Strings
from webcore.cancellation import check_cancelled
from webcore.files import FORMAT_VERSION, check_version, damaged, naming_failures, replacing
from webcore.memory import map_file

_FOOTER = struct.Struct("<III4s")
_MAGIC = b"QRCL"
_ALIGNMENT = 16
_STARTS = ".starts"
_CHUNK_SHIFT = 18  # 256 KiB
_CHUNK = 1 << _CHUNK_SHIFT


class Pieces(NamedTuple):
    """An array that is too large to hold. It is compressed as it comes, and read back whole."""

    dtype: np.dtype[Any]
    length: int
    pieces: Iterable[bytes]

    def compress(self) -> bytearray:
        size = self.length * self.dtype.itemsize
        data, compressor = bytearray(), zstandard.ZstdCompressor(level=1).compressobj(size)
        for piece in self.pieces:
            data += compressor.compress(piece)
        data += compressor.flush()
        return data


class StringPieces(NamedTuple):
    """The two arrays of `Strings`."""

    data: Pieces
    starts: Pieces


Column = tuple[str, Array | Strings]
LargeColumn = tuple[str, Array | Strings | StringPieces]


class _Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    dtype: str
    offset: int
    size: int
    checksum: int
    compressed: bool
    chunks: list[int] = []  # the running checksum after each chunk but the last


def write_columns(
    path: Path,
    columns: Mapping[str, Array | Strings] | Iterable[LargeColumn],
    compress: Collection[str] = (),
) -> None:
    """Store one-dimensional columns. Those named in `compress` are inflated, not mapped, on use."""
    directory = {}
    with replacing(path) as file:
        for name, array in _flatten(columns.items() if isinstance(columns, Mapping) else columns):
            check_cancelled()
            compressed = isinstance(array, Pieces) or name.removesuffix(_STARTS) in compress
            data = _stored(array, compressed)
            file.write(bytes(-file.tell() % _ALIGNMENT))
            *chunks, checksum = _running_checksums(data)
            directory[name] = _Entry(
                array.dtype.str, file.tell(), len(data), checksum, compressed, chunks
            )
            file.write(data)
            del array, data  # before the next is made
        listing = msgspec.json.encode(directory)
        file.write(listing)
        file.write(_FOOTER.pack(len(listing), zlib.crc32(listing), FORMAT_VERSION, _MAGIC))


def _stored(array: Array | Pieces, compressed: bool) -> bytes | memoryview:
    if isinstance(array, Pieces):
        return memoryview(array.compress())
    raw = np.ascontiguousarray(array).view(np.uint8).data
    return zstandard.compress(raw, 1) if compressed else raw


def _running_checksums(data: bytes | memoryview) -> Iterator[int]:
    checksum, view = 0, memoryview(data)
    for start in range(0, max(len(view), 1), _CHUNK):
        yield (checksum := zlib.crc32(view[start : start + _CHUNK], checksum))


def _flatten(columns: Iterable[LargeColumn]) -> Iterator[tuple[str, Array | Pieces]]:
    for name, column in columns:
        if isinstance(column, Strings | StringPieces):
            yield name, column.data
            yield name + _STARTS, column.starts
        else:
            yield name, column
        del column


class ChunkedColumn:
    """A long column. Call `check` on any rows of `array` before they are used."""

    def __init__(self, path: Path, name: str, entry: _Entry, data: memoryview) -> None:
        self.array: Array = np.frombuffer(data, entry.dtype)
        self._path, self._name, self._data = path, name, data
        self._sums = [0, *entry.chunks, entry.checksum]
        self._shift = _CHUNK_SHIFT - (self.array.itemsize.bit_length() - 1)
        self._checked = bytearray(len(entry.chunks) + 1)

    def check(self, start: int, stop: int) -> None:
        chunk, end = start >> self._shift, (stop >> self._shift) + 1
        while (chunk := self._checked.find(0, chunk, end)) >= 0:
            data = self._data[chunk * _CHUNK : (chunk + 1) * _CHUNK]
            if zlib.crc32(data, self._sums[chunk]) != self._sums[chunk + 1]:
                raise damaged(self._path, f"wrong checksum in {self._name}")
            self._checked[chunk] = 1


class Columns:
    """A memory-mapped columns file. Each column is checked when it is first used."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with naming_failures("read", path), path.open("rb") as file:
            if (size := os.fstat(file.fileno()).st_size) < _FOOTER.size:
                raise damaged(path, "it is cut short")
            self._bytes = map_file(file.fileno(), size)
        length, checksum, version, magic = _FOOTER.unpack(self._bytes[-_FOOTER.size :])
        listing = self._bytes[-_FOOTER.size - length : -_FOOTER.size]
        if magic != _MAGIC or zlib.crc32(listing) != checksum:
            raise damaged(path, "its directory is unreadable")
        check_version(path, version)
        self._directory = msgspec.json.decode(listing, type=dict[str, _Entry])
        self._arrays: dict[str, Array] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._directory

    def __getitem__(self, name: str) -> Array:
        if name not in self._arrays:
            entry = self._directory[name]
            stored = self._checked(name)
            data = zstandard.decompress(stored) if entry.compressed else stored
            self._arrays[name] = np.frombuffer(data, entry.dtype)
        return self._arrays[name]

    def strings(self, name: str) -> Strings:
        return Strings(self[name], self[name + _STARTS])

    def chunked(self, name: str) -> tuple[Array, list[ChunkedColumn]]:
        """The column, and what must check its rows: nothing, if it was checked whole."""
        entry = self._directory[name]
        if entry.compressed or not entry.chunks:
            return self[name], []
        data = self._bytes[entry.offset : entry.offset + entry.size]
        column = ChunkedColumn(self.path, name, entry, data)
        return column.array, [column]

    @property
    def size(self) -> int:
        return len(self._bytes)

    def verify(self) -> None:
        for name in self._directory:
            self._checked(name)

    def _checked(self, name: str) -> memoryview:
        entry = self._directory[name]
        data = self._bytes[entry.offset : entry.offset + entry.size]
        if zlib.crc32(data) != entry.checksum:
            raise damaged(self.path, f"wrong checksum in {name}")
        return data
