"""What anydoc leaves out of an office file: its properties, and its page headers and footers."""

import io
import re
import struct
import zipfile
import zlib
from collections import Counter
from contextlib import suppress
from datetime import datetime
from locale import windows_locale

import olefile
from lxml import etree

from crawler.documents.building import Properties
from crawler.documents.sniffing import Container

# All that the containers' libraries raise at damaged bytes.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, etree.LxmlError, struct.error, EOFError, OSError),
    *(ValueError, LookupError, OverflowError, RuntimeError),
)

_MAX_PART_BYTES = 4 << 20
_PARSER = etree.XMLParser(resolve_entities=False, no_network=True)
_WORD_MARGIN = re.compile(r"word/(?:header|footer)\d*\.xml")
_RUN_LANGUAGE = re.compile(rb'<w:lang [^>]*?w:val="([\w-]+)"')
_RTF_HEAD = 256 << 10
_RTF_TITLE = re.compile(rb"\{\\title ((?:[^{}\\]|\\.){0,4000})\}")
_RTF_UNICODE_TITLE = re.compile(rb"\\ud\{\\title ((?:[^{}\\]|\\.){0,8000})\}")
_RTF_ESCAPE = re.compile(
    rb"\\u(-?\d{1,5}) ?(?:\\'..|[^\\])?|((?:\\'[0-9a-f]{2})+)|\\[a-z]+\d* ?|\\"
)


def read_properties(body: bytes, container: Container) -> Properties:
    """Empty if they are damaged, since the text may still be whole."""
    with suppress(*DAMAGE):
        if container == "zip":
            return _of_package(zipfile.ZipFile(io.BytesIO(body)))
        return _of_compound_file(body) if container == "ole" else _of_rtf(body[:_RTF_HEAD])
    return Properties()


def margin_texts(body: bytes) -> list[str]:
    """The paragraphs in a package's headers and footers, where a form often has its name."""
    texts: list[str] = []
    with suppress(*DAMAGE):
        package = zipfile.ZipFile(io.BytesIO(body))
        for name in filter(_WORD_MARGIN.fullmatch, package.namelist()):
            for paragraph in _part(package, name).iter("{*}p"):
                runs = paragraph.iter("{*}t", "{*}tab", "{*}br")
                texts.append("".join(run.text or " " for run in runs))
        if package.read("mimetype").endswith(b"text"):
            for paragraph in _part(package, "styles.xml").iterfind(".//{*}master-page//{*}p"):
                for space in paragraph.iter("{*}tab", "{*}s", "{*}line-break"):
                    space.text = " "
                texts.append("".join(map(str, paragraph.itertext())))
    return list(dict.fromkeys(texts))


def _bytes_of(package: zipfile.ZipFile, name: str) -> bytes:
    if name not in package.NameToInfo:
        return b""
    with package.open(name) as part:
        return part.read(_MAX_PART_BYTES)


def _part(package: zipfile.ZipFile, name: str) -> etree._Element:
    return etree.fromstring(_bytes_of(package, name) or b"<missing/>", _PARSER)


def _of_package(package: zipfile.ZipFile) -> Properties:
    is_open_document = "meta.xml" in package.namelist()
    part = _part(package, "meta.xml" if is_open_document else "docProps/core.xml")
    dates = ("date", "creation-date") if is_open_document else ("modified", "created")
    found = Properties(*(part.findtext(f".//{{*}}{n}", "") for n in ("title", *dates, "language")))
    # Word gives a default language in the styles, and repeats another on each run that has it.
    marked = Counter(_RUN_LANGUAGE.findall(text := _bytes_of(package, "word/document.xml")))
    usual = [tag for tag, runs in marked.most_common(1) if 2 * runs > text.count(b"</w:r>")]
    tags = usual or _RUN_LANGUAGE.findall(_bytes_of(package, "word/styles.xml"))
    return found._replace(language=found.language or (tags[0].decode() if tags else ""))


def _of_compound_file(body: bytes) -> Properties:
    with olefile.OleFileIO(io.BytesIO(body)) as file:
        summary = file.getproperties("\x05SummaryInformation", convert_time=True)
    code_page, title, created, modified = map(summary.get, (1, 2, 12, 13))
    if isinstance(title, bytes):
        number = code_page & 0xFFFF if isinstance(code_page, int) else 1252
        title = title.decode("mac_roman" if number == 10000 else f"cp{number}", "replace")
    dates = (each.isoformat() if isinstance(each, datetime) else "" for each in (modified, created))
    return Properties(title if isinstance(title, str) else "", *dates)


def _of_rtf(head: bytes) -> Properties:
    def number(word: bytes, default: int) -> int:
        found = re.search(rb"\\%s(\d{1,5})" % word, head)
        return int(found[1]) if found else default

    def date(word: bytes) -> str:
        found = re.search(rb"\\%s\s*\\yr(\d+)\s*\\mo(\d+)\s*\\dy(\d+)" % word, head)
        return b"-".join(found.groups()).decode() if found else ""

    def unescaped(found: re.Match[bytes]) -> bytes:
        if found[1]:
            return chr(int(found[1]) & 0xFFFF).encode(errors="ignore")
        written = bytes.fromhex((found[2] or b"").replace(b"\\'", b"").decode())
        return written.decode(code_page, "replace").encode()

    code_page = f"cp{number(b'ansicpg', 0) or 1252}"
    stated = _RTF_UNICODE_TITLE.search(head) or _RTF_TITLE.search(head)
    title = _RTF_ESCAPE.sub(unescaped, stated[1]).decode(errors="replace") if stated else ""
    language = windows_locale.get(number(b"deflang", 0), "")
    return Properties(title, date(b"revtim"), date(b"creatim"), language)
