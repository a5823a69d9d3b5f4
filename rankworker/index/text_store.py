"""The stored text of all blocks, compressed in small frames so that a snippet reads only one."""

from collections.abc import Sequence

import numpy as np
import zstandard

from rankworker.index.lexicon import batches
from rankworker.index.postings import narrow
from webcore.arrays import Array, Ints, starts_of
from webcore.columns import Columns

_FRAME_BYTES = 4096
_BATCH_BYTES = 1 << 22
_DICTIONARY_BYTES = 1 << 16  # what frames have in common; they are too small to find it alone
_SAMPLES = 200


def text_columns(texts: Sequence[str]) -> dict[str, Array]:
    sizes = (len(text) if text.isascii() else len(text.encode(errors="replace")) for text in texts)
    starts = starts_of(np.fromiter(sizes, np.int64, len(texts)))
    dictionary = _dictionary(texts, starts)
    compress = zstandard.ZstdCompressor(3, zstandard.ZstdCompressionDict(dictionary)).compress
    packed, frame_starts, rest = bytearray(), [0], b""
    for first, last in batches(starts, _BATCH_BYTES):
        data = rest + "".join(texts[first:last]).encode(errors="replace")
        end = len(data) if last == len(texts) else len(data) - len(data) % _FRAME_BYTES
        for begin in range(0, end, _FRAME_BYTES):
            packed += compress(data[begin : begin + _FRAME_BYTES])
            frame_starts.append(len(packed))
        rest = data[end:]
    return {
        "frames": np.frombuffer(packed, np.uint8),
        "frame_starts": np.array(frame_starts),
        "text_starts": narrow(starts),
        **({"dictionary": np.frombuffer(dictionary, np.uint8)} if dictionary else {}),
    }


def _dictionary(texts: Sequence[str], starts: Ints) -> bytes:
    if starts[-1] < _SAMPLES * _FRAME_BYTES:
        return b""
    places = np.linspace(0, starts[-1] - _FRAME_BYTES, _SAMPLES).astype(starts.dtype)
    firsts, lasts = (
        starts.searchsorted(places, "right") - 1,
        starts.searchsorted(places + _FRAME_BYTES),
    )
    samples: list[bytes | bytearray | memoryview] = [
        "".join(texts[first:last])[:_FRAME_BYTES].encode(errors="replace")
        for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True)
    ]
    try:
        trained = zstandard.train_dictionary(
            _DICTIONARY_BYTES, samples, k=200, d=8, f=18, level=3, split_point=1.0
        )
    except zstandard.ZstdError:  # the text is too uniform to learn from
        return b""
    return trained.as_bytes()


class TextStore:
    """Reads the text of a block. It is not thread-safe."""

    def __init__(self, columns: Columns) -> None:
        frames, self._checks = columns.chunked("frames")
        self._frames = frames.data
        self._frame_starts = columns["frame_starts"].data
        self._starts = columns["text_starts"].data
        shared = columns["dictionary"].tobytes() if "dictionary" in columns else b""
        dictionary = zstandard.ZstdCompressionDict(shared)
        self._inflate = zstandard.ZstdDecompressor(dictionary).decompress
        self._latest = (-1, b"")  # neighbouring blocks are read one after another

    def size(self, block: int) -> int:
        return self._starts[block + 1] - self._starts[block]

    def read(self, block: int, skip: int, limit: int) -> str:
        """At most `limit` bytes of a block, after its first `skip`."""
        begin = self._starts[block] + skip
        end = min(self._starts[block + 1], begin + limit)
        frame, offset = divmod(begin, _FRAME_BYTES)
        if frame == self._latest[0] and offset + end - begin <= _FRAME_BYTES:
            return self._latest[1][offset : offset + end - begin].decode(errors="ignore")
        data = b""
        while begin < end:
            frame, offset = divmod(begin, _FRAME_BYTES)
            if frame != self._latest[0]:
                first, last = self._frame_starts[frame], self._frame_starts[frame + 1]
                for column in self._checks:
                    column.check(first, last)
                self._latest = frame, self._inflate(self._frames[first:last])
            data += self._latest[1][offset : offset + end - begin]
            begin += _FRAME_BYTES - offset
        return data.decode(errors="ignore")
