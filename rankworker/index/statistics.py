"""The file that a ranking stores beside a shard's segments: scores, tombstones and statistics.

Term statistics are those of the whole cluster, so that neither shards nor segments change a score.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from rankworker.layout import STATISTICS, segment_path
from webcore.arrays import Array, Floats, Ints, Mask, starts_of
from webcore.columns import Columns, write_columns
from webcore.query.term_filter import BITS_PER_TERM, PROBE_SHIFTS
from webcore.query.tree import idf
from webcore.tables import NONE, GraphTable
from webcore.tally import KeyCounts, counts_of, summed
from webcore.terms.stemming import filter_keys
from webcore.terms.tokeniser import term_key

_TOTALS = np.array([term_key("PAGES"), term_key("WORDS")], np.uint64)  # no term has capitals
_BATCH_ROWS = 1 << 20


class SegmentStatistics(NamedTuple):
    scores: Floats
    ranks: Ints  # of each page, in an order by score and URL; NONE is a tombstone
    pages_with: memoryview  # by term
    pages: int  # in the cluster
    mean_length: float

    def idf(self, term: int) -> float:
        return idf(self.pages_with[term], self.pages)


def term_keys(terms: Iterable[str]) -> Array:
    """Each one's `term_key`."""
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, terms)), np.uint64)


def live_counts(starts: Ints, pages: Ints, live: Mask) -> Ints:
    """For each list of a ragged array of pages, how many of them are `live`."""
    counts = np.diff(starts).astype(np.int64)
    if not live.all():
        for first in range(0, len(pages), _BATCH_ROWS):
            dead = np.flatnonzero(~live[pages[first : first + _BATCH_ROWS]]) + first
            np.subtract.at(counts, starts.searchsorted(dead.astype(starts.dtype), "right") - 1, 1)
    return counts


def term_tally(folder: Path, ranks: Sequence[Ints]) -> KeyCounts:
    """The number of live pages that have each term; then the numbers of pages and of words."""
    terms, totals = summed([]), np.zeros(2, np.int64)
    for number, live in enumerate(each != NONE for each in ranks):
        columns = Columns(segment_path(folder, number))
        starts = columns["posting_starts"]
        counts = (
            np.diff(starts) if live.all() else live_counts(starts, columns["posting_pages"], live)
        )
        terms = summed([terms, KeyCounts(columns["term_keys"], counts)])
        totals += int(live.sum()), int(columns["lengths"][live].sum())
    return KeyCounts(np.append(terms.keys, _TOTALS), np.append(terms.counts, totals))


def write_statistics(
    folder: Path, ranks: Sequence[Ints], scores: Floats, totals: KeyCounts, shared: KeyCounts
) -> None:
    """`scores` are by rank. `totals` is a `term_tally` after pooling, which keeps its order."""
    terms = KeyCounts(*(column[: -len(_TOTALS)] for column in totals))
    pages_with, stems = [], []
    for number in range(len(ranks)):
        columns = Columns(segment_path(folder, number))
        pages_with.append(counts_of(columns["term_keys"], terms, 0).astype(np.uint32))
        stems.append(columns["stem_keys"].copy())
    all_ranks = np.concatenate(ranks).astype(np.int32)
    stored = {
        "page_starts": starts_of([*map(len, ranks)]),
        "ranks": all_ranks,
        "scores": np.append(scores, 0.0)[all_ranks],
        "term_starts": starts_of([*map(len, pages_with)]),
        "pages_with": np.concatenate(pages_with),
        "totals": totals.counts[-len(_TOTALS) :],
        "filter": bloom_filter(terms.keys),
        "stem_filter": stem_filter(stems),
        "shared_keys": shared.keys,
        "shared_counts": shared.counts.astype(np.uint32),
    }
    write_columns(folder / STATISTICS, stored)


def bloom_filter(keys: Array) -> Array:
    bits = np.zeros((len(keys) * BITS_PER_TERM // 8 + 1) * 8, np.bool_)
    for shift in PROBE_SHIFTS:
        bits[(keys >> shift) % len(bits)] = True
    return np.packbits(bits, bitorder="little")


def stem_filter(keys: Sequence[Array]) -> Array:
    ascending = np.sort(np.concatenate(keys))
    return bloom_filter(filter_keys(ascending[np.diff(ascending, prepend=-1) > 0]))


class Statistics:
    """In format 1 there is one segment, whose pages are in the order of the graph's scores."""

    def __init__(self, folder: Path) -> None:
        self.columns = columns = Columns(folder / STATISTICS)
        self.is_format_1 = "ranks" not in columns
        self.segments = 1 if self.is_format_1 else len(columns["page_starts"]) - 1
        self.pages = int(columns["totals"][0])
        self.mean_length = max(int(columns["totals"][1]) / max(self.pages, 1), 1.0)

    def of_segment(self, number: int) -> SegmentStatistics:
        columns = self.columns
        if self.is_format_1:
            graph = GraphTable.open(columns.path.parent)
            scores, pages_with = graph.score[graph.searchable], columns["pages_with"]
            ranks = np.arange(len(scores), dtype=np.int32)
        else:
            pages = slice(*columns["page_starts"][number : number + 2])
            scores, ranks = columns["scores"][pages], columns["ranks"][pages]
            pages_with = columns["pages_with"][slice(*columns["term_starts"][number : number + 2])]
        return SegmentStatistics(scores, ranks, pages_with.data, self.pages, self.mean_length)

    def shared_blocks(self) -> KeyCounts:
        return KeyCounts(self.columns["shared_keys"], self.columns["shared_counts"])
