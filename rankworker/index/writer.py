"""Building the index file. It holds no scores: pages are simply numbered in their order."""

from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote

import numpy as np

from rankworker.index.blocks import (
    FULL_WEIGHT,
    TEMPLATE_WEIGHT,
    TITLE,
    Blocks,
    IndexPage,
    gather_blocks,
)
from rankworker.index.labels import MAX_PAGES, label_columns
from rankworker.index.lexicon import Lexicon, Tokens
from rankworker.index.postings import Mentions, invert, narrow, page_postings, page_type
from rankworker.index.texts import text_columns
from webcore.arrays import Array, Strings, owners_of, starts_of
from webcore.columns import write_columns
from webcore.errors import UsageError
from webcore.query.tree import address_key
from webcore.tally import Tally
from webcore.terms.tokeniser import stop_list
from webcore.urls import document_key, twin_key

MAX_SHARD_WORDS = 2**31 - 2**16  # positions are 32-bit, with room to add a phrase's length
MAX_TITLE_LENGTH = 200  # as shown; all of a title is searched
_COMPRESSED = ("block_kinds", "block_weights", "label_strengths", "titles", "posting_fields")


def write_index(
    path: Path,
    pages: Sequence[IndexPage],
    stop_words: tuple[str, ...] | None,
    block_totals: Tally | None,
) -> None:
    """`pages` come best first. A split domain pools `block_totals` from `count_blocks`."""
    if len(pages) > MAX_PAGES:
        raise UsageError(f"a shard has more than {MAX_PAGES:,} pages; give its domain more shards")
    blocks, stop = gather_blocks(pages), stop_list(stop_words)
    weights = blocks.weights(block_totals)
    columns: dict[str, Array | Strings] = {
        **_page_columns(pages, blocks.titles),
        **label_columns(pages, blocks, weights, stop),
        **text_columns(blocks.texts),
    }
    vocabulary, tokens, urls, anchors = _tokenise(blocks.texts, pages, stop)
    blocks.texts.clear()
    if tokens.word_starts[-1] > MAX_SHARD_WORDS:
        raise UsageError(
            f"a shard has more than {MAX_SHARD_WORDS:,} words; give its domain more shards"
        )
    postings = page_postings(blocks, weights, tokens, urls, anchors, len(vocabulary))
    position_starts, positions = invert(tokens.terms, tokens.positions, len(vocabulary))
    holder_starts, holders = invert(blocks.of_pages, owners_of(blocks.page_starts), len(weights))
    words = starts_of((np.diff(tokens.word_starts) * weights)[blocks.of_pages])
    columns |= {
        "lengths": (np.diff(words[blocks.page_starts]) // FULL_WEIGHT).astype(np.uint32),
        "terms": Strings(vocabulary.data, narrow(vocabulary.starts)),
        "posting_starts": narrow(postings.starts),
        "posting_pages": postings.pages,
        "posting_frequencies": postings.frequencies,
        "posting_fields": postings.fields,
        "position_starts": narrow(position_starts),
        "positions": positions,
        "block_positions": tokens.word_starts.astype(np.int32),
        "block_kinds": blocks.kinds,
        "block_weights": weights,
        "holder_starts": narrow(holder_starts),
        "holders": holders.astype(page_type(len(pages))),
        **_quotable_blocks(blocks, weights),
    }
    write_columns(path, columns, _COMPRESSED)


def _quotable_blocks(blocks: Blocks, weights: Array) -> dict[str, Array]:
    """Each page's title and its own blocks; or all its blocks, if none is its own."""
    own = ((weights > TEMPLATE_WEIGHT) & (blocks.kinds != TITLE))[blocks.of_pages]
    kept = own | np.repeat(
        np.diff(starts_of(own)[blocks.page_starts]) == 0, np.diff(blocks.page_starts)
    )
    kept[blocks.page_starts[:-1]] = True
    return {
        "page_block_starts": starts_of(kept)[blocks.page_starts],
        "page_blocks": blocks.of_pages[kept],
    }


def _page_columns(pages: Sequence[IndexPage], titles: list[str]) -> dict[str, Array | Strings]:
    addresses = [(address_key(page.url), page.url) for page in pages]
    by_address = sorted(range(len(pages)), key=addresses.__getitem__)
    shown = (
        _shortened(normalize("NFC", title or unquote(document_key(page.url))))
        for page, title in zip(pages, titles, strict=True)
    )
    return {
        "urls": Strings.of(page.url for page in pages),
        "titles": Strings.of(shown),
        "domains": np.array([page.domain for page in pages], np.int32),
        "entry_depths": np.array([_entry_depth(page.url) for page in pages], np.uint8),
        "by_address": np.array(by_address, page_type(len(pages))),
    }


def _entry_depth(url: str) -> int:
    """1 for a host's home page, 2 for that of a folder on it, and so on; 0 for other pages."""
    key = twin_key(url)
    return min(key.count("/"), 255) if key.endswith("/") and "?" not in url else 0


def _shortened(title: str) -> str:
    return title if len(title) <= MAX_TITLE_LENGTH else title[: MAX_TITLE_LENGTH - 1] + "…"


def _tokenise(
    texts: list[str], pages: Sequence[IndexPage], stop: frozenset[str]
) -> tuple[Strings, Tokens, Mentions, Mentions]:
    """The terms of the texts in sorted order, and all tokens numbered by that order."""
    lexicon = Lexicon(stop)
    tokens = lexicon.read(texts)
    vocabulary = sorted(lexicon.terms)
    # Cut at slashes, since folder names repeat and whole URLs do not.
    urls = lexicon.read([unquote(document_key(page.url)).replace("/", " ") for page in pages])
    anchors = lexicon.read([text for page in pages for text, _ in page.anchors])
    places = np.full(len(lexicon.terms), -1, np.int32)
    first_met = np.fromiter(map(lexicon.terms.__getitem__, vocabulary), np.int32, len(vocabulary))
    places[first_met] = np.arange(len(vocabulary))
    for each in (tokens, urls, anchors):
        each.terms[:] = places[each.terms]
    numbers = np.arange(len(pages))
    linked = np.repeat(numbers, [len(page.anchors) for page in pages])
    linking = np.array([count for page in pages for _, count in page.anchors], np.int64)
    return (
        Strings.of(vocabulary),
        tokens,
        Mentions(urls, numbers, np.ones_like(numbers)),
        Mentions(anchors, linked, linking),
    )
