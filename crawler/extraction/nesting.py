"""A check before parsing, against markup that would cost the parser quadratic time or memory.

The parser cannot be interrupted. It searches the open elements at most tags, copies unclosed
formatting elements into each new block, and compares every attribute of a tag with the others.
"""

import re
from collections import Counter, defaultdict
from itertools import accumulate, islice, takewhile

from crawler.extraction.limits import (
    MAX_ATTRIBUTES,
    MAX_NESTING,
    MAX_NESTING_WORK,
    MAX_PAGE_ATTRIBUTES,
    MAX_REOPENED_BYTES,
    LimitExceeded,
)
from crawler.extraction.tags import (
    ATTRIBUTE,
    ATTRIBUTES,
    BLOCKS,
    BOGUS_COMMENT,
    COMMENT,
    FORMATTING,
    HEADINGS,
    TAG_NAME,
    VOID,
    Tags,
    names,
)

_ROOTS = names("html head body")  # a repeated one adds its attributes to the first
_REOPENED = FORMATTING - {b"a"}  # a new link closes the last one
_LONG_TAG = 32 * 1024
_MANY_ROOTS = 6
_SMALL_PAGE = 256 * 1024  # however many attributes it holds, it is parsed in seconds
_LARGE_PAGE = 1024 * 1024

_PLAIN = rb'(?: [a-z-]++="[^"<]*+"){0,9}+>'  # the rest of a start tag, with no room for tricks
_TEXT = rb"(?:[^<]++|<span%s[^<]*+</span>)*+" % _PLAIN
_NOT_PLAINLY_CLOSED = re.compile(
    rb"(<(%s)(?=[\s/>])(?!%s%s</\2>)%s)" % (b"|".join(sorted(_REOPENED)), _PLAIN, _TEXT, ATTRIBUTES)
)
# A start tag that may reach past the next "<", so that the gaps say nothing of its length.
_MAY_RUN_ON = re.compile(
    rb"""<[A-Za-z](?![^<>"']*+(?:"[^"<>]*+(?<![=\s])"[^<>"']*+)*+>)(?=([^\s/>]*+%s))""" % ATTRIBUTES
)
_LEAF = b"|".join(
    rb"<%s%s%s</%s>" % (name, _PLAIN, _TEXT, name) for name in b"span a code em strong".split()
)
_TOKEN = re.compile(
    rb"[^<]*+(?:((?:(?:%s)[^<]*+)++)|<(/?)(%s)(%s)|%s|%s|<)"
    % (_LEAF, TAG_NAME, ATTRIBUTES, COMMENT, BOGUS_COMMENT)
)
_END_OF_RAW_TEXT = {
    name: re.compile(rb"</%s[\s/>]" % name)
    for name in names("script style textarea title xmp iframe noembed noframes")
}

KEPT_ALIKE = 3  # the parser reopens no more than three equal formatting elements

_NODE_BYTES = 256  # about what an element, or an attribute, takes in the parser's tree
_FORMATTING_WORK = 16  # comparing two formatting elements, in steps of a search

_CELLS = names("td th caption")
_INSIDE_TABLE = _CELLS | names("tr tbody thead tfoot colgroup")
_TABLE_PARTS = _INSIDE_TABLE | {b"table"}
_HTML_INSIDE = names("foreignobject desc title mi mo mn ms mtext annotation-xml")
_SCOPES = _CELLS | _HTML_INSIDE | names("table applet marquee object template select")
_NOT_SPECIAL = names("option optgroup legend dialog")
_SPECIAL = (
    (BLOCKS | _SCOPES | _TABLE_PARTS | names("button noscript")) - _NOT_SPECIAL - _HTML_INSIDE
)
_ITEMS = names("li dd dt")
_END_IS_OPTIONAL = _ITEMS | _INSIDE_TABLE | {b"p", b"option"}
_FOREIGN = names("svg math")
_LEAVES_FOREIGN = (
    HEADINGS
    | (FORMATTING - {b"a"})
    | names(
        "blockquote br center dd div dl dt embed hr img li listing menu meta ol p pre ruby "
        "span sub sup table ul var"
    )
)
# What a start tag closes by itself.
_ENDS = {
    **dict.fromkeys(names("dd dt"), (b"dd", b"dt")),
    **dict.fromkeys(names("td th"), (b"td", b"th")),
    **dict.fromkeys(names("tbody thead tfoot"), (b"tbody", b"thead", b"tfoot")),
    **{name: (name,) for name in names("a li tr button nobr")},
}
_REMOVED = b""  # stands in the stack for an element that was closed under others


def check_nesting(tags: Tags) -> None:
    """Raise `LimitExceeded` if parsing would cost too much. Most pages are too small to."""
    gap = tags.longest_gap()
    if (
        tags.opened > MAX_NESTING
        or tags.opened * tags.total > MAX_NESTING_WORK
        or gap > _LONG_TAG
        or len(tags.source) > _LARGE_PAGE
        or (len(tags.source) > _SMALL_PAGE and _may_hide_attributes(tags))
        or _may_reopen_too_much(tags, gap)
    ):
        _simulate_parser(tags.source.lower())


