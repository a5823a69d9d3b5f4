"""The cache of a worker's open graphs and indexes."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeVar

from rankworker.graph.stored import StoredGraph
from rankworker.index import Index
from rankworker.layout import INDEX, STATISTICS, DataFolder
from webcore.errors import NoSnapshotError
from webcore.tables import GraphTable

Opened = TypeVar("Opened")


class ReaderCache:
    def __init__(self, data: DataFolder) -> None:
        self._data = data
        self._graphs: dict[tuple[int, str], StoredGraph] = {}
        self._indexes: dict[tuple[int, str], Index] = {}

    def graph(self, snapshot: int, shard: str) -> StoredGraph:
        return self._open(self._graphs, snapshot, shard, StoredGraph)

    def index(self, snapshot: int, shard: str) -> Index:
        return self._open(self._indexes, snapshot, shard, _open_index)

    def keep_only(self, snapshots: Collection[int]) -> None:
        """Closes all other snapshots, so that the space of their deleted files is freed."""
        self._graphs = {key: v for key, v in self._graphs.copy().items() if key[0] in snapshots}
        self._indexes = {key: v for key, v in self._indexes.copy().items() if key[0] in snapshots}

    def _open(
        self,
        opened: dict[tuple[int, str], Opened],
        snapshot: int,
        shard: str,
        opener: Callable[[Path], Opened],
    ) -> Opened:
        if (snapshot, shard) not in opened:
            folder = self._data.snapshot(shard, snapshot)
            if not folder.is_dir():
                raise NoSnapshotError(f"{folder} does not exist")
            opened[snapshot, shard] = opener(folder)
        return opened[snapshot, shard]


def _open_index(folder: Path) -> Index:
    graph = GraphTable.open(folder)
    return Index(folder / INDEX, folder / STATISTICS, graph.score[graph.searchable])
