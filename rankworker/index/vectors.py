"""The vectors of a segment's passages: writing their file, and comparing a query with them.

The file is also the cache for later segments, since it has each passage's digest. Until it is
whole, new vectors are saved in checkpoints, so that an interrupted job loses little.
"""

import hashlib
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rankworker.index.passages import PassageReader
from webcore.arrays import Array, Floats, Ints, Strings, owners_of, starts_of
from webcore.columns import Columns, write_columns
from webcore.embedding import Encoder, ModelFiles, cosines, norms_of
from webcore.errors import NoSnapshotError, StorageError
from webcore.files import damaged, share

VECTORS = "vectors"  # beside the segment, and with its suffix
CHECKPOINTS = "vectors-unfinished"
CHECKPOINT_SECONDS = 15.0

_BATCH = 8  # passages for each thread, between reports of progress


class StoredPassage(NamedTuple):
    place: int  # of its first block, among the page's
    vector: bytes


class Vectors:
    """An open file of vectors. Opening checks all of it."""

    def __init__(self, path: Path, pages: int) -> None:
        columns = Columns(path)
        self.model, self._vectors = _model_of(columns), _matrix_of(columns)
        self._norms, self._places = columns["norms"], columns["places"]
        self._starts = columns["passage_starts"]
        if len(self._starts) != pages + 1:
            raise damaged(path, "it belongs to another index")
        self._embedded = np.flatnonzero(np.diff(self._starts))

    def similarities(self, vector: bytes, baseline: float) -> Floats:
        """For each page, that of its best passage: from 0, for unrelated, to 1."""
        best = np.full(len(self._starts) - 1, -1.0)
        each = cosines(self._vectors, self._norms, np.frombuffer(vector, np.int8))
        best[self._embedded] = np.maximum.reduceat(each, self._starts[self._embedded])
        scaled: Floats = (best - baseline) / (1 - baseline)
        return scaled.clip(0)

    def nearest(self, page: int, vector: bytes) -> StoredPassage:
        """The page's best passage. For a page with no text, its title and no vector."""
        rows = slice(*self._starts[page : page + 2])
        if rows.start == rows.stop:
            return StoredPassage(0, b"")
        each = cosines(self._vectors[rows], self._norms[rows], np.frombuffer(vector, np.int8))
        row = rows.start + each.argmax()
        return StoredPassage(self._places.item(row), self._vectors[row].tobytes())


def vectors_path(segment: Path) -> Path:
    return segment.with_name(VECTORS + segment.suffix)


def _model_of(columns: Columns) -> str:
    return columns.strings("model")[0]


def _matrix_of(columns: Columns) -> Array:
    return columns["vectors"].reshape(len(columns["digests"]), columns["dimensions"].item())


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def write_vectors(
    segments: Sequence[Path], others: Iterable[Path], model: ModelFiles, threads: int
) -> Iterator[tuple[int, int]]:
    """Embeds the passages that have no vector beside the `segments` or in the `others` folders.

    Yields how many it has embedded, and how many it has found to embed so far.
    """
    folders, total = [*{each.parent for each in segments}, *others], 0
    for segment in segments:
        if _adopt_vectors(segment, folders, model):
            yield total, total
            continue
        job = _Embedding(segment, model)
        for folder in folders:
            for path in (*folder.glob(f"{VECTORS}*"), *folder.glob(f"{CHECKPOINTS}*/[!.]*")):
                with suppress(StorageError):  # what is damaged is embedded again
                    job.reuse(Columns(path))
        before, total = total, total + int(np.count_nonzero(~job.known))
        yield before, total
        if total > before:
            yield from ((before + done, total) for done in job.embed(threads))
        job.finish()


def _adopt_vectors(segment: Path, folders: Iterable[Path], model: ModelFiles) -> bool:
    """Whether this very file has sound vectors, here or in a snapshot that shares it."""
    path = vectors_path(segment)
    for other in (each for folder in folders for each in folder.glob(f"{segment.stem}*")):
        with suppress(StorageError, OSError):
            if (
                other.samefile(segment)
                and _model_of(stored := Columns(vectors_path(other))) == model.identity
            ):
                stored.verify()
                if stored.path != path:
                    path.unlink(missing_ok=True)
                    share(stored.path, path)
                return True
    return False


