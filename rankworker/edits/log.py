"""The edit log: a shard's refreshed pages, in one immutable file for each batch.

A file is named SEQUENCE-CRAWL. The first number orders the files. The second is the last crawl
that had begun before the batch was fetched: only a later one is sure to have seen the change.
"""

import fcntl
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct, msgpack

from rankworker.crawling.journal import JournalRecord
from rankworker.layout import EDITS
from webcore.changes import digest_of
from webcore.columns import Columns, write_columns
from webcore.errors import StorageError, UsageError
from webcore.files import make_folder, naming_failures, replacing
from webcore.logs import timestamp
from webcore.records import Outcome, Text, Visit

_FILE_NAME = re.compile(r"(\d+)-(\d+)")
_RECORD = msgpack.Decoder(tuple[Visit, bytes, bytes, Text | None])


class Version(Struct, frozen=True, array_like=True):
    """What tells two answers for one URL apart. All answers that are no page are alike."""

    digest: int = 0  # of the body
    noindex: bool = False

    @classmethod
    def of(cls, visit: Visit) -> Self:
        return cls(int.from_bytes(visit.digest[:8]), visit.noindex)


class Edit(Struct, frozen=True, omit_defaults=True):
    """What a refresh found at a URL, after classification."""

    url: str
    outcome: Outcome
    version: Version
    reason: str = ""
    target: str = ""  # of a redirect or a twin
    title: str = ""
    is_result: bool = False
    is_distinct: bool = False  # it was found to be no twin of the page on another shard

    @property
    def is_node(self) -> bool:
        return self.outcome in (Outcome.PAGE, Outcome.DOCUMENT)


class EditedPage(NamedTuple):
    edit: Edit
    record: JournalRecord
    own_text: Text | None = None  # of a listing, which is indexed without what it quotes


class Batch(NamedTuple):
    sequence: int  # nanoseconds since the epoch, unless the clock has gone back
    crawl: int
    path: Path

    @property
    def time(self) -> str:
        return timestamp(self.sequence / 1e9)


class LoggedEdit(NamedTuple):
    edit: Edit
    batch: Batch
    position: int

    def page(self) -> EditedPage:
        stored = Columns(self.batch.path)[f"record.{self.position}"]
        visit, outline, text, own_text = _RECORD.decode(stored.data)
        return EditedPage(self.edit, JournalRecord(visit, outline, text), own_text)


class EditLog:
    """It keeps in memory the edits that it has read, without their text."""

    def __init__(self, folder: Path) -> None:
        self.applied: dict[int, str] = {}  # by snapshot: the log's digest when it last caught up
        self._folder = folder
        self._batches: dict[str, Batch] = {}
        self._edits: dict[Batch, list[LoggedEdit]] = {}

    def batches(self) -> list[Batch]:
        """Oldest first."""
        with naming_failures("list", self._folder):
            try:
                names = os.listdir(self._folder)  # noqa: PTH208
            except FileNotFoundError:
                names = []
        known = self._batches
        found = {name: batch for name in names if (batch := known.get(name) or self._batch(name))}
        for name in known.keys() - found.keys():
            self._edits.pop(known[name], None)
        self._batches = found
        return sorted(found.values())

    def digest(self) -> str:
        return digest_of(self.names())

    def names(self, sound_only: bool = False) -> list[str]:
        batches = (each for each in self.batches() if not sound_only or _is_sound(each.path))
        return [each.path.name for each in batches]

    def read_file(self, name: str) -> bytes:
        Columns(path := self._path_of(name)).verify()
        with naming_failures("read", path):
            return path.read_bytes()

    def add_file(self, name: str, data: bytes) -> None:
        """Stores a batch of another copy's log."""
        with self.applying(), replacing(self._path_of(name)) as file:
            file.write(data)

    def pending(self, fetched_by: int, until: int | None = None) -> dict[str, LoggedEdit]:
        """Each URL's last edit that this crawl does not supersede, up to the sequence `until`."""
        return {
            each.edit.url: each
            for batch in self.batches()
            if batch.crawl >= fetched_by and (until is None or batch.sequence <= until)
            for each in self._read(batch)
        }

    def append(self, pages: Sequence[EditedPage], crawl: int) -> None:
        """Durable when it returns. The caller holds the lock for fetching."""
        last = (self.batches() or [Batch(0, 0, self._folder)])[-1]
        name = f"{max(time.time_ns(), last.sequence + 1)}-{max(crawl, last.crawl)}"
        values: dict[str, object] = {"edits": [page.edit for page in pages]}
        for position, (_, record, own_text) in enumerate(pages):
            packed = record.packed_outline, record.packed_text
            values[f"record.{position}"] = (record.visit, *packed, own_text)
        columns = {key: np.frombuffer(msgpack.encode(v), np.uint8) for key, v in values.items()}
        with self.applying(), naming_failures("clear", self._folder):
            for draft in self._folder.glob(".*.draft"):  # of a worker that was killed
                draft.unlink()
        write_columns(self._folder / name, columns)

    def prune(self, fetched_by: int) -> None:
        """Delete the batches that this crawl supersedes."""
        for batch in self.batches():
            if batch.crawl < fetched_by:
                with naming_failures("delete", batch.path):
                    batch.path.unlink(missing_ok=True)

    @contextmanager
    def applying(self) -> Iterator[None]:
        """The lock under which edits are applied to snapshots. It is never held over a request."""
        with self._lock_file("applying") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    @contextmanager
    def try_fetching(self) -> Iterator[bool]:
        """The lock that orders refreshes, so that a later edit is a later fetch. False if busy."""
        with self._lock_file("fetching") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                is_held = False
            else:
                is_held = True
            yield is_held

    @contextmanager
    def _lock_file(self, name: str) -> Iterator[int]:
        make_folder(self._folder)
        with naming_failures("open", self._folder / name):
            file = os.open(self._folder / name, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            yield file
        finally:
            os.close(file)

    def _path_of(self, name: str) -> Path:
        if (batch := self._batch(name)) is None:
            raise UsageError(f"{name!r} is not the name of a batch of edits")
        return batch.path

    def _batch(self, name: str) -> Batch | None:
        found = _FILE_NAME.fullmatch(name)
        return Batch(int(found[1]), int(found[2]), self._folder / name) if found else None

    def _read(self, batch: Batch) -> list[LoggedEdit]:
        if (found := self._edits.get(batch)) is None:
            try:
                edits = msgpack.decode(Columns(batch.path)["edits"].data, type=list[Edit])
            except StorageError:
                if batch.path.exists():
                    raise
                return []  # it has just been pruned
            found = self._edits[batch] = [LoggedEdit(e, batch, n) for n, e in enumerate(edits)]
        return found


def _is_sound(path: Path) -> bool:
    with suppress(StorageError):
        Columns(path).verify()
        return True
    return False


_open_log = cache(EditLog)


def log_of(folder: Path) -> EditLog:
    """The log of the shard that has this crawl or snapshot."""
    return _open_log(folder.parent.parent / EDITS)
