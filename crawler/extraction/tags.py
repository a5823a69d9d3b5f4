"""HTML before it is parsed: the syntax of tags, classes of elements, and a linear-time tag scan."""

import re
import string
from collections.abc import Mapping

import numpy as np
import stringzilla
from numpy.typing import NDArray

from crawler.extraction.limits import MAX_TAGS, LimitExceeded

# Name and value. A quote that never closes runs to the end of the page, as it does in a browser.
_NAME = rb"[^\s/>][^\s/>=]*+"
_VALUE = rb""""[^"]*+"?+|'[^']*+'?+|[^\s>]*+"""

ATTRIBUTE = re.compile(rb"(%s)(?:\s*+=\s*+(%s))?+" % (_NAME, _VALUE))
# All that stands between a tag's name and its ">".
ATTRIBUTES = rb"(?:[\s/]++|%s(?:\s*+=\s*+(?:%s))?+)*+" % (_NAME, _VALUE)
TAG_NAME = rb"[A-Za-z][^\s/>]*+"
COMMENT = rb"<!--(?:-?>|(?s:.*?)(?:--!?>|\Z))"
BOGUS_COMMENT = rb"<(?:[!?]|/(?![A-Za-z]))[^>]*+"


Attributes = dict[str, str | None]  # of a parsed element


def names(listing: str) -> frozenset[str]:
    return frozenset(listing.split())


VOID = names(
    "area base basefont bgsound br col embed frame hr image img input keygen link meta param "
    "source track wbr"
)
HEADINGS = names("h1 h2 h3 h4 h5 h6")
BLOCKS = HEADINGS | names(
    "address article aside blockquote caption center dd details dialog dir div dl dt fieldset "
    "figcaption figure footer form header hgroup hr legend li listing main menu nav ol optgroup "
    "option p plaintext pre search section summary table td th tr ul xmp"
)


# A form feed is white space to the parser, so it survives in the text and moves no element.
BLOCK_BREAK = "\f"
_PLACEHOLDER = b"\xff"  # occurs in no UTF-8

SMALL_PAGE = 8000  # bytes; below it, setting a fast method up costs more than it saves

_SOUGHT = HEADINGS | names(
    "a annotation annotation-xml app-root area article audio base br button datalist desc dt embed "
    "frame iframe img input main mat-icon md-icon meta metadata noembed noframes noscript object "
    "rp rt script select style svg template text textarea time title video"
)

_WIDTH = 8  # a name is known by its first eight bytes
_ENDS_OF_NAME = b" \t\n\f\r/>"
_TAG_START = re.compile(rb"<(?=(/?[^%s]{0,%d}))" % (_ENDS_OF_NAME, _WIDTH))
_BLOCK_STARTS = {slash + name.encode()[:_WIDTH] for name in BLOCKS for slash in (b"", b"/")}
_SOUGHT_BY_START = {
    name.encode()[:_WIDTH]: [other for other in _SOUGHT if other[:_WIDTH] == name[:_WIDTH]]
    for name in _SOUGHT
}
_BREAK_AND_BRACKET = f"{BLOCK_BREAK}<".encode()

