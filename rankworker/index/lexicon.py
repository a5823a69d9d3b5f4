"""Bulk tokenising for the index writer.

Text is first split into chunks, at spaces and punctuation that no term can cross. Each distinct
chunk is tokenised once, in Python, and NumPy expands the chunk numbers into tokens.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, compress, count, pairwise
from operator import itemgetter, ne
from typing import NamedTuple

import numpy as np

from webcore.arrays import Ints, Strings, spans, starts_of
from webcore.terms.tokeniser import AUXILIARY, chunks, plain_words, read_chunk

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
    """Numbers chunks in the order in which they are first met."""

    def __init__(self, stop: frozenset[str]) -> None:
        self._stop = stop
        self._chunks = defaultdict(count(1).__next__, {_DIVIDER.encode(): _DIVIDER_NUMBER})

    def chunked(self, texts: Sequence[str]) -> Chunked:
        sizes = starts_of(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
        return [
            self._chunk_numbers(texts[first:last])
            for first, last in batches(sizes, _BATCH_CHARACTERS)
        ]

    def dictionary(self, visible: Chunked, unseen: Chunked) -> Dictionary:
        """Numbers the terms of the `visible` texts, and the auxiliary ones of the `unseen`.

        The lexicon is empty afterwards.
        """
        met, table = self._read_chunks()
        terms = table.terms

        def terms_in(chunked: Chunked) -> Ints:
            used = np.zeros(len(table.widths), np.bool_)
            for numbers in chunked:
                used[numbers] = True
            return np.flatnonzero(np.bincount(terms[used.repeat(np.diff(table.starts))]))

        shown, auxiliary = terms_in(visible), terms_in(unseen)
        names = list(map(met.__getitem__, shown.data))
        names += [AUXILIARY + met[n].removeprefix(AUXILIARY) for n in auxiliary.data]
        del met
        vocabulary, places = _sorted_distinct(names)
        as_shown, as_auxiliary = np.full((2, terms.max(initial=0) + 1), -1, np.int32)
        as_shown[shown], as_auxiliary[auxiliary] = places[: len(shown)], places[len(shown) :]
        regular_of = np.full(len(vocabulary), -1, np.int32)
        distinct = auxiliary[as_shown[auxiliary] != as_auxiliary[auxiliary]]
        distinct = distinct[as_shown[distinct] >= 0]
        regular_of[as_auxiliary[distinct]] = as_shown[distinct]
        tables = (table._replace(terms=each[terms]) for each in (as_shown, as_auxiliary))
        return Dictionary(vocabulary, next(tables), next(tables), regular_of)

    def _chunk_numbers(self, texts: Sequence[str]) -> Ints:
        joined = f" {_DIVIDER} ".join([*(text.replace(_DIVIDER, ",") for text in texts), ""])
        pieces = chunks(joined)
        return np.fromiter(map(self._chunks.__getitem__, pieces), np.int32, len(pieces))

    def _read_chunks(self) -> tuple[list[str], ChunkTable]:
        """The distinct terms, and a table that gives each chunk's by their position there."""
        pieces, self._chunks = list(self._chunks), defaultdict()
        words = plain_words(pieces, self._stop)
        is_plain = np.fromiter(map(bool, words), np.bool_, len(words))
        widths, lengths = np.ones((2, len(words)), np.int32)
        others, found = np.flatnonzero(~is_plain), list[tuple[int, str]]()
        for number in others.data:
            widths[number], terms = read_chunk(pieces[number], self._stop)
            lengths[number] = len(terms)
            found += terms
        del pieces
        numbers: dict[str, int] = defaultdict(count().__next__)
        of_plain = is_plain.repeat(lengths)
        numbered, offsets = np.zeros((2, len(of_plain)), np.int32)
        numbered[of_plain] = np.fromiter(map(numbers.__getitem__, filter(None, words)), np.int32)
        numbered[~of_plain] = np.fromiter((numbers[term] for _, term in found), np.int32)
        offsets[~of_plain] = np.fromiter(map(itemgetter(0), found), np.int32)
        return list(numbers), ChunkTable(widths, starts_of(lengths), numbered, offsets)


def _sorted_distinct(names: list[str]) -> tuple[Strings, Ints]:
    """Also the place of each of `names` among them."""
    order = sorted(range(len(names)), key=names.__getitem__)
    ascending = list(map(names.__getitem__, order))
    is_new = np.fromiter(map(ne, ascending, chain([None], ascending)), np.bool_, len(names))
    places = np.empty(len(names), np.int32)
    places[order] = is_new.cumsum() - 1
    return Strings.of(compress(ascending, is_new.data)), places
