"""Builds a shard's index for a new ranking, from the last ranking's segments and new ones.

A page stays in its old segment while its text, its anchors and the weights of its blocks are the
same. Otherwise it gets a tombstone there, and is indexed again. No answer depends on which.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import Stemmer
from msgspec import msgpack

import webcore
from rankworker.index.blocks import Blocks, block_weights, gather_blocks
from rankworker.index.merging import segments_to_merge
from rankworker.index.pages import IndexPage, PageDigests
from rankworker.index.reader import UpdateState
from rankworker.index.statistics import (
    Statistics,
    live_counts,
    term_tally,
    write_statistics,
)
from rankworker.index.writer import COMPRESSED, segment_columns
from rankworker.layout import segment_path
from webcore.arrays import Array, Floats, Ints, Mask, Strings, spans
from webcore.cancellation import check_cancelled
from webcore.columns import Columns, write_columns
from webcore.errors import StorageError
from webcore.files import share
from webcore.memory import release_memory
from webcore.settings import ClusterSettings
from webcore.tables import NONE
from webcore.tally import KeyCounts, counts_of, summed

DEFAULT_BUDGET = ClusterSettings().index_memory << 20


@dataclass
class _OldSegment:
    path: Path
    ranks: Ints  # where each of its pages is among the new ranking's; NONE if its text is not
    is_full: bool


class IndexBuild:
    """`pages` come best first. `budget` is the bytes that writing one segment may take."""

    def __init__(
        self,
        pages: Sequence[IndexPage],
        digests: PageDigests,
        previous_folder: Path | None = None,
        budget: int = DEFAULT_BUDGET,
    ) -> None:
        self._pages, self._digests, self._budget = pages, digests, budget
        self._old = list(_old_segments(previous_folder, digests.texts)) if previous_folder else []
        self._gathered: tuple[Ints, Blocks] | None = None  # kept if one batch was all that was read

    def count_blocks(self) -> KeyCounts:
        """How many pages have each block. Only the pages that no old segment has are read."""
        uncounted, tally = np.ones(len(self._pages) + 1, np.bool_), summed([])
        uncounted[NONE] = False
        for old in self._old:
            columns, counted = Columns(old.path), uncounted[old.ranks]
            counts = live_counts(columns["holder_starts"], columns["holders"], counted)
            tally = summed(
                [tally, KeyCounts(columns["block_keys"][counts > 0], counts[counts > 0])]
            )
            uncounted[old.ranks] = False
        unread = np.flatnonzero(uncounted)
        for ranks, blocks in self._batches(unread):
            tally = summed([tally, blocks.counts()])
            self._gathered = (ranks, blocks) if len(ranks) == len(unread) else None
            del blocks
        return tally

    def write(
        self, folder: Path, stop_words: tuple[str, ...] | None, domain_counts: KeyCounts | None
    ) -> "WrittenIndex":
        """A split domain pools its shards' `count_blocks` into `domain_counts`."""
        keys, counts = self.count_blocks()
        if domain_counts is not None:
            counts = counts_of(keys, summed([domain_counts]), counts)
        shared = KeyCounts(keys[counts > 1], counts[counts > 1])
        del keys, counts
        recipe = Strings.of([_recipe(stop_words)])
        kept, unindexed = self._segments_to_keep(shared, recipe[0])
        written = WrittenIndex(folder, [old.ranks for old in kept], shared)
        for number, old in enumerate(kept):
            share(old.path, segment_path(folder, number))
        left = len(unindexed)
        for ranks, blocks in self._batches(unindexed, at_least_one=not kept):
            left -= len(ranks)
            weights = block_weights(blocks.keys, blocks.kinds, blocks.domains, shared)
            pages = [self._pages[rank] for rank in ranks.tolist()]
            inputs: dict[str, Array | Strings] = {
                "recipe": recipe,
                "text_digests": self._digests.texts[ranks],
                "anchor_digests": self._digests.anchors[ranks],
                "is_full": np.array([left > 0]),
            }
            columns = chain(inputs.items(), segment_columns(pages, blocks, weights, stop_words))
            write_columns(segment_path(folder, len(written.ranks)), columns, COMPRESSED)
            written.ranks.append(ranks)
            del blocks, pages, columns
            release_memory(len(ranks))
        return written

    def _segments_to_keep(self, shared: KeyCounts, recipe: str) -> tuple[list[_OldSegment], Ints]:
        """Those with their tombstones set, and the ranks of the pages that they lack."""
        unindexed, usable = np.ones(len(self._pages) + 1, np.bool_), []
        unindexed[NONE] = False
        for old in self._old:
            if (columns := Columns(old.path)).strings("recipe")[0] == recipe:
                live = unindexed[old.ranks] & ~_reweighted(columns, shared)
                live &= (
                    columns["anchor_digests"]
                    == np.append(self._digests.anchors, np.uint64(0))[old.ranks]
                )
                usable.append(_OldSegment(old.path, np.where(live, old.ranks, NONE), old.is_full))
                unindexed[usable[-1].ranks] = False
        sizes = [(int((old.ranks != NONE).sum()), len(old.ranks), old.is_full) for old in usable]
        merged = segments_to_merge(sizes, int(unindexed.sum()))
        for number in merged:
            unindexed[usable[number].ranks] = True
        kept = [old for number, old in enumerate(usable) if number not in merged]
        return kept, np.flatnonzero(unindexed[:NONE])

    def _batches(self, ranks: Ints, at_least_one: bool = False) -> Iterator[tuple[Ints, Blocks]]:
        gathered, self._gathered = self._gathered, None
        if gathered and np.array_equal(gathered[0], ranks):
            yield gathered
            return
        del gathered
        pages, start = map(self._pages.__getitem__, ranks.data), 0
        while start < len(ranks) or at_least_one:
            blocks, at_least_one = gather_blocks(pages, self._budget), False
            start += blocks.pages
            yield ranks[start - blocks.pages : start], blocks
            del blocks


