"""HTML before it is parsed: the syntax of tags, classes of elements, and a linear-time tag scan."""

import re
from collections.abc import Iterable

import numpy as np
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


def names(listing: str) -> frozenset[bytes]:
    return frozenset(listing.encode().split())


VOID = names(
    "area base basefont bgsound br col embed frame hr image img input keygen link meta param "
    "source track wbr"
)
FORMATTING = names("a b big code em font i nobr s small strike strong tt u")
HEADINGS = names("h1 h2 h3 h4 h5 h6")
BLOCKS = HEADINGS | names(
    "address article aside blockquote caption center dd details dialog dir div dl dt fieldset "
    "figcaption figure footer form header hgroup hr legend li listing main menu nav ol optgroup "
    "option p plaintext pre search section summary table td th tr ul xmp"
)


# A form feed is white space to the parser, so it survives in the text and moves no element.
BLOCK_BREAK = "\f"
_PLACEHOLDER = b"\xff"  # occurs in no UTF-8

_WIDTH = 8  # a name is known by its first eight bytes, read as one integer
_ENDS_OF_NAME = b" \t\n\f\r/>"
_FOLD = bytes(
    0 if byte in _ENDS_OF_NAME else 0x80 | bytes([byte]).lower()[0] for byte in range(256)
)
_HIGH_BITS = np.uint64(0x8080808080808080)

_SOUGHT = names(
    "annotation annotation-xml app-root audio body button datalist desc head html iframe mat-icon "
    "md-icon metadata noembed noframes noscript object rp rt script select style svg template "
    "text textarea time title video"
)


def _key(name: bytes) -> int:
    return int.from_bytes(name[:_WIDTH].translate(_FOLD), "little")


_KNOWN = sorted({_key(name) for name in BLOCKS | FORMATTING | HEADINGS | VOID | _SOUGHT})
_KINDS = {name: _KNOWN.index(_key(name)) for name in BLOCKS | FORMATTING | VOID | _SOUGHT}
_UNKNOWN = len(_KNOWN)
# The smallest table in which the known names do not collide.
_SLOTS = next(n for n in range(_UNKNOWN, 1 << 16) if len({key % n for key in _KNOWN}) == _UNKNOWN)
_KIND_IN_SLOT = np.full(_SLOTS, _UNKNOWN)
_KIND_IN_SLOT[[key % _SLOTS for key in _KNOWN]] = range(_UNKNOWN)
_KEY_OF_KIND = np.array([*_KNOWN, 0], np.uint64)
_IS_BLOCK = np.isin(np.arange(_UNKNOWN + 1), [_KINDS[name] for name in BLOCKS])


def check_tag_count(source: bytes) -> None:
    if len(source) > MAX_TAGS and source.count(b"<") > MAX_TAGS:
        raise LimitExceeded(f"more than {MAX_TAGS:,} tags")


class Tags:
    """Every "<" of a UTF-8 page and the tag name after it, found with NumPy.

    Comments, scripts and attribute values are not told apart from markup: counts are upper bounds.
    """

    def __init__(self, source: bytes) -> None:
        check_tag_count(source)
        self.source = source
        self._padded = bytearray(source)
        self._padded += b" " * (_WIDTH + 2)
        self._bytes = np.frombuffer(self._padded, np.uint8)
        self._places = (self._bytes == ord("<")).nonzero()[0]
        closing = self._bytes[1:][self._places] == ord("/")
        self._kinds = self._kinds_at(self._places + closing + 1)
        self._opened: list[int] = np.bincount(self._kinds[~closing], minlength=_UNKNOWN).tolist()

    def _kinds_at(self, starts: NDArray[np.intp]) -> NDArray[np.intp]:
        windows = np.ndarray((len(self._padded) - _WIDTH,), "<u8", self._padded, strides=(1,))
        keys = np.frombuffer(windows[starts].tobytes().translate(_FOLD), "<u8")
        ends = ~keys & _HIGH_BITS
        keys = keys & (ends ^ (ends - 1))  # clears all that follows the first end of a name
        kinds: NDArray[np.intp] = _KIND_IN_SLOT.take((keys % _SLOTS).astype(np.intp))
        kinds[_KEY_OF_KIND.take(kinds) != keys] = _UNKNOWN
        return kinds

    def count(self, wanted: Iterable[bytes]) -> int:
        """The start tags with these names."""
        return sum([self._opened[_KINDS[name]] for name in wanted])

    def selector(self, wanted: Iterable[bytes]) -> str:
        """A CSS selector for those of these elements that the page may have; empty for none."""
        return b",".join([name for name in wanted if self._opened[_KINDS[name]]]).decode()

    def with_block_breaks(self) -> bytes:
        """The source with `BLOCK_BREAK` before each start and end tag of a block element."""
        self._bytes[self._places[_IS_BLOCK.take(self._kinds)]] = _PLACEHOLDER[0]
        marked = self._bytes[: len(self.source)].tobytes()
        return marked.replace(_PLACEHOLDER, f"{BLOCK_BREAK}<".encode())


def without_block_breaks(value: str) -> str:
    """An attribute value or a script as it was written."""
    return value.replace(f"{BLOCK_BREAK}<", "<")
