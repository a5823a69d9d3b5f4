"""Builds the postings: for each term its positions, and its pages with its frequency on each.

Rows are packed into 64-bit integers and sorted in place, which is NumPy's fastest way to group.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rankworker.index.blocks import FULL_WEIGHT, HEADING, TEMPLATE_WEIGHT, TITLE, Blocks
from rankworker.index.lexicon import Tokens, batches
from webcore.arrays import Array, Ints, owners_of, spans, starts_of

_BATCH_ROWS = 1 << 16

# The bits of a posting's `fields`.
IN_TITLE, IN_URL = 1, 2
HEADINGS_SHIFT, MAX_HEADINGS = 2, 3
ANCHORS_SHIFT, MAX_ANCHORS = 4, 15  # twice the binary logarithm of the linking pages
TEMPLATE_ONLY = 1 << 8  # the page has the term only in its site's template

# Its `frequency` byte is a place in this table of weighted occurrences.
_STEPS_PER_DOUBLING = 12
FREQUENCIES = 2 ** (np.arange(256) / _STEPS_PER_DOUBLING) / FULL_WEIGHT

# What one occurrence adds to the sum for its term and page. Each field has bits of its own.
_HEADING_UNIT, _TITLE_UNIT = 1 << 32, 1 << 52
_URL_UNIT = 1 << 40  # beside the count of linking pages
_FIELD_BITS, _VALUE_BITS = 9, 17  # of a packed row: the fields, and those with the frequency


class FieldTokens(NamedTuple):
    """The tokens of a field outside the body, in page order: URLs, or the anchors of in-links."""

    tokens: Tokens  # auxiliary terms
    pages: Ints
    counts: Ints


def packed(keys: Ints, values: Ints) -> Ints:
    rows = keys.astype(np.int64)
    rows <<= 32
    rows |= values
    return rows


def invert(rows: Ints, size: int) -> tuple[Ints, Ints]:
    """For each key below `size`, its values in ascending order: the starts, and the values."""
    rows.sort()
    return narrow(np.searchsorted(rows, np.arange(size + 1) << 32)), rows.astype(np.int32)


def log_count(counts: Array) -> Array:
    """A count of linking pages, in four bits."""
    steps: Array = np.minimum(np.rint(2 * np.log2(counts + 1)), MAX_ANCHORS)
    return steps.astype(np.uint8)


def frequency_steps(weighted: Ints) -> Ints:
    """Sums of block weights, as places in FREQUENCIES."""
    steps: Ints = np.rint(np.log2(weighted) * _STEPS_PER_DOUBLING).astype(np.int64)
    return np.minimum(steps, 255)


def posting_columns(
    blocks: Blocks,
    weights: Array,
    tokens: Tokens,
    urls: FieldTokens,
    anchors: FieldTokens,
    regular_of: Ints,
) -> Iterator[tuple[str, Array]]:
    """A word of a URL or anchor marks the page's regular posting, where there is one.

    Unless the page's own text has the word, it also gets an auxiliary posting.
    """
    page_bits = blocks.pages.bit_length()
    increments = weights.astype(np.int64)
    increments[(blocks.kinds == HEADING) & (weights > TEMPLATE_WEIGHT)] += _HEADING_UNIT
    increments[(blocks.kinds == TITLE) & (weights > TEMPLATE_WEIGHT)] += _TITLE_UNIT
    lengths, owners = np.diff(tokens.starts), owners_of(blocks.page_starts)
    page_rows = starts_of(lengths[blocks.of_pages])[blocks.page_starts]
    most = page_rows[-1] + len(urls.tokens.terms) + len(anchors.tokens.terms)
    rows, filled = np.empty(most, np.int64), 0  # memory that is never touched is free
    for first, last in batches(page_rows, _BATCH_ROWS):
        held = slice(blocks.page_starts[first], blocks.page_starts[last])
        numbers = blocks.of_pages[held]
        counts = lengths[numbers]
        keys = tokens.terms[spans(tokens.starts[numbers], counts)].astype(np.int64) << page_bits
        keys |= np.repeat(owners[held], counts)
        keys, values, firsts = _group(keys, np.repeat(increments[numbers], counts))
        sums = np.add.reduceat(values, firsts)
        fields = (sums >= _TITLE_UNIT) * IN_TITLE
        fields |= np.minimum(sums % _TITLE_UNIT // _HEADING_UNIT, MAX_HEADINGS) << HEADINGS_SHIFT
        fields |= (np.maximum.reduceat(values, firsts) <= TEMPLATE_WEIGHT) * TEMPLATE_ONLY
        outside = _outside_body(urls, anchors, first, last, page_bits)
        added = _merge_fields(keys, fields, *outside, regular_of, page_bits)
        steps = frequency_steps(sums % _HEADING_UNIT)
        for batch in (keys << _VALUE_BITS | steps << _FIELD_BITS | fields, added):
            rows[filled : filled + len(batch)] = batch
            filled += len(batch)
    rows = rows[:filled]
    rows.sort()
    terms = np.arange(len(regular_of) + 1)
    yield "posting_starts", narrow(np.searchsorted(rows, terms << (page_bits + _VALUE_BITS)))
    yield "posting_fields", rows.astype(np.uint16) & (1 << _FIELD_BITS) - 1
    rows >>= _FIELD_BITS
    yield "posting_frequencies", rows.astype(np.uint8)
    rows >>= 8
    rows &= (1 << page_bits) - 1
    yield "posting_pages", rows.astype(page_type(blocks.pages))


def page_type(pages: int) -> type[np.unsignedinteger]:
    return np.uint16 if pages < 1 << 16 else np.uint32


def narrow(starts: Ints) -> Ints:
    return starts.astype(np.int32) if starts[-1] < 2**31 else starts


def _group(keys: Ints, values: Ints) -> tuple[Array, Array, Ints]:
    """The distinct keys in order, the values in that order, and where each key's values begin."""
    row_bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + row_bits < 64:
        keys = keys << row_bits
        keys |= np.arange(len(keys))
        keys.sort()
        order = keys & ((1 << row_bits) - 1)
        keys >>= row_bits
    else:
        order = np.argsort(keys)
        keys = keys[order]
    firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
    return keys[firsts], values[order], firsts


