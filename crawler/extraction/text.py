"""A page's visible text, in blocks."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from crawler.extraction.limits import MAX_BLOCKS, LimitExceeded
from crawler.extraction.tags import BLOCK_BREAK, without_block_breaks
from webcore.errors import UsageError
from webcore.plaintext import printable
from webcore.records import Text

MAX_TITLE_LENGTH = 1000

_TITLES_TRIED = 100
_SPLIT_AT_ONCE = 200_000  # characters; as a list of words, text takes twenty times the memory
_PIECE = re.compile(rf".{{1,{_SPLIT_AT_ONCE}}}\S*", re.DOTALL)
_HIDDEN = "[hidden]"
# The parser lets no NUL through, so a page cannot forge these.
_MARK = "\0"
_HEADING_START, _HEADING_END = f"{_MARK}+", f"{_MARK}-"


def collapse(text: str) -> str:
    """`text` with single spaces, and without the invisible characters that stand inside words."""
    return _single_spaced(_without_invisibles(text))


def _single_spaced(text: str) -> str:
    if len(text) <= _SPLIT_AT_ONCE:
        return " ".join(text.split())
    pieces = (" ".join(piece[0].split()) for piece in _PIECE.finditer(text))
    return " ".join(filter(None, pieces))


def _blocks(text: str) -> Iterable[str]:
    raw = text.split(BLOCK_BREAK)
    if len(text) > _SPLIT_AT_ONCE:
        return filter(None, map(_single_spaced, raw))
    return map(" ".join, filter(None, map(str.split, raw)))  # no Python step for each


def _without_invisibles(text: str) -> str:
    return text.replace("\xad", "").replace("\u2060", "").replace("\ufeff", "")


def check_selector(selector: str) -> None:
    """Raise `UsageError` unless `selector` is valid CSS."""
    try:
        LexborHTMLParser("").css(selector)
    except (SelectolaxError, UnicodeError):
        raise UsageError(
            f"'{printable(selector)}' is not a CSS selector; write it like nav, #menu or .sidebar"
        ) from None


def read_title(titles: Iterable[LexborNode]) -> str:
    for title in islice(titles, _TITLES_TRIED):
        if title.first_child and not _is_tooltip(title):
            return collapse(without_block_breaks(title.text()))[:MAX_TITLE_LENGTH].rstrip()
    return ""


def _is_tooltip(title: LexborNode) -> bool:
    node = title.parent
    while node is not None and node.tag != "svg":
        node = node.parent
    return node is not None


def ignored_elements(tree: LexborHTMLParser, selectors: Sequence[str]) -> list[LexborNode]:
    """Those that are hidden, and those that the config leaves out of the text."""
    hidden = [
        node
        for node in tree.css(_HIDDEN)
        if node.tag not in ("html", "body") and node.attrs.get("hidden") != "until-found"
    ]
    return hidden + [node for selector in selectors for node in tree.css(selector)]


def read_text(
    tree: LexborHTMLParser, title: str, headings: list[LexborNode], ignored: list[LexborNode]
) -> Text:
    """The text of a tree that has block breaks. Takes the `ignored` elements out of the tree."""
    body = tree.body
    if body is None or any(node.tag in ("html", "body") for node in ignored):
        return Text(title)
    for heading in headings:
        heading.insert_before(_HEADING_START)
        heading.insert_after(_HEADING_END)
    for node in ignored:
        node.decompose(recursive=False)
    text = _without_invisibles(f"={body.text_lexbor()}")
    if len(text) > MAX_BLOCKS and text.count(BLOCK_BREAK) > MAX_BLOCKS:
        raise LimitExceeded(f"more than {MAX_BLOCKS:,} blocks of text")
    blocks: list[str] = []
    positions: list[int] = []
    open_headings = 0
    for part in text.split(_MARK):
        open_headings += (part[0] == "+") - (part[0] == "-")
        first = len(blocks)
        blocks += _blocks(part[1:])
        if open_headings:
            positions += range(first, len(blocks))
    return Text(title, blocks, positions)
