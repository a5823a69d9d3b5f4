"""What every format is given to write."""

from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice

Row = tuple[str | int | float | None, ...]
Rows = AsyncIterator[Iterable[Row]]

BATCH_ROWS = 1 << 16


@dataclass(frozen=True)
class Table:
    """Its rows are fetched as they are read, once. None is a missing number."""

    columns: Mapping[str, type]  # str, int or float
    parts: Rows

    async def batches(self) -> AsyncIterator[list[Row]]:
        async for part in self.parts:
            rows = iter(part)
            while batch := list(islice(rows, BATCH_ROWS)):
                yield batch
