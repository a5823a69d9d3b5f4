"""Word, PowerPoint and Excel files, old and new, OpenDocument and RTF, read with anydoc."""

import io
import zipfile
from collections.abc import Iterable, Iterator

import anydoc

from crawler.documents.building import TextBuilder, looks_like_a_title
from crawler.documents.limits import MAX_UNPACKED_BYTES, Damaged, UnknownFormat, Unreadable
from crawler.documents.properties import DAMAGE, margin_texts, read_properties
from crawler.documents.sniffing import DocumentFormat
from webcore.records import FileType

_TYPES: dict[str | None, FileType] = {
    **dict.fromkeys(("doc", "docx", "odt", "rtf"), "word"),
    **dict.fromkeys(("ppt", "pptx", "odp"), "slides"),
    **dict.fromkeys(("xlsx", "ods"), "sheet"),
}
_ENCRYPTED_PACKAGE = "EncryptedPackage".encode("utf-16-le")  # the stream that holds a locked DOCX
_TITLE_WITHIN = 3  # blocks from the start


def read_office(body: bytes, form: DocumentFormat, builder: TextBuilder) -> None:
    if form.container == "zip":
        _check_unpacked_size(body)
    try:
        builder.file_type = _TYPES.get(anydoc.format_from_bytes(body), builder.file_type)
        builder.properties = read_properties(body, form.container)
        document = anydoc.to_document(body)
    except anydoc.EncryptedError:
        raise Unreadable("it is encrypted") from None
    except anydoc.ResourceLimitError as error:
        raise Unreadable(f"it is past a limit of its reader ({error.limit})") from None
    except anydoc.UnsupportedError:
        if _ENCRYPTED_PACKAGE in body:
            raise Unreadable("it is encrypted") from None
        raise UnknownFormat("it is damaged, or in a format that cannot be read") from None
    except anydoc.ConvertError:
        raise Damaged from None
    notes = [block for note in document.notes for block in note.blocks]
    _add_blocks(document.blocks + notes, builder)
    for text in margin_texts(body) if form.container == "zip" else ():
        builder.add(text)


def _add_blocks(blocks: list[anydoc.Block], builder: TextBuilder) -> None:
    has_body = False
    for text, is_heading in _paragraphs(blocks, builder):
        if not builder.heading and len(builder.blocks) < _TITLE_WITHIN and text.strip():
            # A workbook's headings are the names of its tabs, which seldom describe the whole.
            if is_heading and builder.file_type != "sheet":
                builder.heading = text
            elif not is_heading and not has_body:
                has_body = True
                builder.heading = text if len(text.split()) > 1 and looks_like_a_title(text) else ""
        builder.add(text, is_heading)
        if builder.note:
            break


def _check_unpacked_size(body: bytes) -> None:
    try:
        size = sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(body)).infolist())
    except DAMAGE:
        raise Damaged from None
    if size > MAX_UNPACKED_BYTES:
        raise Unreadable(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB")


def _paragraphs(blocks: Iterable[anydoc.Block], builder: TextBuilder) -> Iterator[tuple[str, bool]]:
    """Each text, and whether it is a heading. A row of a table is one, if its cells are simple."""
    for block in blocks:
        if (content := block.content) is not None:
            yield "".join(_inline_texts(content, builder)), block.kind == "heading"
        elif listing := block.list:
            for item in listing.items:
                yield from _paragraphs(item.blocks, builder)
        elif table := block.table:
            for row in table.grid:
                cells = [list(_paragraphs(c.blocks, builder)) for slot in row if (c := slot.cell)]
                found = [each for cell in cells for each in cell]
                if all(len(cell) <= 1 for cell in cells) and not any(each[1] for each in found):
                    yield "\n".join(text for text, _ in found), False
                else:
                    yield from found
        elif block.kind == "code_block":
            yield block.text or "", False
        else:
            yield from _paragraphs(block.blocks or (), builder)


def _inline_texts(inlines: Iterable[anydoc.Inline], builder: TextBuilder) -> Iterator[str]:
    for inline in inlines:
        match inline.kind:
            case "text":
                yield inline.text or ""
            case "link":
                yield from _inline_texts(inline.content or (), builder)
            case "image":
                builder.describe(inline.alt or "")
                yield " "
            case "line_break" | "checkbox" | "math":
                yield " "
