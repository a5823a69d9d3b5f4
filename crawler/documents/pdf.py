"""PDF, read with PDFium."""

import ctypes
import math
import re
import unicodedata
from contextlib import closing
from typing import Any

import pypdfium2
from pypdfium2 import raw

from crawler.documents.building import Properties, TextBuilder
from crawler.documents.layout import BREAK, Line, Paragraph, paragraphs
from crawler.documents.limits import MAX_CHARACTERS, MAX_PAGES, Damaged, Unreadable
from webcore.plaintext import counted

_LINE = re.compile(rf"[^\s{BREAK}\x02][^\r\n{BREAK}\x02]*[{BREAK}\x02]?")
_STAMP_LENGTH = 40  # characters on a page; a scanner adds no more than its name and a number
_PICTURE_SHARE = 0.5  # of a page, which an image covers in a scan
_ENCRYPTED = (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
# TeX's older fonts draw an accent, and then the letter under it.
_ACCENTS = dict(
    zip("¨´ˆ˜˚ˇ˘˙¸", "\u0308\u0301\u0302\u0303\u030a\u030c\u0306\u0307\u0327", strict=True)
)
_ACCENTED = re.compile(f"([{''.join(_ACCENTS)}]) ?([A-Za-zı])")


def read_pdf(body: bytes, builder: TextBuilder) -> None:
    try:
        document = pypdfium2.PdfDocument(body)
    except pypdfium2.PdfiumError as error:
        if error.err_code in _ENCRYPTED:
            raise Unreadable("it is encrypted") from None
        raise Damaged from None
    with closing(document):
        builder.properties = _properties(document)
        pages, scanned, damaged = _read_pages(document)
        total = len(document)
    is_scan = scanned and not any(lines for n, lines in enumerate(pages) if n not in scanned)
    if is_scan:
        for stamp in dict.fromkeys(line.text for page in pages for line in page):
            builder.describe(stamp)
        raise Unreadable("it is a scan, with no text layer")
    if damaged == total:
        raise Damaged
    found = list(paragraphs(pages))
    for each in found:
        builder.add(each.text, each.is_heading, f"page={each.page}")
    builder.heading = _heading(found)
    if len(pages) < total:
        builder.note = f"only its first {len(pages):,} of {total:,} pages are searched"
    elif damaged:
        builder.note = f"it is damaged, and {counted(damaged, 'page')} could not be read"


def _properties(document: pypdfium2.PdfDocument) -> Properties:
    def value(function: Any, *key: bytes) -> str:
        buffer = ctypes.create_string_buffer(4096)
        function(document, *key, ctypes.cast(buffer, function.argtypes[-2]), len(buffer))
        return buffer.raw.decode("utf-16-le", "replace").partition("\0")[0]

    stated = (value(raw.FPDF_GetMetaText, key) for key in (b"Title", b"ModDate", b"CreationDate"))
    return Properties(*stated)._replace(language=value(raw.FPDFCatalog_GetLanguage))


def _read_pages(document: pypdfium2.PdfDocument) -> tuple[list[list[Line]], set[int], int]:
    """The lines of each page, the positions of scanned pages, and the number of damaged ones."""
    pages: list[list[Line]] = []
    scanned: set[int] = set()
    damaged = characters = 0
    while len(pages) < min(len(document), MAX_PAGES) and characters <= MAX_CHARACTERS:
        try:
            with closing(document[len(pages)]) as page:
                lines = _lines(page.get_textpage())
                length = sum(len(line.text) for line in lines)
                if length <= _STAMP_LENGTH and _is_picture(page):
                    scanned.add(len(pages))
        except pypdfium2.PdfiumError:
            lines, length, damaged = [], 0, damaged + 1
        pages.append(lines)
        characters += length
    return pages, scanned, damaged


def _is_picture(page: pypdfium2.PdfPage) -> bool:
    bounds = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(covered >= _PICTURE_SHARE * math.prod(page.get_size()))


def _lines(page: pypdfium2.PdfTextPage) -> list[Line]:
    """A line has the font size and the baseline of its middle character, which no bullet is."""
    text, handle = page.get_text_range(errors="replace"), page.raw
    x, y, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
    lines, last_x, last_y, extra_units = [], 0.0, 0.0, 0
    for found in _LINE.finditer(text):
        line = found[0].rstrip()
        middle = len(line[: len(line) // 2 + 1].rstrip()) - 1
        index = raw.FPDFText_GetCharIndexFromTextIndex(handle, found.start() + extra_units + middle)
        raw.FPDFText_GetCharOrigin(handle, index, x, y)
        raw.FPDFText_GetMatrix(handle, index, matrix)
        scale = math.hypot(matrix.c, matrix.d) or 1.0
        size = abs(raw.FPDFText_GetFontSize(handle, index)) * scale
        run = math.hypot(matrix.a, matrix.b) or 1.0
        gap = ((last_y - y.value) * matrix.a - (last_x - x.value) * matrix.b) / run
        last_x, last_y = x.value, y.value
        if not line.isascii():
            extra_units += len(line.encode("utf-16-le", "replace")) // 2 - len(line)
            line = _ACCENTED.sub(_composed, line)
        lines.append(Line(line.replace("\x02", BREAK), max(0.1, round(size, 1)), gap))
    return lines


def _composed(found: re.Match[str]) -> str:
    letter = unicodedata.normalize("NFC", found[2].replace("ı", "i") + _ACCENTS[found[1]])
    return letter if len(letter) == 1 and found[0] != "´s" else found[0]


def _heading(found: list[Paragraph]) -> str:
    """The largest text of the first page that has any, if it is larger than the body text."""
    first = [each for each in found if each.page == found[0].page and len(each.text) > 3]
    largest = max(first, key=lambda each: each.size, default=None)
    return largest.text if largest and largest.is_heading else ""
