"""Reads a text file of any size in blocks of whole lines."""

import codecs
from collections.abc import Callable, Iterator
from io import BufferedIOBase
from typing import NamedTuple

from importers.inputs import READ_ERRORS, Input, read_failure
from webcore.delimited import MAX_CELL_LINES
from webcore.textfiles import decode_lines, decode_text, not_text, wide_encoding

BLOCK_BYTES = 4 << 20
MAX_LINE_BYTES = 1 << 20
BATCH_SIZE = 200_000  # links in a batch, for formats that are not read in blocks

Skip = Callable[[int, str], None]  # is told the number of a line that is left out, and why


class Unreadable(Exception):
    """The file cannot be read from `line` on, or at all."""

    def __init__(self, reason: str, line: int = 0) -> None:
        super().__init__(reason, line)
        self.reason, self.line = reason, line


class Block(NamedTuple):
    line: int  # the number of its first line
    data: bytes

    def text(self) -> str:
        """The lines, each ending in `\\n`."""
        text = decode_lines(self.data).rstrip("\0\x1a")
        return text if text.endswith("\n") else text + "\n"


def is_wide(file: Input) -> bool:
    """Whether the file is UTF-16 or UTF-32, whose blocks are transcoded and so have no offsets."""
    with file.open() as content:
        return bool(wide_encoding(content.read1(512)))


def read_blocks(file: BufferedIOBase, size: int = BLOCK_BYTES) -> Iterator[Block]:
    """Blocks of about `size` bytes. A damaged file raises Unreadable after its last whole line."""
    line, pending, failure = 1, bytearray(), ""
    try:
        for piece in _transcoded(file, size):
            pending += piece
            if len(pending) >= size and (end := _block_end(pending)):
                yield Block(line, data := bytes(pending[:end]))
                line += _lines_in(data)
                del pending[:end]
            elif len(pending) > max(size, MAX_LINE_BYTES):
                raise Unreadable(f"a line is over the limit of {MAX_LINE_BYTES >> 20} MiB", line)
    except READ_ERRORS as error:
        failure = read_failure(error)
        del pending[_block_end(pending) :]
    if pending:
        yield Block(line, bytes(pending))
    if failure:
        raise Unreadable(failure, line + _lines_in(bytes(pending)))


def _transcoded(file: BufferedIOBase, size: int) -> Iterator[bytes]:
    """The content, as UTF-8 if it is in a wide encoding."""
    piece = file.read1(max(size, 512))
    if advice := not_text(piece):
        raise Unreadable(f"it is {advice}")
    encoding = wide_encoding(piece)
    if "\0" in decode_text(piece[:4096]).rstrip("\0"):
        raise Unreadable("it is neither an archive nor text")
    decoder = codecs.getincrementaldecoder(encoding)("replace") if encoding else None
    while piece:
        yield decoder.decode(piece).encode() if decoder else piece
        piece = file.read1(size)


def _block_end(data: bytearray) -> int:
    """Where the last whole line ends; a little earlier if that is inside quotes."""
    mark = b"\n" if b"\n" in data else b"\r"
    last = end = data.rfind(mark, 0, len(data) - 2 * (mark == b"\r")) + 1
    quotes = data.count(b'"', 0, end)
    for _ in range(MAX_CELL_LINES):
        if not quotes % 2:
            return end or last
        earlier = data.rfind(mark, 0, end - 1) + 1
        quotes, end = quotes - data.count(b'"', earlier, end), earlier
    return last


def _lines_in(data: bytes) -> int:
    return data.count(b"\n") or data.count(b"\r")
