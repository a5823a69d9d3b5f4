"""The lines of a PDF page, with their size and place, and two repairs from the glyphs' positions.

PDFium loses spaces in tightly justified lines, and leaves an accent that is drawn by itself, as
TeX's older fonts do, beside its letter.
"""

import ctypes
import math
import re
import unicodedata
from statistics import median

import pypdfium2
from pypdfium2 import raw

from crawler.documents.layout import BREAK, Line

_LINE = re.compile(rf"[^\s{BREAK}\x02][^\r\n{BREAK}\x02]*[{BREAK}\x02]?")
_SPACE = re.compile(r"[a-z] [a-z]")
_WORD = re.compile(r"[A-Za-zÀ-ÿ]{4,}")
# In font sizes:
_TIGHT_SPACE = 0.2
_LOST_SPACE = 0.1
_LETTER_SPACING = 0.02
_MARKS = "\u0308\u0301\u0300\u0302\u0303\u030a\u030c\u0306\u0307\u0327"
_ACCENTS = dict(zip("¨´`ˆ˜˚ˇ˘˙¸", _MARKS, strict=True))
_ACCENT = re.compile(f"[{''.join(_ACCENTS)}]")


def read_lines(page: pypdfium2.PdfTextPage) -> list[Line]:
    """A line has the font size and the baseline of its middle character, which no bullet is."""
    glyphs, lines = _Glyphs(page), []
    last_x = last_y = 0.0
    for found in _LINE.finditer(page.get_text_range(errors="replace")):
        text = found[0].rstrip()
        glyphs.move_to(found.start(), text)
        x, y, size, (across, up) = glyphs.placement(len(text[: len(text) // 2 + 1].rstrip()) - 1)
        gap, last_x, last_y = (last_y - y) * across - (last_x - x) * up, x, y
        if across > 0.99:
            text = _repaired(text, size, glyphs)
        lines.append(Line(text.replace("\x02", BREAK), max(0.1, round(size, 1)), gap))
    return lines


class _Glyphs:
    """The geometry of one line at a time, by the position of a character in it."""

    def __init__(self, page: pypdfium2.PdfTextPage) -> None:
        self._page = page.raw
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        self._matrix, self._box = raw.FS_MATRIX(), raw.FS_RECTF()
        self._start = self._surplus = 0  # PDFium counts in UTF-16

    def move_to(self, start: int, line: str) -> None:
        self._start = start + self._surplus
        if not line.isascii():
            self._surplus += len(line.encode("utf-16-le", "replace")) // 2 - len(line)

    def placement(self, at: int) -> tuple[float, float, float, tuple[float, float]]:
        """The origin, the font size, and the direction of writing as a unit vector."""
        index, matrix = self._index(at), self._matrix
        raw.FPDFText_GetCharOrigin(self._page, index, self._x, self._y)
        raw.FPDFText_GetMatrix(self._page, index, matrix)
        size = abs(raw.FPDFText_GetFontSize(self._page, index)) * math.hypot(matrix.c, matrix.d)
        run = math.hypot(matrix.a, matrix.b) or 1.0
        return self._x.value, self._y.value, size, (matrix.a / run, matrix.b / run)

    def extent(self, at: int) -> tuple[float, float]:
        raw.FPDFText_GetLooseCharBox(self._page, self._index(at), self._box)
        return self._box.left, self._box.right

    def gap(self, before: int, after: int) -> float:
        return self.extent(after)[0] - self.extent(before)[1]

    def _index(self, at: int) -> int:
        return int(raw.FPDFText_GetCharIndexFromTextIndex(self._page, self._start + at))


def _repaired(text: str, size: float, glyphs: _Glyphs) -> str:
    space = _SPACE.search(text)
    is_tight = space and 0 < glyphs.gap(space.start(), space.end() - 1) < _TIGHT_SPACE * size
    if not (is_tight or _ACCENT.search(text)) or max(text) > "\uffff":
        return text
    characters = list(text)
    for accent in _ACCENT.finditer(text):
        _place_accent(characters, accent.start(), glyphs)
    for word in _WORD.finditer(text) if is_tight else ():
        gaps = {at: glyphs.gap(at, at + 1) for at in range(word.start(), word.end() - 1)}
        if median(gaps.values()) < _LETTER_SPACING * size:
            for at in (at for at, gap in gaps.items() if gap > _LOST_SPACE * size):
                characters[at] += " "
    return "".join(characters)


def _place_accent(characters: list[str], at: int, glyphs: _Glyphs) -> None:
    """Combine the accent with the letter that it stands over, if any."""
    middle = sum(glyphs.extent(at)) / 2
    for other in (at + 1, at - 1, at + 2, at - 2):
        if 0 <= other < len(characters) and characters[other].isalpha():
            left, right = glyphs.extent(other)
            if left < middle < right:
                letter = characters[other].replace("ı", "i") + _ACCENTS[characters[at]]
                characters[other], characters[at] = unicodedata.normalize("NFC", letter), ""
                return
