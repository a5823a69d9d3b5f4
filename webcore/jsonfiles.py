"""Small stored values, as JSON with a format version and a checksum."""

import errno
import zlib
from pathlib import Path
from typing import TypeVar

import msgspec

from webcore.errors import StorageError
from webcore.files import FORMAT_VERSION, check_version, damaged, naming_failures, replacing

Value = TypeVar("Value")


class _Stored(msgspec.Struct):
    format: int
    checksum: int
    value: msgspec.Raw


def write_json(path: Path, value: object, durable: bool = True) -> None:
    """Only the file's owner may read it, since settings can hold passwords."""
    content = msgspec.json.encode(value)
    stored = _Stored(FORMAT_VERSION, zlib.crc32(content), msgspec.Raw(content))
    with replacing(path, mode=0o600, durable=durable) as file:
        file.write(msgspec.json.encode(stored))


def write_json_in_own_room(path: Path, value: object) -> None:
    """On a full disk the old file is deleted first, so the caller must be able to lose it."""
    try:
        write_json(path, value)
    except StorageError as error:
        if errno_of(error) not in (errno.ENOSPC, errno.EDQUOT):
            raise
        path.unlink(missing_ok=True)
        write_json(path, value)


def errno_of(error: StorageError) -> int | None:
    return error.__cause__.errno if isinstance(error.__cause__, OSError) else None


def read_json(path: Path, kind: type[Value]) -> Value:
    with naming_failures("read", path):
        content = path.read_bytes()
    try:
        stored = msgspec.json.decode(content, type=_Stored)
        check_version(path, stored.format)
        if zlib.crc32(stored.value) != stored.checksum:
            raise damaged(path, "wrong checksum")
        return msgspec.json.decode(stored.value, type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise damaged(path, str(error)) from error
