"""The cache of a worker's open graphs and indexes."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from rankworker.graph.stored import StoredGraph
from rankworker.index import Index
from rankworker.layout import INDEX, SNAPSHOT_FILES, STATISTICS, DataFolder
from webcore.errors import NoSnapshotError
from webcore.files import Stamp, stamp_of
from webcore.tables import GraphTable

Reader = TypeVar("Reader")


class _Opened(NamedTuple, Generic[Reader]):
    reader: Reader
    stamps: dict[Path, Stamp | None]  # of the snapshot's files, just before it was opened


class ReaderCache:
    def __init__(self, data: DataFolder) -> None:
        self._data = data
        self._graphs: dict[tuple[int, str], _Opened[StoredGraph]] = {}
        self._indexes: dict[tuple[int, str], _Opened[Index]] = {}

    def graph(self, snapshot: int, shard: str) -> StoredGraph:
        return self._open(self._graphs, snapshot, shard, StoredGraph)

    def index(self, snapshot: int, shard: str) -> Index:
        return self._open(self._indexes, snapshot, shard, _open_index)

    def keep_only(self, snapshots: Collection[int]) -> bool:
        """Closes all other snapshots, so that their space is freed. True if any was open."""
        return self._close(lambda snapshot, _: snapshot not in snapshots)

    def close_changed(self) -> bool:
        """Closes the readers whose files have been replaced or deleted. True if there were any."""
        return self._close(
            lambda _, stamps: any(stamp_of(path) != stamp for path, stamp in stamps.items())
        )

    def _close(self, is_doomed: Callable[[int, dict[Path, Stamp | None]], bool]) -> bool:
        closed = False
        for opened in (self._graphs, self._indexes):
            for key, (_, stamps) in opened.copy().items():  # other threads may add to it
                if is_doomed(key[0], stamps):
                    del opened[key]
                    closed = True
        return closed

    def _open(
        self,
        opened: dict[tuple[int, str], _Opened[Reader]],
        snapshot: int,
        shard: str,
        opener: Callable[[Path], Reader],
    ) -> Reader:
        if (found := opened.get((snapshot, shard))) is None:
            folder = self._data.snapshot(shard, snapshot)
            if not folder.is_dir():
                raise NoSnapshotError(f"{folder} does not exist")
            stamps = {path: stamp_of(path) for path in map(folder.joinpath, SNAPSHOT_FILES)}
            found = opened[snapshot, shard] = _Opened(opener(folder), stamps)
        return found.reader


def _open_index(folder: Path) -> Index:
    graph = GraphTable.open(folder)
    return Index(folder / INDEX, folder / STATISTICS, graph.score[graph.searchable])
