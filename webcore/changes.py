"""An operator's changes, such as removals, which hold for every snapshot.

They form a grow-only set. Copies are merged by union, so writing needs no lease, and a worker
that was down or has been restored from a backup catches up from any other.
"""

import hashlib
import secrets
import time
from collections.abc import Collection, Iterable
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from webcore.logs import timestamp
from webcore.patterns import spelling_key

REMOVE, RESTORE = "remove", "restore"
ID_PATTERN = r"\A[0-9]{8}T[0-9]{6}Z-[0-9a-f]{16}\Z"


class Change(Struct, frozen=True):
    id: Annotated[str, Meta(pattern=ID_PATTERN)]  # also the name of its file
    order: int  # a hybrid logical clock
    time: str
    by: str
    kind: str  # a reader skips the kinds that it does not know
    urls: dict[str, str] = {}  # each with the URL that was given, which may redirect to it


class Removal(Struct, frozen=True):
    url: str
    given: str  # what was typed, which may be another spelling, a twin or a redirect
    by: str
    time: str


decode_changes = msgspec.json.Decoder(list[Change]).decode


def new_change(kind: str, urls: dict[str, str], by: str, known: Iterable[Change]) -> Change:
    """It comes after all that are known, even if this machine's clock is behind."""
    order, now = max([time.time_ns(), *(each.order + 1 for each in known)]), timestamp()
    name = f"{now.replace('-', '').replace(':', '')}-{secrets.token_hex(8)}"
    return Change(name, order, now, by, kind, urls)


def digest_of(ids: Collection[str]) -> str:
    """Equal for equal sets of changes, and empty for none."""
    return hashlib.sha256("".join(sorted(ids)).encode()).hexdigest()[:32] if ids else ""


def removals_in(changes: Iterable[Change]) -> dict[int, Removal]:
    """The removals in force, by `spelling_key`, oldest first. The last change of a URL wins."""
    removals: dict[int, Removal] = {}
    for change in sorted(changes, key=lambda each: (each.order, each.id)):
        for url, given in change.urls.items():
            if change.kind in (REMOVE, RESTORE):
                removals.pop(key := spelling_key(url), None)
            if change.kind == REMOVE:
                removals[key] = Removal(url, given, change.by, change.time)
    return removals
