"""Refuses, before parsing, markup on which the parser would spend quadratic time or memory.

The parser cannot be interrupted. It searches the open elements at most tags, copies unclosed
formatting elements into each new block, and compares every attribute of a tag with the others.
"""

import re
from collections import defaultdict
from itertools import islice

from crawler.reading.limits import (
    MAX_ATTRIBUTES,
    MAX_NESTING,
    MAX_NESTING_WORK,
    MAX_REOPENED_BYTES,
    LimitExceeded,
)
from crawler.reading.syntax import (
    ATTRIBUTE,
    ATTRIBUTES,
    BLOCKS,
    BOGUS_COMMENT,
    COMMENT,
    FORMATTING,
    HEADINGS,
    TAG_NAME,
    VOID,
    names,
)
from crawler.reading.tags import Tags

_ELEMENT_BYTES = 256  # about what an element, or an attribute, takes in the parser's tree
_LONG_TAG = 32 * 1024
_KEPT_ALIKE = 3  # the parser reopens no more than three equal formatting elements
_FORMATTING_WORK = 16  # comparing two formatting elements, in steps of a search

_RAW_TEXT = rb"script|style|textarea|title|xmp|iframe|noembed|noframes"
_TOKEN = re.compile(
    rb"<(?i:(%s)(?=[\s/>])(%s)(?s:.*?)(?:</\1(?=[\s/>])|\Z))|<(/?)(%s)(%s)|%s|%s"
    % (_RAW_TEXT, ATTRIBUTES, TAG_NAME, ATTRIBUTES, COMMENT, BOGUS_COMMENT)
)
_PILING = FORMATTING - {b"a"}  # a new link closes the last one
_CELLS = names("td th caption")
_TABLE_PARTS = _CELLS | names("tr tbody thead tfoot colgroup")
_SCOPES = _CELLS | names("table applet marquee object template select foreignobject desc")
_SPECIAL = (BLOCKS | _SCOPES | _TABLE_PARTS | {b"button"}) - names("option optgroup legend dialog")
_ROOTS = names("html head body")
_FOREIGN = names("svg math")
# What a start tag closes by itself.
_ENDS = {
    **dict.fromkeys(names("dd dt"), (b"dd", b"dt")),
    **dict.fromkeys(names("td th"), (b"td", b"th")),
    **dict.fromkeys(names("rt rp"), (b"rt", b"rp")),
    **dict.fromkeys(names("tbody thead tfoot"), (b"tbody", b"thead", b"tfoot")),
    **{name: (name,) for name in names("a li tr option optgroup button nobr")},
}
_LISTS = names("ul ol dl menu dir blockquote section center fieldset")


def check_nesting(tags: Tags) -> None:
    """Raise `LimitExceeded` if parsing would cost too much. Most pages are too small to."""
    gap = tags.longest_gap()
    copied_at_worst = tags.count(_PILING) * _ELEMENT_BYTES + gap
    if (
        tags.opened > MAX_NESTING
        or tags.opened * tags.total > MAX_NESTING_WORK
        or copied_at_worst * tags.total > MAX_REOPENED_BYTES
        or gap > _LONG_TAG
    ):
        _follow(tags.source)


def _follow(source: bytes) -> None:
    elements = _OpenElements()
    for token in _TOKEN.finditer(source):
        _, raw_attributes, closing, name, attributes = token.groups()
        if len(attributes or raw_attributes or b"") > MAX_ATTRIBUTES:
            _check_attributes(attributes or raw_attributes)
        if closing:
            elements.end(name.lower())
        elif name:
            elements.start(name.lower(), attributes)


def _check_attributes(attributes: bytes) -> None:
    if next(islice(ATTRIBUTE.finditer(attributes), MAX_ATTRIBUTES, None), None):
        raise LimitExceeded(f"a tag has more than {MAX_ATTRIBUTES:,} attributes")


