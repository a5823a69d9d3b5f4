"""The names that pages go by: their titles, headings, file names and the text of links to them."""

from collections.abc import Sequence
from urllib.parse import unquote

import numpy as np

from rankworker.index.blocks import FULL_WEIGHT, HEADING, TEMPLATE_WEIGHT, TITLE, Blocks, IndexPage
from rankworker.index.postings import MAX_ANCHORS, log_count, page_type
from webcore.arrays import Array, owners_of
from webcore.terms.labels import label_key, title_keys
from webcore.urls import twin_key

# A label's `strength` byte is its source, and below that a level from 0 to MAX_LEVEL.
FROM_TITLE, FROM_HEADING, FROM_URL, FROM_ANCHOR = (source << 4 for source in range(4))
MAX_LEVEL = MAX_ANCHORS


def label_columns(pages: Sequence[IndexPage], blocks: Blocks, weights: Array) -> dict[str, Array]:
    """Rows of key, page and strength, in that order."""
    numbers = np.arange(len(pages))
    named = np.flatnonzero((blocks.kinds == HEADING) & (weights > TEMPLATE_WEIGHT))
    block_keys = np.zeros(len(weights), np.uint32)
    block_keys[named] = [label_key(blocks.texts[block]) for block in named.tolist()]
    headed = np.flatnonzero(block_keys[blocks.of_pages])
    headings = blocks.of_pages[headed]
    levels = (weights.astype(np.int32) * MAX_LEVEL // FULL_WEIGHT).astype(np.uint8)

    title_blocks = blocks.of_pages[blocks.page_starts[:-1]]
    assert (blocks.kinds[title_blocks] == TITLE).all()
    titles = [title_keys(blocks.texts[block]) for block in title_blocks.tolist()]
    titled = np.repeat(numbers, [len(keys) for keys in titles])
    linked = np.repeat(numbers, [len(page.anchors) for page in pages])
    linking = np.array([count for page in pages for _, count in page.anchors], np.int64)

    sources = [
        (
            block_keys[headings],
            owners_of(blocks.page_starts)[headed],
            FROM_HEADING | levels[headings],
        ),
        (
            [key for keys in titles for key in keys],
            titled,
            FROM_TITLE | levels[title_blocks[titled]],
        ),
        (
            [label_key(_file_name(page.url)) for page in pages],
            numbers,
            np.full(len(pages), FROM_URL | MAX_LEVEL),
        ),
        (
            [label_key(text) for page in pages for text, _ in page.anchors],
            linked,
            FROM_ANCHOR | log_count(linking),
        ),
    ]
    keys, owners, strengths = (
        np.concatenate([np.asarray(part, dtype) for part in column])
        for column, dtype in zip(
            zip(*sources, strict=True), (np.uint32, page_type(len(pages)), np.uint8), strict=True
        )
    )
    order = np.lexsort((strengths, owners, keys))
    order = order[keys[order] != 0]  # the key of a text with no words
    return {
        "label_keys": keys[order],
        "label_pages": owners[order],
        "label_strengths": strengths[order],
    }


def _file_name(url: str) -> str:
    name = unquote(twin_key(url).rstrip("/").rpartition("/")[2])
    return name.rpartition(".")[0] or name
