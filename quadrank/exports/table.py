"""What every format is given to write."""

from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

Cell = str | int | float | None  # None is a missing number
Parts = AsyncIterator[Iterable[Iterable[Cell]]]  # each is some rows, column by column

BATCH_ROWS = 1 << 16


@dataclass(frozen=True)
class Table:
    """Its parts are fetched as they are read, once."""

    columns: Mapping[str, type]  # str, int or float
    parts: Parts

    async def batches(self) -> AsyncIterator[list[list[Any]]]:
        """Some rows at a time, column by column."""
        async for part in self.parts:
            columns = list(map(iter, part))
            while any(batch := [list(islice(column, BATCH_ROWS)) for column in columns]):
                yield batch
