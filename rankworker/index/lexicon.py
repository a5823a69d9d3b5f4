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
from webcore.terms.tokeniser import AUXILIARY, chunks, read_chunk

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


class Dictionary(NamedTuple):
    """The sorted terms, and the tables that number tokens by them."""

    terms: Strings
    visible: ChunkTable
    unseen: ChunkTable  # for descriptions, URLs and anchors; gives auxiliary terms only
    regular_of: Ints  # for an auxiliary term, the same word as a regular term, or -1


def concatenated(first: Tokens, second: Tokens) -> Tokens:
    if len(second.starts) == 1:
        return first
    words = first.word_starts[-1]
    return Tokens(
        np.concatenate([first.terms, second.terms]),
        np.concatenate([first.positions, second.positions + np.int32(words)]),
        np.concatenate([first.starts, second.starts[1:] + first.starts[-1]]),
        np.concatenate([first.word_starts, second.word_starts[1:] + words]),
    )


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

    def dictionary(self, visible: Chunked, unseen: Chunked) -> Dictionary:
        """Numbers the terms of the `visible` texts, and the auxiliary ones of the `unseen`."""
        self._read_new_chunks()
        met = list(self._numbers)
        starts, terms = np.array(self._starts), np.array(self._terms)

        def terms_in(chunked: Chunked) -> Ints:
            used = np.zeros(len(self._widths), np.bool_)
            for numbers in chunked:
                used[numbers] = True
            return np.flatnonzero(np.bincount(terms[used.repeat(np.diff(starts))]))

        shown, auxiliary = terms_in(visible), terms_in(unseen)
        shown_names = [met[n] for n in shown.tolist()]
        auxiliary_names = [AUXILIARY + met[n].removeprefix(AUXILIARY) for n in auxiliary.tolist()]
        vocabulary = sorted({*shown_names, *auxiliary_names})
        place_of = dict(zip(vocabulary, count())).__getitem__
        as_shown, as_auxiliary = np.full((2, len(met)), -1, np.int32)
        as_shown[shown] = np.fromiter(map(place_of, shown_names), np.int32, len(shown))
        as_auxiliary[auxiliary] = np.fromiter(
            map(place_of, auxiliary_names), np.int32, len(auxiliary)
        )
        regular_of = np.full(len(vocabulary), -1, np.int32)
        distinct = auxiliary[as_shown[auxiliary] != as_auxiliary[auxiliary]]
        distinct = distinct[as_shown[distinct] >= 0]
        regular_of[as_auxiliary[distinct]] = as_shown[distinct]
        table = ChunkTable(np.array(self._widths), starts, as_shown[terms], np.array(self._offsets))
        return Dictionary(
            Strings.of(vocabulary), table, table._replace(terms=as_auxiliary[terms]), regular_of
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
