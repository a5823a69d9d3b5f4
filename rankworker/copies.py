"""A worker's copies of crawls and snapshots: listing their files, and assembling new copies.

Only files that never change are copied. Each copy of a snapshot makes its own update segments
from the edit log, and its own vectors.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128

from rankworker.crawling.journal import FinishedJournal
from rankworker.edits.log import log_of
from rankworker.index.reader import UpdateState, verify_segments
from rankworker.index.vectors import vectors_path
from rankworker.layout import (
    COPIED,
    INCOMING,
    JOURNAL_INDEX,
    SNAPSHOT_FILES,
    ranked_segments,
)
from webcore.cancellation import check_cancelled
from webcore.columns import Columns
from webcore.errors import StorageError, UsageError
from webcore.files import Stamp, make_folder, naming_failures, share, stamp_of, sync_folder
from webcore.tables import UrlTable

PIECE_BYTES = 2**21

_FILE_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")


class StoredFile(NamedTuple):
    name: str
    size: int
    checksum: str


class Copies:
    """It reads a file once, whatever names it has, until `forget`. Every method blocks."""

    def __init__(self) -> None:
        self._checksums: dict[Stamp | None, str] = {}
        self._sound: set[tuple[Stamp | None, ...]] = set()

    def forget(self) -> None:
        self._checksums, self._sound = {}, set()

    def problem_in(self, folder: Path, is_crawl: bool) -> str:
        try:
            (self._verify_crawl if is_crawl else self._verify_snapshot)(folder)
        except StorageError as error:
            return str(error)
        return ""

    def listing(self, folder: Path, is_crawl: bool) -> tuple[list[StoredFile], str]:
        """The files that can be read, and the first thing that is wrong with the folder."""
        files, problem = [], self.problem_in(folder, is_crawl)
        for path in sorted(_crawl_files(folder) if is_crawl else _snapshot_files(folder)):
            with suppress(StorageError):
                files.append(self._describe(path))
        return files, problem

    def assemble(
        self,
        folder: Path,
        files: Sequence[StoredFile],
        catch_up: Callable[[Path], None] | None,
    ) -> list[StoredFile]:
        """Returns the files that the shard lacks. A snapshot needs `catch_up`, and a crawl not."""
        sources = {each: self._find(folder.parent.parent, each) for each in files}
        if lacking := [each for each, source in sources.items() if source is None]:
            return lacking
        draft, old = (folder.with_name(f".{folder.name}.{end}") for end in ("draft", "old"))
        for leftover in (draft, old):
            shutil.rmtree(leftover, ignore_errors=True)
        make_folder(draft)
        with naming_failures("write", draft):
            for file, source in sources.items():
                assert source
                share(source, path := child(draft, file.name))
                with path.open("rb") as linked:
                    os.fsync(linked.fileno())
            if catch_up:
                for vectors in filter(Path.exists, map(vectors_path, ranked_segments(folder))):
                    share(vectors, draft / vectors.name)
                UpdateState().write(draft)
                catch_up(draft)  # so that no search finds it without its edits
            else:
                (draft / COPIED).touch()
            sync_folder(draft)
            with log_of(folder).applying():
                if folder.exists():
                    folder.rename(old)
                draft.rename(folder)
            sync_folder(folder.parent)
        shutil.rmtree(old, ignore_errors=True)
        if catch_up:
            catch_up(folder)
        return []

    def _find(self, shard: Path, wanted: StoredFile) -> Path | None:
        places = (f"{INCOMING}/{wanted.checksum}", f"*/[0-9]*/{wanted.name}", "*/[0-9]*/index*")
        for path in (path for place in places for path in shard.glob(place)):
            with suppress(StorageError, OSError):
                if path.stat().st_size == wanted.size and self._describe(path)[1:] == wanted[1:]:
                    return path
        return None

    def _describe(self, path: Path) -> StoredFile:
        with naming_failures("read", path), path.open("rb") as file:
            if (checksum := self._checksums.get(stamp := stamp_of(path))) is None:
                digest = xxh3_128()
                while piece := file.read(PIECE_BYTES):
                    check_cancelled()
                    digest.update(piece)
                checksum = self._checksums[stamp] = digest.hexdigest()
            return StoredFile(path.name, os.fstat(file.fileno()).st_size, checksum)

    def _verify_columns(self, path: Path) -> None:
        if (stamps := (stamp_of(path),)) not in self._sound:
            check_cancelled()
            Columns(path).verify()
            self._sound.add(stamps)

    def _verify_snapshot(self, folder: Path) -> None:
        for name in SNAPSHOT_FILES:
            self._verify_columns(folder / name)
        verify_segments(folder, self._verify_columns)

    def _verify_crawl(self, folder: Path) -> None:
        self._verify_columns(folder / UrlTable.FILE)
        if (stamps := tuple(map(stamp_of, _crawl_files(folder)))) not in self._sound:
            with closing(FinishedJournal(folder, list(UrlTable.open(folder).journal))) as journal:
                journal.verify()
            self._sound.add(stamps)


def child(folder: Path, name: str) -> Path:
    if not _FILE_NAME.fullmatch(name):
        raise UsageError(f"{name!r} is not the name of a shard's file")
    return folder / name


def read_piece(path: Path, offset: int) -> bytes:
    with naming_failures("read", path), path.open("rb") as file:
        return os.pread(file.fileno(), PIECE_BYTES, offset)


def write_piece(path: Path, offset: int, data: bytes) -> None:
    make_folder(path.parent)
    with naming_failures("write", path):
        if not offset:
            path.unlink(missing_ok=True)  # a folder may share it by now
        with path.open("ab") as file:
            file.truncate(offset)
            file.write(data)


def _crawl_files(folder: Path) -> Iterator[Path]:
    """Without those that only resuming needs."""
    yield from (folder / UrlTable.FILE, folder / JOURNAL_INDEX)
    with suppress(StorageError):
        yield from map(folder.joinpath, UrlTable.open(folder).journal)


def _snapshot_files(folder: Path) -> set[Path]:
    return {*map(folder.joinpath, SNAPSHOT_FILES), *ranked_segments(folder)}
