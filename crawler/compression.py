"""Streaming decompression of a Content-Encoding, with a bound against decompression bombs.

aiohttp's own would inflate without bound, and pass a truncated stream as a complete body.
"""

import zlib
from collections.abc import Iterator

import brotli
import zstandard

ACCEPT_ENCODING = "gzip, deflate, br, zstd"
GZIP_MAGIC = b"\x1f\x8b"
MAX_CODINGS = 3
MAX_ZSTD_WINDOW = 32 << 20

_PIECE = 256 << 10
# zstandard cannot limit its output. At the format's highest ratio this much input gives 4 MiB.
_ZSTD_SLICE = 128
# zlib copies whatever input follows the end of a member.
_ZLIB_SLICE = 16 << 10


class BadCompression(Exception):
    """The message completes "the body ..."."""


class _Zlib:
    """gzip, zlib or bare deflate, told apart by the first bytes since servers mix them up."""

    def __init__(self) -> None:
        self.ended = False
        self._stream: zlib._Decompress | None = None
        self._start = b""
        self._past_the_end = False

    def pieces(self, data: bytes) -> Iterator[bytes]:
        for offset in range(0, len(data), _ZLIB_SLICE):
            yield from self._pieces(data[offset : offset + _ZLIB_SLICE])

    def _pieces(self, data: bytes) -> Iterator[bytes]:
        while not self._past_the_end:
            if self._stream is None:
                data, self._start = self._start + data, b""
                if len(data) < 2:
                    self._start = data
                    return
                if self.ended and not data.startswith(GZIP_MAGIC):
                    self._past_the_end = True  # browsers ignore what trails the stream
                    return
                self._stream, self.ended = zlib.decompressobj(_window_bits(data)), False
            piece = self._stream.decompress(data, _PIECE)
            yield piece
            if self._stream.eof:
                data, self._stream, self.ended = self._stream.unused_data, None, True
            elif not (data := self._stream.unconsumed_tail) and len(piece) < _PIECE:
                return


def _window_bits(start: bytes) -> int:
    if start.startswith(GZIP_MAGIC):
        return 16 + zlib.MAX_WBITS
    has_zlib_header = start[0] & 0x0F == zlib.DEFLATED and int.from_bytes(start[:2]) % 31 == 0
    return zlib.MAX_WBITS if has_zlib_header else -zlib.MAX_WBITS


class _Brotli:
    def __init__(self) -> None:
        self.ended = False
        self._stream = brotli.Decompressor()

    def pieces(self, data: bytes) -> Iterator[bytes]:
        while not self.ended:
            piece = self._stream.process(data, output_buffer_limit=_PIECE)
            self.ended, data = self._stream.is_finished(), b""
            yield piece
            if not piece and self._stream.can_accept_more_data():
                return


class _Zstd:
    def __init__(self) -> None:
        self.ended = False
        self._frames = zstandard.ZstdDecompressor(max_window_size=MAX_ZSTD_WINDOW)
        self._stream = self._frames.decompressobj()

    def pieces(self, data: bytes) -> Iterator[bytes]:
        for offset in range(0, len(data), _ZSTD_SLICE):
            rest = data[offset : offset + _ZSTD_SLICE]
            while rest:
                if self.ended:
                    self._stream = self._frames.decompressobj()
                yield self._stream.decompress(rest)
                self.ended = self._stream.eof
                rest = self._stream.unused_data if self.ended else b""


_DECODERS: dict[str, type[_Zlib | _Brotli | _Zstd]] = {
    "gzip": _Zlib,
    "x-gzip": _Zlib,
    "deflate": _Zlib,
    "br": _Brotli,
    "zstd": _Zstd,
}


class BodyDecoder:
    """Collects a body as it arrives, and stops at `limit` bytes after decompression.

    Unknown codings are ignored, as in browsers: servers put "none" and "UTF-8" there.
    """

    def __init__(self, content_encoding: str, limit: int) -> None:
        names = [name.strip() for name in content_encoding.lower().split(",")]
        names = [name for name in reversed(names) if name in _DECODERS]
        if len(names) > MAX_CODINGS:
            raise BadCompression(f"is compressed more than {MAX_CODINGS} times over")
        self._codings = [(name, _DECODERS[name]()) for name in names]
        self._limit = limit
        self._sizes = [0] * (len(names) + 1)  # of the input to each coding, then of the result
        self._pieces: list[bytes] = []
        self.overflowed = False

    @property
    def size(self) -> int:
        return self._sizes[-1]

    def feed(self, data: bytes) -> None:
        self._feed_stage(data, 0)

    def check_complete(self) -> None:
        for (name, coding), received in zip(self._codings, self._sizes, strict=False):
            if received and not coding.ended and not self.overflowed:
                raise BadCompression(f"ends in the middle of its {name} stream")

    def content(self) -> bytes:
        return b"".join(self._pieces)

    def _feed_stage(self, data: bytes, stage: int) -> None:
        room = self._limit - self._sizes[stage]
        self._sizes[stage] += min(len(data), room)
        if stage == len(self._codings):
            self._pieces.append(data[:room])
        elif data:
            self._decode(data[:room], stage)
        self.overflowed |= len(data) > room

    def _decode(self, data: bytes, stage: int) -> None:
        name, coding = self._codings[stage]
        try:
            for piece in coding.pieces(data):
                if piece:
                    self._feed_stage(piece, stage + 1)
                if self.overflowed:
                    return
        except (zlib.error, brotli.error, zstandard.ZstdError) as error:
            raise BadCompression(f"is not valid {name}") from error
