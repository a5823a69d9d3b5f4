"""From a block of an edge list to its links. No I/O."""

from collections.abc import Callable

from importers.graphfiles.blocks import Block
from importers.graphfiles.cells import COMMENT_MARKS, PADDING, SPACE, split_rows
from importers.graphfiles.layout import NUMBER, Layout
from webcore.messages.importing import LinkBatch

_URL_STARTS = ("http://", "https://")


def read_links(block: Block, layout: Layout, skip: Callable[[int, str], None]) -> LinkBatch:
    """`skip` is told the number of each line that is left out, and why."""
    text, line = block.text(), block.line
    if line < layout.first_line:
        *above, text = text.split("\n", layout.first_line - line)
        line += len(above)
    return _regular(text, layout) or _line_by_line(text, line, layout, skip)


def _regular(text: str, layout: Layout) -> LinkBatch | None:
    """With no Python call per line, if every line is a plain link."""
    delimiter, step = layout.delimiter, layout.width + 1
    if '"' in text or "\0" in text or max(layout.source, layout.target) >= layout.width:
        return None
    if text.startswith(COMMENT_MARKS) or "\n#" in text or "\n%" in text:
        return None
    if delimiter == SPACE and ("\t" in text or "  " in text or "\n " in text or text[:1] == " "):
        return None
    cells = text.replace("\n", f"{delimiter}\n{delimiter}").split(delimiter)[:-1]
    lines = text.count("\n")
    if len(cells) != lines * step or cells[layout.width :: step].count("\n") != lines:
        return None
    batch = LinkBatch.of(cells[layout.source :: step], cells[layout.target :: step])
    names = batch.names
    if "" in names or any(heading in names for heading in layout.header[layout.source :][:1]):
        return None
    padded = any(mark in text for mark in PADDING if mark != delimiter)
    return None if padded and names != [name.strip(PADDING) for name in names] else batch


def _line_by_line(
    text: str, first: int, layout: Layout, skip: Callable[[int, str], None]
) -> LinkBatch:
    sources, targets = [], []
    header, needed = list(layout.header), max(layout.source, layout.target) + 1
    for position, cells in split_rows(text.split("\n"), layout.delimiter):
        if cells == header:
            continue  # files were joined
        if cells is None:
            skip(first + position, "a quote is never closed")
        elif len(cells) < needed or not (cells[layout.source] and cells[layout.target]):
            skip(first + position, "the line does not have two names")
        elif len(cells) > layout.width and not (cells := _fitted(cells, layout)):
            skip(first + position, f"the line has more cells than the usual {layout.width}")
        elif "\n" in (names := cells[layout.source] + cells[layout.target]) or "\0" in names:
            skip(first + position, "a name holds a line end or a zero byte")
        else:
            sources.append(cells[layout.source])
            targets.append(cells[layout.target])
    return LinkBatch.of(sources, targets)


def _fitted(cells: list[str], layout: Layout) -> list[str]:
    """A row that is too long, if it is plain which cells are names; else nothing."""
    if layout.delimiter == "\t":
        return cells
    extra = cells[layout.width :]
    if extra[0].startswith(("#", "{")):
        return cells
    if layout.width == 2 and layout.delimiter != SPACE:
        # Addresses that hold the delimiter and were not quoted.
        starts = [n for n, cell in enumerate(cells) if cell.startswith(_URL_STARTS)]
        if len(starts) == 2 and starts[0] == 0:
            return [layout.delimiter.join(p) for p in (cells[: starts[1]], cells[starts[1] :])]
    return cells if all(NUMBER.fullmatch(cell) for cell in extra) else []
