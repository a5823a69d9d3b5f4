"""What archives come wrapped in: a ZIP file such as WACZ, and Zstandard frames."""

import io
import os
import struct
import zipfile
import zlib
from pathlib import Path
from typing import BinaryIO, cast

import zstandard

ZSTD_FRAME = b"\x28\xb5\x2f\xfd"
ZSTD_DICTIONARY = b"\x5d\x2a\x4d\x18"  # a skippable frame, with which a .warc.zst may begin

_MAX_DICTIONARY = 32 << 20
_ZSTD_PIECE = 1024  # of input; it can unpack to 32 MiB
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra field


def open_member(path: Path, name: str) -> BinaryIO:
    """A member that is stored as it is can be read at any offset, which `zipfile` does slowly."""
    with zipfile.ZipFile(path) as archive:
        info = archive.getinfo(name)
        if info.compress_type != zipfile.ZIP_STORED:
            return cast(BinaryIO, archive.open(info))
    return io.BufferedReader(_StoredMember(path, info))


class _StoredMember(io.FileIO):
    def __init__(self, path: Path, info: zipfile.ZipInfo) -> None:
        super().__init__(path)
        header = os.pread(self.fileno(), _LOCAL_HEADER.size, info.header_offset)
        self._start = info.header_offset + len(header) + sum(_LOCAL_HEADER.unpack(header))
        self._size = info.file_size
        self.seek(0)

    def tell(self) -> int:
        return super().tell() - self._start

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        base = {os.SEEK_SET: 0, os.SEEK_CUR: self.tell(), os.SEEK_END: self._size}[whence]
        return super().seek(self._start + base + offset) - self._start

    def readinto(self, buffer: memoryview, /) -> int:  # type: ignore[override]
        return super().readinto(buffer[: max(self._size - self.tell(), 0)]) or 0

    def readall(self) -> bytes:
        return super().read(max(self._size - self.tell(), 0))


def zstd_decompressor(file: BinaryIO) -> zstandard.ZstdDecompressor:
    """With the file's dictionary, if it has one. A damaged one fails every frame that needs it."""
    file.seek(0)
    magic, size = file.read(4), int.from_bytes(file.read(4), "little")
    dictionary = file.read(min(size, _MAX_DICTIONARY)) if magic == ZSTD_DICTIONARY else b""
    file.seek(0)
    try:
        if dictionary.startswith(ZSTD_FRAME):
            dictionary = (
                zstandard.ZstdDecompressor().stream_reader(dictionary).read(_MAX_DICTIONARY)
            )
        decompressor = zstandard.ZstdDecompressor(zstandard.ZstdCompressionDict(dictionary))
        decompressor.decompressobj()
    except zstandard.ZstdError:
        return zstandard.ZstdDecompressor()
    return decompressor


class ZstdFrame:
    """Unpacks one frame, with the interface of zlib's `decompressobj`."""

    def __init__(self, decompressor: zstandard.ZstdDecompressor) -> None:
        self.eof, self.unconsumed_tail, self.unused_data = False, b"", b""
        self._frame = decompressor.decompressobj()

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        pieces, size, used = [], 0, 0
        while used < len(data) and size < max_length and not self.eof:
            try:
                pieces.append(self._frame.decompress(data[used : used + _ZSTD_PIECE]))
            except zstandard.ZstdError as error:
                raise zlib.error(str(error)) from None
            size, used, self.eof = size + len(pieces[-1]), used + _ZSTD_PIECE, self._frame.eof
        self.unconsumed_tail = b"" if self.eof else data[used:]
        self.unused_data = self._frame.unused_data + data[used:] if self.eof else b""
        return b"".join(pieces)
