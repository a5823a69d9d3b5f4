"""Builds the postings: for each term its positions, and its pages with its frequency on each.

Rows are packed into 64-bit integers and sorted in place, which is NumPy's fastest way to group.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rankworker.index.blocks import FULL_WEIGHT, HEADING, TEMPLATE_WEIGHT, TITLE, Blocks
from rankworker.index.lexicon import Tokens, batches
from webcore.arrays import Array, Ints, owners_of, spans, starts_of
from webcore.columns import Column

_BATCH_ROWS = 1 << 18

# A posting's `fields` byte.
IN_TITLE, IN_URL = 1, 2
HEADINGS_SHIFT, MAX_HEADINGS = 2, 3
ANCHORS_SHIFT, MAX_ANCHORS = 4, 15  # twice the binary logarithm of the linking pages

# Its `frequency` byte is a place in this table of weighted occurrences.
_STEPS_PER_DOUBLING = 12
FREQUENCIES = 2 ** (np.arange(256) / _STEPS_PER_DOUBLING) / FULL_WEIGHT

# What one occurrence adds to the sum for its term and page. Each field has bits of its own.
_HEADING_UNIT, _TITLE_UNIT = 1 << 32, 1 << 52


class FieldTokens(NamedTuple):
    """The tokens of a field outside the body, in page order: URLs, or the anchors of in-links."""

    tokens: Tokens  # a term that no page has is numbered -1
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


def posting_columns(
    blocks: Blocks,
    weights: Array,
    tokens: Tokens,
    urls: FieldTokens,
    anchors: FieldTokens,
    size: int,
) -> Iterator[Column]:
    page_bits = blocks.pages.bit_length()
    increments = weights.astype(np.int64)
    increments[(blocks.kinds == HEADING) & (weights > TEMPLATE_WEIGHT)] += _HEADING_UNIT
    increments[(blocks.kinds == TITLE) & (weights > TEMPLATE_WEIGHT)] += _TITLE_UNIT
    lengths, owners = np.diff(tokens.starts), owners_of(blocks.page_starts)
    page_rows = starts_of(lengths[blocks.of_pages])[blocks.page_starts]
    rows, filled = np.empty(page_rows[-1], np.int64), 0  # memory that is never touched is free
    for first, last in batches(page_rows, _BATCH_ROWS):
        held = slice(blocks.page_starts[first], blocks.page_starts[last])
        numbers = blocks.of_pages[held]
        counts = lengths[numbers]
        keys = tokens.terms[spans(tokens.starts[numbers], counts)].astype(np.int64) << page_bits
        keys |= np.repeat(owners[held], counts)
        keys, sums = _sum_by_key(keys, np.repeat(increments[numbers], counts))
        fields = (sums >= _TITLE_UNIT) * IN_TITLE
        fields |= np.minimum(sums % _TITLE_UNIT // _HEADING_UNIT, MAX_HEADINGS) << HEADINGS_SHIFT
        places, _ = _in_field(urls, first, last, keys, page_bits)
        fields[places] |= IN_URL
        places, linking = _in_field(anchors, first, last, keys, page_bits)
        fields[places] |= log_count(linking) << ANCHORS_SHIFT
        steps = np.rint(np.log2(sums % _HEADING_UNIT) * _STEPS_PER_DOUBLING).astype(np.int64)
        rows[filled : filled + len(keys)] = keys << 16 | np.minimum(steps, 255) << 8 | fields
        filled += len(keys)
    rows = rows[:filled]
    rows.sort()
    yield "posting_starts", narrow(np.searchsorted(rows, np.arange(size + 1) << (page_bits + 16)))
    yield "posting_fields", rows.astype(np.uint8)
    rows >>= 8
    yield "posting_frequencies", rows.astype(np.uint8)
    rows >>= 8
    rows &= (1 << page_bits) - 1
    yield "posting_pages", rows.astype(page_type(blocks.pages))


def page_type(pages: int) -> type[np.unsignedinteger]:
    return np.uint16 if pages < 1 << 16 else np.uint32


def narrow(starts: Ints) -> Ints:
    return starts.astype(np.int32) if starts[-1] < 2**31 else starts


def _sum_by_key(keys: Ints, values: Ints) -> tuple[Array, Array]:
    row_bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + row_bits < 64:
        order = np.sort(keys << row_bits | np.arange(len(keys))) & ((1 << row_bits) - 1)
    else:
        order = np.argsort(keys)
    keys = keys[order]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[firsts], np.add.reduceat(values[order], firsts)


def _in_field(
    field: FieldTokens, first: int, last: int, keys: Ints, page_bits: int
) -> tuple[Array, Array]:
    """Which of the postings `keys` are also in the field, and how often. It adds no posting."""
    begin, end = np.searchsorted(field.pages, np.array([first, last], field.pages.dtype))
    starts = field.tokens.starts[begin : end + 1]
    terms = field.tokens.terms[starts[0] : starts[-1]].astype(np.int64)
    texts = (owners_of(starts) + begin)[terms >= 0]
    found, counts = _sum_by_key(
        terms[terms >= 0] << page_bits | field.pages[texts], field.counts[texts]
    )
    places = np.searchsorted(keys, found)
    present = np.append(keys, -1)[places] == found
    return places[present], counts[present]