def _may_hide_attributes(tags: Tags) -> bool:
    lengths = (len(tag[1]) for tag in _MAY_RUN_ON.finditer(tags.source))
    return tags.count(_ROOTS) > _MANY_ROOTS or any(n > _SMALL_PAGE for n in accumulate(lengths))


def _may_reopen_too_much(tags: Tags, gap: int) -> bool:
    """Supposes that formatting elements which may be unclosed are reopened at every tag."""
    allowed = MAX_REOPENED_BYTES // (tags.total + 1) - gap
    if tags.count(_REOPENED) * copy_size(b"class=x") <= allowed:
        return False
    alike = Counter(tag for tag, _ in _NOT_PLAINLY_CLOSED.findall(tags.source.lower()))
    return sum(copy_size(tag) * min(n, KEPT_ALIKE) for tag, n in alike.items()) > allowed


def _simulate_parser(source: bytes) -> None:
    elements = OpenElements()
    root_attributes: set[bytes] = set()
    position = page_attributes = 0
    while token := _TOKEN.match(source, position):
        position = token.end()
        leaves, closing, name, attributes = token.groups()
        if leaves:
            elements.leaves(leaves.count(b"</"))
        elif closing:
            elements.end(name)
        elif name in _ROOTS:
            root_attributes.update(_attribute_names(attributes))
            _check_attribute_count(len(root_attributes))
        elif name:
            if attributes:
                count = len(_attribute_names(attributes))
                _check_attribute_count(count)
                page_attributes += count
                if page_attributes > MAX_PAGE_ATTRIBUTES:
                    raise LimitExceeded(f"more than {MAX_PAGE_ATTRIBUTES:,} attributes")
            if name in _END_OF_RAW_TEXT and elements.allows_raw_text():
                end = _END_OF_RAW_TEXT[name].search(source, position)
                position = end.end() if end else len(source)
            else:
                elements.start(name, attributes)


def _attribute_names(attributes: bytes) -> list[bytes]:
    if len(attributes) <= MAX_ATTRIBUTES:
        return [name for name, _ in ATTRIBUTE.findall(attributes)]
    return [found[1] for found in islice(ATTRIBUTE.finditer(attributes), MAX_ATTRIBUTES + 1)]


def _check_attribute_count(count: int) -> None:
    if count > MAX_ATTRIBUTES:
        raise LimitExceeded(f"a tag has more than {MAX_ATTRIBUTES:,} attributes")


def copy_size(attributes: bytes) -> int:
    """The bytes that the parser needs for one more copy of an element."""
    return _NODE_BYTES * (1 + len(attributes.split(maxsplit=MAX_ATTRIBUTES))) + len(attributes)


