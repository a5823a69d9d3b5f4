"""Refuses, before parsing, markup on which the parser would spend quadratic time or memory.

The parser cannot be interrupted. It searches the open elements at most tags, copies unclosed
formatting elements into each new block, and compares every attribute of a tag with the others.
"""

import re
from collections import Counter
from itertools import accumulate, islice

from crawler.extraction.limits import (
    MAX_ATTRIBUTES,
    MAX_NESTING,
    MAX_NESTING_WORK,
    MAX_PAGE_ATTRIBUTES,
    MAX_REOPENED_BYTES,
    LimitExceeded,
)
from crawler.extraction.open_elements import KEPT_ALIKE, OpenElements, copy_size
from crawler.extraction.syntax import (
    ATTRIBUTE,
    ATTRIBUTES,
    BOGUS_COMMENT,
    COMMENT,
    FORMATTING,
    TAG_NAME,
    names,
)
from crawler.extraction.tags import Tags

_ROOTS = names("html head body")  # a repeated one adds its attributes to the first
_PILING = FORMATTING - {b"a"}  # a new link closes the last one
_TYPICAL_COPY = copy_size(b"class=x")
_LONG_TAG = 32 * 1024
_MANY_ROOTS = 6
_SMALL_PAGE = 256 * 1024  # however many attributes it holds, it is parsed in seconds
_LARGE_PAGE = 1024 * 1024

_PLAIN = rb'(?: [a-z-]++="[^"<]*+"){0,9}+>'  # the rest of a start tag, with no room for tricks
_TEXT = rb"(?:[^<]++|<span%s[^<]*+</span>)*+" % _PLAIN
_NOT_PLAINLY_CLOSED = re.compile(
    rb"(<(%s)(?=[\s/>])(?!%s%s</\2>)%s)" % (b"|".join(sorted(_PILING)), _PLAIN, _TEXT, ATTRIBUTES)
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
        _follow(tags.source.lower())


def _may_hide_attributes(tags: Tags) -> bool:
    lengths = (len(tag[1]) for tag in _MAY_RUN_ON.finditer(tags.source))
    return tags.count(_ROOTS) > _MANY_ROOTS or any(n > _SMALL_PAGE for n in accumulate(lengths))


def _may_reopen_too_much(tags: Tags, gap: int) -> bool:
    """Supposes that formatting elements which may be unclosed are reopened at every tag."""
    allowed = MAX_REOPENED_BYTES // (tags.total + 1) - gap
    if tags.count(_PILING) * _TYPICAL_COPY <= allowed:
        return False
    alike = Counter(tag for tag, _ in _NOT_PLAINLY_CLOSED.findall(tags.source.lower()))
    return sum(copy_size(tag) * min(n, KEPT_ALIKE) for tag, n in alike.items()) > allowed


def _follow(source: bytes) -> None:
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
