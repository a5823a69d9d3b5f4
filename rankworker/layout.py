"""Where a worker's files are."""

import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from webcore.errors import UsageError
from webcore.files import naming_failures
from webcore.tables import GraphTable, UrlTable

# A snapshot's files, beside its two tables.
INDEX = "index"
INDEX_INPUTS = "index-inputs"
STATISTICS = "statistics"
SNAPSHOT_FILES = (UrlTable.FILE, GraphTable.FILE, INDEX, STATISTICS)  # that every reader needs

_SHARD_NAME = re.compile(r"[a-z0-9][a-z0-9._-]*")


class DataFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.catalogs = (root / "catalog", root / "catalog-copy")

    def shards(self) -> list[str]:
        names = (folder.name for folder in self.root.glob("shards/*/"))
        return sorted(filter(_SHARD_NAME.fullmatch, names))

    def crawl(self, shard: str, number: int) -> Path:
        return self._shard(shard) / "crawls" / str(number)

    def snapshot(self, shard: str, number: int) -> Path:
        return self._shard(shard) / "snapshots" / str(number)

    def crawls(self, shard: str) -> list[int]:
        return _numbers(self._shard(shard) / "crawls")

    def snapshots(self, shard: str) -> list[int]:
        return _numbers(self._shard(shard) / "snapshots")

    def prune(self, crawls: Collection[int], snapshots: Collection[int]) -> None:
        """Delete all but these. Another worker may be doing the same in the same folder."""
        for shard in self.shards():
            doomed = [self.crawl(shard, n) for n in self.crawls(shard) if n not in crawls]
            doomed += [self.snapshot(shard, n) for n in self.snapshots(shard) if n not in snapshots]
            for folder in doomed:
                shutil.rmtree(folder, ignore_errors=True)
                with suppress(OSError):  # as far as they are empty
                    folder.parent.rmdir()
                    self._shard(shard).rmdir()

    def _shard(self, name: str) -> Path:
        if not _SHARD_NAME.fullmatch(name):
            raise UsageError(f"{name!r} is not the name of a shard")
        return self.root / "shards" / name


def _numbers(folder: Path) -> list[int]:
    with naming_failures("list", folder):
        try:
            return sorted(int(each.name) for each in folder.iterdir() if each.name.isdecimal())
        except FileNotFoundError:
            return []
