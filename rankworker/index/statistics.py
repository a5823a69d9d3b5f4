"""Cluster-wide term statistics, stored with each shard so that sharding changes no score."""

from itertools import chain
from pathlib import Path

import numpy as np

from webcore.arrays import Array
from webcore.columns import Columns, write_columns
from webcore.files import damaged
from webcore.query.term_filter import BITS_PER_TERM, PROBE_SHIFTS
from webcore.query.tree import idf
from webcore.tally import KeyCounts
from webcore.terms.tokeniser import term_key

_TOTALS = ("PAGES", "WORDS")  # no regular term has capitals


def index_tally(path: Path) -> KeyCounts:
    """The number of pages that have each term; then the numbers of pages and of words."""
    columns = Columns(path)
    keys = np.fromiter(map(term_key, chain(columns.strings("terms"), _TOTALS)), np.uint64)
    totals = [len(columns["lengths"]), int(columns["lengths"].sum())]
    return KeyCounts(keys, np.append(np.diff(columns["posting_starts"]), totals).astype(np.int64))


def write_statistics(path: Path, totals: KeyCounts) -> None:
    """Store an `index_tally` after pooling, which must leave its keys in their order."""
    terms = slice(-len(_TOTALS))
    columns = {
        "pages_with": totals.counts[terms].astype(np.uint32),
        "totals": totals.counts[terms.stop :],
        "filter": bloom_filter(totals.keys[terms]),
    }
    write_columns(path, columns)


def bloom_filter(keys: Array) -> Array:
    bits = np.zeros((len(keys) * BITS_PER_TERM // 8 + 1) * 8, np.bool_)
    for shift in PROBE_SHIFTS:
        bits[(keys >> shift) % len(bits)] = True
    return np.packbits(bits, bitorder="little")


class Statistics:
    def __init__(self, path: Path, terms: int) -> None:
        columns = Columns(path)
        self.pages_with = columns["pages_with"].data  # by term
        if len(self.pages_with) != terms:
            raise damaged(path, "it belongs to another index")
        self.term_filter = columns["filter"]
        self.pages: int = int(columns["totals"][0])
        self.mean_length: float = max(int(columns["totals"][1]) / max(self.pages, 1), 1.0)

    def idf(self, term: int) -> float:
        return idf(self.pages_with[term], self.pages)
