"""Sends a message of the Building service, of any size, as a stream of chunks.

Its arrays and texts go from their own memory straight into the receiver's, not into the message.
"""

from collections.abc import AsyncIterable, Callable, Iterator
from typing import Any

import numpy as np
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from webcore.arrays import Array, Strings
from webcore.errors import WorkerLostError
from webcore.stubs.building_pb2 import DESCRIPTOR, Chunk
from webcore.wire.convert import Detached, fields_of, to_fields

CHUNK_BYTES = 1 << 20

Fields = dict[str, Any]  # as `fields_of` gives them, with the arrays and texts in their places

_METHODS = DESCRIPTOR.services_by_name["Building"].methods_by_name


def request_kind(method: str) -> type[Message]:
    return GetMessageClass(_METHODS[method].input_type)


def reply_kind(method: str) -> type[Message]:
    return GetMessageClass(_METHODS[method].output_type)


def to_chunks(method: str, kind: type[Message], value: object) -> Iterator[Chunk]:
    """`value` as a message of this kind: a struct, or a dict of its fields."""
    detached: Detached = []
    chunk = Chunk(method=method, message=kind(**to_fields(value, detached)).SerializeToString())
    unsent = []
    for path, column in detached:
        for array in (column.data, column.starts) if isinstance(column, Strings) else (column,):
            chunk.attachments.add(path=path, dtype=array.dtype.str, size=array.nbytes)
            unsent.append(np.ascontiguousarray(array).view(np.uint8).data)
    pieces, room = list[memoryview](), CHUNK_BYTES
    for data in unsent:
        while len(data) > room:
            chunk.data = b"".join([*pieces, data[:room]])
            yield chunk
            chunk, data, pieces, room = Chunk(), data[room:], [], CHUNK_BYTES
        pieces.append(data)
        room -= len(data)
    chunk.data = b"".join(pieces)
    yield chunk


async def from_chunks(
    chunks: AsyncIterable[Chunk], kind_of: Callable[[str], type[Message]]
) -> tuple[str, Fields]:
    """The method and the message, whose kind `kind_of` gives. It reads the stream to its end."""
    received, unfilled = None, list[memoryview]()
    async for chunk in chunks:
        if received is None:
            message = kind_of(chunk.method).FromString(chunk.message)
            received = chunk.method, fields_of(message)
            for each in chunk.attachments:
                buffer = np.empty(each.size, np.uint8)
                _attach(received[1], each.path, buffer.view(each.dtype))
                unfilled += [buffer.data] if each.size else []
        data = memoryview(chunk.data)
        while data and unfilled:
            size = min(len(data), len(unfilled[0]))
            unfilled[0][:size], data = data[:size], data[size:]
            unfilled[:1] = [unfilled[0][size:]] if size < len(unfilled[0]) else []
    if received is None or unfilled:
        raise WorkerLostError("a streamed message was cut short")
    return received


def _attach(fields: Any, path: str, array: Array) -> None:
    *parents, name = path.split(".")
    for parent in parents:
        fields = fields[int(parent)] if isinstance(fields, list) else fields.setdefault(parent, {})
    text = fields.get(name)
    fields[name] = Strings(text, array) if isinstance(text, np.ndarray) else array
