"""A worker's stored catalog. It is kept twice, since nothing else can be opened without it."""

import threading
from pathlib import Path

from webcore.catalog import Catalog
from webcore.errors import StorageError, WorkerLostError
from webcore.jsonfiles import read_json, write_json


class CatalogFile:
    """Follows the files, which another worker in the same folder may replace."""

    def __init__(self, paths: tuple[Path, ...]) -> None:
        self.problem = ""
        self._paths = paths
        self._catalog = Catalog()
        self._stamps: list[tuple[int, ...]] = []
        self._writing = threading.Lock()

    def read(self) -> Catalog:
        present = [path for path in self._paths if path.exists()]
        stamps: list[tuple[int, ...]] = [
            (stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in map(Path.stat, present)
        ]
        if stamps != self._stamps:
            copies, problem = [Catalog()], ""
            for path in present:
                try:
                    copies.append(read_json(path, Catalog))
                except StorageError as error:
                    problem = str(error)
            self._catalog = max(copies, key=lambda copy: copy.epoch)
            self._stamps, self.problem = stamps, problem
        return self._catalog

    def write(self, catalog: Catalog) -> None:
        with self._writing:
            if catalog.epoch < self.read().epoch:
                raise WorkerLostError("it has a later catalog than this coordinator")
            for path in self._paths:
                write_json(path, catalog)
