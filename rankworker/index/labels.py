"""Labels: a page's whole title, headings, file name and anchors, hashed to match a whole query."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from itertools import chain
from urllib.parse import unquote

import numpy as np

from rankworker.index.blocks import FULL_WEIGHT, HEADING, MAX_PAGES, TEMPLATE_WEIGHT, Blocks
from rankworker.index.pages import AnchorTexts, IndexPage
from rankworker.index.postings import MAX_ANCHORS, log_count, page_type
from webcore.arrays import Array, Ints, owners_of
from webcore.terms.labels import NO_WORDS, label_keys, title_keys
from webcore.urls import twin_key

# A label's `strength` byte is its source, and below that a level from 0 to MAX_LEVEL.
FROM_TITLE, FROM_HEADING, FROM_URL, FROM_ANCHOR = (source << 4 for source in range(4))
MAX_LEVEL = MAX_ANCHORS


def label_columns(
    pages: Sequence[IndexPage],
    links: AnchorTexts,
    blocks: Blocks,
    weights: Array,
    stop: frozenset[str],
) -> dict[str, Array]:
    """Rows of key, page and strength, sorted in that order."""
    keys_of = lru_cache(1 << 14)(partial(label_keys, stop=stop))

    def pairs(texts: Iterable[str]) -> Array:
        return np.fromiter(chain.from_iterable(map(keys_of, texts)), np.uint32).reshape(-1, 2)

    numbers = np.arange(len(pages))
    levels = weights.astype(np.int32) * MAX_LEVEL // FULL_WEIGHT
    is_name = (blocks.kinds == HEADING) & (weights > TEMPLATE_WEIGHT)
    headed = np.flatnonzero(is_name[blocks.of_pages])
    headings = blocks.of_pages[headed]
    title_blocks = blocks.of_pages[blocks.page_starts[:-1]]
    titles = [title_keys(blocks.texts[block], stop) for block in title_blocks.tolist()]
    titled = np.repeat(numbers, [len(keys) for keys in titles])
    sources = [
        _rows(
            pairs(map(blocks.texts.__getitem__, headings.tolist())),
            owners_of(blocks.page_starts)[headed],
            FROM_HEADING | levels[headings],
        ),
        _rows(
            np.fromiter(chain.from_iterable(titles), np.uint32).reshape(-1, 1),
            titled,
            FROM_TITLE | levels[title_blocks[titled]],
        ),
        _rows(
            pairs(_file_name(page.url) for page in pages),
            numbers,
            np.full(len(pages), FROM_URL | MAX_LEVEL),
        ),
        _rows(pairs(links.texts), links.pages, FROM_ANCHOR | log_count(links.counts)),
    ]
    rows = np.sort(np.concatenate(sources))
    strongest = np.append(rows[1:] >> 4 != rows[:-1] >> 4, True)[: len(rows)]  # of each source
    rows = rows[strongest & (rows >> 32 != NO_WORDS)]
    return {
        "label_keys": (rows >> 32).astype(np.uint32),
        "label_pages": ((rows >> 8) % MAX_PAGES).astype(page_type(len(pages))),
        "label_strengths": rows.astype(np.uint8),
    }


def _rows(keys: Array, pages: Ints, strengths: Ints) -> Array:
    """One integer for each key of each text."""
    rest = (pages.astype(np.int64) << 8 | strengths).astype(np.uint64)
    rows: Array = keys.astype(np.uint64) << 32 | rest[:, None]
    return rows.ravel()


def _file_name(url: str) -> str:
    """Of a folder, its name; of a home page, the first word of its host."""
    host, _, path = twin_key(url).partition("/")
    name = unquote(path.rstrip("/").rpartition("/")[2])
    return name.rpartition(".")[0] or name or host.partition(".")[0]
