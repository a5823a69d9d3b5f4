"""Tokenising much text quickly: each distinct chunk is read once, and NumPy does the rest."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, islice, pairwise
from typing import NamedTuple

import numpy as np

from webcore.arrays import Ints, spans, starts_of
from webcore.terms.tokeniser import chunks, read_chunk

_BATCH_CHARACTERS = 1 << 20
_DIVIDER = "\0"  # the chunk between two texts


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


class Lexicon:
    """Numbers terms in the order in which they are first met."""

    def __init__(self, stop: frozenset[str]) -> None:
        self.terms: dict[str, int] = defaultdict(count().__next__)
        self._stop = stop
        self._chunks: dict[bytes, int] = defaultdict(count().__next__)
        self._divider = self._chunks[_DIVIDER.encode()]
        # By chunk: its number of words, and where its terms and their offsets are.
        self._widths, self._starts = array("i"), array("q", [0])
        self._terms, self._offsets = array("i"), array("i")

    def read(self, texts: list[str]) -> Tokens:
        """Empties `texts`, to have their memory for the tokens."""
        sizes = starts_of(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
        cut = [self._cut(texts[first:last]) for first, last in batches(sizes, _BATCH_CHARACTERS)]
        texts.clear()
        self._read_new_chunks()
        widths, starts = np.array(self._widths), np.array(self._starts)
        known_terms, offsets, lengths = (
            np.array(self._terms),
            np.array(self._offsets),
            np.diff(starts),
        )
        total = sum(int(lengths[numbers].sum()) for numbers in cut)
        terms, positions = np.empty(total, np.int32), np.empty(total, np.int32)
        term_ends, word_ends = [np.zeros(1, np.int64)], [np.zeros(1, np.int64)]
        while cut:
            numbers = cut.pop(0)
            counts = lengths[numbers]
            first_terms = starts_of(counts) + term_ends[-1][-1]
            first_words = starts_of(widths[numbers]) + word_ends[-1][-1]
            rows, filled = spans(starts[numbers], counts), slice(first_terms[0], first_terms[-1])
            terms[filled] = known_terms[rows]
            positions[filled] = np.repeat(first_words[:-1], counts) + offsets[rows]
            dividers = np.flatnonzero(numbers == self._divider)
            term_ends.append(first_terms[dividers])
            word_ends.append(first_words[dividers])
        return Tokens(terms, positions, np.concatenate(term_ends), np.concatenate(word_ends))

    def _cut(self, texts: Sequence[str]) -> Ints:
        joined = f" {_DIVIDER} ".join([*(text.replace(_DIVIDER, ",") for text in texts), ""])
        pieces = chunks(joined)
        return np.fromiter(map(self._chunks.__getitem__, pieces), np.int32, len(pieces))

    def _read_new_chunks(self) -> None:
        stop, numbers, terms, offsets = self._stop, self.terms, self._terms, self._offsets
        for chunk in islice(self._chunks, len(self._widths), None):
            width, found = read_chunk(chunk, stop)
            for offset, term in found:
                terms.append(numbers[term])
                offsets.append(offset)
            self._widths.append(width)
            self._starts.append(len(terms))
