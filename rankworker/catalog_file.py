"""A worker's stored catalog. It is kept twice, since nothing else can be opened without it."""

import errno
import threading
from pathlib import Path

from webcore.catalog import Catalog
from webcore.errors import StorageError, WorkerLostError
from webcore.files import Stamp, stamp_of
from webcore.jsonfiles import errno_of, read_json, write_json, write_json_in_own_room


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
                        problem = problem if errno_of(error) == errno.ENOENT else str(error)
                if (best := max(copies.values(), key=lambda copy: copy.epoch)) != self._catalog:
                    self._catalog = best
                self._epochs = {path: copy.epoch for path, copy in copies.items()}
                self._stamps, self.problem = stamps, problem
            return self._catalog

    def write(self, catalog: Catalog) -> None:
        """A catalog that frees space is stored even on a full disk, in the room of the old copy.

        So is any with replicas, whose every session begins with one. The worse copy is replaced
        first, so there is always one to fall back on.
        """
        with self._writing:
            old = self.read()
            if catalog.epoch < old.epoch:
                raise WorkerLostError("it has a later catalog than this coordinator")
            may_free = len(catalog.snapshots) < len(old.snapshots) or catalog.placement
            for path in sorted(self._paths, key=self._epochs.__getitem__):
                (write_json_in_own_room if may_free else write_json)(path, catalog)
