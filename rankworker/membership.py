"""What a data folder records as a member of a cluster with replicas."""

import secrets
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from webcore.errors import StorageError
from webcore.jsonfiles import read_json, write_json_in_own_room


class Membership(Struct, frozen=True):
    name: str = ""  # random; the catalog's placement refers to it, since addresses may change
    reserved: int = 0  # the first epoch of the latest session that this worker was in


def read_membership(path: Path) -> Membership:
    """A folder whose record is missing or damaged counts as a new one."""
    with suppress(StorageError):
        return read_json(path, Membership)
    return Membership()


def reserve(path: Path, epoch: int) -> None:
    name = read_membership(path).name or secrets.token_hex(8)
    write_json_in_own_room(path, Membership(name, epoch))
