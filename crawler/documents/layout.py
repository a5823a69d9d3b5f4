"""Turns the lines of a PDF's pages into paragraphs: a PDF stores only where each glyph is drawn."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

BREAK = "\ufffe"  # stands for a hyphen at the end of a line

_EDGE_LINES = 2  # at each end of a page, where running headers and footers stand
_MIN_REPEATS = 3
_LARGER = 1.15  # the ratio at which two font sizes differ
_RAISED = 0.6  # font sizes
_WIDER = 1.25  # than the page's line spacing: a gap between paragraphs
_MAX_SPACING = 2.5  # font sizes; double spacing is a little less
_SHORT_LINE = 0.7  # of the paragraph's longest
_MAX_LINES = 60
_NUMBER = re.compile(r"\b\d{1,6}\b", re.ASCII)
_BULLET = re.compile(r"[•◦▪■●‣\uf0a7\uf0b7]|(?:[-–*]|\(?(?:\d\d?|[a-z])[.)]) ")
_SENTENCE_ENDS = tuple(".!?:。")
_WORDS = re.compile(r"\w+(?:-\w+)*")
_BROKEN_WORD = re.compile(rf"\b(\w++){BREAK}\s*+(?=(\w*+))")
_UNSPACED = re.compile(r"(?<=[\u3000-\u30ff\u3400-\u9fff])\n(?=[\u3000-\u30ff\u3400-\u9fff])")


class Line(NamedTuple):
    text: str
    size: float  # of the font
    gap: float  # from the baseline before it; negative at the top of a column


class Paragraph(NamedTuple):
    page: int  # from 1
    text: str
    size: float
    is_heading: bool


def paragraphs(pages: Sequence[list[Line]]) -> Iterator[Paragraph]:
    sizes: Counter[float] = Counter()
    for line in (line for page in pages for line in page):
        sizes[line.size] += len(line.text)
    body_size = max(sizes, key=sizes.__getitem__, default=0.0)
    hyphens = _Hyphenation(pages)
    for number, lines in enumerate(_without_running_headers(pages), 1):
        for group in _grouped(lines):
            text = hyphens.dehyphenate(_UNSPACED.sub("", "\n".join(line.text for line in group)))
            size = _longest(group).size
            yield Paragraph(number, text, size, size >= body_size * _LARGER)


def _without_running_headers(pages: Sequence[list[Line]]) -> Iterator[list[Line]]:
    """Drops a line that recurs at a page's edge, but for its page number, after the first time."""
    edges = [
        {at: _header_keys(page[at].text, number) for at in _edge_positions(page)}
        for number, page in enumerate(pages)
    ]
    counts = Counter(key for edge in edges for key in set().union(*edge.values()))
    seen: set[tuple[str, int]] = set()
    for page, edge in zip(pages, edges, strict=True):
        yield [line for at, line in enumerate(page) if at not in edge or seen.isdisjoint(edge[at])]
        seen.update(key for keys in edge.values() for key in keys if counts[key] >= _MIN_REPEATS)


def _edge_positions(page: list[Line]) -> list[int]:
    if len(page) <= 2 * _EDGE_LINES:
        return []  # it has nothing but edges
    return [*range(_EDGE_LINES), *range(len(page) - _EDGE_LINES, len(page))]


def _header_keys(text: str, page: int) -> set[tuple[str, int]]:
    """The text, and for each number in it, the rest and how far it is from the page's number."""
    numbers = _NUMBER.finditer(text) if len(text) < 200 else ()
    return {(text, 0)} | {
        (f"{text[: each.start()]}\0{text[each.end() :]}", int(each[0]) - page) for each in numbers
    }


def _line_spacing(lines: list[Line]) -> float:
    """In font sizes. Lines that go on with a sentence show it best."""
    following = [b for a, b in pairwise(lines) if a.size == b.size and b.gap > b.size * _RAISED]
    continuing = [line for line in following if line.text[0].islower()]
    spacings = sorted(line.gap / line.size for line in continuing or following)
    return spacings[len(spacings) // 4] if spacings else _MAX_SPACING


def _grouped(lines: list[Line]) -> Iterator[list[Line]]:
    widest = min(_line_spacing(lines) * _WIDER, _MAX_SPACING)
    group: list[Line] = []
    for line in lines:
        if group and _starts_paragraph(group, line, widest):
            yield group
            group = []
        group.append(line)
    if group:
        yield group


def _starts_paragraph(before: list[Line], line: Line, widest: float) -> bool:
    """In doubt it goes on, since a phrase is not found across two paragraphs."""
    last, main = before[-1], _longest(before)
    smaller, larger = sorted((main.size, line.size))
    if len(before) >= _MAX_LINES:
        return True
    if abs(line.gap) < larger * _RAISED:
        return False  # the same line, after a superscript or a subscript
    if larger >= smaller * _LARGER:
        return True
    if last.text.endswith(BREAK):
        return False
    goes_on = line.text[0].islower() and not last.text.endswith(_SENTENCE_ENDS)
    if line.gap > (_MAX_SPACING if goes_on else widest) * line.size:
        return True
    if not last.text.endswith(_SENTENCE_ENDS):
        return not line.text[0].isalnum() and _BULLET.match(line.text) is not None
    longest = max(len(main.text), len(line.text))
    return line.gap < 0 or len(last.text) < _SHORT_LINE * longest or bool(_BULLET.match(line.text))


def _longest(lines: list[Line]) -> Line:
    return max(lines, key=lambda line: len(line.text))


class _Hyphenation:
    """Decides from the document's own words whether a hyphen at a line's end belongs there."""

    def __init__(self, pages: Sequence[list[Line]]) -> None:
        self._words: set[str] = set()
        for page in pages:
            text = "\n".join(line.text for line in page).lower()
            self._words.update(_WORDS.findall(_BROKEN_WORD.sub(" \\1_", text)))

    def dehyphenate(self, text: str) -> str:
        return _BROKEN_WORD.sub(self._joined, text).replace(BREAK, "-") if BREAK in text else text

    def _joined(self, found: re.Match[str]) -> str:
        first, second, known = found[1].lower(), found[2].lower(), self._words
        is_compound = first + second not in known and (
            f"{first}-{second}" in known
            or not (first[-1].isalpha() and second[:1].isalpha())
            or (found[2][:1].isupper() and not found[1].isupper())
            or (first in known and second in known and min(len(first), len(second)) > 3)
        )
        return f"{found[1]}-" if is_compound else found[1]
