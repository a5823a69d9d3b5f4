"""Where a worker's files are."""

import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

from webcore.errors import StorageError, UsageError
from webcore.files import naming_failures
from webcore.tables import GraphTable, UrlTable

# A snapshot's files, beside its two tables.
INDEX = "index"  # the first segment; the others have a suffix
STATISTICS = "statistics"
SNAPSHOT_FILES = (UrlTable.FILE, GraphTable.FILE, INDEX, STATISTICS)  # that every reader needs

# A crawl's files, beside its URL table. Journal files are named by kind and by the crawl that
# wrote them, such as `journal.7`. Format 1 and imports have one file, with no number.
JOURNAL_INDEX = "journal-index"
_JOURNAL_KINDS = ("journal", "replay", "compacted")
_JOURNAL_CRAWLS = 1 << 22  # a position has no room for more, so the numbers wrap around

EDITS = "edits"  # a shard's folder of refreshed pages
INCOMING = "incoming"  # and of files from another worker, named by their checksums
COPIED = "copied"  # marks a crawl that came from another worker

_SHARD_NAME = re.compile(r"[a-z0-9][a-z0-9._-]*")


def journal_path(folder: Path, kind: str = "journal") -> Path:
    """The journal file of this kind that the crawl in `folder` writes."""
    return folder / f"{kind}.{int(folder.name) % _JOURNAL_CRAWLS}"


def journal_number(name: str) -> int:
    """The number by which positions refer to a journal file."""
    kind, _, crawl = name.partition(".")
    return int(crawl) * len(_JOURNAL_KINDS) + _JOURNAL_KINDS.index(kind) + 1 if crawl else 0


def journal_name(number: int) -> str:
    crawl, kind = divmod(number - 1, len(_JOURNAL_KINDS))
    return f"{_JOURNAL_KINDS[kind]}.{crawl}" if number else "journal"


class DataFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.catalogs = (root / "catalog", root / "catalog-copy")
        self.changes = root / "changes"
        self.membership = root / "membership"
        self.queries = root / "queries"

    def shards(self) -> list[str]:
        names = (folder.name for folder in self.root.glob("shards/*/"))
        return sorted(filter(_SHARD_NAME.fullmatch, names))

    def crawl(self, shard: str, number: int) -> Path:
        return self.shard(shard) / "crawls" / str(number)

    def snapshot(self, shard: str, number: int) -> Path:
        return self.shard(shard) / "snapshots" / str(number)

    def crawls(self, shard: str) -> list[int]:
        return _numbers(self.shard(shard) / "crawls")

    def snapshots(self, shard: str) -> list[int]:
        return _numbers(self.shard(shard) / "snapshots")

    def prune(
        self, crawls: Collection[int], snapshots: Collection[int], listed: Collection[str] = ()
    ) -> None:
        """Delete all but these. Another worker may be doing the same in the same folder.

        The edits of `listed` shards stay, since their other copies may lack some.
        """
        for shard in self.shards():
            doomed = [self.crawl(shard, n) for n in self.crawls(shard) if n not in crawls]
            doomed += [self.snapshot(shard, n) for n in self.snapshots(shard) if n not in snapshots]
            for folder in doomed:
                shutil.rmtree(folder, ignore_errors=True)
                with suppress(OSError):  # as far as they are empty
                    folder.parent.rmdir()
            if doomed and shard not in listed and not (self.crawls(shard) or self.snapshots(shard)):
                shutil.rmtree(self.shard(shard) / EDITS, ignore_errors=True)
                with suppress(OSError):
                    self.shard(shard).rmdir()

    def drop(self, shard: str) -> None:
        """Delete all of a shard. It is renamed first, so that no part of it is ever served."""
        folder, doomed = self.shard(shard), self.root / "shards" / ".dropped"
        shutil.rmtree(doomed, ignore_errors=True)
        with naming_failures("delete", folder), suppress(FileNotFoundError):
            folder.rename(doomed)
        shutil.rmtree(doomed, ignore_errors=True)

    def prune_crawl(self, number: int) -> None:
        """Delete the files that a finished crawl does not use, such as those for resuming it."""
        for shard in self.shards():
            folder = self.crawl(shard, number)
            with suppress(StorageError, OSError):
                used = {UrlTable.FILE, JOURNAL_INDEX, *UrlTable.open(folder).journal}
                for path in folder.iterdir():
                    if path.name not in used and path.name.lstrip(".").startswith(_JOURNAL_KINDS):
                        path.unlink(missing_ok=True)

    def shard(self, name: str) -> Path:
        if not _SHARD_NAME.fullmatch(name):
            raise UsageError(f"{name!r} is not the name of a shard")
        return self.root / "shards" / name


def segment_path(snapshot: Path, number: int) -> Path:
    return snapshot / (f"{INDEX}.{number}" if number else INDEX)


def ranked_segments(snapshot: Path) -> Iterator[Path]:
    """The segments that are there, of those that the ranking has written. They count from 0."""
    return takewhile(Path.exists, (segment_path(snapshot, number) for number in count()))


def _numbers(folder: Path) -> list[int]:
    with naming_failures("list", folder):
        try:
            return sorted(int(each.name) for each in folder.iterdir() if each.name.isdecimal())
        except FileNotFoundError:
            return []
