"""Changes a snapshot's index page by page, between rankings.

An update gives the page's old version a tombstone, and puts the new one in a small segment. Its
anchors, the template weights and the term statistics stay as they were at the ranking.
"""

import fcntl
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import json

from rankworker.index.blocks import FULL_WEIGHT, Blocks, block_keys, block_weights, gather_blocks
from rankworker.index.build import DEFAULT_BUDGET
from rankworker.index.merging import segments_to_merge
from rankworker.index.pages import IndexPage
from rankworker.index.reader import ShardIndex, UpdateState
from rankworker.index.segment import Segment
from rankworker.index.writer import COMPRESSED, segment_columns
from rankworker.layout import segment_path
from webcore.arrays import Array, Strings
from webcore.columns import Column, write_columns
from webcore.files import naming_failures
from webcore.records import FILE_TYPES, FileType, Text
from webcore.tally import KeyCounts, counts_of

_FIRST_NUMBER = 1 << 24  # of update segments. Numbers are random, so that none is ever used again.
_BUDGET = DEFAULT_BUDGET // 4  # for one of them; several shards may write at once
_LOCK, _MERGE_LOCK = "updates-lock", "merge-lock"

StopWords = tuple[str, ...] | None


class Update(NamedTuple):
    url: str
    domain: int
    text: Text | None  # None if the page leaves
    score: float = 0.0


class UpdatedPage(NamedTuple):
    url: str
    domain: int
    title: str = ""
    type: FileType = "html"
    score: float = 0.0
    is_gone: bool = False


class _Entry(NamedTuple):
    """A page for an update segment."""

    url: str
    domain: int
    score: float
    source: str  # its `Text` as JSON, which the segment keeps for the time when it is merged
    anchors: list[tuple[str, int]]

    def page(self) -> IndexPage:
        source, anchors = self.source, self.anchors
        return IndexPage(
            self.url, self.domain, lambda: json.decode(source, type=Text), lambda: anchors
        )


def apply_updates(
    folder: Path,
    updates: Sequence[Update],
    cursor: str = "",
    stop_words: StopWords = None,
    batches_read: int = 0,
) -> None:
    """All or none of them, durably. Of a URL's updates, the last one counts.

    `stop_words` are the snapshot's. They are needed only for format 1, whose index lacks them.
    """
    with _locked(folder / _LOCK):
        index, entries = ShardIndex(folder, reuse=True), []
        state = index.state
        for url, domain, text, score in {each.url: each for each in updates}.values():
            if found := index.find(url):
                state.tombstones.setdefault(found[0].number, []).append(found[1])
            if text is None:
                state.gone[url] = domain
            else:
                state.gone.pop(url, None)
                source = json.encode(text).decode()
                entries.append(_Entry(url, domain, score, source, ranked_anchors(index, url)))
        state.segments += _UpdateWriter(index, stop_words).write(entries)
        state.revision, state.cursor = state.revision + len(updates), cursor
        state.batches_read = batches_read
        state.write(folder)


def merge_updates(folder: Path) -> None:
    """Merges small update segments, and deletes those that are no longer listed.

    Updates may be applied meanwhile.
    """
    with _locked(folder / _MERGE_LOCK):
        index = ShardIndex(folder, reuse=True)
        sources, written = _due_for_merging(index.updated), {}
        if sources:
            entries = [entry for each in sources for entry in _live_entries(each)]
            written = _UpdateWriter(index, _stop_words(sources[0])).write(entries)
        with _locked(folder / _LOCK):
            index.follow_updates()
            if sources:
                _replace(index.state, sources, written)
                index.state.write(folder)
            _delete_unlisted(folder, index.state)


def _due_for_merging(segments: list[Segment]) -> list[Segment]:
    """The smallest is merged as if its pages were new, unless that would only write it again."""
    if not segments:
        return []
    sizes = [(int(s.live.sum()), len(s.live), bool(s.columns["is_full"][0])) for s in segments]
    smallest = min((live for live, _, is_full in sizes if live and not is_full), default=0)
    merged = sorted(segments_to_merge(sizes, smallest))
    if len(merged) == 1 and sizes[merged[0]][0] == sizes[merged[0]][1]:
        return []
    return [segments[number] for number in merged]


def _replace(state: UpdateState, sources: list[Segment], written: dict[int, list[str]]) -> None:
    """Pages that have been updated again during the merge get their tombstones once more."""
    live = {each.urls[page] for each in sources for page in np.flatnonzero(each.live).tolist()}
    for segment in sources:
        state.segments.remove(segment.number)
        state.tombstones.pop(segment.number, None)
    for number, urls in written.items():
        state.segments.append(number)
        if dead := [page for page, url in enumerate(urls) if url not in live]:
            state.tombstones[number] = dead


def _delete_unlisted(folder: Path, state: UpdateState) -> None:
    with naming_failures("clear", folder):
        for path in folder.iterdir():
            number = path.suffix[1:]
            is_update = number.isdecimal() and int(number) >= _FIRST_NUMBER
            if is_update and int(number) not in state.segments and path.is_file():
                path.unlink(missing_ok=True)


