"""The operators' changes, which hold for every snapshot: removals, pins, accounts and the like.

They form a grow-only set. Copies are merged by union, so writing needs no lease, and a worker
that was down or has been restored from a backup catches up from any other.
"""

import hashlib
import secrets
import time
from collections.abc import Collection, Iterable
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from webcore.logs import timestamp
from webcore.patterns import spelling_key
from webcore.settings import Pin

REMOVE, RESTORE = "remove", "restore"
PIN, UNPIN = "pin", "unpin"
ADD_SYNONYMS, DROP_SYNONYMS = "add-synonyms", "drop-synonyms"
DISMISS, UNDISMISS = "dismiss", "undismiss"
SET_PASSWORD, REMOVE_USER = "set-password", "remove-user"
REFRESH, ROLLBACK = "refresh", "rollback"  # these only record who did it
_ALTER_ANSWERS = (REMOVE, RESTORE, PIN, UNPIN, ADD_SYNONYMS, DROP_SYNONYMS)

ID_PATTERN = r"\A[0-9]{8}T[0-9]{6}Z-[0-9a-f]{16}\Z"


class Dismissal(Struct, frozen=True):
    """A finding that the audit is to leave out."""

    problem: str
    url: str
    domain: str = ""  # empty for all


class Change(Struct, frozen=True, omit_defaults=True):
    id: Annotated[str, Meta(pattern=ID_PATTERN)]  # also the name of its file
    order: int  # a hybrid logical clock
    time: str
    by: str
    kind: str  # a reader skips the kinds that it does not know
    urls: dict[str, str] = {}  # each with the URL that was given, which may redirect to it
    pin: Pin | None = None
    synonyms: tuple[str, ...] = ()
    dismissal: Dismissal | None = None
    undoes: str = ""  # the id of a change to a pin, to synonyms or to a dismissal
    snapshots: tuple[int, int] | None = None  # that were published before and after a rollback
    user: str = ""
    password_hash: str = ""


class Removal(Struct, frozen=True):
    url: str
    given: str  # what was typed, which may be another spelling, a twin or a redirect
    by: str
    time: str


decode_changes = msgspec.json.Decoder(list[Change]).decode


def new_id(now: str) -> str:
    return f"{now.replace('-', '').replace(':', '')}-{secrets.token_hex(8)}"


def new_change(kind: str, by: str, known: Iterable[Change], **fields: Any) -> Change:
    """It comes after all that are known, even if this machine's clock is behind."""
    order, now = max([time.time_ns(), *(each.order + 1 for each in known)]), timestamp()
    return Change(new_id(now), order, now, by, kind, **fields)


def digest_of(ids: Collection[str]) -> str:
    """Equal for equal sets of changes, and empty for none."""
    return hashlib.sha256("".join(sorted(ids)).encode()).hexdigest()[:32] if ids else ""


def in_order(changes: Iterable[Change]) -> list[Change]:
    return sorted(changes, key=lambda each: (each.order, each.id))


def count_revisions(changes: Iterable[Change]) -> int:
    return sum(each.kind in _ALTER_ANSWERS for each in changes)


def in_force(changes: Collection[Change], kind: str) -> list[Change]:
    """The changes of this kind that have not been undone, oldest first."""
    undone = {each.undoes for each in changes}
    return in_order(each for each in changes if each.kind == kind and each.id not in undone)


def dismissals_in(changes: Collection[Change]) -> set[Dismissal]:
    return {each.dismissal for each in in_force(changes, DISMISS) if each.dismissal}


def accounts_in(changes: Iterable[Change]) -> dict[str, Change]:
    """Each user of the console, with the change that last set their password."""
    latest = {each.user: each for each in in_order(changes) if each.user}
    return {user: each for user, each in latest.items() if each.kind == SET_PASSWORD}


def removals_in(changes: Iterable[Change]) -> dict[int, Removal]:
    """The removals in force, by `spelling_key`, oldest first. The last change of a URL wins."""
    removals: dict[int, Removal] = {}
    for change in in_order(changes):
        for url, given in change.urls.items():
            if change.kind in (REMOVE, RESTORE):
                removals.pop(key := spelling_key(url), None)
            if change.kind == REMOVE:
                removals[key] = Removal(url, given, change.by, change.time)
    return removals
