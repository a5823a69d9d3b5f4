"""The cache of a worker's open graphs and indexes."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from rankworker.graph.stored import StoredGraph
from rankworker.index import ShardIndex
from rankworker.layout import SNAPSHOT_FILES, DataFolder, ranked_segments
from webcore.errors import NoSnapshotError, StorageError
from webcore.files import Stamp, stamp_of

Reader = TypeVar("Reader")


class _Opened(NamedTuple, Generic[Reader]):
    reader: Reader
    stamps: dict[Path, Stamp | None]  # of the snapshot's files, just before it was opened


class ReaderCache:
    def __init__(self, data: DataFolder) -> None:
        self._data = data
        self._graphs: dict[tuple[int, str], _Opened[StoredGraph]] = {}
        self._indexes: dict[tuple[int, str], _Opened[ShardIndex]] = {}

    def graph(self, snapshot: int, shard: str) -> StoredGraph:
        return self._open(self._graphs, snapshot, shard, StoredGraph)

    def index(self, snapshot: int, shard: str) -> ShardIndex:
        return self._open(self._indexes, snapshot, shard, ShardIndex)

    def follow_updates(self) -> bool:
        """Loads the updates of the open indexes. True if there were new ones.

        Only the admin service may call it, since it tells the search servers.
        """
        changed = False
        for key, (index, _) in self._indexes.copy().items():
            try:
                changed |= index.follow_updates()
            except StorageError:  # its next request opens it again, and reports the cause
                self._indexes.pop(key, None)
                changed = True
        return changed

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
            files = (*map(folder.joinpath, SNAPSHOT_FILES), *ranked_segments(folder))
            stamps = {path: stamp_of(path) for path in files}
            found = opened[snapshot, shard] = _Opened(opener(folder), stamps)
        return found.reader
