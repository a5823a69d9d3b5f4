"""Converts between protobuf messages and the structs of `webcore.messages`.

Fields are matched by name. Where the wire has another name, the struct declares it with `rename`.
"""

from typing import Any, TypeVar

import msgspec
import numpy as np
from google.protobuf.message import Message

from webcore.arrays import Array
from webcore.stubs.building_pb2 import Packed

Value = TypeVar("Value")


def to_fields(value: object) -> Any:
    """`value` in the form that a message's constructor takes, for a field or as `**fields`."""
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.str, "data": value.tobytes()}
    if isinstance(value, msgspec.Struct):
        values = map(to_fields, msgspec.structs.astuple(value))
        return dict(zip(value.__struct_encode_fields__, values, strict=True))
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return {name: to_fields(each) for name, each in value._asdict().items()}
    if isinstance(value, list) and value and not isinstance(value[0], str):
        return [to_fields(each) for each in value]
    return value


def from_message(message: Message, kind: type[Value]) -> Value:
    fields = _fields(message)
    return kind(**fields) if issubclass(kind, tuple) else msgspec.convert(fields, kind)


def array_of(packed: Packed) -> Array:
    return np.frombuffer(packed.data, packed.dtype)


def _fields(message: Message) -> Any:
    if isinstance(message, Packed):
        return array_of(message)
    fields = {}
    for field in message.DESCRIPTOR.fields:
        content = getattr(message, field.name)
        if field.message_type is None:
            fields[field.name] = list(content) if field.is_repeated else content
        elif field.is_repeated:
            fields[field.name] = [_fields(each) for each in content]
        elif message.HasField(field.name):
            fields[field.name] = _fields(content)
    return fields
