"""The forgiving match on one segment: which of a query's words each page has, and its BM25F score.

A page has a word if its own text, a description, its URL or the text of a link to it has any
variant of the word. Another form counts only on a page in whose language it has the same stem.
"""

from typing import NamedTuple

import numpy as np

from rankworker.index import postings, relevance
from rankworker.index.blocks import BODY, DESCRIPTION, HEADING, TEMPLATE_WEIGHT, TITLE
from rankworker.index.matching import Matcher
from rankworker.index.segment import Segment
from webcore.arrays import Array, Floats, Ints, Mask
from webcore.query.tree import Lookup, Phrase, Query, Role, Word, coverage

# One word is a name to look up, and is scored as by the exact match. The more words there are, the
# more it counts to have many of them: BM25's k1 falls towards this, and the field weights with it.
LEAST_K1 = 0.9
B = 0.5
OTHER_FORM = 0.7  # what an occurrence of another form counts for
PAIR_SHARE = 0.15  # of the two words' mean weight, when they stand side by side
# A page whose `name` part is this share of the words' weight means just what was typed.
FULLY_NAMED = 0.25

# The URL and anchor bits of a template's posting are those of an auxiliary posting over again.
_FIELD_FREQUENCIES = relevance.FIELD_FREQUENCIES.copy()
_FIELD_FREQUENCIES[postings.TEMPLATE_ONLY :] = 0
_KIND_FIELDS = np.zeros(DESCRIPTION + 1, np.uint16)
_KIND_FIELDS[[BODY, HEADING, TITLE]] = 0, 1 << postings.HEADINGS_SHIFT, postings.IN_TITLE


class _Postings(NamedTuple):
    """Parallel columns. A page may stand several times."""

    pages: Ints
    fields: Array
    frequencies: Array  # in the body: steps of `postings.FREQUENCIES`
    boost: float


def _postings(matcher: Matcher, phrase: Phrase) -> list[_Postings]:
    segment, found = matcher.segment, []
    for language in matcher.languages_of(phrase):
        if len(phrase.terms) > 1 or phrase.lookup == Lookup.TERM:
            lists = _phrase_postings(matcher, phrase, language or 0)
        else:
            lists = _term_postings(matcher, phrase, language or 0)
        if language is not None:
            lists = [
                _select(each, segment.page_languages[each.pages] == language) for each in lists
            ]
        found += lists
    return found


def _term_postings(matcher: Matcher, phrase: Phrase, language: int) -> list[_Postings]:
    segment, (word,) = matcher.segment, phrase.terms
    if phrase.lookup == Lookup.FORMS:
        forms = segment.forms_of(word, language).items()
        boosts = {range(n, n + 1): 1.0 if form == word else OTHER_FORM for n, form in forms}
    else:
        boosts = dict.fromkeys(matcher.alternatives(phrase, language)[0], 1.0)
    columns = segment.posting_pages, segment.posting_fields, segment.posting_frequencies
    return [
        _Postings(columns[0][rows], columns[1][rows], columns[2][rows], boost)
        for terms, boost in boosts.items()
        if (rows := segment.postings_of(terms)).stop > rows.start
    ]


def _phrase_postings(matcher: Matcher, phrase: Phrase, language: int) -> list[_Postings]:
    segment, positions = matcher.segment, matcher.occurrences(phrase, language)
    if not len(positions):
        return []
    blocks, times = np.unique(matcher.blocks_at(positions), return_counts=True)
    kinds, weights = segment.block_kinds[blocks], segment.block_weights[blocks]
    if phrase.lookup == Lookup.TERM:  # a quotation is of text that is shown
        shown = kinds != DESCRIPTION
        blocks, times, kinds, weights = blocks[shown], times[shown], kinds[shown], weights[shown]
    fields = np.where(weights > TEMPLATE_WEIGHT, _KIND_FIELDS[kinds], postings.TEMPLATE_ONLY)
    pages, counts = matcher.block_postings(blocks)
    steps = postings.frequency_steps(weights * times)
    return [_Postings(pages, fields.repeat(counts), steps.repeat(counts), 1.0)]


def _select(rows: _Postings, kept: Mask) -> _Postings:
    return _Postings(rows.pages[kept], rows.fields[kept], rows.frequencies[kept], rows.boost)


def _joined(lists: list[Array]) -> Array:
    return lists[0] if len(lists) == 1 else np.concatenate(lists)


def count_pages(segment: Segment, phrase: Phrase, hidden: tuple[str, ...]) -> tuple[int, int]:
    """How many visible pages have the phrase outside their template, and how many at all."""
    if not (lists := _postings(Matcher(segment), phrase)):
        return 0, 0
    pages, fields = (
        _joined([rows.pages for rows in lists]),
        _joined([rows.fields for rows in lists]),
    )
    own, anywhere = np.zeros((2, len(segment.all_pages)), np.bool_)
    anywhere.put(pages, True)
    own.put(pages.compress(fields < postings.TEMPLATE_ONLY), True)
    if (visible := segment.visible(hidden)) is not None:
        own, anywhere = own & visible, anywhere & visible
    return int(np.count_nonzero(own)), int(np.count_nonzero(anywhere))


