"""An open index: its columns, and the look-ups that all requests share."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np

from rankworker.index.blocks import FULL_WEIGHT, TEMPLATE_WEIGHT
from rankworker.index.forms import WordForms, form_columns, page_languages
from rankworker.index.metadata import StoredMetadata
from rankworker.index.postings import FREQUENCIES, TEMPLATE_ONLY
from rankworker.index.statistics import Statistics
from rankworker.index.text_store import TextStore
from rankworker.index.vectors import VECTORS, Vectors
from webcore.arrays import Array, Floats, Ints, Mask
from webcore.columns import Columns
from webcore.files import damaged
from webcore.patterns import HiddenPatterns
from webcore.query.tree import Sites, address_key
from webcore.terms.tokeniser import AUXILIARY

_LAST_CHARACTER = "\U0010ffff"
_SPARSE_INDEX_STEP = 64
_CACHED_WORDS = 10_000
_HIDDEN_LISTS = 4  # remembered, since searchers with different configs may share a worker


class Index:
    """Pages are numbered from the best score down. Opening checks the whole file."""

    def __init__(self, index_path: Path, statistics_path: Path, scores: Floats) -> None:
        columns = Columns(index_path)
        self.scores = scores
        self.vectors_path = index_path.with_name(VECTORS)
        self.urls = columns.strings("urls")
        self.titles = columns.strings("titles")
        self.domains = columns["domains"]
        self.lengths = columns["lengths"]  # in words, with shared blocks discounted
        self.entry_depths = columns["entry_depths"]
        self._by_address = columns["by_address"]
        if len(scores) != len(self.urls):
            raise damaged(index_path, "it belongs to another ranking")

        self.terms = columns.strings("terms")  # sorted
        self.statistics = Statistics(statistics_path, len(self.terms))
        self.posting_starts = columns["posting_starts"]
        self.posting_pages = columns["posting_pages"]
        self.posting_frequencies = columns["posting_frequencies"]
        self.posting_fields = columns["posting_fields"]
        self.position_starts = columns["position_starts"]
        self.positions = columns["positions"]

        self.block_positions = columns["block_positions"]  # where each block begins
        self.block_kinds = columns["block_kinds"]
        self.block_weights = columns["block_weights"]
        self.block_page_starts = columns["holder_starts"]
        self.block_pages = columns["holders"]  # the block postings
        self.page_block_starts = columns["page_block_starts"]
        self.page_blocks = columns["page_blocks"]  # those that a snippet may use
        self.texts = TextStore(columns)

        self._label_keys = columns["label_keys"].data
        self.label_pages = columns["label_pages"]
        self.label_strengths = columns["label_strengths"]

        self.domain_numbers: list[int] = np.flatnonzero(np.bincount(self.domains)).tolist()
        self.all_pages: Ints = np.arange(len(scores), dtype=self.posting_pages.dtype)
        self._term_data, self._term_starts = self.terms.data.data, self.terms.starts.data
        self._sparse_index = [term.encode() for term in self.terms[::_SPARSE_INDEX_STEP]]
        self._visible: dict[tuple[str, ...], Mask | None] = {}

        self.metadata = metadata = StoredMetadata(columns, len(scores))
        self.languages, self.page_languages = page_languages(metadata.tags, metadata.languages)
        self.has_auxiliary_terms = "stem_keys" in columns
        self.forms = WordForms(columns if self.has_auxiliary_terms else self._upgrade(), self.terms)
        self.first_regular_term = self.term_range(AUXILIARY, prefix=True).stop
        self._forms: dict[tuple[str, int], dict[int, str]] = {}

    def _upgrade(self) -> dict[str, Array]:
        """Derives what an index of format 1 does not store."""
        faint = FREQUENCIES * FULL_WEIGHT < TEMPLATE_WEIGHT + 0.5
        flags = (faint * TEMPLATE_ONLY).astype(np.uint16)
        self.posting_fields = self.posting_fields | flags[self.posting_frequencies]
        postings, metadata = (self.posting_starts, self.posting_pages), self.metadata
        return form_columns(self.terms, *postings, metadata.tags, metadata.languages)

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
        first, found = self._place_of(text.encode())
        if prefix:
            return range(first, self._place_of((text + _LAST_CHARACTER).encode())[0])
        return range(first, first + found)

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
        return slice(self.posting_starts.item(terms.start), self.posting_starts.item(terms.stop))

    def labelled(self, key: int) -> slice | None:
        """The rows of the labels that have this key."""
        first = bisect_left(self._label_keys, key)
        if first == len(self._label_keys) or self._label_keys[first] != key:
            return None
        return slice(first, bisect_left(self._label_keys, key + 1, first))

    def page_of(self, url: str) -> int | None:
        place = self._address_place(address_key(url), url)
        found = self._by_address[place : place + 1].tolist()
        return found[0] if found and self.urls[found[0]] == url else None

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

    def _address_place(self, key: str, url: str = "") -> int:
        urls = self.urls
        return bisect_left(
            self._by_address.data,
            (key, url),
            key=lambda page: (address_key(urls[page]), urls[page]),
        )

    def knows_visible(self, hidden: tuple[str, ...]) -> bool:
        return not hidden or hidden in self._visible

    def visible(self, hidden: tuple[str, ...]) -> Mask | None:
        """The pages that no pattern hides, or None for all. Slow when the patterns are new."""
        known = self._visible  # another thread may replace it
        if hidden and hidden not in known:
            patterns = HiddenPatterns(hidden)
            mask = np.array([patterns.match(url) is None for url in self.urls], np.bool_)
            kept = list(known.items())[1 - _HIDDEN_LISTS :]
            known = self._visible = dict([*kept, (hidden, None if mask.all() else mask)])
        return known.get(hidden)

    @cached_property
    def vectors(self) -> Vectors:
        """They are written after the index, and only for search by meaning."""
        return Vectors(self.vectors_path, len(self.scores))

    @cached_property
    def term_letters(self) -> Array:
        """For each term, 32 bits that tell roughly which bytes it has."""
        bits = np.uint32(1) << (self.terms.data & 31)
        bits[self.terms.starts[: self.first_regular_term]] = 0
        letters: Array = np.bitwise_or.reduceat(bits, self.terms.starts[:-1])
        return letters
