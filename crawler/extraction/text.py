"""A page's visible text, in blocks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from crawler.extraction.limits import MAX_BLOCKS, LimitExceeded
from crawler.extraction.sections import LONG_PAGE, Landmark, read_sections
from crawler.extraction.tags import BLOCK_BREAK, without_block_breaks
from webcore.errors import UsageError
from webcore.plaintext import printable
from webcore.records import Text

MAX_TITLE_LENGTH = 1000

_TITLES_TRIED = 100
_INVISIBLES = "\xad\u2060\ufeff"
_SPLIT_AT_ONCE = 200_000  # characters; as a list of words, text takes twenty times the memory
_PIECE = re.compile(rf".{{1,{_SPLIT_AT_ONCE}}}\S*", re.DOTALL)
# A mark is a NUL, a kind, the number of an element, and ";". The parser lets no NUL through, so a
# page cannot forge one.
_MARK = "\0"
_HEADING_START, _HEADING_END, _ANCHOR = "+-#"


def collapse(text: str) -> str:
    """`text` with single spaces, and without the invisible characters that stand inside words."""
    if not text.isascii():
        text = without_invisibles(text)
    return " ".join(text.split()) if len(text) <= _SPLIT_AT_ONCE else _single_spaced(text)


def _single_spaced(text: str) -> str:
    if len(text) <= _SPLIT_AT_ONCE:
        return " ".join(text.split())
    pieces = (" ".join(piece[0].split()) for piece in _PIECE.finditer(text))
    return " ".join(filter(None, pieces))


def split_blocks(text: str) -> list[str]:
    """The blocks that hold text, with single spaces."""
    stripped = filter(None, map(str.strip, text.replace("\n", " ").split(BLOCK_BREAK)))
    if len(text) > _SPLIT_AT_ONCE:
        return list(map(_single_spaced, stripped))
    # Most need no change: the space is the only white space that is printable.
    return [
        block if block.isprintable() and "  " not in block else " ".join(block.split())
        for block in stripped
    ]


def without_invisibles(text: str) -> str:
    for character in _INVISIBLES:
        if character in text:  # quicker than the search in `replace`
            text = text.replace(character, "")
    return text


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
    """Those that the config leaves out of the text."""
    return [node for selector in selectors for node in tree.css(selector)]


def read_text(
    tree: LexborHTMLParser,
    title: str,
    headings: list[LexborNode],
    anchors: list[LexborNode],
    ignored: list[LexborNode],
) -> Text:
    """The text of a tree that has block breaks. Takes the `ignored` nodes out of the tree."""
    body = tree.body
    if body is None or any(node.tag in ("html", "body") for node in ignored):
        return Text(title)
    for number, heading in enumerate(headings):
        heading.insert_before(f"{_MARK}{_HEADING_START}{number};")
        heading.insert_after(f"{_MARK}{_HEADING_END};")
    for number, anchor in enumerate(anchors, len(headings)):
        anchor.insert_before(f"{_MARK}{_ANCHOR}{number};")
    for node in ignored:
        node.decompose(recursive=False)
    text = without_invisibles(f"=;{body.text_lexbor()}")
    if len(text) > MAX_BLOCKS and text.count(BLOCK_BREAK) > MAX_BLOCKS:
        raise LimitExceeded(f"more than {MAX_BLOCKS:,} blocks of text")
    blocks: list[str] = []
    positions: list[int] = []
    elements, landmarks = headings + anchors, []
    open_headings = 0
    parts, may_be_long = text.split(_MARK), len(text) >= LONG_PAGE
    for part in _anchors_between_blocks(parts) if anchors else parts:
        mark, _, run = part.partition(";")
        first = len(blocks)
        if may_be_long and len(mark) > 1 and not open_headings:
            landmarks.append(Landmark(elements[int(mark[1:])], first))
        open_headings += (mark[0] == _HEADING_START) - (mark[0] == _HEADING_END)
        blocks += split_blocks(run)
        if open_headings:
            positions += range(first, len(blocks))
    return Text(title, blocks, positions, sections=read_sections(title, blocks, landmarks))


def _anchors_between_blocks(parts: list[str]) -> Iterator[str]:
    """Move the mark of an anchor that stands inside a block to its end, so that none is split."""
    pieces: list[str] = []
    in_block = False
    for part in parts:
        mark, _, run = part.partition(";")
        if in_block and mark[0] == _ANCHOR:
            rest_of_block, ended, run = run.partition(BLOCK_BREAK)
            pieces.append(rest_of_block)
            if not ended:
                continue
        if pieces:
            yield "".join(pieces)
        pieces, in_block = [mark, ";", run], bool(run.rpartition(BLOCK_BREAK)[2].strip())
    yield "".join(pieces)
