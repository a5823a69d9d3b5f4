"""Builds a document's `Text` from its paragraphs and its properties."""

import re
from typing import NamedTuple

from crawler.documents.limits import MAX_CHARACTERS, MAX_PARAGRAPHS
from crawler.extraction.metadata import parse_date, parse_language
from crawler.extraction.text import MAX_TITLE_LENGTH, collapse
from webcore.documents import ENDING
from webcore.records import FileType, Text

MAX_HEADING_LENGTH = 200

_MAX_TITLE_WORDS = 12
_LIGATURES = dict(zip("ﬀﬁﬂﬃﬄﬅﬆ", ("ff", "fi", "fl", "ffi", "ffl", "st", "st"), strict=True))
# Control characters, halves of surrogate pairs, and the private-use glyphs of symbol fonts.
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\uf8ff\ufffd-\uffffﬀ-ﬆ]")
_LEADER = re.compile(r"(?:[._] ?){5,}")  # to a page number, or a form's line to write on
_WORD = re.compile(r"[^\W\d_]{2}")
# What programs write where the author gave no title.
_DEFAULT_TITLE = re.compile(
    r"microsoft (?:office )?(?:word|powerpoint|excel|visio)\b ?(?:-.*|document|presentation)?"
    r"|(?:untitled|unnamed|unknown|unbenannt|sans titre|sin título|no title|none|null|title|blank"
    r"|(?:untitled|new|word|scanned|pdf) (?:document|spreadsheet|presentation|image)"
    r"|document|dokument|documento|doc|book|workbook|sheet|slide|folie|diapositiv[ae]|layout|print"
    r"|presentation|powerpoint[ -]pr[eäé]sentation|présentation powerpoint|no slide title"
    r"|presentación de powerpoint|template|default|draft|scan|image|img|anonymous)[ _-]*\d*"
    r"|(?:[a-z]:\\|\\\\|/|\w+://).*|[^ ]*_[^ ]*|[^ ]*\d{6}[^ ]*"
    r"|.*\.(?:dvi|tex|indd|qx[dp]|pmd|p65|fm|ai|cdr|pub|wpd|pages|e?ps|tmp|tiff?|jpe?g|png|html?)",
    re.IGNORECASE,
)
_PART_OF_ANY_DOCUMENT = re.compile(
    r"[\d. ]*(?:(?:table of )?contents|introduction|abstract|summary|overview|draft|notes?"
    r"|(?:sheet|tabelle|feuil|hoja|slide|page|chapter) ?\d+):?",
    re.IGNORECASE,
)


class Properties(NamedTuple):
    """What a document states about itself, as it is written there."""

    title: str = ""
    modified: str = ""
    created: str = ""
    language: str = ""


def clean(text: str) -> str:
    if _NOT_TEXT.search(text):
        text = _NOT_TEXT.sub(lambda found: _LIGATURES.get(found[0], " "), text)
    return collapse(_LEADER.sub(" ", text))


class TextBuilder:
    """Collects a document's text up to the limit. `note` says what was left out."""

    def __init__(self, file_type: FileType) -> None:
        self.file_type = file_type
        self.properties = Properties()
        self.heading = ""  # the candidate for a title
        self.note = ""
        self.is_sound = True  # not damaged
        self.blocks: list[str] = []
        self._headings: list[int] = []
        self._descriptions: list[str] = []
        self._sections: list[tuple[int, str]] = []
        self._room = MAX_CHARACTERS

    @property
    def is_full(self) -> bool:
        return self._room <= 0 or len(self.blocks) >= MAX_PARAGRAPHS

    def add(self, paragraph: str, is_heading: bool = False, section: str = "") -> None:
        """`section` is the URL fragment that leads to the paragraph."""
        if not (block := self._fitted(paragraph)):
            return
        if section and (not self._sections or self._sections[-1][1] != section):
            self._sections.append((len(self.blocks), section))
        if is_heading and len(block) <= MAX_HEADING_LENGTH:
            self._headings.append(len(self.blocks))
        self.blocks.append(block)

    def describe(self, unseen: str) -> None:
        if description := self._fitted(unseen):
            self._descriptions.append(description)

    def _fitted(self, written: str) -> str:
        if not written or written.isspace():
            return ""
        room = 0 if self.is_full else self._room
        if len(written) > room:
            self.note = "it is longer than the limit, so only its beginning is searched"
        self._room -= len(written)
        return clean(written[:room])

    def text(self) -> Text:
        """The title is empty if the document has no good one: the index then names it."""
        stated, modified, created, language = self.properties
        title, heading = clean(stated[:MAX_TITLE_LENGTH]), clean(self.heading)
        if not _is_title(title):
            is_apt = len(heading) <= MAX_HEADING_LENGTH and _is_title(heading)
            title = heading if is_apt and not _PART_OF_ANY_DOCUMENT.fullmatch(heading) else ""
        return Text(
            title,
            self.blocks,
            self._headings,
            self._descriptions,
            self._sections,
            self.file_type,
            parse_date(modified) or parse_date(created),
            parse_language(language),
        )


def _is_title(text: str) -> bool:
    return bool(_WORD.search(text)) and not (_DEFAULT_TITLE.fullmatch(text) or ENDING.search(text))


def looks_like_a_title(paragraph: str) -> bool:
    line = paragraph.strip()
    is_short = "\n" not in line and len(line.split(None, _MAX_TITLE_WORDS)) <= _MAX_TITLE_WORDS
    return is_short and not line.endswith(tuple(".,:;!")) and not line[:1].islower()
