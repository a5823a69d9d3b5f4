"""A map from URLs to integers that holds no Python object for each, and can be stored."""

from bisect import bisect_left
from pathlib import Path
from typing import Self

import numpy as np
from xxhash import xxh3_64_intdigest

from webcore.arrays import Array, Ints
from webcore.columns import Columns, write_columns

_MIN_BUFFER = 4096
_BUFFER_SHARE = 32  # the buffer grows with the arrays, so that merging takes linear time in all


def key_of(url: str) -> int:
    return xxh3_64_intdigest(url.encode(errors="replace"))


class PositionIndex:
    """Sorted arrays of URL hashes and of values, behind a small buffer of the latest changes."""

    def __init__(self, keys: Array | None = None, values: Ints | None = None) -> None:
        if keys is None or values is None:
            keys, values = np.empty(0, np.uint64), np.empty(0, np.int64)
        self._set(keys, values)

    def _set(self, keys: Array, values: Ints) -> None:
        self._keys, self._values = keys, values
        self._views = keys.data, values.data  # a memoryview gives its items faster than an array
        self._buffer: dict[int, int] = {}

    @classmethod
    def open(cls, path: Path) -> Self:
        columns = Columns(path)
        return cls(columns["key"], columns["value"])

    def save(self, path: Path) -> None:
        write_columns(path, dict(zip(("key", "value"), self.arrays(), strict=True)))

    def get(self, key: int) -> int | None:
        if (value := self._buffer.get(key)) is not None:
            return value
        keys, values = self._views
        if not keys:
            return None
        place = bisect_left(keys, key)
        return values[place] if place < len(keys) and keys[place] == key else None

    def put(self, key: int, value: int) -> None:
        self._buffer[key] = value
        if len(self._buffer) > _MIN_BUFFER + len(self._keys) // _BUFFER_SHARE:
            self._merge()

    def arrays(self) -> tuple[Array, Ints]:
        """The keys in ascending order, and their values."""
        self._merge()
        return self._keys, self._values

    def _merge(self) -> None:
        if not self._buffer:
            return
        keys = np.concatenate([self._keys, np.fromiter(self._buffer, np.uint64)])
        values = np.concatenate([self._values, np.fromiter(self._buffer.values(), np.int64)])
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        is_latest = np.append(keys[1:] != keys[:-1], True)
        self._set(keys[is_latest], values[order[is_latest]])
