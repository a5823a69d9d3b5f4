"""A worker's copy of the operator's changes: two immutable files for each, in one folder.

No file is ever rewritten with other content. So several workers may write to the folder at once,
and a backup that is copied over it takes nothing away.
"""

import logging
import re
import time
from collections.abc import Iterable
from pathlib import Path

from webcore.changes import ID_PATTERN, Change, digest_of, removals_in
from webcore.errors import StorageError
from webcore.files import Stamp, naming_failures, stamp_of
from webcore.jsonfiles import read_json, write_json
from webcore.patterns import Removed

_COPY = "-copy"
# A folder's time has coarse steps, so it is listed again until its last change is this old.
_SETTLED_NANOSECONDS = 2 * 10**9

_log = logging.getLogger("quadrank.worker")


class ChangeStore:
    """It never forgets a change while it runs. Only `save` and `removed` are for other threads."""

    def __init__(self, folder: Path) -> None:
        self.changes: dict[str, Change] = {}
        self.digest = ""
        self.damage = ""  # why some change is unknown
        self.unsaved: dict[Path, Change] = {}  # the files that are missing or damaged
        self._folder = folder
        self._removed = Removed(())
        self._settled: Stamp | None = None
        self.follow()

    def removed(self) -> Removed:
        """What no answer may show. Raises if that is not known, and then nothing may be shown."""
        if self.damage:
            raise StorageError(self.damage)
        return self._removed

    def follow(self) -> bool:
        """Reads the files that are new. True if that has changed anything."""
        stamp, before = stamp_of(self._folder), (self.digest, self.damage)
        if stamp and stamp == self._settled and not self.damage:
            return False
        self._settled = (
            stamp if stamp and time.time_ns() - stamp[1] > _SETTLED_NANOSECONDS else None
        )
        try:
            self._read_folder()
            self.damage = ""
        except StorageError as error:
            if not self.damage:
                _log.error("%s", error)
            self.damage = str(error)
        return (self.digest, self.damage) != before

    def add(self, changes: Iterable[Change]) -> bool:
        """They apply at once, and are durable after `save`. True if any was new."""
        new = [each for each in changes if each.id not in self.changes]
        self._apply(new)
        self.unsaved.update((path, each) for each in new for path in self._paths(each.id))
        return self.follow() or bool(new)

    def save(self) -> None:
        for path, change in self.unsaved.copy().items():
            write_json(path, change)
            self.unsaved.pop(path, None)

    def _read_folder(self) -> None:
        with naming_failures("list", self._folder):
            try:
                names = {path.name for path in self._folder.iterdir()}
            except (FileNotFoundError, NotADirectoryError):
                if self._folder.exists():
                    raise
                names = set()
        unknown = {name.removesuffix(_COPY) for name in names} - self.changes.keys()
        found, lost = [], []
        for name in sorted(name for name in unknown if re.match(ID_PATTERN, name)):
            try:
                found.append(self._read(name))
            except StorageError as error:
                lost.append(error)
        self._apply(found)
        for change in self.changes.values():
            for name in {change.id, change.id + _COPY} - names:
                self.unsaved[self._folder / name] = change
        if lost:
            cause = str(lost[0]).partition("; ")[0]
            raise StorageError(
                f"{cause}, and its copy is no better. Nothing is shown, since it is not known "
                "which pages are removed; restore them from a backup, or repeat the "
                "`quadrank remove` of that time and then delete them"
            )

    def _read(self, name: str) -> Change:
        found, errors = None, {}
        for path in self._paths(name):
            try:
                found = read_json(path, Change)
            except StorageError as error:
                errors[path] = error
        if found is None:
            raise errors[self._folder / name]
        self.unsaved.update(dict.fromkeys(errors, found))
        return found

    def _apply(self, changes: list[Change]) -> None:
        if changes:
            self.changes.update((each.id, each) for each in changes)
            self._removed = Removed([r.url for r in removals_in(self.changes.values()).values()])
            self.digest = digest_of(self.changes)

    def _paths(self, name: str) -> tuple[Path, Path]:
        return self._folder / name, self._folder / (name + _COPY)
