"""Parquet tables of links, or of nodes, as `quadrank export` writes them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from importers.graphfiles.blocks import BATCH_SIZE, Skip, Unreadable
from importers.graphfiles.columns import LinkColumns, find_columns
from webcore.errors import UsageError
from webcore.messages.importing import LinkBatch


def row_group_sizes(path: Path) -> list[int]:
    with _opened(path) as table:
        return [table.metadata.row_group(n).num_rows for n in range(table.num_row_groups)]


def read_parquet(
    path: Path,
    wanted: LinkColumns | None,
    skip: Skip,
    groups: Sequence[int] | None = None,
    first_row: int = 1,
) -> Iterator[LinkBatch]:
    with _opened(path) as table:
        names = _columns(table.schema_arrow.names, wanted)
        for batch in table.iter_batches(BATCH_SIZE, groups, names):
            columns = [batch[name].cast("string").fill_null("").to_pylist() for name in names]
            if any("" in column for column in columns):
                rows = list(zip(*columns, strict=True))
                for number in (n for n, row in enumerate(rows, first_row) if not all(row)):
                    skip(number, "the row lacks a name")
                columns = [[row[n] for row in rows if all(row)] for n in range(len(names))]
            first_row += len(batch)
            yield LinkBatch.of(*columns) if len(names) == 2 else LinkBatch.of([], [], *columns)


def _columns(names: list[str], wanted: LinkColumns | None) -> list[str]:
    """The columns to read: source and target, or only `url` in a table of nodes."""
    found = wanted.positions() if wanted and wanted.numbered else find_columns(names, wanted)
    if found and max(found) < len(names):
        return [names[column] for column in found]
    if not wanted and {"url", "score"} <= set(names):
        return ["url"]
    if not wanted and len(names) == 2:
        return names
    raise Unreadable("it has no columns of sources and targets; name them with --columns")


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise UsageError(
            "Parquet needs PyArrow; in Quadrank's source, run: pip install '.[parquet]'"
        ) from None
    try:
        with parquet.ParquetFile(path) as table:
            yield table
    except (ArrowException, OSError):
        raise Unreadable("the Parquet file is cut short or damaged") from None
