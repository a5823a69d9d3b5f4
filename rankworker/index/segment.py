"""An open segment: its columns, and the look-ups that all requests share."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from rankworker.index.blocks import FULL_WEIGHT, TEMPLATE_WEIGHT
from rankworker.index.forms import WordForms, form_columns, page_languages
from rankworker.index.metadata import StoredMetadata
from rankworker.index.postings import FREQUENCIES, TEMPLATE_ONLY
from rankworker.index.statistics import SegmentStatistics
from rankworker.index.text_store import TextStore
from rankworker.index.vectors import StoredPassage, Vectors, vectors_path
from webcore.arrays import Array, Floats, Ints, Mask, Strings, starts_of
from webcore.columns import Columns
from webcore.files import damaged
from webcore.patterns import HiddenPatterns, Removed, spelling_key
from webcore.query.tree import Sites, address_key
from webcore.terms.tokeniser import AUXILIARY

_LAST_CHARACTER = "\U0010ffff"
_SPARSE_INDEX_STEP = 64
_CACHED_WORDS = 10_000
_CACHED_TERMS = 1000  # one search looks a term up several times
_HIDDEN_LISTS = 4  # remembered, since searchers with different configs may share a worker
_CHECKED_WHOLE = 1 << 20  # bytes; a larger file is checked part by part, as it is used


def _column(name: str) -> "cached_property[Array]":
    return cached_property(lambda segment: segment.columns[name])


class Segment:
    """One file of an index, with what the snapshot stores beside it."""

    domains = _column("domains")
    lengths = _column("lengths")  # in words, with shared blocks discounted
    entry_depths = _column("entry_depths")
    _by_address = _column("by_address")
    posting_starts = _column("posting_starts")
    position_starts = _column("position_starts")
    block_positions = _column("block_positions")  # where each block begins
    block_kinds = _column("block_kinds")
    block_weights = _column("block_weights")
    block_page_starts = _column("holder_starts")
    block_pages = _column("holders")  # the block postings
    page_block_starts = _column("page_block_starts")
    page_blocks = _column("page_blocks")  # those that a snippet may use
    _label_keys = _column("label_keys")
    label_pages = _column("label_pages")
    label_strengths = _column("label_strengths")

    def __init__(self, number: int, columns: Columns, statistics: SegmentStatistics) -> None:
        if columns.size <= _CHECKED_WHOLE:
            columns.verify()
        self.number, self.columns, self.statistics = number, columns, statistics
        self.scores, self.ranks = statistics.scores, statistics.ranks
        self.terms = columns.strings("terms")  # sorted
        if (len(self.scores), len(statistics.pages_with)) != (len(self.domains), len(self.terms)):
            raise damaged(columns.path, "it belongs to another ranking")

        self.posting_pages, pages = columns.chunked("posting_pages")
        self.posting_frequencies, frequencies = columns.chunked("posting_frequencies")
        self.posting_fields, fields = columns.chunked("posting_fields")
        self._posting_checks = pages + frequencies + fields
        self._positions, self._position_checks = columns.chunked("positions")

        self.domain_numbers: list[int] = np.flatnonzero(np.bincount(self.domains)).tolist()
        self.all_pages: Ints = np.arange(len(self.scores), dtype=self.posting_pages.dtype)
        self._term_data, self._term_starts = self.terms.data.data, self.terms.starts.data
        self._sparse_index = [term.encode() for term in self.terms[::_SPARSE_INDEX_STEP]]
        self.first_regular_term = self.term_range(AUXILIARY, prefix=True).stop

        self.metadata = metadata = StoredMetadata(columns, len(self.scores))
        self.languages, self.page_languages = page_languages(metadata.tags, metadata.languages)
        self.has_auxiliary_terms = "stem_keys" in columns
        if not self.has_auxiliary_terms:
            self._mark_template_postings()
        self._forms: dict[tuple[str, int], dict[int, str]] = {}
        self._terms_met: dict[str, range] = {}
        self._vectors: Vectors | None = None

        self.live: Mask = self.ranks >= 0  # the pages that have no tombstone
        self.is_in_rank_order = bool((np.diff(self.ranks[self.live]) > 0).all())
        self._unhidden: dict[tuple[str, ...], Mask | None] = {}
        self.exclude((), Removed())

    def clone(self) -> Self:
        """Shares what has been read and checked of the file, but has tombstones of its own."""
        other = copy(self)
        other.columns = Columns(self.columns.path)  # what only it inflates is freed with it
        vars(other).pop("texts", None)  # it is not thread-safe
        other.exclude((), Removed())
        return other

    @cached_property
    def urls(self) -> Strings:
        return self.columns.strings("urls")

    @cached_property
    def titles(self) -> Strings:
        return self.columns.strings("titles")

    @cached_property
    def texts(self) -> TextStore:
        return TextStore(self.columns)

    # Format 1 stores none of the next three.

    @cached_property
    def url_keys(self) -> Array:
        if "url_keys" in self.columns:
            return self.columns["url_keys"]
        return np.fromiter(map(spelling_key, self.urls), np.uint64)

    @cached_property
    def forms(self) -> WordForms:
        if self.has_auxiliary_terms:
            return WordForms(self.columns, self.terms)
        postings, metadata = (self.posting_starts, self.posting_pages), self.metadata
        columns = form_columns(self.terms, *postings, metadata.tags, metadata.languages)
        return WordForms(columns, self.terms)

    def _mark_template_postings(self) -> None:
        faint = FREQUENCIES * FULL_WEIGHT < TEMPLATE_WEIGHT + 0.5
        flags = (faint * TEMPLATE_ONLY).astype(np.uint16)
        self.posting_fields = self.posting_fields | flags[self.posting_frequencies]

    def forms_of(self, word: str, language: int) -> dict[int, str]:
        """The terms that spell `word` or, in that one of `languages`, have its stem."""
        if (found := self._forms.get((word, language))) is None:
            literal = (*self.term_range(word), *self.term_range(AUXILIARY + word))
            found = self.forms.of(word, self.languages[language]) | dict.fromkeys(literal, word)
            if len(self._forms) >= _CACHED_WORDS:
                self._forms = {}
            self._forms[word, language] = found
        return found

    def term_range(self, text: str, prefix: bool = False) -> range:
        """The number of the term `text`, or those of all terms that begin with it."""
        if prefix:
            first = self._place_of(text.encode())[0]
            return range(first, self._place_of((text + _LAST_CHARACTER).encode())[0])
        if (terms := self._terms_met.get(text)) is None:
            if len(self._terms_met) >= _CACHED_TERMS:
                self._terms_met = {}
            first, found = self._place_of(text.encode())
            terms = self._terms_met[text] = range(first, first + found)
        return terms

    def _place_of(self, text: bytes) -> tuple[int, bool]:
        """Where `text` belongs among the terms, and whether it is there. UTF-8 keeps the order."""
        data, starts, size = self._term_data, self._term_starts, len(self._term_starts) - 1
        end = bisect_left(self._sparse_index, text) * _SPARSE_INDEX_STEP
        low, high = max(end - _SPARSE_INDEX_STEP, 0), min(end, size)
        while low < high:
            middle = (low + high) >> 1
            if data[starts[middle] : starts[middle + 1]].tobytes() < text:
                low = middle + 1
            else:
                high = middle
        return low, low < size and data[starts[low] : starts[low + 1]] == text

    def postings_of(self, terms: range) -> slice:
        """The rows that may be read of the three posting columns."""
        start, stop = self.posting_starts.item(terms.start), self.posting_starts.item(terms.stop)
        for column in self._posting_checks:
            column.check(start, stop)
        return slice(start, stop)

    def positions_of(self, terms: range) -> Array:
        start, stop = self.position_starts.item(terms.start), self.position_starts.item(terms.stop)
        for column in self._position_checks:
            column.check(start, stop)
        return self._positions[start:stop]

    def labelled(self, key: int) -> slice | None:
        """The rows of the labels that have this key."""
        keys = self._label_keys.data
        first = bisect_left(keys, key)
        if first == len(keys) or keys[first] != key:
            return None
        return slice(first, bisect_left(keys, key + 1, first))

    def page_of(self, url: str, among: Mask | None = None) -> int | None:
        """The page that has this very URL; by default, among the live ones."""
        live = self.live if among is None else among
        alike = np.flatnonzero(self.url_keys == spelling_key(url)).tolist()
        return next((page for page in alike if live[page] and self.urls[page] == url), None)

    def in_domains(self, domains: Iterable[int]) -> Mask:
        wanted = np.zeros(max(self.domain_numbers, default=0) + 1, np.bool_)
        wanted[[domain for domain in domains if domain < len(wanted)]] = True
        return wanted[self.domains]

    def in_sites(self, sites: Sites) -> Mask:
        mask = self.in_domains(sites.domains)
        for key in sites.addresses:
            held = slice(self._address_place(key), self._address_place(key + _LAST_CHARACTER))
            mask[self._by_address[held]] = True
        return mask

    def _address_place(self, key: str) -> int:
        urls = self.urls
        return bisect_left(self._by_address.data, key, key=lambda page: address_key(urls[page]))

    def exclude(self, replaced: Sequence[int], removed: Removed) -> None:
        """Sets the tombstones of the pages `replaced` since the ranking, and the removed pages."""
        live = self.ranks >= 0
        live[np.asarray(replaced, np.intp)] = False
        shown = live
        if removed:
            shown = live & ~np.isin(self.url_keys, np.fromiter(removed.keys, np.uint64))
        self.live, self._shown = live, shown
        self._visible: dict[tuple[str, ...], Mask | None] = {}
        self._holders: tuple[Mask | None, Ints] | None = None

    def knows_visible(self, hidden: tuple[str, ...]) -> bool:
        return not hidden or hidden in self._unhidden

    def visible(self, hidden: tuple[str, ...]) -> Mask | None:
        """The pages that answers may show, or None for all. Slow when the patterns are new."""
        known = self._visible  # another thread may replace it
        if hidden not in known:
            if len(known) > _HIDDEN_LISTS:
                known.clear()
            unhidden = self._not_matching(hidden)
            mask = self._shown if unhidden is None else self._shown & unhidden
            known[hidden] = visible = None if mask.all() else mask
            return visible
        return known[hidden]

    def _not_matching(self, hidden: tuple[str, ...]) -> Mask | None:
        known = self._unhidden
        if hidden and hidden not in known:
            patterns = HiddenPatterns(hidden)
            mask = np.array([patterns.match(url) is None for url in self.urls], np.bool_)
            known = self._unhidden = dict(
                [*list(known.items())[1 - _HIDDEN_LISTS :], (hidden, mask)]
            )
        return known.get(hidden)

    def visible_holders(self, hidden: tuple[str, ...]) -> Ints:
        """For each block, how many visible pages have it."""
        visible, starts = self.visible(hidden), self.block_page_starts
        if self._holders is None or self._holders[0] is not visible:
            if visible is not None:
                starts = starts_of(visible[self.block_pages])[starts]
            self._holders = visible, np.diff(starts)
        return self._holders[1]

    def vectors(self) -> Vectors | None:
        """They are written after the segment, and only for search by meaning."""
        if self._vectors is None and (path := vectors_path(self.columns.path)).exists():
            self._vectors = Vectors(path, len(self.scores))
        return self._vectors

    def similarities(self, vector: bytes, baseline: float) -> Floats:
        vectors = self.vectors()
        return vectors.similarities(vector, baseline) if vectors else np.zeros(len(self.scores))

    def nearest(self, page: int, vector: bytes) -> StoredPassage:
        vectors = self.vectors()
        return vectors.nearest(page, vector) if vectors else StoredPassage(0, b"")

    @cached_property
    def term_letters(self) -> Array:
        """For each term, 32 bits that tell roughly which bytes it has."""
        bits = np.uint32(1) << (self.terms.data & 31)
        bits[self.terms.starts[: self.first_regular_term]] = 0
        letters: Array = np.bitwise_or.reduceat(bits, self.terms.starts[:-1])
        return letters
