"""The relevance score.

The words are scored by BM25F. The other parts are shares of the most that BM25F could give the
page, so that they keep their proportions for rare and for common words alike.
"""

from typing import NamedTuple

import numpy as np

from rankworker.index import labels, postings
from rankworker.index.blocks import FULL_WEIGHT, HEADING, TEMPLATE_WEIGHT, TITLE
from rankworker.index.matching import Matcher
from rankworker.index.segment import Segment
from webcore.arrays import Array, Floats, Ints
from webcore.query.tree import Lookup, Phrase, Query, phrases_of
from webcore.terms.labels import plural_or_singular

K1 = 5.0  # BM25's saturation: the weighted frequency at which a term scores half its idf
B = 0.6  # BM25's length normalisation
# What a term is worth in each field, in occurrences in the body.
IN_TITLE, IN_URL, IN_HEADING, IN_ANCHORS = 6.0, 3.0, 1.5, 1.0
PART_WEIGHT = 0.3  # of a compound's parts, beside the compound
PLURAL_SHARE = 0.7  # of a word's plural or singular, beside the word
PREFIX_IDF = 2.0

# For a page that goes by the very name that was typed.
NAMED_BY_TITLE, NAMED_BY_HEADING, NAMED_BY_URL, NAMED_BY_ANCHORS = 0.4, 0.3, 0.2, 0.5
KEY_SHARES = (0.4, 0.6)  # of the strict and the loose key of a name
# For the best block that has the words in a row: at all, at its start, and as a heading or title.
IN_A_ROW, LEADING, PROMINENT = 0.1, 0.1, 0.1
MAX_PROXIMITY_PAGES = 20_000  # words on more pages than this say too little to be worth the time
PAGERANK_SHARE = 0.04
PREFERRED_SHARE = 0.5  # of all else, for a page of the preferred domain
ENTRY_SHARE = 0.3  # of its words' score, for a home page; less for a folder's


def _field_frequencies() -> Array:
    fields = np.arange(2 * postings.TEMPLATE_ONLY)
    headings = fields >> postings.HEADINGS_SHIFT & postings.MAX_HEADINGS
    frequencies: Array = (
        IN_TITLE * (fields & postings.IN_TITLE > 0)
        + IN_URL * (fields & postings.IN_URL > 0)
        + IN_HEADING * headings
        + IN_ANCHORS * (fields >> postings.ANCHORS_SHIFT & postings.MAX_ANCHORS)
    )
    return frequencies


def _label_shares() -> Array:
    levels = np.arange(labels.MAX_LEVEL + 1)
    rising = levels / labels.MAX_LEVEL
    shares = np.zeros(256)
    shares[labels.FROM_TITLE | levels] = NAMED_BY_TITLE * rising
    shares[labels.FROM_HEADING | levels] = NAMED_BY_HEADING * rising
    shares[labels.FROM_URL | levels] = NAMED_BY_URL * rising
    shares[labels.FROM_ANCHOR | levels] = NAMED_BY_ANCHORS * levels / (levels + 2)
    return shares


FIELD_FREQUENCIES = _field_frequencies()
_LABEL_SHARES = _label_shares()
_ENTRY_LEVELS = np.append(0, 1 / np.arange(1, 256))


class _Word(NamedTuple):
    terms: range  # several for a prefix
    idf: float
    plural_or_singular: range = range(0)


def relevance_parts(matcher: Matcher, query: Query, pages: Ints) -> dict[str, Floats]:
    """For each of the matching `pages`, parts that add up to its relevance."""
    words, ceiling = _text_score(matcher, query, pages)
    return score_parts(matcher, query, pages, words, ceiling)


def score_parts(
    matcher: Matcher, query: Query, pages: Ints, words: Floats, ceiling: Floats
) -> dict[str, Floats]:
    """The BM25F score `words`, and the parts that both kinds of match add to it."""
    segment = matcher.segment
    popularity = np.log1p(segment.scores.take(pages) * segment.statistics.pages)
    return {
        "words": words,
        "name": ceiling * _named(segment, query.labels, pages),
        "proximity": ceiling * _proximity(matcher, query.phrase, pages),
        "entry": words * ENTRY_SHARE * _ENTRY_LEVELS.take(segment.entry_depths.take(pages)),
        "pagerank": ceiling * PAGERANK_SHARE * popularity,
    }


