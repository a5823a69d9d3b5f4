"""A worker's stored catalog. It is kept twice, since nothing else can be opened without it."""

import errno
import threading
from pathlib import Path

from webcore.catalog import Catalog
from webcore.errors import StorageError, WorkerLostError
from webcore.files import Stamp, stamp_of
from webcore.jsonfiles import read_json, write_json

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


class CatalogFile:
    """Follows the files, which another worker in the same folder may replace."""

    def __init__(self, paths: tuple[Path, ...]) -> None:
        self.problem = ""
        self._paths = paths
        self._catalog = Catalog()
        self._epochs = dict.fromkeys(paths, 0)
        self._stamps: list[Stamp | None] = []
        self._reading, self._writing = threading.Lock(), threading.Lock()

    def read(self) -> Catalog:
        """The same object, for as long as the catalog is the same."""
        with self._reading:
            if (stamps := list(map(stamp_of, self._paths))) != self._stamps:
                copies, problem = dict.fromkeys(self._paths, Catalog()), ""
                for path in self._paths:
                    try:
                        copies[path] = read_json(path, Catalog)
                    except StorageError as error:
                        problem = problem if _errno(error) == errno.ENOENT else str(error)
                if (best := max(copies.values(), key=lambda copy: copy.epoch)) != self._catalog:
                    self._catalog = best
                self._epochs = {path: copy.epoch for path, copy in copies.items()}
                self._stamps, self.problem = stamps, problem
            return self._catalog

    def write(self, catalog: Catalog) -> None:
        """A catalog that frees space is stored even on a full disk, in the room of the old copy.

        The worse copy is replaced first, so there is always one to fall back on.
        """
        with self._writing:
            old = self.read()
            if catalog.epoch < old.epoch:
                raise WorkerLostError("it has a later catalog than this coordinator")
            frees_space = len(catalog.snapshots) < len(old.snapshots)
            for path in sorted(self._paths, key=self._epochs.__getitem__):
                try:
                    write_json(path, catalog)
                except StorageError as error:
                    if not (frees_space and _errno(error) in _DISK_FULL):
                        raise
                    path.unlink(missing_ok=True)
                    write_json(path, catalog)


def _errno(error: StorageError) -> int | None:
    return error.__cause__.errno if isinstance(error.__cause__, OSError) else None
