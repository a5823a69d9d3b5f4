"""Turns the bytes of a local file into text, whichever system or editor saved it."""

import codecs
from pathlib import Path

from webcore.errors import UsageError
from webcore.plaintext import printable

MAX_TEXT_FILE_BYTES = 16 * 1024 * 1024

_OFFICE_FILE = "an office file such as .xlsx or .docx; save it as CSV or plain text"
_NOT_TEXT = (
    (b"PK\x03\x04", _OFFICE_FILE),
    (b"\xd0\xcf\x11\xe0", _OFFICE_FILE),
    (b"{\\rtf", "rich text; save it as plain text"),
    (b"%PDF-", "a PDF; save its content as plain text"),
    (b"\x1f\x8b", "compressed; unpack it first"),
)


def decode_text(data: bytes) -> str:
    """The text of a file, with `\\n` line ends and no byte order mark or end-of-file mark."""
    # Not charset-normalizer 3.5, even confined to these encodings: it gives no text for a file
    # with one stray byte (210 of 210 tried), and it misread 4 of 980 sound ones, one in UTF-8.
    encoding = "utf-8" if data.startswith(codecs.BOM_UTF8) else wide_encoding(data)
    text = data.decode(encoding, "replace") if encoding else _decode_narrow(data)
    return _normalised(text).removesuffix("\x1a")


def decode_lines(data: bytes) -> str:
    """The text of a part of a large file, which may join lines in UTF-8 and in Windows-1252."""
    try:
        return _normalised(data.decode())
    except UnicodeDecodeError:
        return _normalised("".join(map(_decode_narrow, data.splitlines(keepends=True))))


def read_text(path: Path, max_bytes: int = MAX_TEXT_FILE_BYTES) -> str:
    """The text of the file at `path`. Raises UsageError if it is unreadable, huge or not text."""
    name = printable(str(path))
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}; check the path") from None
    if advice := not_text(data):
        raise UsageError(f"{name} is {advice}")
    if len(data) > max_bytes:
        raise UsageError(f"{name} is over the limit of {max_bytes:,} bytes; is it the right file?")
    text = decode_text(data).rstrip("\0")
    if "\0" in text:
        raise UsageError(f"{name} is not a text file; save it as plain text in UTF-8")
    return text


def not_text(data: bytes) -> str:
    """The binary format that `data` starts in and advice on it, or nothing."""
    return next((advice for signature, advice in _NOT_TEXT if data.startswith(signature)), "")


def wide_encoding(data: bytes) -> str:
    """The name of the UTF-16 or UTF-32 that `data` starts in, or nothing."""
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"  # first, as its little-endian mark starts with that of UTF-16
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # In UTF-16, every other byte of Latin text is zero.
    start = data[:512]
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if abs(even - odd) > len(start) // 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return ""


def _decode_narrow(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("windows-1252", "replace")


def _normalised(text: str) -> str:
    text = text.replace("\ufeff", "")
    if "\r" not in text:
        return text
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
