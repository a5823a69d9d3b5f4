"""Bulk tokenising for the index writer.

Text is first split into chunks, at spaces and punctuation that no term can cross. Each distinct
chunk is tokenised once, in Python, and NumPy expands the chunk numbers into tokens.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, islice, pairwise
from typing import NamedTuple

import numpy as np

from webcore.arrays import Ints, Strings, spans, starts_of
from webcore.terms.tokeniser import chunks, read_chunk

_BATCH_CHARACTERS = 1 << 20
_DIVIDER, _DIVIDER_NUMBER = "\0", 0  # the chunk between two texts

Chunked = list[Ints]  # texts as the numbers of their chunks, in batches


class Tokens(NamedTuple):
    """The terms of many texts. Positions count words, through all the texts."""

    terms: Ints
    positions: Ints
    starts: Ints  # of each text, in `terms`
    word_starts: Ints  # the position at which each text begins


def batches(starts: Ints, size: int) -> Iterator[tuple[int, int]]:
    """Cut the runs of a ragged array into ranges of about `size` elements."""
    cuts = np.searchsorted(starts, np.arange(size, starts[-1], size)).tolist()
    return pairwise(sorted({0, *cuts, len(starts) - 1}))


class ChunkTable(NamedTuple):
    """By chunk: its number of words, and where its terms and their offsets are."""

    widths: Ints
    starts: Ints
    terms: Ints
    offsets: Ints

    def tokens(self, chunked: Chunked) -> Tokens:
        """Expands chunk numbers into tokens. Empties `chunked`, to save memory."""
        lengths = np.diff(self.starts)
        total = sum(int(lengths[numbers].sum()) for numbers in chunked)
        terms, positions = np.empty(total, np.int32), np.empty(total, np.int32)
        term_ends, word_ends = [np.zeros(1, np.int64)], [np.zeros(1, np.int64)]
        while chunked:
            numbers = chunked.pop(0)
            counts = lengths[numbers]
            first_terms = starts_of(counts) + term_ends[-1][-1]
            first_words = starts_of(self.widths[numbers]) + word_ends[-1][-1]
            rows = spans(self.starts[numbers], counts)
            filled = slice(first_terms[0], first_terms[-1])
            terms[filled] = self.terms[rows]
            positions[filled] = np.repeat(first_words[:-1], counts) + self.offsets[rows]
            dividers = np.flatnonzero(numbers == _DIVIDER_NUMBER)
            term_ends.append(first_terms[dividers])
            word_ends.append(first_words[dividers])
        return Tokens(terms, positions, np.concatenate(term_ends), np.concatenate(word_ends))


class Lexicon:
    """Numbers chunks and terms in the order in which they are first met."""

    def __init__(self, stop: frozenset[str]) -> None:
        self._numbers: dict[str, int] = defaultdict(count().__next__)
        self._stop = stop
        self._chunks = defaultdict(count(1).__next__, {_DIVIDER.encode(): _DIVIDER_NUMBER})
        self._widths, self._starts = array("i"), array("q", [0])
        self._terms, self._offsets = array("i"), array("i")

    def chunked(self, texts: Sequence[str]) -> Chunked:
        sizes = starts_of(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
        return [
            self._chunk_numbers(texts[first:last])
            for first, last in batches(sizes, _BATCH_CHARACTERS)
        ]

    def vocabulary(self) -> Strings:
        """The terms of all texts so far, sorted."""
        self._read_new_chunks()
        return Strings.of(sorted(self._numbers))

    def table(self, vocabulary: Strings) -> ChunkTable:
        """With terms numbered by their place in `vocabulary`, or -1."""
        self._read_new_chunks()
        places = np.full(len(self._numbers), -1, np.int32)
        first_met = np.fromiter(
            map(self._numbers.__getitem__, vocabulary), np.int32, len(vocabulary)
        )
        places[first_met] = np.arange(len(vocabulary))
        terms = places[np.asarray(self._terms)]
        return ChunkTable(
            np.array(self._widths), np.array(self._starts), terms, np.array(self._offsets)
        )

    def _chunk_numbers(self, texts: Sequence[str]) -> Ints:
        joined = f" {_DIVIDER} ".join([*(text.replace(_DIVIDER, ",") for text in texts), ""])
        pieces = chunks(joined)
        return np.fromiter(map(self._chunks.__getitem__, pieces), np.int32, len(pieces))

    def _read_new_chunks(self) -> None:
        stop, numbers, terms, offsets = self._stop, self._numbers, self._terms, self._offsets
        for chunk in islice(self._chunks, len(self._widths), None):
            width, found = read_chunk(chunk, stop)
            for offset, term in found:
                terms.append(numbers[term])
                offsets.append(offset)
            self._widths.append(width)
            self._starts.append(len(terms))
