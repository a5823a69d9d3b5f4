"""Small stored values, as JSON with a format version and a checksum."""

import zlib
from pathlib import Path
from typing import TypeVar

import msgspec

from webcore.files import FORMAT_VERSION, check_version, damaged, naming_failures, replacing

Value = TypeVar("Value")


class _Envelope(msgspec.Struct):
    format: int
    checksum: int
    value: msgspec.Raw


def write_json(path: Path, value: object) -> None:
    """Only the file's owner may read it, since settings can hold passwords."""
    content = msgspec.json.encode(value)
    envelope = _Envelope(FORMAT_VERSION, zlib.crc32(content), msgspec.Raw(content))
    with replacing(path, mode=0o600) as file:
        file.write(msgspec.json.encode(envelope))


def read_json(path: Path, kind: type[Value]) -> Value:
    with naming_failures("read", path):
        content = path.read_bytes()
    try:
        envelope = msgspec.json.decode(content, type=_Envelope)
        check_version(path, envelope.format)
        if zlib.crc32(envelope.value) != envelope.checksum:
            raise damaged(path, "wrong checksum")
        return msgspec.json.decode(envelope.value, type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise damaged(path, str(error)) from error