@dataclass
class WrittenIndex:
    """The segments of a new ranking, which still lack the statistics of the whole cluster."""

    folder: Path
    ranks: list[Ints]  # for each segment
    shared_blocks: KeyCounts

    def tally(self) -> KeyCounts:
        return term_tally(self.folder, self.ranks)

    def finish(self, scores: Floats, totals: KeyCounts) -> None:
        UpdateState().write(self.folder)
        write_statistics(self.folder, self.ranks, scores, totals, self.shared_blocks)


def write_empty_index(folder: Path, stop_words: tuple[str, ...] | None) -> None:
    """An index with no ranked page, which updates can fill."""
    written = IndexBuild([], PageDigests.none(0)).write(folder, stop_words, None)
    written.finish(np.zeros(0), written.tally())


def _old_segments(folder: Path, digests: Array) -> Iterator[_OldSegment]:
    """Those that this very code has written, and that are sound."""
    order = digests.argsort()
    ranks = KeyCounts(digests[order], order)
    try:
        count = Statistics(folder).segments
    except StorageError:
        return
    for path in (segment_path(folder, number) for number in range(count)):
        check_cancelled()
        try:
            columns = Columns(path)
            if "recipe" in columns and columns.strings("recipe")[0].startswith(code_digest()):
                columns.verify()
                found = counts_of(columns["text_digests"], ranks, NONE)
                yield _OldSegment(path, found, bool(columns["is_full"][0]))
        except StorageError:  # its pages are indexed again
            continue


def _reweighted(segment: Columns, shared: KeyCounts) -> Mask:
    """The pages that have a block whose weight has changed."""
    starts, holders, domains = segment["holder_starts"], segment["holders"], segment["domains"]
    kinds, keys = segment["block_kinds"], segment["block_keys"]
    weights = block_weights(keys, kinds, domains[holders[starts[:-1]]], shared)
    changed = np.flatnonzero(weights != segment["block_weights"])
    pages = np.zeros(len(domains), np.bool_)
    pages[holders[spans(starts[changed], np.diff(starts)[changed])]] = True
    return pages


def _recipe(stop_words: tuple[str, ...] | None) -> str:
    return code_digest() + hashlib.sha256(msgpack.encode(stop_words)).hexdigest()


@cache
def code_digest() -> str:
    """Of the code that makes a segment, so that an upgrade never reuses an old one."""
    folders = (Path(__file__).parent, Path(webcore.__file__).parent)
    files = sorted(
        f for folder in folders for f in folder.rglob("*") if f.suffix in (".py", ".txt")
    )
    code = [Stemmer.version().encode(), *map(Path.read_bytes, files)]
    return hashlib.sha256(b"".join(code)).hexdigest()
