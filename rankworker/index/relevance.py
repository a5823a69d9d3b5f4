"""How well a page answers a query.

The words are scored by BM25F. The other parts are shares of the most that BM25F could give the
page, so that they keep their proportions for rare and for common words alike.
"""

import numpy as np

from rankworker.index import labels, postings
from rankworker.index.blocks import BODY, FULL_WEIGHT, TEMPLATE_WEIGHT
from rankworker.index.matching import Matcher
from rankworker.index.reader import Index
from webcore.arrays import Array, Floats, Ints
from webcore.query.tree import Phrase, Query, phrases_of

SATURATION = 2.0  # the weighted frequency at which a term earns half of what it can
LENGTH_PENALTY = 0.5
# What a term is worth in each field, in occurrences in the body.
IN_TITLE, IN_URL, IN_HEADING, IN_ANCHORS = 4.0, 2.0, 2.0, 1.0
HINT_SHARE = 0.3  # of a compound's parts, beside the compound
PREFIX_RARITY = 2.0

# For a page that goes by the very name that was typed.
NAMED_BY_TITLE, NAMED_BY_HEADING, NAMED_BY_URL, NAMED_BY_ANCHORS = 0.4, 0.4, 0.1, 0.3
# For the best block that has the words in a row: at all, at its start, and as a heading or title.
IN_A_ROW, LEADING, PROMINENT = 0.2, 0.1, 0.2
MAX_PROXIMITY_PAGES = 5000  # words on more pages than this say too little to be worth the time
PAGERANK_SHARE = 0.03


def _field_frequencies() -> Array:
    fields = np.arange(256)
    headings = fields >> postings.HEADINGS_SHIFT & postings.MAX_HEADINGS
    frequencies: Array = (
        IN_TITLE * (fields & postings.IN_TITLE > 0)
        + IN_URL * (fields & postings.IN_URL > 0)
        + IN_HEADING * headings
        + IN_ANCHORS * (fields >> postings.ANCHORS_SHIFT)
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


_FIELD_FREQUENCIES = _field_frequencies()
_LABEL_SHARES = _label_shares()


def relevance_parts(matcher: Matcher, query: Query, pages: Ints) -> dict[str, Floats]:
    """For each of the matching `pages`, parts that add up to its relevance."""
    index = matcher.index
    words, ceiling = _words(matcher, query, pages)
    popularity = np.log1p(index.scores[pages] * index.statistics.pages)
    return {
        "words": words,
        "name": ceiling * _named(index, query.label, pages),
        "proximity": ceiling * _proximity(matcher, query.run, pages),
        "pagerank": ceiling * PAGERANK_SHARE * popularity,
    }


def _words(matcher: Matcher, query: Query, pages: Ints) -> tuple[Floats, Floats]:
    index = matcher.index
    lengths = index.lengths[pages] * (LENGTH_PENALTY / index.statistics.mean_length)
    norms = lengths + (1 - LENGTH_PENALTY)
    earned, ceiling = np.zeros(len(pages)), np.zeros(len(pages))
    rarities: dict[tuple[range, bool], float] = {}
    for phrase in phrases_of(query.wanted):
        for place, terms in enumerate(matcher.term_ranges(phrase), 1):
            starred = phrase.prefix and place == len(phrase.terms)
            if terms:
                rarity = PREFIX_RARITY if starred else index.statistics.rarity(terms[0])
                rarities[terms, starred] = rarity
    for (terms, _), rarity in rarities.items():
        frequencies = _frequencies(index, terms, pages, norms)
        earned += rarity * frequencies / (frequencies + SATURATION)
        ceiling += rarity * (frequencies > 0)
    for terms in map(index.term_range, query.hints):
        if terms and (terms, False) not in rarities:
            frequencies = _frequencies(index, terms, pages, norms)
            rarity = HINT_SHARE * index.statistics.rarity(terms[0])
            earned += rarity * frequencies / (frequencies + SATURATION)
    return earned, ceiling


def _frequencies(index: Index, terms: range, pages: Ints, norms: Floats) -> Floats:
    """On each page, the weighted frequency of the term, or of the best of the terms."""
    held = index.postings_of(terms)
    having, body = index.posting_pages[held], index.posting_frequencies[held]
    fields = index.posting_fields[held]
    if len(terms) > 1:
        places = pages.searchsorted(having).clip(max=len(pages) - 1)
        found = postings.FREQUENCIES[body] / norms[places] + _FIELD_FREQUENCIES[fields]
        best = np.zeros(len(pages))
        np.maximum.at(best, places, found * (pages[places] == having))
        return best
    places = having[:-1].searchsorted(pages)
    found = postings.FREQUENCIES.take(body[places]) / norms + _FIELD_FREQUENCIES.take(
        fields[places]
    )
    frequencies: Floats = found * (having[places] == pages)
    return frequencies


def _named(index: Index, label: int, pages: Ints) -> Floats | float:
    key = np.uint32(label)
    rows = slice(index.label_keys.searchsorted(key), index.label_keys.searchsorted(key, "right"))
    if rows.start == rows.stop:
        return 0.0
    owners, strengths = index.label_pages[rows], index.label_strengths[rows]
    # Rows are sorted, so the last of each page and source is the strongest.
    sources = owners.astype(np.int64) << 4 | strengths >> 4
    strongest = np.append(sources[1:] != sources[:-1], True)
    places = pages[:-1].searchsorted(owners)
    shares = _LABEL_SHARES[strengths] * (strongest & (pages[places] == owners))
    return np.bincount(places, shares, len(pages)).astype(np.float64, copy=False)


def _proximity(matcher: Matcher, run: Phrase | None, pages: Ints) -> Floats | float:
    index = matcher.index
    if run is None or not all(ranges := matcher.term_ranges(run)):
        return 0.0
    if min(index.statistics.pages_with[terms[0]] for terms in ranges) > MAX_PROXIMITY_PAGES:
        return 0.0
    positions = matcher.occurrences(run)
    if not len(positions):
        return 0.0
    blocks = matcher.blocks_at(positions)
    own = index.block_weights[blocks] > TEMPLATE_WEIGHT
    positions, blocks = positions[own], blocks[own]
    leading = positions - index.block_positions[blocks] <= 1
    shares = IN_A_ROW + LEADING * leading + PROMINENT * (index.block_kinds[blocks] != BODY)
    shares *= index.block_weights[blocks] / FULL_WEIGHT
    holders, counts = matcher.holders(blocks)
    places = pages[:-1].searchsorted(holders)
    best = np.zeros(len(pages))
    np.maximum.at(best, places, shares.repeat(counts) * (pages[places] == holders))
    return best