def _words(matcher: Matcher, query: Query) -> list[_Word]:
    """The query's distinct terms that the segment has."""
    segment, words = matcher.segment, {}
    for phrase in phrases_of(query.required):
        ranges = zip(phrase.terms, matcher.term_ranges(phrase), strict=True)
        for place, (text, terms) in enumerate(ranges, 1):
            if terms and phrase.prefix and place == len(phrase.terms):
                words[text + "*"] = _Word(terms, PREFIX_IDF)
            elif terms:
                other = segment.term_range(plural_or_singular(text))
                words[text] = _Word(terms, segment.statistics.idf(terms[0]), other)
    return list(words.values())


def _text_score(matcher: Matcher, query: Query, pages: Ints) -> tuple[Floats, Floats]:
    """Each page's BM25F score, and its upper bound: the sum of the idfs of the page's terms."""
    segment = matcher.segment
    lengths = segment.lengths.take(pages) * (B / segment.statistics.mean_length)
    norms = lengths + (1 - B)
    earned, ceiling = np.zeros(len(pages)), np.zeros(len(pages))
    for terms, idf, other in _words(matcher, query):
        frequencies = _frequencies(segment, terms, pages, norms)
        present = idf * (frequencies > 0)
        if other:
            frequencies += PLURAL_SHARE * _frequencies(segment, other, pages, norms)
        earned += present * frequencies / (frequencies + K1)
        ceiling += present
    typed = {term for phrase in phrases_of(query.required) for term in phrase.terms}
    for part in query.compound_parts:
        if part not in typed and (terms := segment.term_range(part)):
            frequencies = _frequencies(segment, terms, pages, norms)
            idf = PART_WEIGHT * segment.statistics.idf(terms[0])
            earned += idf * frequencies / (frequencies + K1)
    return earned, ceiling


def _frequencies(segment: Segment, terms: range, pages: Ints, norms: Floats) -> Floats:
    """On each page, the weighted frequency of the term, or of the best of the terms."""
    held = segment.postings_of(terms)
    having, body = segment.posting_pages[held], segment.posting_frequencies[held]
    fields = segment.posting_fields[held]
    if len(terms) > 1:
        places = pages[:-1].searchsorted(having)
        best = np.zeros(len(pages))
        found = _weighted(body, fields, norms[places])
        np.maximum.at(best, places, found * (pages[places] == having))
        return best
    if len(having) == len(pages) and (having == pages).all():
        return _weighted(body, fields, norms)
    places = having[:-1].searchsorted(pages)
    frequencies: Floats = _weighted(body[places], fields[places], norms) * (having[places] == pages)
    return frequencies


def _weighted(body: Array, fields: Array, norms: Floats) -> Floats:
    frequencies: Floats = postings.FREQUENCIES.take(body) / norms + FIELD_FREQUENCIES.take(fields)
    return frequencies


def _named(segment: Segment, keys: tuple[int, ...], pages: Ints) -> Floats | float:
    shares: dict[int, float] = {}
    for key, share in zip(keys, KEY_SHARES, strict=False):
        shares[key] = shares.get(key, 0.0) + share
    total: Floats | float = 0.0
    for key, share in shares.items():
        if rows := segment.labelled(key):
            owners = segment.label_pages[rows]
            places = pages[:-1].searchsorted(owners)
            earned = _LABEL_SHARES.take(segment.label_strengths[rows]) * (pages[places] == owners)
            total = total + share * np.bincount(places, earned, len(pages))
    return total


def _proximity(matcher: Matcher, phrase: Phrase | None, pages: Ints) -> Floats | float:
    segment = matcher.segment
    if phrase is None:
        return 0.0
    if phrase.lookup == Lookup.TERM and (
        not all(ranges := matcher.term_ranges(phrase))
        or min(segment.statistics.pages_with[terms[0]] for terms in ranges) > MAX_PROXIMITY_PAGES
    ):
        return 0.0
    best = np.zeros(len(pages))
    for language in matcher.languages_of(phrase):
        positions = matcher.occurrences(phrase, language or 0)
        if not len(positions):
            continue
        blocks = matcher.blocks_at(positions)
        own = segment.block_weights[blocks] > TEMPLATE_WEIGHT
        positions, blocks = positions[own], blocks[own]
        begins, kinds = segment.block_positions[blocks], segment.block_kinds[blocks]
        prominent = PROMINENT * ((kinds == HEADING) | (kinds == TITLE))
        shares = IN_A_ROW + LEADING * (positions - begins <= 1) + prominent
        shares *= segment.block_weights[blocks] / FULL_WEIGHT
        owners, counts = matcher.block_postings(blocks)
        places = pages[:-1].searchsorted(owners)
        counted = pages[places] == owners
        if language is not None:
            counted &= segment.page_languages[owners] == language
        np.maximum.at(best, places, shares.repeat(counts) * counted)
    return best
