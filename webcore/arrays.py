"""Array types, and the few operations on ragged and textual columns that NumPy lacks."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

_BATCH_ROWS = 1024


def starts_of(lengths: Ints | Mask | Sequence[int]) -> Ints:
    """Where each run begins when the runs are laid end to end, and then where the last ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def owners_of(starts: Ints) -> Ints:
    """For each element of a ragged array, the number of its run."""
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def run_starts(values: Array) -> Ints:
    """Where each run of equal values begins, and then where the last ends."""
    is_edge = np.ones(len(values) + 1, np.bool_)
    np.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
    return np.flatnonzero(is_edge)


def spans(begins: Ints, lengths: Ints) -> Ints:
    """The ranges [begin, begin + length), end to end."""
    starts = starts_of(lengths)
    positions: Ints = np.repeat(begins - starts[:-1], lengths) + np.arange(starts[-1])
    return positions


def pairs(high: Ints, low: Ints) -> Array:
    """Pairs of non-negative 32-bit numbers as 64-bit keys, which sort by `high` and then `low`."""
    keys = np.empty(len(high), "<i8")
    halves = unpair(keys)
    halves[0][:], halves[1][:] = high, low
    return keys


def unpair(keys: Array) -> tuple[Array, Array]:
    """The two halves of `pairs`, as views."""
    halves = keys.view("<i4")
    return halves[1::2], halves[::2]


def is_repeated(values: Array) -> Mask:
    ordered = np.sort(values)
    return np.isin(values, ordered[1:][ordered[1:] == ordered[:-1]])


def take_runs(values: Array, begins: Ints, lengths: Ints) -> Array:
    """`values[spans(begins, lengths)]`, with no position kept for each value."""
    taken = np.empty(lengths.sum(), values.dtype)
    source, target, at, is_filled = values.data, taken.data, 0, lengths > 0
    for begin, length in zip(begins[is_filled].data, lengths[is_filled].data, strict=True):
        target[at : (at := at + length)] = source[begin : begin + length]
    return taken


class Strings(Sequence[str]):
    """A column of text held as UTF-8 in one array, with no Python object per row."""

    def __init__(self, data: Array, starts: Ints) -> None:
        self.data = data
        self.starts = starts
        self._data = data.data
        self._starts = starts.data

    @classmethod
    def of(cls, rows: Iterable[str]) -> Self:
        data, starts = bytearray(), array("q", [0])
        for row in rows:
            data += row.encode(errors="replace")
            starts.append(len(data))
        return cls(np.frombuffer(data, np.uint8), np.frombuffer(starts, np.int64))

    @classmethod
    def concatenate(cls, columns: Sequence["Strings"]) -> Self:
        lengths = np.concatenate([np.diff(column.starts) for column in columns])
        return cls(np.concatenate([column.data for column in columns]), starts_of(lengths))

    def take(self, rows: Ints) -> Self:
        lengths = self.starts[1:][rows] - self.starts[:-1][rows]
        return type(self)(take_runs(self.data, self.starts[rows], lengths), starts_of(lengths))

    def texts(self, rows: Ints) -> list[str]:
        bounds = zip(self.starts[rows].tolist(), self.starts[rows + 1].tolist(), strict=True)
        return [self._data[begin:end].tobytes().decode() for begin, end in bounds]

    def argsort(self) -> Ints:
        """The rows in the order of their texts, which must hold no NUL."""
        texts, rows, step = np.empty(len(self), np.dtypes.StringDType()), iter(self), 10_000
        for start in range(0, len(self), step):
            texts[start : start + step] = list(islice(rows, step))
        return np.argsort(texts, kind="stable")

    def __len__(self) -> int:
        return len(self.starts) - 1

    @overload
    def __getitem__(self, row: int) -> str: ...
    @overload
    def __getitem__(self, row: slice) -> list[str]: ...
    def __getitem__(self, row: int | slice) -> str | list[str]:
        if isinstance(row, slice):
            return [self[each] for each in range(*row.indices(len(self)))]
        if row < 0:
            row += len(self)
        return str(self._data[self._starts[row] : self._starts[row + 1]], "utf-8")

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(map(self._batch, range(0, len(self), _BATCH_ROWS)))

    def _batch(self, first: int) -> list[str]:
        starts = self.starts[first : first + _BATCH_ROWS + 1]
        data = self._data[starts[0] : starts[-1]].tobytes()
        bounds = pairwise((starts - starts[0]).tolist())
        if data.isascii():
            text = data.decode()
            return [text[begin:end] for begin, end in bounds]
        return [data[begin:end].decode() for begin, end in bounds]
