"""The URL fragments that lead to the sections of a long page."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import NamedTuple
from urllib.parse import quote

from selectolax.lexbor import LexborNode

# In characters from the page's main heading on, so that a long menu does not count.
FIRST_SCREEN = 1000
LONG_PAGE = 2000
MAX_SECTIONS = 10_000
MAX_FRAGMENT_LENGTH = 200

_LEVELS = {f"h{level}": level for level in range(1, 7)}
_LOWEST_LEVEL = 7  # of anchors and definition terms
_FRAGMENT_SAFE = "!$&'()*+,;=:@/?"
_MAX_WRAPPERS = 3
_EARLY_LANDMARKS = 10


class Landmark(NamedTuple):
    """A heading, a definition term or a named anchor, and the first block at or after it."""

    element: LexborNode
    position: int


def read_sections(
    title: str, blocks: list[str], landmarks: list[Landmark]
) -> list[tuple[int, str]]:
    """`Text.sections` for landmarks in document order. An empty fragment ends a section."""
    if not landmarks or not landmarks[-1].position:
        return []
    offsets = [0, *accumulate(map(len, blocks))]
    top = offsets[_main_heading(title, blocks, landmarks)]
    if offsets[-1] - top < LONG_PAGE:
        return []
    first = bisect_left(offsets, top + FIRST_SCREEN)
    deep = (each for each in landmarks if first <= each.position < len(blocks))
    sections, current = [], ""
    for position, fragment in dict(islice(_fragments(deep), MAX_SECTIONS)).items():
        if fragment != current:
            sections.append((position, quote(fragment, _FRAGMENT_SAFE)))
            current = fragment
    return sections


def _main_heading(title: str, blocks: list[str], landmarks: list[Landmark]) -> int:
    """The position of the heading that the title starts with, or else of the first `h1`."""
    early = [at for _, at in landmarks[:_EARLY_LANDMARKS] if at < len(blocks)]
    if titled := [at for at in early if title.startswith(blocks[at])]:
        return max(titled, key=lambda at: len(blocks[at]))
    return next((at for element, at in landmarks if element.tag == "h1"), 0)


def _fragments(landmarks: Iterator[Landmark]) -> Iterator[tuple[int, str]]:
    """A landmark with no fragment of its own has that of the section around it."""
    around: list[tuple[int, int, str]] = []  # level, position and fragment
    used = {""}
    for element, position in landmarks:
        level = _LEVELS.get(element.tag or "", _LOWEST_LEVEL)
        fragment = _name(element) if level == _LOWEST_LEVEL else _heading_fragment(element)
        if fragment in used or len(fragment) > MAX_FRAGMENT_LENGTH:  # a repeat leads to the first
            fragment = around[-1][2] if around and around[-1][1] == position else ""
        used.add(fragment)
        while around and around[-1][0] >= level:
            around.pop()
        if fragment:
            around.append((level, position, fragment))
        yield position, around[-1][2] if around else ""


def _name(element: LexborNode) -> str:
    return element.id or (element.attrs.get("name") or "" if element.tag == "a" else "")


def _heading_fragment(heading: LexborNode) -> str:
    """Its own id, one inside it, that of a section that it opens, or of an empty element before."""
    if own := heading.id:
        return own
    node, empty_before = heading, ""
    inner = heading.css_first("[id], a[name]")
    if inner is not None:
        return _name(inner)
    for _ in range(_MAX_WRAPPERS):
        before, parent = node.prev, node.parent
        while before is not None and _is_empty(before):
            if before.is_element_node:
                empty_before = empty_before or _name(before)
            before = before.prev
        if before is not None or parent is None or parent.tag == "body":
            break
        if enclosing := parent.id:
            return enclosing
        node = parent
    return empty_before


def _is_empty(node: LexborNode) -> bool:
    if node.is_text_node:
        text = node.text_content or ""
        return text.isspace() or text.startswith("\0")  # a mark of `read_text`
    return node.first_child is None
