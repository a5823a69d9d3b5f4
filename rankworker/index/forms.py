"""The table from a stem to the terms that have it, for each language of a shard's pages."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

import numpy as np

from webcore.arrays import Array, Ints, Strings, starts_of
from webcore.columns import Columns
from webcore.terms.stemming import has_stem, stem, stem_key, stem_keys, stemmer_language, stems
from webcore.terms.tokeniser import AUXILIARY


def page_languages(tags: Sequence[str], numbers: Ints) -> tuple[list[str], Array]:
    """The languages whose stemmers the pages need, and for each page the position of its own."""
    languages = sorted(set(map(stemmer_language, tags or [""])))
    places = [languages.index(stemmer_language(tag)) for tag in tags]
    return languages, np.array(places, np.uint16)[numbers]


def form_columns(
    terms: Strings, posting_starts: Ints, posting_pages: Ints, tags: Sequence[str], numbers: Ints
) -> dict[str, Array]:
    """Rows of stem key and term, in order. A term is stemmed in the languages of its pages."""
    words = [term.removeprefix(AUXILIARY) for term in terms]
    stemmable = np.fromiter(map(bool, map(has_stem, words)), np.bool_, len(words))
    languages, of_pages = page_languages(tags, numbers)
    rows = [np.zeros(0, np.uint64)]
    for number, language in enumerate(languages):
        starts = posting_starts
        if len(languages) > 1:
            starts = starts_of((of_pages == number)[posting_pages])[posting_starts]
        used = np.flatnonzero(stemmable & (np.diff(starts) > 0))
        keys = stem_keys(stems(map(words.__getitem__, used.tolist()), language), language)
        rows.append(keys.astype(np.uint64) << 32 | used.astype(np.uint64))
    table = np.sort(np.concatenate(rows))
    return {"stem_keys": (table >> 32).astype(np.uint32), "stem_terms": table.astype(np.uint32)}


class WordForms:
    def __init__(self, columns: Columns | Mapping[str, Array], terms: Strings) -> None:
        self.keys = columns["stem_keys"]
        self._keys, self._numbers, self._terms = self.keys.data, columns["stem_terms"].data, terms

    def of(self, word: str, language: str) -> dict[int, str]:
        """The terms that have the word's stem, by number."""
        stemmed = stem(word, language)
        key = stem_key(stemmed, language)
        first = bisect_left(self._keys, key)
        rows = self._numbers[first : bisect_left(self._keys, key + 1, first)]
        found = {number: self._terms[number].removeprefix(AUXILIARY) for number in rows}
        return {number: form for number, form in found.items() if stem(form, language) == stemmed}
