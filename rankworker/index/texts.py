"""The text of all blocks, compressed in frames small enough to inflate one for a snippet."""

from collections.abc import Sequence

import numpy as np
import zstandard

from rankworker.index.lexicon import batches
from webcore.arrays import Array, starts_of
from webcore.columns import Columns

_FRAME_BYTES = 4096
_BATCH_BYTES = 1 << 22


def text_columns(texts: Sequence[str]) -> dict[str, Array]:
    sizes = (len(text) if text.isascii() else len(text.encode(errors="replace")) for text in texts)
    starts = starts_of(np.fromiter(sizes, np.int64, len(texts)))
    compress = zstandard.ZstdCompressor(level=1).compress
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
        "text_starts": starts,
    }


class BlockTexts:
    """Not for use by two threads at once."""

    def __init__(self, columns: Columns) -> None:
        self._frames = columns["frames"].data
        self._frame_starts = columns["frame_starts"].data
        self._starts = columns["text_starts"].data
        self._inflate = zstandard.ZstdDecompressor().decompress
        self._latest = (-1, b"")  # neighbouring blocks are read one after another

    def size(self, block: int) -> int:
        return self._starts[block + 1] - self._starts[block]

    def read(self, block: int, skip: int, limit: int) -> str:
        """At most `limit` bytes of a block, after its first `skip`."""
        begin = self._starts[block] + skip
        end = min(self._starts[block + 1], begin + limit)
        data = b""
        while begin < end:
            frame, offset = divmod(begin, _FRAME_BYTES)
            if frame != self._latest[0]:
                stored = self._frames[self._frame_starts[frame] : self._frame_starts[frame + 1]]
                self._latest = frame, self._inflate(stored)
            data += self._latest[1][offset : offset + end - begin]
            begin += _FRAME_BYTES - offset
        return data.decode(errors="ignore")
