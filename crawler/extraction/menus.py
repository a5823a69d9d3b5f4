"""Menus, read once for all the pages that repeat them.

Much of a site's markup is list items that hold one link each, and are the same on every page. Such
a plain item is understood once, and remembered by its bytes. Before a page is parsed, each run of
plain items is condensed to a stand-in: its first item, which is given the blocks of text of all.
So the text is read as ever, and `read_links` takes the stand-in's links from its run.

An item is plain only if nothing else that is read from the tree can depend on it. So a module that
looks for a class or an id adds its clue to `_CLUES`.
"""

import html
import re
from functools import lru_cache
from itertools import chain, groupby
from typing import NamedTuple

import stringzilla
from selectolax.lexbor import LexborHTMLParser

from crawler.extraction import dating, markup, relations, survey
from crawler.extraction.links import STAND_IN, Run, anchor_text
from crawler.extraction.tags import BLOCK_BREAK, as_words
from crawler.extraction.text import collapse

_CLUES = (*dating.CLUES, *markup.CLUES, *relations.CLUES, *survey.CLUES)
_MIN_ITEMS = 8  # of a page
_BYTES_FOR_AN_ITEM = 1000  # searching this much of a page costs about what one item saves
_MAX_ITEM_BYTES = 1000
_CACHED_BYTES = 6_000_000
_ENTRY_BYTES = 400

_END = b"</li>"
_SPACE = r"[ \t\r\n]"
_VALUE = r"""(?:"[^"<>&\0]*+"|'[^'"<>&\0]*+')"""
_ATTRIBUTES = rf"(?:{_SPACE}++(?:class|id|title|target)={_VALUE})*+"
_HREF = (
    r"""(?P<quote>["'])(?!#|(?i:javascript:))(?P<href>(?:[^"'<>&\0-\x1f]++|&amp;)++)(?P=quote)"""
)
_TEXT = r"[^<>&\0\f]++|&#?\w++;"
_INLINE = "span|code|em|strong|b|i"
_INNER = rf"<(?P<inner>{_INLINE}){_ATTRIBUTES}>(?:{_TEXT})*+</(?P=inner)>"
_OUTER = rf"<(?P<outer>{_INLINE}){_ATTRIBUTES}>(?:{_TEXT}|{_INNER})*</(?P=outer)>"
_PLAIN_ITEM = re.compile(
    rf"(?P<start>{_SPACE}*+<li{_ATTRIBUTES}>{_SPACE}*+"
    rf"<a{_ATTRIBUTES}{_SPACE}++href={_HREF}{_ATTRIBUTES})>"
    rf"(?P<content>(?:{_TEXT}|{_OUTER})*)</a>{_SPACE}*+"
)
_TAG = re.compile("<[^>]*+>")
_NAMES = re.compile(rf"{_SPACE}(?:class|id)=(?=({_VALUE}))")
# Within a heading, the id of any item could become the heading's URL fragment.
_STAND_INS = f"a[{STAND_IN}]:is(li > *):not(:is(h1, h2, h3, h4, h5, h6) *)"


class _Item(NamedTuple):
    start: bytes  # up to the `>` of the link's start tag
    block: str  # as HTML
    link: tuple[str, str]
    ids: list[str]


class _ItemCache(dict[bytes, _Item | None]):
    """What stands before a `</li>`, as a plain item or None. It is emptied when full."""

    size = 0

    def __missing__(self, piece: bytes) -> _Item | None:
        if self.size > _CACHED_BYTES:
            self.clear()
            self.size = 0
        self.size += 2 * len(piece) + _ENTRY_BYTES
        self[piece] = item = _plain_item(piece.decode())
        return item


_items = _ItemCache()


def _plain_item(piece: str) -> _Item | None:
    found = _PLAIN_ITEM.fullmatch(piece)
    if found is None or any(map(_has_clue, _NAMES.findall(piece))):
        return None
    text = _TAG.sub("", found["content"])
    if "&" in text:
        text = LexborHTMLParser(f"<a>{text}").text()
    if BLOCK_BREAK in text or not (block := collapse(text)):
        return None
    link = found["href"].replace("&amp;", "&"), anchor_text(block)
    ids = [each.id or "" for each in LexborHTMLParser(piece).css("[id]")] if "id=" in piece else []
    return _Item(found["start"].encode(), html.escape(block, quote=False), link, ids)


@lru_cache(1024)
def _has_clue(names: str) -> bool:
    """`names` is the value of an attribute, in its quotes."""
    words = as_words(names.encode())
    return any(clue in words for clue in _CLUES)


def condense(source: bytes) -> tuple[bytes, list[Run]]:
    """UTF-8 `source` with stand-ins where they pay, and the run of each by its number."""
    least = max(_MIN_ITEMS, len(source) // _BYTES_FOR_AN_ITEM)
    if stringzilla.count(source, _END) < least:
        return source, []
    *pieces, rest = source.split(_END)
    items = [_items[piece] if len(piece) <= _MAX_ITEM_BYTES else None for piece in pieces]
    kept: list[bytes] = []
    runs: list[Run] = []
    end = 0
    for is_plain, group in groupby(items, bool):
        members = list(group)
        start, end = end, end + len(members)
        if not is_plain or len(members) == 1:
            kept += pieces[start:end]
            continue
        starts, blocks, links, ids = zip(*members, strict=True)
        text = BLOCK_BREAK.join(blocks).encode()
        kept.append(b"%b %b=%d>%b</a>" % (starts[0], STAND_IN.encode(), len(runs), text))
        runs.append(Run(links, list(chain.from_iterable(ids))))
    is_worth_it = len(pieces) - len(kept) >= least // 2
    return (_END.join([*kept, rest]), runs) if is_worth_it else (source, [])


def has_every_stand_in(tree: LexborHTMLParser, runs: list[Run]) -> bool:
    """False if a run stood where it is no markup, as in a comment. Parse the whole page then."""
    return len(tree.css(_STAND_INS)) == len(runs)
