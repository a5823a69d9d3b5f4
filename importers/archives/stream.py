"""A seekable stream of an archive's bytes, which are plain, or in gzip members or zstd frames."""

import os
import zlib
from functools import partial
from typing import Any, BinaryIO, NamedTuple

from importers.containers import ZSTD_FRAME, ZstdFrame, zstd_decompressor

_GZIP_MEMBER = b"\x1f\x8b\x08"
_GZIP = 16 + zlib.MAX_WBITS
_READ = 16 << 10  # small, because zlib copies whatever input follows the end of a member
_PIECE = 256 << 10


class Position(NamedTuple):
    offset: int = 0  # in the file; if that is compressed, of a member
    within: int = 0  # among that member's inflated bytes


class ArchiveStream:
    """Raises EOFError where a member is cut short, and zlib.error where it is damaged."""

    _buffer: bytes  # the latest piece of content
    _used: int  # of the buffer
    _before: int  # the content between `_offset` and the buffer

    def __init__(self, file: BinaryIO, compression: str) -> None:
        self._file, self.is_compressed = file, bool(compression)
        # How a member begins, and how many of its bytes give some content.
        self._magic, self._probe = _GZIP_MEMBER, 4096
        self._new_inflater: partial[Any] = partial(zlib.decompressobj, _GZIP)
        if compression == "zstd":
            self._magic, self._probe = ZSTD_FRAME, _PIECE
            self._new_inflater = partial(ZstdFrame, zstd_decompressor(file))
        self._size = file.seek(0, os.SEEK_END)
        self._start(0)

    @property
    def position(self) -> Position:
        used = self._before + self._used
        return Position(self._offset, used) if self.is_compressed else Position(self._offset + used)

    def seek(self, position: Position) -> None:
        here = self.position
        if here.offset != position.offset or here.within > position.within:
            self._start(position.offset)
        self.read(position.within - self.position.within, keep=0)

    def read(self, size: int, keep: int) -> tuple[bytes, int]:
        """Consume `size` bytes. Returns the first `keep`, and how many the file was short of."""
        pieces = []
        while size and self.has_more():
            step = min(size, len(self._buffer) - self._used)
            if keep > 0:
                pieces.append(self._buffer[self._used : self._used + min(step, keep)])
            self._used, size, keep = self._used + step, size - step, keep - step
        return b"".join(pieces), size

    def readline(self, limit: int) -> bytes:
        line = b""
        while len(line) < limit and not line.endswith(b"\n") and self.has_more():
            most = min(self._used + limit - len(line), len(self._buffer))
            end = self._buffer.find(b"\n", self._used, most) + 1 or most
            line, self._used = line + self._buffer[self._used : end], end
        return line

    def skip_line_ends(self) -> int:
        """Skip and count line ends within this member. Reaching its end verifies its checksum."""
        count = 0
        while self.member_has_more() and self._buffer[self._used] in b"\r\n":
            count, self._used = count + (self._buffer[self._used] == 10), self._used + 1
        return count

    def continues_with(self, prefix: bytes) -> bool:
        """Whether the buffered bytes agree with `prefix`."""
        return prefix.startswith(self._buffer[self._used : self._used + len(prefix)])

    def has_more(self) -> bool:
        while not self.member_has_more():
            if not self.is_compressed:
                return False
            following = self._file.tell() - len(self._inflater.unused_data)
            if following >= self._size:
                return False
            self._start(following)
        return True

    def member_has_more(self) -> bool:
        while self._used == len(self._buffer):
            if self.is_compressed and self._inflater.eof:
                return False
            piece = self._inflate() if self.is_compressed else self._file.read(_PIECE)
            self._before, self._buffer, self._used = self._before + self._used, piece, 0
            if not (piece or self.is_compressed):
                return False
        return True

    def find_member(self, offset: int) -> bool:
        """Go to the first intact start of a member from `offset` on, if there is one."""
        while True:
            self._file.seek(offset)
            window = self._file.read(_PIECE)
            found = window.find(self._magic)
            if found < 0:
                if len(window) < _PIECE:
                    return False
                offset += _PIECE - len(self._magic)
                continue
            self._file.seek(offset + found)
            try:
                if self._new_inflater().decompress(self._file.read(self._probe), 16):
                    self._start(offset + found)
                    return True
            except zlib.error:
                pass
            offset += found + 1

    def _start(self, offset: int) -> None:
        self._file.seek(offset)
        self._offset, self._before, self._used = offset, 0, 0
        self._buffer = self._input = b""
        self._inflater = self._new_inflater()

    def _inflate(self) -> bytes:
        data = self._input or self._file.read(_READ)
        piece: bytes = self._inflater.decompress(data, _PIECE)
        self._input = self._inflater.unconsumed_tail
        if not (data or piece or self._inflater.eof):
            raise EOFError
        return piece
