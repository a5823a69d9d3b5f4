"""Numbers for texts that a crawl only needs again when it ends, such as anchors and titles."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, compress, count
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np
from msgspec import msgpack

from webcore.arrays import Ints, Strings
from webcore.columns import Pieces, StringPieces
from webcore.files import naming_failures
from webcore.interning import chunks, int_array

_PARTITIONS = 16  # of the hashes, which are sorted one at a time


class TextPool:
    """The latest `batch` texts are in a dict, and earlier ones in a temporary file in `folder`.

    A text that has left the dict gets a second number, and `finish` makes the two one again.
    """

    def __init__(self, folder: Path, batch: int) -> None:
        self._folder, self._batch = folder, batch
        self._latest: dict[str, int] = defaultdict(count().__next__)  # a miss calls no Python
        self._file: IO[bytes] | None = None
        self._sizes: list[int] = []  # of the batches in the file
        self._stored = 0  # texts in the file

    def number(self, text: str) -> int:
        if len(self._latest) >= self._batch:
            self._store()
        return self._latest[text]

    def numbers(self, texts: Sequence[str]) -> "array[int]":
        if len(self._latest) >= self._batch:
            self._store()
        return int_array(map(self._latest.__getitem__, texts), len(texts))

    def finish(self, numbers: Ints) -> StringPieces:
        """Each distinct text once. `numbers` are changed in place, to positions among those."""
        first = self._first_numbers()
        is_first = first == np.arange(len(first), dtype=np.int32)
        positions = np.cumsum(is_first, dtype=np.int32)
        for part in chunks(len(numbers)):
            numbers[part] = positions[first[numbers[part]]] - 1

        def batches() -> Iterator[tuple[bytes, Ints]]:
            for part, texts in self._batches():
                kept = list(compress(texts, is_first[part].data))
                data = (joined := "".join(kept)).encode()
                sized = kept if len(data) == len(joined) else map(str.encode, kept)
                yield data, np.fromiter(map(len, sized), np.int32, len(kept))

        del first, positions
        lengths = [each for _, each in batches()]
        ends = list(accumulate((int(each.sum()) for each in lengths), initial=0))
        starts = (
            (np.cumsum(each, dtype=np.int64) + end).tobytes()
            for each, end in zip(lengths, ends, strict=False)
        )
        return StringPieces(
            Pieces(np.dtype(np.uint8), ends[-1], (data for data, _ in batches())),
            Pieces(np.dtype(np.int64), sum(map(len, lengths)) + 1, chain([bytes(8)], starts)),
        )

    def column(self, numbers: Ints) -> Strings:
        """The text of each number, in memory. It changes `numbers`, and closes the pool."""
        data, starts = (np.frombuffer(b"".join(p.pieces), p.dtype) for p in self.finish(numbers))
        self.close()
        return Strings(data, starts).take(numbers)

    def close(self) -> None:
        """A thread that still reads the pool then fails, and never gets fewer texts."""
        if self._file:
            self._file.close()

    def _store(self) -> None:
        data = memoryview(msgpack.encode(list(self._latest)))
        self._sizes.append(len(data))
        with naming_failures("write to", self._folder):
            self._file = self._file or TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
            while data:
                data = data[self._file.write(data) :]
        self._stored += len(self._latest)
        self._latest.clear()

    def _batches(self) -> Iterator[tuple[slice, list[str]]]:
        """The texts in the order of their numbers, with the range of those."""
        start = 0
        if self._file:
            with naming_failures("read from", self._folder):
                self._file.seek(0)
                for size in self._sizes:
                    texts = msgpack.decode(self._file.read(size))
                    yield slice(start, start := start + len(texts)), texts
        yield slice(start, None), list(self._latest)

    def _first_numbers(self) -> Ints:
        """For each number, the first that its text was given. Texts are compared by hash."""
        first = np.arange(self._stored + len(self._latest), dtype=np.int32)
        if not self._file:
            return first
        hashes = np.empty(len(first), np.int64)
        for part, texts in self._batches():
            hashes[part] = np.fromiter(map(hash, texts), np.int64, len(texts))
        partitions = hashes.astype(np.uint8) % _PARTITIONS
        for partition in range(_PARTITIONS):
            members = np.flatnonzero(partitions == partition)
            _, firsts, kinds = np.unique(hashes[members], return_index=True, return_inverse=True)
            first[members] = members[firsts][kinds]
        return first