class _OpenElements:
    """An estimate of the parser's stack, at constant cost per tag."""

    def __init__(self) -> None:
        self._stack: list[bytes] = []
        self._depths: defaultdict[bytes, list[int]] = defaultdict(list)  # of each open name
        self._specials = [-1]  # depths of the elements that an inline end tag cannot pass
        self._scopes = [-1]  # and of those that a block's end tag cannot pass
        self._unclosed = [_Formatting()]  # one for each scope
        self._root_attributes: set[bytes] = set()
        self._work = 0
        self._reopened = 0

    def start(self, name: bytes, attributes: bytes) -> None:
        self._work += len(self._stack)
        if name in _ROOTS:
            self._merge_into_root(attributes)
            return
        if name in _ENDS:
            for other in _ENDS[name]:
                self._end_implied(other)
        if name in BLOCKS and self._depths[b"p"]:
            self.end(b"p")
        if name in VOID or (attributes.endswith(b"/") and self._is_foreign(name)):
            return
        depth = len(self._stack)
        if depth >= MAX_NESTING:
            raise LimitExceeded(f"elements are nested more than {MAX_NESTING:,} deep")
        self._stack.append(name)
        self._depths[name].append(depth)
        if name in FORMATTING:
            self._work += self._unclosed[-1].add(name, attributes) * _FORMATTING_WORK
        elif name in _SPECIAL:
            self._specials.append(depth)
            if name in _SCOPES:
                self._scopes.append(depth)
                self._unclosed.append(_Formatting())
        self._check_work()

    def end(self, name: bytes) -> None:
        self._work += len(self._stack)
        if name in FORMATTING:
            self._unclosed[-1].remove(name)
        depth = self._innermost(name)
        if name in HEADINGS:
            depth = max(map(self._innermost, HEADINGS))
        if depth >= 0 and depth >= self._barrier(name):
            leaves_open = depth < len(self._stack) - 1
            self._close_down_to(depth)
            self._count_reopening(leaves_open)
        self._check_work()

    def _barrier(self, name: bytes) -> int:
        if name in _TABLE_PARTS or name == b"table":
            return self._innermost(b"table")
        return self._scopes[-1] if name in _SPECIAL or name in FORMATTING else self._specials[-1]

    def _end_implied(self, name: bytes) -> None:
        depth = self._innermost(name)
        if name in (b"li", b"dd", b"dt") and depth < max(map(self._innermost, _LISTS)):
            return
        if depth >= 0 or name == b"a":
            self.end(name)

    def _close_down_to(self, depth: int) -> None:
        while len(self._stack) > depth:
            self._depths[self._stack.pop()].pop()
        while self._specials[-1] >= depth:
            self._specials.pop()
        while self._scopes[-1] >= depth:
            self._scopes.pop()
            self._unclosed.pop()

    def _innermost(self, name: bytes) -> int:
        depths = self._depths.get(name)
        return depths[-1] if depths else -1

    def _is_foreign(self, name: bytes) -> bool:
        return name in _FOREIGN or max(map(self._innermost, _FOREIGN)) > self._specials[-1]

    def _merge_into_root(self, attributes: bytes) -> None:
        self._root_attributes.update(name for name, _ in ATTRIBUTE.findall(attributes))
        if len(self._root_attributes) > MAX_ATTRIBUTES:
            raise LimitExceeded(f"a tag has more than {MAX_ATTRIBUTES:,} attributes")

    def _count_reopening(self, certain: bool) -> None:
        unclosed = self._unclosed[-1]
        unclosed.cut_off = bool(unclosed.size) and (unclosed.cut_off or certain)
        if unclosed.cut_off:
            self._reopened += unclosed.size
            if self._reopened > MAX_REOPENED_BYTES:
                raise LimitExceeded("too many formatting tags are left unclosed")

    def _check_work(self) -> None:
        if self._work > MAX_NESTING_WORK:
            raise LimitExceeded("too many tags are nested too deep")


class _Formatting:
    """The unclosed formatting elements of one scope."""

    def __init__(self) -> None:
        self.size = 0  # of one copy of them all
        self.cut_off = False  # whether a block has ended around some of them
        self._count = 0
        self._attributes: defaultdict[bytes, list[bytes]] = defaultdict(list)
        self._alike: defaultdict[tuple[bytes, bytes], int] = defaultdict(int)

    def add(self, name: bytes, attributes: bytes) -> int:
        """Returns how many there are."""
        if self._alike[name, attributes] < _KEPT_ALIKE:
            self._attributes[name].append(attributes)
            self._change(name, attributes, 1)
        return self._count

    def remove(self, name: bytes) -> None:
        if self._attributes[name]:
            self._change(name, self._attributes[name].pop(), -1)

    def _change(self, name: bytes, attributes: bytes, step: int) -> None:
        self._alike[name, attributes] += step
        self._count += step
        self.size += step * (_ELEMENT_BYTES * (1 + attributes.count(b"=")) + len(attributes))
