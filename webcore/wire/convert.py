"""Converts between protobuf messages and the structs of `webcore.messages`.

Fields are matched by name. Where the wire has another name, the struct declares it with `rename`.
"""

from typing import Any, TypeVar

import msgspec
import numpy as np
from google.protobuf.message import Message
from msgspec.structs import astuple

from webcore.arrays import Array, Strings
from webcore.stubs.building_pb2 import Packed

Value = TypeVar("Value")
Detached = list[tuple[str, Array | Strings]]

_PLAIN = (str, int, float, bytes, type(None))


def to_fields(value: object, detached: Detached | None = None, path: str = "") -> Any:
    """`value` in the form that a message's constructor takes, for a field or as `**fields`.

    Given `detached`, arrays and text columns are left out, and are added to it with their paths.
    """
    if isinstance(value, _PLAIN):
        return value
    if detached is not None and isinstance(value, np.ndarray | Strings):
        detached.append((path[1:], value))
        return None
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.str, "data": value.tobytes()}
    if isinstance(value, msgspec.Struct):
        value = dict(zip(value.__struct_encode_fields__, astuple(value), strict=True))
    elif isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {name: to_fields(each, detached, f"{path}.{name}") for name, each in value.items()}
    if isinstance(value, list) and value and not isinstance(value[0], str):
        return [to_fields(each, detached, f"{path}.{n}") for n, each in enumerate(value)]
    return value


def from_message(message: Message, kind: type[Value]) -> Value:
    return from_fields(fields_of(message), kind)


def from_fields(fields: Any, kind: type[Value]) -> Value:
    if isinstance(kind, type) and issubclass(kind, tuple):
        return kind(**fields)
    return msgspec.convert(fields, kind, dec_hook=_column)


def _column(kind: type, value: Any) -> Any:
    return Strings.of(value) if kind is Strings and isinstance(value, list) else value


def fields_of(message: Message) -> Any:
    if isinstance(message, Packed):
        return np.frombuffer(message.data, message.dtype)
    fields = {}
    for field in message.DESCRIPTOR.fields:
        content = getattr(message, field.name)
        if field.message_type is None:
            fields[field.name] = list(content) if field.is_repeated else content
        elif field.is_repeated:
            fields[field.name] = [fields_of(each) for each in content]
        elif message.HasField(field.name):
            fields[field.name] = fields_of(content)
    return fields
