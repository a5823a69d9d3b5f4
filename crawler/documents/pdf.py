"""PDF, read with PDFium."""

import ctypes
import math
from contextlib import closing
from typing import Any

import pypdfium2
from pypdfium2 import raw

from crawler.documents.building import Properties, TextBuilder
from crawler.documents.glyphs import read_lines
from crawler.documents.layout import Line, Paragraph, paragraphs
from crawler.documents.limits import MAX_CHARACTERS, MAX_PAGES, Damaged, Unreadable
from webcore.plaintext import counted

_STAMP_LENGTH = 40  # characters on a page; a scanner adds no more than its name and a number
_PICTURE_SHARE = 0.5  # of a page, which an image covers in a scan
_ENCRYPTED = (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)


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
    elif 2 * len(scanned) > total:
        builder.note = f"{len(scanned):,} of its {total:,} pages are scans, with no text layer"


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
                lines = read_lines(page.get_textpage())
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


def _heading(found: list[Paragraph]) -> str:
    """The largest text of the first page that has any, if it is larger than the body text."""
    first = [each for each in found if each.page == found[0].page and len(each.text) > 3]
    largest = max(first, key=lambda each: each.size, default=None)
    is_apt = largest and largest.is_heading and not largest.text.endswith((".", ","))
    return largest.text if largest and is_apt else ""
