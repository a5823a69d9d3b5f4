"""Documents that can be searched: which file names announce one, and what to call one."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from msgspec.structs import replace

from webcore.records import FileType, Text
from webcore.urls import is_document

_ENDINGS: dict[FileType, str] = {
    "pdf": "pdf",
    "word": "doc docx docm dot dotx rtf odt",
    "slides": "ppt pptx pptm pps ppsx odp",
    "sheet": "xls xlsx xlsm xlsb ods",
    "text": "txt",
}
_TYPES = {ending: kind for kind, endings in _ENDINGS.items() for ending in endings.split()}
_ANY_ENDING = "|".join(_TYPES)

ONLY_NAMES = "only its name and link text are searched"
ENDING = re.compile(rf"\.(?:{_ANY_ENDING})$", re.IGNORECASE)

_FORMAT = rf"(?:{_ANY_ENDING}|word|excel|powerpoint|acrobat|\d[\d.,]* ?[kmg]i?b)"
_FORMAT_NOTE = re.compile(rf"[(\[]\.?{_FORMAT}\b[^()\[\]]*[)\]]|[-–,|] {_FORMAT}$", re.IGNORECASE)
_EMPTY_WORDS = re.compile(
    rf"\b(?:{_FORMAT}|click|here|this|the|a|an|as|in|it|to|for|now|link|file|document|format|version"
    r"|download|view|open|read|get|see|print|printable|more|full|text|details|attachment|icon"
    r"|slides|paper|form|hier|herunterladen|ici|télécharger|aquí|descargar)\b|[\W\d_]",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"https?://|www\.", re.IGNORECASE)
_WORD_BOUNDARY = re.compile(r"[\s_+-]+|(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=[A-Za-z]{3})(?=\d)")
_MAX_LINK_TEXTS = 20


def type_by_ending(url: str) -> FileType | None:
    return _TYPES.get(url.partition("?")[0].rpartition(".")[2].lower())


def is_fetched(url: str, documents: bool, pagination: bool) -> bool:
    """Whether a crawl with these settings requests `url`, going by its ending."""
    return not is_document(url, pagination) or (documents and type_by_ending(url) is not None)


def with_names(text: Text, url: str, anchors: Sequence[tuple[str, int]]) -> Text:
    """Give a document a title if it has none, and if it has no text, its names in place of one.

    `anchors` are the texts of the links to it, and how often each is used.
    """
    if text.title and text.blocks:
        return text
    commonest = sorted(anchors, key=lambda each: (-each[1], -len(each[0]), each[0]))
    link_texts = [anchor for anchor, _ in commonest[:_MAX_LINK_TEXTS]]
    name = _file_name(url)
    titles = [text.title, *map(_as_title, link_texts), _tidied(name)]
    title = next(filter(None, titles), "")
    names = dict.fromkeys(filter(None, [*link_texts, _tidied(name), name]))
    return replace(text, title=title, blocks=text.blocks or list(names))


def _file_name(url: str) -> str:
    """The last part of the path, or a parameter that names a file, as in `get?file=fees.pdf`."""
    path, _, query = url.partition("?")
    values = (unquote(pair.rpartition("=")[2]) for pair in query.split("&"))
    name = next(filter(ENDING.search, values), unquote(path.rstrip("/"))).rpartition("/")[2]
    return " ".join("".join(c if c.isprintable() else " " for c in name).split())


def _as_title(link_text: str) -> str:
    """Empty for a text such as "Download (PDF, 2 MB)", which says nothing of the document."""
    if _ADDRESS.match(link_text) or link_text.endswith("..>"):  # a folder listing cuts names short
        return ""
    title = " ".join(_FORMAT_NOTE.sub("", link_text).split())
    if ENDING.search(title):
        title = _tidied(title)
    return title if _EMPTY_WORDS.sub("", title) else ""


def _tidied(file_name: str) -> str:
    words = " ".join(_WORD_BOUNDARY.sub(" ", ENDING.sub("", file_name)).split())
    return words[:1].upper() + words[1:]
