"""A worker's part of the query log: an append-only file for each day.

Workers that share a data folder take turns by a lock. The files are not synced, so a power cut
may take the last few seconds.
"""

import fcntl
import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from webcore.errors import UsageError
from webcore.files import make_folder, naming_failures

_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_SUFFIX = ".log"
_READ_BYTES = 1 << 23


class QueryFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def sizes(self) -> dict[str, int]:
        sizes = {}
        with naming_failures("list", self._folder):
            for path in self._folder.glob(f"*{_SUFFIX}"):
                with suppress(FileNotFoundError):
                    sizes[path.stem] = path.stat().st_size
        return {day: size for day, size in sizes.items() if _DAY.fullmatch(day)}

    def append(self, day: str, lines: bytes) -> None:
        """A write that fails part of the way, as on a full disk, is taken back."""
        path = self._path(day)
        private = partial(os.open, mode=0o600)
        make_folder(self._folder)
        with naming_failures("write", path), open(path, "a+b", 0, opener=private) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            size = file.seek(0, os.SEEK_END)
            is_torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
            unwritten = b"\n" * is_torn + lines
            try:
                while unwritten:
                    unwritten = unwritten[file.write(unwritten) :]
            except OSError:
                file.truncate(size)
                raise

    def read(self, day: str, offset: int) -> bytes:
        path = self._path(day)
        with naming_failures("read", path), suppress(FileNotFoundError), path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            file.seek(offset)
            data = file.read(_READ_BYTES) + file.readline()
            return data[: data.rfind(b"\n") + 1]
        return b""

    def delete_before(self, first: str) -> None:
        for path in (self._path(day) for day in self.sizes() if day < first):
            with naming_failures("delete", path):
                path.unlink(missing_ok=True)

    def _path(self, day: str) -> Path:
        if not _DAY.fullmatch(day):
            raise UsageError(f"{day!r} is not a day")
        return self._folder / f"{day}{_SUFFIX}"