def _outside_body(
    urls: FieldTokens, anchors: FieldTokens, first: int, last: int, page_bits: int
) -> tuple[Array, Array]:
    """The keys and field bits of the URL and anchor terms of the pages from `first` to `last`."""
    keys, values = [], []
    for field, unit in ((urls, _URL_UNIT), (anchors, 1)):
        begin, end = np.searchsorted(field.pages, np.array([first, last], field.pages.dtype))
        starts = field.tokens.starts[begin : end + 1]
        terms = field.tokens.terms[starts[0] : starts[-1]].astype(np.int64)
        texts = owners_of(starts) + begin
        keys.append(terms << page_bits | field.pages[texts])
        values.append(field.counts[texts] * unit)
    found, grouped, firsts = _group(np.concatenate(keys), np.concatenate(values))
    sums = np.add.reduceat(grouped, firsts)
    return found, (sums >= _URL_UNIT) * IN_URL | log_count(sums % _URL_UNIT) << ANCHORS_SHIFT


def _merge_fields(
    keys: Ints, fields: Array, outside: Ints, bits: Array, regular_of: Ints, page_bits: int
) -> Ints:
    """Sets the `bits` of URL and anchor terms in `fields`, and returns the rows to add."""
    padded = np.append(keys, np.iinfo(np.int64).max)
    pages = outside & (1 << page_bits) - 1
    regular_keys = regular_of[outside >> page_bits].astype(np.int64) << page_bits | pages
    places = np.searchsorted(keys, regular_keys)
    has_regular = padded[places] == regular_keys
    fields[places[has_regular]] |= bits[has_regular]
    in_own_text = has_regular & (np.append(fields, 0)[places] < TEMPLATE_ONLY)

    outside, bits = outside[~in_own_text], bits[~in_own_text]
    places = np.searchsorted(keys, outside)
    has_auxiliary = padded[places] == outside
    places = places[has_auxiliary]
    fields[places] = fields[places] & ~TEMPLATE_ONLY | bits[has_auxiliary]
    added: Ints = outside[~has_auxiliary] << _VALUE_BITS | bits[~has_auxiliary]
    return added
