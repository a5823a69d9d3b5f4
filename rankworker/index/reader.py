"""A shard's open index: the segments of its ranking, and those of the updates since."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self
from weakref import WeakValueDictionary

import numpy as np
from msgspec import Struct, field

from rankworker.index.segment import Segment
from rankworker.index.statistics import (
    SegmentStatistics,
    Statistics,
    bloom_filter,
    stem_filter,
    term_keys,
)
from rankworker.layout import STATISTICS, segment_path
from webcore.columns import Columns
from webcore.errors import StorageError
from webcore.files import Stamp, stamp_of
from webcore.jsonfiles import read_json, write_json
from webcore.messages.search import IndexSummary, UpdatesSummary
from webcore.patterns import Removed, spelling_key

UPDATES = "updates"

# The ranked segments that this process has open, by file and by the stamps of that and the scores.
_OPEN: WeakValueDictionary[tuple[Path, Stamp | None, Stamp | None], Segment] = WeakValueDictionary()


class UpdateState(Struct):
    """The file that says what has changed since the ranking. Replacing it is the commit."""

    revision: int = 0
    cursor: str = ""  # how far the source of the updates has been read
    batches_read: int = 0  # up to there; if the source now has more, some have come late
    segments: list[int] = []  # the update segments, by number
    tombstones: dict[int, list[int]] = {}  # pages, by segment
    gone: dict[str, int] = field(default_factory=dict)  # the URLs that have left, with their domain

    @classmethod
    def read(cls, folder: Path) -> Self:
        """A ranking writes an empty one, so only format 1 may lack it."""
        if not (folder / UPDATES).exists() and Statistics(folder).is_format_1:
            return cls()
        return read_json(folder / UPDATES, cls)

    def write(self, folder: Path) -> None:
        write_json(folder / UPDATES, self)


class ShardIndex:
    """Opening reads little: a long column is checked when, and as far as, it is used.

    `reuse` clones the segments that are open already, so that updating a large shard is as quick
    as updating a small one.
    """

    def __init__(self, folder: Path, reuse: bool = False) -> None:
        self.folder, self.damage = folder, ""
        stamp, self.statistics = stamp_of(folder / STATISTICS), Statistics(folder)
        self.ranked = [self._open_ranked(n, stamp, reuse) for n in range(self.statistics.segments)]
        self.segments, self.state, self._removed = self.ranked, UpdateState(), Removed()
        self._stamp: Stamp | tuple[()] | None = ()
        self._changing = threading.Lock()  # removals and updates come from different threads
        self.follow_updates()

    @property
    def updated(self) -> list[Segment]:
        return self.segments[len(self.ranked) :]

    @property
    def removed(self) -> Removed:
        return self._removed

    @removed.setter
    def removed(self, removed: Removed) -> None:
        with self._changing:
            self._exclude(self.segments, self.state, removed)
            self._removed = removed

    def follow_updates(self) -> bool:
        """Loads the updates if they have changed, and says whether they had."""
        while (stamp := stamp_of(self.folder / UPDATES)) != self._stamp:
            try:
                state, known = UpdateState.read(self.folder), {s.number: s for s in self.updated}
                updated = [known.get(n) or self._open_updated(n) for n in state.segments]
            except StorageError:
                if stamp_of(self.folder / UPDATES) == stamp:
                    raise
                continue  # a merge has deleted the segment meanwhile
            with self._changing:
                self._exclude(segments := self.ranked + updated, state, self._removed)
                self.segments, self.state, self._stamp = segments, state, stamp
            return True
        return False

    def find(self, url: str) -> tuple[Segment, int] | None:
        """The live page that has this very URL."""
        found = ((segment, segment.page_of(url)) for segment in self.segments)
        return next(((segment, page) for segment, page in found if page is not None), None)

    def spellings_of(self, url: str) -> list[str]:
        """The URLs of the live pages that removing `url` takes out."""
        alike = (
            (s, np.flatnonzero(s.live & (s.url_keys == spelling_key(url)))) for s in self.segments
        )
        return [segment.urls[page] for segment, pages in alike for page in pages.tolist()]

    def knows_visible(self, hidden: tuple[str, ...]) -> bool:
        return not hidden or all(each.knows_visible(hidden) for each in self.segments)

    def prepare(self, hidden: tuple[str, ...]) -> None:
        """Applies new hidden patterns, which takes a look at every URL."""
        for segment in self.segments:
            segment.visible(hidden)

    def summary(self) -> IndexSummary:
        columns, first = self.statistics.columns, self.ranked[0]
        if self.statistics.is_format_1:  # its filter has other keys, and no stems
            filters = bloom_filter(term_keys(first.terms)), stem_filter([first.forms.keys])
        else:
            filters = columns["filter"], columns["stem_filter"]
        return IndexSummary(
            filters[0].tobytes(),
            filters[1].tobytes(),
            _languages(self.ranked),
            self.statistics.pages,
            first.has_auxiliary_terms,
            self.updates_summary(),
        )

    def updates_summary(self) -> UpdatesSummary:
        revision, updated = self.state.revision, self.updated
        if not updated:
            return UpdatesSummary(revision)
        return UpdatesSummary(
            revision,
            bloom_filter(np.concatenate([each.columns["term_keys"] for each in updated])).tobytes(),
            stem_filter([each.forms.keys for each in updated]).tobytes(),
            _languages(updated),
            sum(int(each.live.sum()) for each in updated),
        )

    def vectors_model(self) -> str:
        """The model that has embedded all ranked pages, if any. Updated ones follow later."""
        models = {vectors.model if (vectors := each.vectors()) else "" for each in self.ranked}
        return models.pop() if len(models) == 1 else ""

    def _open_ranked(self, number: int, scores: Stamp | None, reuse: bool) -> Segment:
        path = segment_path(self.folder, number)
        key = path, stamp_of(path), scores
        if reuse and (known := _OPEN.get(key)):
            return known.clone()
        segment = Segment(number, Columns(path), self.statistics.of_segment(number))
        if not (reuse and key in _OPEN):  # a search's lasts longer
            _OPEN[key] = segment
        return segment

    def _open_updated(self, number: int) -> Segment:
        columns = Columns(segment_path(self.folder, number))
        scores, pages_with = columns["scores"], columns["pages_with"]
        totals = self.statistics.pages, self.statistics.mean_length
        if not self.statistics.pages:  # nothing has been ranked, so it has only itself to go by
            pages_with = np.diff(columns["posting_starts"])
            totals = len(scores), max(float(columns["lengths"].mean()), 1.0)
        ranks = np.arange(len(scores), dtype=np.int32)
        return Segment(number, columns, SegmentStatistics(scores, ranks, pages_with.data, *totals))

    def _exclude(self, segments: list[Segment], state: UpdateState, removed: Removed) -> None:
        for segment in segments:
            segment.exclude(state.tombstones.get(segment.number, []), removed)


def _languages(segments: list[Segment]) -> list[str]:
    """Those of the pages that were ranked or added, and not of what earlier rankings left."""
    used = ((each, np.bincount(each.page_languages[each.ranks >= 0])) for each in segments)
    return sorted({each.languages[n] for each, counts in used for n in np.flatnonzero(counts)})


def segment_files(folder: Path, updates_only: bool = False) -> list[Path]:
    """The paths of a shard's segments, without opening them."""
    ranked = () if updates_only else range(Statistics(folder).segments)
    return [segment_path(folder, n) for n in (*ranked, *UpdateState.read(folder).segments)]


def verify_segments(
    folder: Path, verify: Callable[[Path], None] = lambda path: Columns(path).verify()
) -> None:
    """Compares the checksums of all its segments."""
    while True:
        stamp = stamp_of(folder / UPDATES)
        try:
            for path in segment_files(folder):
                verify(path)
        except StorageError:
            if stamp_of(folder / UPDATES) == stamp:
                raise
        else:
            return