def _live_entries(segment: Segment) -> Iterator[_Entry]:
    sources = segment.columns.strings("sources")
    for page in np.flatnonzero(segment.live).tolist():
        domain, score = segment.domains.item(page), segment.scores.item(page)
        yield _Entry(segment.urls[page], domain, score, sources[page], _anchors(segment, page))


def ranked_anchors(index: ShardIndex, url: str) -> list[tuple[str, int]]:
    """The texts of the links to a page, as of the ranking."""
    for segment in index.ranked:
        if (page := segment.page_of(url, segment.ranks >= 0)) is not None:
            return _anchors(segment, page)
    return []


def _anchors(segment: Segment, page: int) -> list[tuple[str, int]]:
    if "anchor_pages" not in (columns := segment.columns):  # format 1 has only their words
        return []
    pages = columns["anchor_pages"]
    rows = slice(*pages.searchsorted(np.array([page, page + 1], pages.dtype)).tolist())
    counts = columns["anchor_counts"][rows].tolist()
    return list(zip(columns.strings("anchor_texts")[rows], counts, strict=True))


def _stop_words(segment: Segment, default: StopWords = None) -> StopWords:
    if "stop_words" not in segment.columns:
        return default
    words = json.decode(segment.columns.strings("stop_words")[0])
    return None if words is None else tuple(words)


class _UpdateWriter:
    def __init__(self, index: ShardIndex, stop_words: StopWords) -> None:
        self._index, self._stop_words = index, _stop_words(index.ranked[0], stop_words)

    def write(self, entries: list[_Entry]) -> dict[int, list[str]]:
        """The numbers of the new segments, with their pages' URLs."""
        entries, written = sorted(entries, key=lambda each: (-each.score, each.url)), {}
        while entries:
            blocks = gather_blocks(map(_Entry.page, entries), _BUDGET)
            batch, entries = entries[: blocks.pages], entries[blocks.pages :]
            number = _FIRST_NUMBER + secrets.randbits(36)
            columns = chain(self._columns(batch, blocks), [("is_full", np.array([bool(entries)]))])
            write_columns(
                segment_path(self._index.folder, number), columns, (*COMPRESSED, "sources")
            )
            written[number] = [each.url for each in batch]
        return written

    def _columns(self, entries: list[_Entry], blocks: Blocks) -> Iterator[Column]:
        yield "scores", np.array([each.score for each in entries], np.float64)
        yield "sources", Strings.of(each.source for each in entries)
        pages = [each.page() for each in entries]
        for name, column in segment_columns(pages, blocks, self._weights(blocks), self._stop_words):
            yield name, column
            if name == "terms":
                yield "pages_with", np.fromiter(map(self._pages_with, column), np.uint32)

    def _weights(self, blocks: Blocks) -> Array:
        statistics = self._index.statistics
        if statistics.is_format_1:
            return counts_of(blocks.keys, self._format_1_weights, FULL_WEIGHT).astype(np.uint8)
        shared = statistics.shared_blocks()
        if not statistics.pages:  # nothing has been ranked, so the pages have only each other
            keys, counts = blocks.counts()
            shared = KeyCounts(np.sort(keys), counts[keys.argsort()])
        return block_weights(blocks.keys, blocks.kinds, blocks.domains, shared)

    @cached_property
    def _format_1_weights(self) -> KeyCounts:
        (segment,) = self._index.ranked
        shared = np.flatnonzero(segment.block_weights < FULL_WEIGHT)
        texts = (segment.texts.read(n, 0, segment.texts.size(n)) for n in shared.tolist())
        domains = segment.domains[segment.block_pages[segment.block_page_starts[shared]]]
        keys = block_keys(texts, segment.block_kinds[shared], domains)
        return KeyCounts(np.sort(keys), segment.block_weights[shared][keys.argsort()])

    def _pages_with(self, term: str) -> int:
        """A term that is new to the shard counts as rare."""
        for segment in self._index.ranked:
            if found := segment.term_range(term):
                return max(segment.statistics.pages_with[found[0]], 1)
        return 1


class StoredUpdates:
    """The pages that have changed since a snapshot's ranking, as of now."""

    def __init__(self, folder: Path, index: ShardIndex | None = None) -> None:
        self._state, self._segments = UpdateState.read(folder), []
        if self._state.segments:
            index = index or ShardIndex(folder, reuse=True)
            self._state, self._segments = index.state, index.updated
        self.revision, self.cursor = self._state.revision, self._state.cursor

    def find(self, url: str) -> UpdatedPage | None:
        if url in self._state.gone:
            return UpdatedPage(url, self._state.gone[url], is_gone=True)
        found = ((each, each.page_of(url)) for each in self._segments)
        return next((_updated(each, page) for each, page in found if page is not None), None)

    def __iter__(self) -> Iterator[UpdatedPage]:
        for url, domain in self._state.gone.items():
            yield UpdatedPage(url, domain, is_gone=True)
        for segment in self._segments:
            yield from (_updated(segment, page) for page in np.flatnonzero(segment.live).tolist())


def _updated(segment: Segment, page: int) -> UpdatedPage:
    domain, score = segment.domains.item(page), segment.scores.item(page)
    kind = FILE_TYPES[segment.metadata.types.item(page)]
    return UpdatedPage(segment.urls[page], domain, segment.titles[page], kind, score)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    with naming_failures("lock", path):
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
