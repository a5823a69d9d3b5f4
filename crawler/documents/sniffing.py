"""Whether a response is a document that can be read, from its first bytes. 1 KiB is enough."""

import codecs
import re
from functools import lru_cache
from typing import Literal, NamedTuple

from crawler.extraction.sniffing import MEDIA_OR_ARCHIVE, OLE, PDF, RTF, ZIP, is_html, media_type
from webcore.documents import type_by_ending
from webcore.records import FileType

SIGNATURE_BYTES = 1024

Container = Literal["pdf", "zip", "ole", "rtf", "text", "unknown"]

_ZIP_ENTRY = re.compile(ZIP + rb".{26}", re.DOTALL)
_OFFICE_PART = re.compile(
    rb"\[Content_Types\]\.xml|_rels/|docProps/|customXml/|word/|xl/|ppt/"
    rb"|mimetypeapplication/vnd\.oasis\.opendocument\.(?:text|spreadsheet|presentation)"
)
_PDF = re.compile(rb"%PDF-\d\.\d\s.*? 0 obj", re.DOTALL)  # servers' warnings may come before it
_BINARY_BYTE = re.compile(rb"[\x00-\x06\x0e-\x19\x1c-\x1f]")
_DECLARED: dict[FileType, re.Pattern[str]] = {
    "pdf": re.compile(r"/(?:x-)?pdf$"),
    "word": re.compile(r"ms-?word|wordprocessingml|opendocument\.text|/rtf$"),
    "slides": re.compile(r"powerpoint|presentationml|opendocument\.presentation"),
    "sheet": re.compile(r"ms-?excel|spreadsheetml|opendocument\.spreadsheet"),
    "text": re.compile(r"^text/(?:plain|markdown)$"),
}


class DocumentFormat(NamedTuple):
    container: Container
    claimed: FileType | None  # by the name or the declared type; it serves if the bytes are no help


@lru_cache(16)
def _by_header(content_type: str) -> FileType | None:
    declared = media_type(content_type)
    return next((kind for kind, name in _DECLARED.items() if name.search(declared)), None)


def sniff_document(url: str, content_type: str, body: bytes) -> DocumentFormat | None:
    """None for HTML, images, archives and the like, whatever they are called."""
    start, by_header, by_name = (
        body[:SIGNATURE_BYTES],
        _by_header(content_type),
        type_by_ending(url),
    )
    claimed = by_name or by_header
    if entry := _ZIP_ENTRY.match(start):
        is_office = bool({by_name, by_header} & {"word", "slides", "sheet"})
        is_package = is_office or _OFFICE_PART.match(start, entry.end())
        return DocumentFormat("zip", claimed) if is_package else None
    if start.startswith(OLE):
        return DocumentFormat("ole", claimed)
    if start.startswith(RTF):
        return DocumentFormat("rtf", "word")
    if MEDIA_OR_ARCHIVE.match(start):
        return None
    if start.lstrip().startswith(PDF) or (claimed == "pdf" and _PDF.search(start)):
        return DocumentFormat("pdf", "pdf")
    if claimed is None or is_html(content_type, start):
        return None
    is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if start and (is_utf16 or not _BINARY_BYTE.search(start)):
        return DocumentFormat("text", claimed)
    return None if not by_name and claimed == "text" else DocumentFormat("unknown", claimed)
