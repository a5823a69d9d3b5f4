"""Growing collections of strings and numbers that keep no Python object for each member."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from struct import pack

import numpy as np

from webcore.arrays import Array, Ints, Strings, starts_of, take_runs

_ABSENT = -1
_CACHE_BYTES = 4_000_000
_ENTRY_BYTES = 130  # what a cache spends on a string, besides its characters
_BLOCK = 256  # rows by which a column grows


class HashIndex:
    """Numbers 64-bit hashes in order of first sight: a chained hash table of 16 to 20 B a key."""

    def __init__(self) -> None:
        self._keys, self._next = array("q"), array("i")
        self._heads, self._mask = array("i", [_ABSENT]) * _BLOCK, _BLOCK - 1

    def __len__(self) -> int:
        return len(self._keys)

    def __contains__(self, key: int) -> bool:
        number = self._heads[key & self._mask]
        while number != _ABSENT and self._keys[number] != key:
            number = self._next[number]
        return number != _ABSENT

    def add(self, key: int) -> int:
        """The key's number. That of a new key is how many came before it."""
        keys, bucket = self._keys, key & self._mask
        number = head = self._heads[bucket]
        while number != _ABSENT:
            if keys[number] == key:
                return number
            number = self._next[number]
        number = self._heads[bucket] = len(keys)
        keys.append(key)
        self._next.append(head)
        if number > self._mask:
            self._rehash()
        return number

    def _rehash(self) -> None:
        self._mask = 2 * self._mask + 1
        self._heads = array("i", [_ABSENT]) * (self._mask + 1)
        buckets = (np.frombuffer(self._keys, np.int64) & self._mask).astype(np.int32)
        order = np.argsort(buckets)
        buckets = buckets[order]
        is_last = np.append(buckets[1:] != buckets[:-1], True)
        np.frombuffer(self._next, np.int32)[order] = np.where(is_last, _ABSENT, np.roll(order, -1))
        is_first = np.roll(is_last, 1)
        np.frombuffer(self._heads, np.int32)[buckets[is_first]] = order[is_first]


class HashCounter:
    """Counts of hashable keys. Only a key's 64-bit hash is kept."""

    def __init__(self) -> None:
        self._index, self._counts = HashIndex(), array("i")

    def add(self, key: object, amount: int = 1) -> int:
        """Returns the new count."""
        number = self._index.add(hash(key))
        if number == len(self._counts):
            self._counts.append(0)
        self._counts[number] += amount
        return self._counts[number]


class StringList:
    """A list of strings that only grows, as UTF-8 in one buffer."""

    def __init__(self) -> None:
        self._data, self._starts = bytearray(), array("q", [0])

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, number: int) -> str:
        starts = self._starts
        return self._data[starts[number] : starts[number + 1]].decode()

    def append(self, text: str) -> None:
        self._data += text.encode()
        self._starts.append(len(self._data))

    def column(self) -> Strings:
        """A view of the buffer. The list cannot grow while it lasts."""
        return Strings(np.frombuffer(self._data, np.uint8), np.frombuffer(self._starts, np.int64))


class StringNumbers(dict[str, int]):
    """Maps a string to its position in `strings`, and appends one that is missing.

    The dict itself is a bounded cache, so a string in frequent use costs no Python call.
    """

    __slots__ = ("_cached_bytes", "_index", "_on_new", "_size", "_strings")

    def __init__(self, strings: StringList, on_new: Callable[[str], None] | None = None) -> None:
        self._strings, self._on_new = strings, on_new
        self._index, self._size, self._cached_bytes = HashIndex(), 0, 0

    def __missing__(self, text: str) -> int:
        key, size = hash(text), self._size
        while (number := self._index.add(key)) < size and self._strings[number] != text:
            key = hash((key, text))  # another string has that hash
        if number == size:
            self._strings.append(text)
            self._size += 1
            if self._on_new:
                self._on_new(text)
        if self._cached_bytes > _CACHE_BYTES:
            self.clear()
            self._cached_bytes = 0
        self._cached_bytes += len(text) + _ENTRY_BYTES
        self[text] = number
        return number

    def of(self, texts: Sequence[str]) -> "array[int]":
        return int_array(map(self.__getitem__, texts), len(texts))


class IntLists:
    """A list of int32 for each number, empty until it is set. A replaced list keeps its room."""

    def __init__(self) -> None:
        self._values, self._starts, self._lengths = array("i"), array("q"), array("i")

    def __getitem__(self, number: int) -> "array[int]":
        if number >= len(self._starts):
            return array("i")
        start = self._starts[number]
        return self._values[start : start + self._lengths[number]]

    def __setitem__(self, number: int, values: "array[int]") -> None:
        if number >= len(self._starts):
            self._grow(number + _BLOCK)
        self._starts[number], self._lengths[number] = len(self._values), len(values)
        self._values += values

    def take(self, numbers: Ints) -> tuple[Ints, Array]:
        """Remove all lists. Returns where each of those of `numbers` starts, and their values."""
        self._grow(int(numbers.max(initial=0)) + 1)
        starts = np.frombuffer(self._starts, np.int64)[numbers]
        lengths = np.frombuffer(self._lengths, np.int32)[numbers]
        values = take_runs(np.frombuffer(self._values, np.int32), starts, lengths)
        self._values, self._starts, self._lengths = array("i"), array("q"), array("i")
        return starts_of(lengths), values

    def _grow(self, size: int) -> None:
        for column in (self._starts, self._lengths):
            column.extend(array(column.typecode, [0]) * (size - len(column)))


def int_array(values: Iterable[int], size: int) -> "array[int]":
    """`array("i", values)`, at a third of its cost."""
    return array("i", pack(f"{size}i", *values))


def chunks(size: int, step: int = 1 << 16) -> Iterator[slice]:
    """Slices that cover `size` rows, for work whose temporary arrays should stay small."""
    return (slice(start, start + step) for start in range(0, size, step))
