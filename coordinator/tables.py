"""Fetching the stored columns of a snapshot, which webcore/tables.py describes."""

import numpy as np

from coordinator.reading import ShardReader
from webcore.arrays import Array, Strings
from webcore.stubs.reading_pb2 import ColumnRequest
from webcore.tables import GraphTable, UrlTable
from webcore.wire.client import SLOW


async def url_table(shard: ShardReader, *columns: str) -> UrlTable:
    """A shard's URL table, with only these columns."""
    table = UrlTable.__new__(UrlTable)
    for name in columns:
        data = await _column(shard, UrlTable.FILE, name)
        if name in UrlTable.TEXT:
            starts = await _column(shard, UrlTable.FILE, f"{name}.starts")
            setattr(table, name, Strings(data, starts))
        else:
            setattr(table, name, data)
    return table


async def graph_table(shard: ShardReader, *columns: str) -> GraphTable:
    """A shard's graph table, with only these columns."""
    table = GraphTable.__new__(GraphTable)
    for name in columns:
        setattr(table, name, await _column(shard, GraphTable.FILE, name))
    return table


async def _column(shard: ShardReader, file: str, name: str) -> Array:
    request = ColumnRequest(ref=shard.ref, file=file, column=name)
    data, dtype = bytearray(), "u1"
    with shard.worker.translating_errors():
        async for piece in shard.stub.Column(request, timeout=SLOW, metadata=shard.worker.metadata):
            data += piece.data
            dtype = piece.dtype
    return np.frombuffer(data, dtype)
