"""MIME sniffing: whether a response is HTML, from its declared type and its first bytes."""

import codecs
import re
from functools import lru_cache

_XHTML = "application/xhtml+xml"
_UNDECLARED = frozenset({"", "unknown/unknown", "application/unknown", "*/*"})
_SNIFFED_BYTES = 4096

# The signatures of formats other than HTML.
PDF, RTF, ZIP, OLE = b"%PDF-", b"{\\rtf", b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
MEDIA_OR_ARCHIVE = re.compile(
    rb"\x89PNG|GIF8[79]a|\xff\xd8\xff|II\*\0|MM\0\*|RIFF....(?:WEBP|WAVE|AVI )|\0...ftyp|ID3[\2-\4]"
    rb"|OggS\0|\x1aE\xdf\xa3|\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x7fELF|%!PS",
    re.DOTALL,
)

_BINARY_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_PROLOG = rb"(?:\s++|<\?[^>]*+>|<!--(?s:.*?)-->)*+"
_DOCUMENT_START = re.compile(_PROLOG + rb"<(?:!doctype\s+html|(?:\w+:)?html|head|body)[\s>]", re.I)
_FAMILIAR_TAG = re.compile(
    rb"<(?:!doctype\s+html|html|head|body|title|meta|base|script|style|frameset|iframe|h[1-6]|div"
    rb"|font|center|table|ul|ol|pre|span|img|main|nav|section|article|form|br|a|b|p)[\s/>]",
    re.I,
)
_OTHER_XML = re.compile(_PROLOG + rb"<(?:!doctype\s+)?(?:svg|rss|feed|urlset|rdf:rdf)[\s>]", re.I)


def is_html(content_type: str, first_bytes: bytes) -> bool:
    """Trust the declared type, unless the bytes plainly say otherwise. 1 KiB of them is enough."""
    declared, start = media_type(content_type), _as_ascii(first_bytes)
    if start.lstrip().startswith(PDF) or start.startswith((RTF, ZIP, OLE)):
        return False
    if MEDIA_OR_ARCHIVE.match(start):
        return False
    if _DOCUMENT_START.match(start):
        return True
    if declared in ("text/html", _XHTML):
        is_binary = len(_BINARY_BYTE.findall(start)) * 16 > len(start)
        return not is_binary or _FAMILIAR_TAG.search(start.replace(b"\0", b"")) is not None
    if declared in _UNDECLARED and not _OTHER_XML.match(start):
        only_comments_yet = start.lstrip().startswith(b"<!--")
        return only_comments_yet or _FAMILIAR_TAG.search(start) is not None
    return False


def is_xhtml(content_type: str, body: bytes) -> bool:
    """Whether a page that `is_html` follows XML's syntax. One served as text/html never does."""
    declared = media_type(content_type)
    if declared == "text/html":
        return False
    return declared.endswith(("+xml", "/xml")) or _as_ascii(body).startswith(b"<?xml")


@lru_cache(16)
def media_type(content_type: str) -> str:
    """Of a header that was sent twice, and so joined with a comma, the last value counts."""
    declared = content_type.partition(";")[0].rpartition(",")[2].strip(" \t\"'").lower()
    return declared if "/" in declared else ""


def _as_ascii(body: bytes) -> bytes:
    start = body[:_SNIFFED_BYTES]
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return start.decode("utf-16", "replace").encode()
    return start.removeprefix(codecs.BOM_UTF8)
