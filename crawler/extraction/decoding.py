"""Encoding detection as in a browser: BOM, header, meta tag, XML declaration, and then a guess.

At one bad byte, lxml would lose the rest of the page, and UnicodeDammit garble all of it.
"""

import codecs
import re
from functools import lru_cache

import stringzilla
import webencodings

from crawler.extraction.tags import ATTRIBUTE, ATTRIBUTES, BOGUS_COMMENT, COMMENT, TAG_NAME

DECLARATION_WINDOW = 64 * 1024  # bytes searched for a meta tag
_GUESS_WINDOW = 16 * 1024
_EARLY_BYTES = 1024  # within which nearly every declaration stands
_CACHED = 16

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16le",
    codecs.BOM_UTF16_BE: "utf-16be",
}
# Browsers read these labels as a wider character set than Python's codec of the same name.
_WIDER_CODECS = {"gbk": "gb18030", "euc-jp": "euc_jis_2004", "iso-2022-jp": "iso2022_jp_ext"}
# A declaration that could be read as ASCII cannot be true of these.
_MISDECLARED = {"utf-16le": "utf-8", "utf-16be": "utf-8", "x-user-defined": "windows-1252"}
_GUESSES = {
    "cp932": "shift_jis",
    "euc_jp": "euc-jp",
    "cp949": "euc-kr",
    "gb18030": "gb18030",
    "big5": "big5",
    "cp1251": "windows-1251",
    "koi8_r": "koi8-r",
    "cp1253": "windows-1253",
    "cp1255": "windows-1255",
    "cp1256": "windows-1256",
    "cp874": "windows-874",
}
_MARKUP = re.compile(
    rb"%s|%s|<meta(?=[\s/])(%s)>|</?%s%s"
    % (COMMENT, BOGUS_COMMENT, ATTRIBUTES, TAG_NAME, ATTRIBUTES),
    re.I,
)
_CHARSET = re.compile(rb"""charset\s*+=\s*+(?:"([^"]*)"|'([^']*)'|([^\s;,"'][^\s;,]*))""", re.I)
_XML_DECLARATION = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]+)["']""")
_HIGH_BYTES = re.compile(rb"[\x80-\xff]+")


def to_utf8(body: bytes, content_type: str, xml: bool = False) -> tuple[bytes, str]:
    """The page as valid UTF-8, and the WHATWG name of the encoding that it came in."""
    if body.startswith(tuple(_MARKS)):
        mark = next(filter(body.startswith, _MARKS))
        return _transcode(body[len(mark) :], _MARKS[mark]), _MARKS[mark]
    name = (
        _charset_in(content_type.encode(errors="replace"))
        or _declared(body[:DECLARATION_WINDOW], xml)
        or ("utf-8" if xml and body.isascii() else _guess(body))
    )
    return _transcode(body, name), name


def _transcode(body: bytes, name: str) -> bytes:
    if name == "replacement":
        return "\ufffd".encode()
    if name in ("utf-8", "windows-1252") and body.isascii():
        return body
    if name == "utf-8" and _is_utf8(body):
        return body
    codec = (webencodings.lookup(name) or webencodings.UTF8).codec_info
    if name in _WIDER_CODECS:
        codec = codecs.lookup(_WIDER_CODECS[name])
    return codec.decode(body, "replace")[0].encode(errors="replace")


def _is_utf8(body: bytes) -> bool:
    try:
        body.decode()
    except UnicodeDecodeError:
        return False
    return True


def _named(label: bytes) -> str | None:
    encoding = webencodings.lookup(label.decode("latin-1"))
    return None if encoding is None else str(encoding.name)


@lru_cache(_CACHED)
def _charset_in(content_type: bytes) -> str | None:
    found = _CHARSET.search(content_type)
    return _named(found[1] or found[2] or found[3] or b"") if found else None


def _declared(start: bytes, xml: bool) -> str | None:
    declaration = _XML_DECLARATION.match(start)
    by_xml = _named(declaration[1]) if declaration else None
    name = by_xml if xml and by_xml else _declared_in_meta(start) or by_xml
    return name and _MISDECLARED.get(name, name)


def _declared_in_meta(start: bytes) -> str | None:
    mention = start.find(b"charset", 0, _EARLY_BYTES)
    opening = start[: start.find(b">", mention, _EARLY_BYTES) + 1] if mention >= 0 else b""
    return _first_declaration_in_opening(opening) or _first_declaration(start)


def _first_declaration(markup: bytes) -> str | None:
    if (last_mention := stringzilla.rfind(markup.lower(), b"charset")) < 0:
        return None
    for tag in _MARKUP.finditer(markup):
        if tag.start() > last_mention:
            break
        if tag[1] and (name := _declared_by(tag[1])):
            return name
    return None


_first_declaration_in_opening = lru_cache(_CACHED)(_first_declaration)  # a site's pages open alike


def _declared_by(meta: bytes) -> str | None:
    pairs = reversed(ATTRIBUTE.findall(meta.lower()))  # the first of a name counts
    attributes = {name: _unquoted(value) for name, value in pairs}
    if b"charset" in attributes:
        return _named(attributes[b"charset"])
    if attributes.get(b"http-equiv") == b"content-type":
        return _charset_in(attributes.get(b"content", b""))
    return None


def _unquoted(value: bytes) -> bytes:
    return value[1:-1] if value.startswith((b'"', b"'")) else value


def _guess(body: bytes) -> str:
    if body.isascii():
        return "iso-2022-jp" if b"\x1b$B" in body else "windows-1252"
    if _is_utf8(body):
        return "utf-8"
    text = body.decode(errors="replace")
    bad = text.count("\ufffd") - body.count("\ufffd".encode())
    good = len(text) - len(text.encode("ascii", "ignore")) - bad
    if good >= bad:
        return "utf-8"
    start = len(body) - len(body.lstrip(bytes(range(128))))
    return _guess_legacy(body[start : start + _GUESS_WINDOW])


def _guess_legacy(sample: bytes) -> str:
    """Latin alphabets have high bytes one or two at a time; other scripts have them in runs."""
    runs = [len(run) for run in _HIGH_BYTES.findall(sample)]
    if sum(runs) < 16 or sum(run for run in runs if run > 2) * 5 < sum(runs):
        return "windows-1252"
    import charset_normalizer  # slow to import, and seldom needed

    whole_characters = sample.rpartition(b"<")[0] or sample
    best = charset_normalizer.from_bytes(whole_characters, cp_isolation=list(_GUESSES)).best()
    return _GUESSES.get(best.encoding, "windows-1252") if best else "windows-1252"