class _Embedding:
    """Has a row for each distinct passage, in the order of their digests."""

    def __init__(self, segment: Path, model: ModelFiles) -> None:
        self._segment, self._model = segment, model
        self._checkpoints = segment.with_name(CHECKPOINTS + segment.suffix)
        self._reader = reader = PassageReader(Columns(segment))
        found = np.fromiter(
            (
                (page, each.place, _digest(each.text))
                for page in range(reader.pages)
                for each in reader.passages(page)
            ),
            [("page", np.int32), ("place", np.int32), ("digest", np.uint64)],
        )
        self._starts = starts_of(np.bincount(found["page"], minlength=reader.pages))
        self._places = found["place"]
        self._digests, self._rows = np.unique(found["digest"], return_inverse=True)
        self.known = np.zeros(len(self._digests), np.bool_)
        self._vectors = np.zeros((len(self._digests), 0), np.int8)

    def reuse(self, stored: Columns) -> None:
        if self.known.all() or _model_of(stored) != self._model.identity:
            return
        digests, vectors = stored["digests"], _matrix_of(stored)
        _, rows, theirs = np.intersect1d(self._digests, digests, return_indices=True)
        self._store(rows, vectors[theirs])

    def embed(self, threads: int) -> Iterator[int]:
        encoder, missing = Encoder(self._model), self._missing()
        done = 0
        if not self._checkpoints.exists():  # their snapshot may be deleted
            self._checkpoint(np.flatnonzero(self.known))
        unsaved: list[int] = []
        saved = time.monotonic()
        with ThreadPoolExecutor(threads) as pool:
            while batch := dict(islice(missing, _BATCH * threads)):
                vectors = np.stack(list(pool.map(encoder.passage, batch.values())))
                self._store(np.array(list(batch)), vectors)
                unsaved += batch
                if time.monotonic() - saved >= CHECKPOINT_SECONDS:
                    self._checkpoint(np.array(unsaved))
                    unsaved, saved = [], time.monotonic()
                yield (done := done + len(batch))

    def finish(self) -> None:
        columns = {
            "digests": self._digests[self._rows],
            "passage_starts": self._starts,
            "places": self._places,
            "norms": norms_of(self._vectors)[self._rows],
        }
        self._write(vectors_path(self._segment), self._rows, columns)
        shutil.rmtree(self._checkpoints, ignore_errors=True)

    def _missing(self) -> Iterator[tuple[int, str]]:
        wanted = ~self.known
        for page in np.unique(owners_of(self._starts)[wanted[self._rows]]).tolist():
            rows = self._rows[self._starts[page] : self._starts[page + 1]].tolist()
            for row, passage in zip(rows, self._reader.passages(page), strict=True):
                if wanted[row]:
                    wanted[row] = False
                    yield row, passage.text

    def _store(self, rows: Ints, vectors: Array) -> None:
        if not len(rows):
            return
        if not self._vectors.size:
            self._vectors = np.zeros((len(self._digests), vectors.shape[1]), np.int8)
        self._vectors[rows], self.known[rows] = vectors, True

    def _checkpoint(self, rows: Ints) -> None:
        if len(rows):
            path = self._checkpoints / secrets.token_hex(8)
            self._write(path, rows, {"digests": self._digests[rows]})

    def _write(self, path: Path, rows: Ints, columns: dict[str, Array]) -> None:
        if not self._segment.exists():
            raise NoSnapshotError(f"{self._segment} has been deleted")
        common: dict[str, Array | Strings] = {
            "model": Strings.of([self._model.identity]),
            "dimensions": np.array(self._vectors.shape[1:]),
            "vectors": self._vectors[rows].ravel(),
        }
        write_columns(path, common | columns)
