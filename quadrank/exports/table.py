"""The table that every export format takes as its input."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

Cell = str | int | float | None  # None is a missing number
Parts = AsyncIterator[Iterable[Iterable[Cell]]]  # each is some rows, column by column

Row = TypeVar("Row")

BATCH_ROWS = 1 << 16


@dataclass(frozen=True)
class Table:
    """Its rows are fetched as they are read, so it can be read only once."""

    columns: Mapping[str, type]  # str, int or float
    parts: Parts

    async def batches(self) -> AsyncIterator[list[list[Any]]]:
        """Some rows at a time, column by column."""
        async for part in self.parts:
            columns = list(map(iter, part))
            while any(batch := [list(islice(column, BATCH_ROWS)) for column in columns]):
                yield batch

    async def rows(self, row_type: Callable[..., Row]) -> list[Row]:
        return [row async for batch in self.batches() for row in map(row_type, *batch)]
