"""Makes the columns of a segment. It holds no scores, so that later rankings can share it."""

from collections.abc import Iterator, Sequence
from unicodedata import normalize
from urllib.parse import unquote

import numpy as np
from msgspec import json

from rankworker.index.blocks import (
    DESCRIPTION,
    FULL_WEIGHT,
    TEMPLATE_WEIGHT,
    TITLE,
    Blocks,
)
from rankworker.index.forms import form_columns
from rankworker.index.labels import label_columns
from rankworker.index.lexicon import Lexicon, Tokens, concatenated
from rankworker.index.pages import AnchorTexts, IndexPage, gather_anchors
from rankworker.index.postings import (
    FieldTokens,
    invert,
    narrow,
    packed,
    page_type,
    posting_columns,
)
from rankworker.index.statistics import term_keys
from rankworker.index.text_store import text_columns
from webcore.arrays import Array, Ints, Mask, Strings, owners_of, starts_of
from webcore.columns import Column
from webcore.errors import UsageError
from webcore.memory import release_memory
from webcore.patterns import spelling_key
from webcore.query.tree import address_key
from webcore.terms.tokeniser import stop_list
from webcore.urls import document_key, twin_key

MAX_WORDS = 2**31 - 2**16  # positions are 32-bit, with room to add a phrase's length
MAX_TITLE_LENGTH = 200  # as shown; all of a title is searched
_SENTENCE_ENDS = tuple(".!?。")
COMPRESSED = (
    *("block_kinds", "block_weights", "label_strengths", "titles"),
    *("anchor_pages", "anchor_texts", "anchor_counts"),
)


def segment_columns(
    pages: Sequence[IndexPage], blocks: Blocks, weights: Array, stop_words: tuple[str, ...] | None
) -> Iterator[Column]:
    """Yields the columns one by one, so that each is written and freed before the next is made."""
    stop, links = stop_list(stop_words), gather_anchors(pages)
    yield "stop_words", Strings.of([json.encode(stop_words).decode()])
    yield "block_keys", blocks.keys
    yield from zip(("anchor_pages", "anchor_texts", "anchor_counts"), links, strict=True)
    yield from text_columns(blocks.texts).items()
    yield from label_columns(pages, links, blocks, weights, stop).items()
    yield from _page_columns(pages, blocks.metadata.titles).items()
    blocks.metadata.titles.clear()  # they would keep the texts' memory from being freed
    yield from _block_columns(blocks, weights).items()

    vocabulary, regular_of, tokens, urls, anchors = _tokenise(blocks, pages, links, stop)
    del links
    if tokens.word_starts[-1] > MAX_WORDS:
        raise UsageError(f"a segment has more than {MAX_WORDS:,} words; lower index_memory")
    yield "term_keys", term_keys(vocabulary)
    yield "terms", Strings(vocabulary.data, narrow(vocabulary.starts))
    yield "block_positions", tokens.word_starts.astype(np.int32)
    shown = np.diff(tokens.word_starts) * weights * (blocks.kinds != DESCRIPTION)
    words = starts_of(shown[blocks.of_pages])[blocks.page_starts]
    yield "lengths", (np.diff(words) // FULL_WEIGHT).astype(np.uint32)
    release_memory(len(pages))
    rows = packed(tokens.terms, tokens.positions)
    tokens = tokens._replace(positions=np.zeros(0, np.int32))
    yield from zip(("position_starts", "positions"), invert(rows, len(vocabulary)), strict=True)
    del rows
    release_memory(len(pages))
    postings = dict(posting_columns(blocks, weights, tokens, urls, anchors, regular_of))
    del tokens, urls, anchors
    yield from postings.items()
    pages_of_terms = postings["posting_starts"], postings["posting_pages"]
    yield from form_columns(vocabulary, *pages_of_terms, *blocks.metadata.languages()).items()


def _block_columns(blocks: Blocks, weights: Array) -> dict[str, Array | Strings]:
    starts, holders = invert(packed(blocks.of_pages, owners_of(blocks.page_starts)), len(weights))
    quotable = _quotable(blocks, weights)
    return {
        "block_kinds": blocks.kinds,
        "block_weights": weights,
        "holder_starts": starts,
        "holders": holders.astype(page_type(blocks.pages)),
        "page_block_starts": starts_of(quotable)[blocks.page_starts],
        "page_blocks": blocks.of_pages[quotable],
        **blocks.metadata.columns(blocks.page_starts, quotable),
    }


def _quotable(blocks: Blocks, weights: Array) -> Mask:
    """For snippets: each page's title and its blocks less the menus, or all if it has no other."""
    usable, shared = weights >= TEMPLATE_WEIGHT, np.flatnonzero(weights < TEMPLATE_WEIGHT)
    usable[shared] = [blocks.texts[block].endswith(_SENTENCE_ENDS) for block in shared.tolist()]
    visible = (blocks.kinds != DESCRIPTION)[blocks.of_pages]
    kept: Mask = (usable & (blocks.kinds != TITLE))[blocks.of_pages] & visible
    kept |= visible & np.repeat(
        ~np.logical_or.reduceat(kept, blocks.page_starts[:-1]), np.diff(blocks.page_starts)
    )
    kept[blocks.page_starts[:-1]] = True
    return kept


def _page_columns(pages: Sequence[IndexPage], titles: list[str]) -> dict[str, Array | Strings]:
    addresses = [(address_key(page.url), page.url) for page in pages]
    by_address = sorted(range(len(pages)), key=addresses.__getitem__)
    shown = (
        _shortened(normalize("NFC", title or unquote(document_key(page.url))))
        for page, title in zip(pages, titles, strict=True)
    )
    return {
        "urls": Strings.of(page.url for page in pages),
        "url_keys": np.array([spelling_key(page.url) for page in pages], np.uint64),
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
    blocks: Blocks, pages: Sequence[IndexPage], links: AnchorTexts, stop: frozenset[str]
) -> tuple[Strings, Ints, Tokens, FieldTokens, FieldTokens]:
    """The sorted terms, their `regular_of`, and the tokens of blocks, URLs and anchors.

    Empties `blocks.texts`.
    """
    lexicon, shown = Lexicon(stop), np.count_nonzero(blocks.kinds != DESCRIPTION)
    visible = lexicon.chunked(blocks.texts[:shown])
    descriptions = lexicon.chunked(blocks.texts[shown:])
    blocks.texts.clear()
    # Cut at slashes, since folder names repeat and whole URLs do not.
    urls = lexicon.chunked([unquote(document_key(page.url)).replace("/", " ") for page in pages])
    anchors = lexicon.chunked(links.texts)
    dictionary = lexicon.dictionary(visible, [*descriptions, *urls, *anchors])
    release_memory(len(pages))
    numbers, unseen = np.arange(len(pages)), dictionary.unseen
    return (
        dictionary.terms,
        dictionary.regular_of,
        concatenated(dictionary.visible.tokens(visible), unseen.tokens(descriptions)),
        FieldTokens(unseen.tokens(urls), numbers, np.ones_like(numbers)),
        FieldTokens(unseen.tokens(anchors), links.pages, links.counts),
    )