class ForgivingMatch:
    def __init__(self, matcher: Matcher, query: Query, hidden: tuple[str, ...]) -> None:
        self._matcher, self._query = matcher, query
        self._postings: dict[Phrase, list[_Postings]] = {}
        self.present = np.zeros(len(matcher.segment.all_pages), np.uint32)  # a bit for each word
        wanted = max(sum(bool(word.role) for word in query.words), 1)
        self._k1 = LEAST_K1 + (relevance.K1 - LEAST_K1) / wanted
        strict = 0
        for number, word in enumerate(query.words):
            strict |= (word.role == Role.STRICT) << number
            lists = [rows for each in word.variants if word.role for rows in self._of(each)]
            if lists:
                pages = _joined([rows.pages for rows in lists])
                if not word.in_template:
                    pages = pages[_joined([rows.fields for rows in lists]) < postings.TEMPLATE_ONLY]
                self.present[pages.astype(np.intp)] |= np.uint32(1 << number)
        having = self.present & np.uint32(strict) == strict if strict else self.present > 0
        if meaning := query.meaning:
            similarities = matcher.segment.similarities
            self._similarities = similarities(meaning.vector, meaning.baseline)
            if not strict:
                having |= self._similarities >= meaning.threshold
            if meaning.refined:
                self._similarities = similarities(meaning.refined, meaning.baseline)
        # The pages that have every strict word or, if there is none, any word or the meaning.
        self.candidates = matcher.restrict(matcher.segment.all_pages[having], query, hidden)

    def matches(self) -> Ints:
        words, least = self._query.words, self._query.min_coverage
        if not least or not len(self.candidates):
            return self.candidates
        present = self.present.take(self.candidates)
        if least >= coverage(words):
            every = sum(bool(word.role) << number for number, word in enumerate(words))
            return self.candidates.compress(present == every)
        enough = [each for each in np.unique(present).tolist() if coverage(words, each) >= least]
        return self.candidates.compress(np.isin(present, enough))

    def best_coverage(self, pages: Ints) -> float:
        sets = set(self.present.take(pages).tolist())
        return max((coverage(self._query.words, each) for each in sets), default=0.0)

    def parts(self, pages: Ints) -> dict[str, Floats]:
        """For each of `pages`, parts that add up to its relevance."""
        segment, query = self._matcher.segment, self._query
        # Sums have a bin for each page, after one that takes all other pages.
        bins = np.zeros(len(segment.all_pages), np.intp)
        bins[pages] = np.arange(1, len(pages) + 1)
        norms = np.ones(len(pages) + 1)
        norms[1:] = segment.lengths.take(pages) * (B / segment.statistics.mean_length) + (1 - B)
        words, ceiling = np.zeros(len(pages)), np.zeros(len(pages))
        present = self.present.take(pages)
        for number, word in enumerate(query.words):
            saturation = self._saturation(word, bins, norms)
            words += word.weight * saturation
            if word.role:
                ceiling += word.weight * (present & np.uint32(1 << number) > 0)
            else:
                ceiling += word.weight * (saturation > 0)
        parts = relevance.score_parts(self._matcher, query, pages, words, ceiling)
        for pair in query.adjacent_words:
            together = pair.weight * PAIR_SHARE * self._saturation(pair, bins, norms)
            parts["proximity"] = parts["proximity"] + together
        if query.meaning:
            similar = self._similarities.take(pages)
            most = FULLY_NAMED * sum(word.weight for word in query.words) or 1.0
            named = np.minimum(parts["name"] / most, 1)
            parts["meaning"] = query.meaning.weight * (similar + (1 - similar) * named)
        return parts

    def _saturation(self, word: Word, bins: Ints, norms: Floats) -> Floats | float:
        """BM25's term-frequency factor, for the variant that counts most on each page."""
        best = None
        for variant, boost in zip(word.variants, word.boosts, strict=True):
            if lists := self._of(variant):
                places = bins.take(_joined([rows.pages for rows in lists]))
                weighted = postings.FREQUENCIES.take(_joined([rows.frequencies for rows in lists]))
                weighted /= norms.take(places)
                fields = _joined([rows.fields for rows in lists])
                weighted += _FIELD_FREQUENCIES.take(fields) * (self._k1 / relevance.K1)
                if any(rows.boost < 1 for rows in lists):
                    sizes = [len(rows.pages) for rows in lists]
                    weighted *= np.array([rows.boost for rows in lists]).repeat(sizes)
                frequencies = np.bincount(places, weighted, len(norms))[1:] * boost
                best = frequencies if best is None else np.maximum(best, frequencies)
        return 0.0 if best is None else best / (best + self._k1)

    def _of(self, phrase: Phrase) -> list[_Postings]:
        if phrase not in self._postings:
            self._postings[phrase] = _postings(self._matcher, phrase)
        return self._postings[phrase]