class OpenElements:
    """Estimates the parser's stack of open elements, at constant cost per tag.

    It takes a page's tags in order, and raises `LimitExceeded` once they cost too much.
    """

    def __init__(self) -> None:
        self._stack: list[bytes] = []
        self._depths: defaultdict[bytes, list[int]] = defaultdict(list)  # of each open name
        # The depths of the elements that cannot be closed from outside by:
        self._specials = [-1]  # an inline end tag
        self._containers = [-1]  # the start of a list item
        self._scopes = [-1]  # a block's end tag
        self._unclosed = [_Formatting()]  # one for each scope
        self._doubtful = 0  # closed here, but possibly still open in the parser
        self._work = 0
        self._reopened = 0

    def allows_raw_text(self) -> bool:
        """Whether what a script, style or title holds here is certain not to be markup."""
        return not (self._has_foreign() or self._depths[b"frameset"])

    def _has_foreign(self) -> bool:
        return bool(self._depths[b"svg"] or self._depths[b"math"])

    def _in_foreign_content(self) -> bool:
        return self._has_foreign() and max(map(self._innermost, _FOREIGN)) > self._specials[-1]

    def leaves(self, count: int) -> None:
        """Inline elements in a row that hold only text and spans, with their end tags."""
        self._advance(count)

    def start(self, name: bytes, attributes: bytes) -> None:
        self._advance()
        closes_itself = attributes.endswith(b"/")
        if self._in_foreign_content():
            if name not in _LEAVES_FOREIGN:
                if not closes_itself:
                    self._push(name, is_special=name in _HTML_INSIDE)
                return
            self._close(max(_FOREIGN, key=self._innermost))
        if name in _INSIDE_TABLE and self._barrier(name) < 0:
            return
        for other in _ENDS.get(name, ()):
            if name not in _ITEMS or self._innermost(other) >= self._containers[-1]:
                self._close(other)
        if name == b"option" and self._stack[-1:] == [name]:
            self._close(name)
        if name in BLOCKS and name not in _NOT_SPECIAL:
            self._close(b"p")
        if name in VOID or (closes_itself and name in _FOREIGN):
            return
        if name == b"frameset":
            self._doubtful += 1  # it may make the parser ignore all other tags
        if name in FORMATTING:
            self._unclosed[-1].add(name, attributes)
        self._push(name, is_special=name in _SPECIAL)

    def end(self, name: bytes) -> None:
        self._advance()
        self._close(max(HEADINGS, key=self._innermost) if name in HEADINGS else name)

    def _advance(self, tags: int = 1) -> None:
        """What the parser does at every tag: it reopens what was cut off, and searches."""
        unclosed = self._unclosed[-1]
        if unclosed.cut_off:
            self._reopened += unclosed.size
            if self._reopened > MAX_REOPENED_BYTES:
                raise LimitExceeded("too many formatting tags are left unclosed")
            for name in unclosed.cut_off:
                self._push(name, is_special=False)
            unclosed.cut_off = []
        self._work += tags * (len(self._stack) + self._doubtful + unclosed.count * _FORMATTING_WORK)
        if self._work > MAX_NESTING_WORK:
            raise LimitExceeded("too many tags are nested too deep")

    def _push(self, name: bytes, is_special: bool) -> None:
        depth = len(self._stack)
        if depth >= MAX_NESTING:
            raise LimitExceeded(f"elements are nested more than {MAX_NESTING:,} deep")
        self._stack.append(name)
        self._depths[name].append(depth)
        if is_special:
            self._specials.append(depth)
            if name not in (b"div", b"p", b"address"):
                self._containers.append(depth)
            if name in _SCOPES:
                self._scopes.append(depth)
                self._unclosed.append(_Formatting())

    def _close(self, name: bytes) -> None:
        depth = self._innermost(name)
        is_innermost = depth == len(self._stack) - 1
        if depth < 0 or (not is_innermost and (name == b"form" or depth < self._barrier(name))):
            return
        if name in FORMATTING:
            self._unclosed[-1].remove(name)
        if name in FORMATTING and depth < self._specials[-1]:
            self._stack[depth] = _REMOVED
            self._depths[name].pop()
            self._doubtful += 1
            return
        if is_innermost:
            self._close_down_to(depth)
            return
        inner = list(takewhile(lambda each: each not in _CELLS, self._stack[depth:]))[1:]
        self._doubtful += sum(each not in _END_IS_OPTIONAL for each in inner)
        self._close_down_to(depth)
        unclosed = self._unclosed[-1]
        if unclosed.count:
            unclosed.cut_off += [each for each in inner if each in FORMATTING][-unclosed.count :]

    def _barrier(self, name: bytes) -> int:
        """The depth past which this end tag does not look for its element."""
        if name in _TABLE_PARTS:
            return max(self._innermost(b"table"), self._innermost(b"template"))
        if name == b"li":
            return max(self._scopes[-1], self._innermost(b"ul"), self._innermost(b"ol"))
        if name == b"p":
            return max(self._scopes[-1], self._innermost(b"button"))
        is_scoped = name in FORMATTING or (name in _SPECIAL and name != b"noscript")
        return self._scopes[-1] if is_scoped else self._specials[-1]

    def _close_down_to(self, depth: int) -> None:
        stack = self._stack
        while len(stack) > depth or (stack and stack[-1] == _REMOVED):
            if name := stack.pop():
                self._depths[name].pop()
        while self._specials[-1] >= depth:
            self._specials.pop()
        while self._containers[-1] >= depth:
            self._containers.pop()
        while self._scopes[-1] >= depth:
            self._scopes.pop()
            self._unclosed.pop()

    def _innermost(self, name: bytes) -> int:
        depths = self._depths.get(name)
        return depths[-1] if depths else -1


class _Formatting:
    """The unclosed formatting elements of one scope."""

    __slots__ = ("_alike", "_attributes", "count", "cut_off", "size")

    def __init__(self) -> None:
        self.count = 0
        self.size = 0  # of one copy of them all
        self.cut_off: list[bytes] = []  # those around which another element has just ended
        self._attributes: dict[bytes, list[bytes]] = {}
        self._alike: dict[tuple[bytes, bytes], int] = {}

    def add(self, name: bytes, attributes: bytes) -> None:
        if self._alike.setdefault((name, attributes), 0) < KEPT_ALIKE:
            self._attributes.setdefault(name, []).append(attributes)
            self._change(name, attributes, 1)

    def remove(self, name: bytes) -> None:
        if self._attributes.get(name):
            self._change(name, self._attributes[name].pop(), -1)

    def _change(self, name: bytes, attributes: bytes, step: int) -> None:
        self._alike[name, attributes] += step
        self.count += step
        self.size += step * copy_size(attributes)