# For NumPy, those bytes are one integer, in which each byte of the name has its high bit set.
_FOLD = bytes(
    0 if byte in _ENDS_OF_NAME else 0x80 | bytes([byte]).lower()[0] for byte in range(256)
)
# Constants are arrays, since converting a scalar takes as long as the operation on a page's tags.
_HIGH_BITS, _ONE = np.array(0x8080808080808080, np.uint64), np.array(1, np.uint64)
_BRACKET, _SLASH = np.array(ord("<"), np.uint8), np.array(ord("/"), np.uint8)
_KEYS = {
    name: int.from_bytes(name.encode()[:_WIDTH].translate(_FOLD), "little")
    for name in BLOCKS | _SOUGHT
}
_SOUGHT_BY_KEY = {_KEYS[name]: _SOUGHT_BY_START[name.encode()[:_WIDTH]] for name in _SOUGHT}
# Multiplicative hashing, with the first multiplier under which no two keys collide.
_SLOT_BITS = 11
_SHIFT = np.array(64 - _SLOT_BITS, np.uint64)
_DISTINCT_KEYS = np.array(list(set(_KEYS.values())), np.uint64)
_MULTIPLIER = next(
    np.array(each)
    for each in np.arange(1, 1000, 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    if len(set((_DISTINCT_KEYS * each >> _SHIFT).tolist())) == len(_DISTINCT_KEYS)
)


def _hash_table(members: frozenset[str]) -> NDArray[np.uint64]:
    keys = np.array([_KEYS[name] for name in members], np.uint64)
    table = np.ones(1 << _SLOT_BITS, np.uint64)  # 1 is no key
    table[keys * _MULTIPLIER >> _SHIFT] = keys
    return table


_BLOCK_TABLE, _SOUGHT_TABLE = _hash_table(BLOCKS), _hash_table(_SOUGHT)

_IN_WORDS = (string.ascii_letters + string.digits + "-_<").encode()
_AS_WORDS = bytes(byte if byte in _IN_WORDS else ord(" ") for byte in range(256)).lower()


def check_tag_count(source: bytes) -> None:
    if len(source) > MAX_TAGS and source.count(b"<") > MAX_TAGS:
        raise LimitExceeded(f"more than {MAX_TAGS:,} tags")


def as_words(source: bytes) -> bytes:
    """In lower case, with a space for each byte that is no letter, digit, `-`, `_` or `<`."""
    words: bytes = stringzilla.translate(source, _AS_WORDS)
    return words


class Tags:
    """What a scan of a UTF-8 page's bytes tells, so that its tree is searched only with reason.

    Comments, scripts and attribute values are not told apart from markup, so the tree may lack
    what the scan has seen.

    `opened` has the sought elements that have a start tag. `with_block_breaks` is the source with
    `BLOCK_BREAK` before each start and end tag of a block element.
    """

    def __init__(self, source: bytes) -> None:
        self.is_small = len(source) < SMALL_PAGE
        self.opened, self.with_block_breaks = (_scan if self.is_small else _scan_in_bulk)(source)
        self._words = stringzilla.Str(as_words(source))

    def mentions(self, clue: bytes) -> bool:
        """Whether `clue` is in `as_words(source)`: ` menu ` is a whole word, `<menu ` a tag."""
        return clue in self._words

    def selector(self, clues: Mapping[str, bytes]) -> str:
        """Those of these CSS selectors whose clue the page `mentions`; empty for none.

        Looking for a clue takes a fifth of the time of trying a selector on every element.
        """
        words = self._words
        return ",".join([selector for selector, clue in clues.items() if clue in words])


def _scan(source: bytes) -> tuple[set[str], bytes]:
    parts = _TAG_START.split(source)
    starts = parts[1::2]
    opened: set[str] = set()
    brackets = {}
    for start in set(starts):
        folded = start.lower()
        opened.update(_SOUGHT_BY_START.get(folded, ()))
        brackets[start] = _BREAK_AND_BRACKET if folded in _BLOCK_STARTS else b"<"
    parts[1::2] = map(brackets.__getitem__, starts)
    return opened, b"".join(parts)


def _scan_in_bulk(source: bytes) -> tuple[set[str], bytes]:
    """The same as `_scan`, with no Python object for each tag."""
    padded = bytearray(b" ").join((source, b" " * (_WIDTH + 1)))
    array = np.frombuffer(padded, np.uint8)
    places = (array == _BRACKET).nonzero()[0]
    closing = array[1:].take(places) == _SLASH
    windows = np.ndarray((len(source) + 1,), f"V{_WIDTH}", padded, offset=1, strides=(1,))
    keys = np.frombuffer(stringzilla.translate(windows[places + closing].tobytes(), _FOLD), "<u8")
    ends = ~keys & _HIGH_BITS
    keys = keys & (ends ^ (ends - _ONE))  # clears all that follows the first end of a name
    slots = (keys * _MULTIPLIER >> _SHIFT).view(np.int64)
    sought = keys.compress((_SOUGHT_TABLE.take(slots) == keys) & ~closing)
    opened = {name for key in set(sought.tolist()) for name in _SOUGHT_BY_KEY[key]}
    array[places.compress(_BLOCK_TABLE.take(slots) == keys)] = _PLACEHOLDER[0]
    return opened, array[: len(source)].tobytes().replace(_PLACEHOLDER, _BREAK_AND_BRACKET)


def without_block_breaks(value: str) -> str:
    """An attribute value or a script as it was written."""
    return value.replace(f"{BLOCK_BREAK}<", "<")
