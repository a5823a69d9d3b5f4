"""Reads a document of any format."""

import re

from crawler.documents.building import TextBuilder, looks_like_a_title
from crawler.documents.limits import MAX_CHARACTERS, Damaged, UnknownFormat, Unreadable
from crawler.documents.sniffing import DocumentFormat
from crawler.extraction.decoding import to_utf8

_PARAGRAPH = re.compile(r"(?:[^\n]+\n?){1,40}")  # of lines that are stripped
_MARKED_HEADING = re.compile(r"#{1,6} (.+)|(.+)\n[=-]{3,}$", re.MULTILINE)


def read_document(body: bytes, content_type: str, form: DocumentFormat) -> TextBuilder | None:
    """The result's `note` says what could not be read. None if it proves to be no document."""
    builder = TextBuilder(form.claimed or "word")
    try:
        match form.container:
            case "pdf":
                from crawler.documents.pdf import read_pdf

                read_pdf(body, builder)
            case "text":
                _read_plain_text(body, content_type, builder)
            case "unknown":
                raise Damaged if body else Damaged("the file is empty")
            case _:
                from crawler.documents.office import read_office

                read_office(body, form, builder)
    except Unreadable as reason:
        if isinstance(reason, UnknownFormat) and not form.claimed:
            return None
        builder.note, builder.is_sound = str(reason), not isinstance(reason, Damaged)
    if not (builder.blocks or builder.note):
        builder.note = "it holds no text"
    return builder


def _read_plain_text(body: bytes, content_type: str, builder: TextBuilder) -> None:
    builder.file_type = "text"
    text = to_utf8(body[: 4 * MAX_CHARACTERS + 4], content_type)[0].decode()
    lines = [line.strip() for line in text[: MAX_CHARACTERS + 1].splitlines()]
    for paragraph in _PARAGRAPH.findall("\n".join(lines)):
        if marked := _MARKED_HEADING.match(paragraph):
            heading, paragraph = marked[1] or marked[2], paragraph[marked.end() :]
            builder.heading = builder.heading if builder.blocks else heading
            builder.add(heading, is_heading=True)
        elif not builder.blocks and looks_like_a_title(paragraph):
            builder.heading = paragraph
        builder.add(paragraph)
