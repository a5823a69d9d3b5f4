"""The formats that hold one table: CSV, JSON Lines and Parquet."""

from functools import lru_cache
from importlib.util import find_spec
from typing import BinaryIO

import msgspec

from quadrank.exports.table import Table
from webcore.errors import UsageError
from webcore.plaintext import spreadsheet_cell


async def write_csv(file: BinaryIO, table: Table) -> None:
    formatters = [_text_cell if kind is str else _number_cell for kind in table.columns.values()]
    file.write(",".join(table.columns).encode() + b"\n")
    async for batch in table.batches():
        columns = map(map, formatters, batch)
        file.write("\n".join(map(",".join, zip(*columns, strict=True))).encode() + b"\n")


@lru_cache(1 << 17)  # the ends and words of links repeat, which the csv module cannot use
def _text_cell(text: str) -> str:
    text = spreadsheet_cell(text)
    if any(mark in text for mark in '",;'):  # some spreadsheets split at semicolons
        return '"' + text.replace('"', '""') + '"'
    return text


def _number_cell(number: float | None) -> str:
    return "" if number is None else str(number)


async def write_json_lines(file: BinaryIO, table: Table) -> None:
    record, encoder = msgspec.defstruct("Record", table.columns, gc=False), msgspec.json.Encoder()
    async for batch in table.batches():
        file.write(encoder.encode_lines(list(map(record, *batch))))


def require_pyarrow() -> None:
    if find_spec("pyarrow") is None:
        raise UsageError(
            'Parquet needs PyArrow; in the source folder, run: pip install ".[parquet]"'
        )


async def write_parquet(file: BinaryIO, table: Table) -> None:
    import pyarrow
    import pyarrow.parquet

    kinds = {str: pyarrow.string(), int: pyarrow.int64(), float: pyarrow.float64()}
    schema = pyarrow.schema([(name, kinds[kind]) for name, kind in table.columns.items()])
    with pyarrow.parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        async for batch in table.batches():
            writer.write_table(pyarrow.table(batch, schema=schema))


WRITERS = {"csv": write_csv, "jsonl": write_json_lines, "parquet": write_parquet}
