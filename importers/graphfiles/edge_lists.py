"""Edge lists: detects the layout from the first lines, then parses blocks into links. No I/O."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from importers.graphfiles.blocks import Block, Skip, Unreadable
from importers.graphfiles.columns import LinkColumns, find_columns
from webcore.delimited import PADDING, SPACE, Row, read_rows
from webcore.messages.importing import NO_HOST, LinkBatch, domain_name
from webcore.plaintext import from_spreadsheet_cell

_DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", SPACE: "spaces"}
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(?:e[-+]?\d+)?", re.IGNORECASE)

_ZERO = re.compile(r"[-+]?[0.,]+(?:e[-+]?\d+)?", re.IGNORECASE)
_EXPORTED = (("source", "target"), ("source", "target", "anchor"))  # by `quadrank export`

_COMMENTS = ("#", "%")
_TRIMMED = PADDING + "\n"
_URL_STARTS = ("http://", "https://")
_SAMPLED_ROWS = 300
_MAX_TITLE_ROWS = 12
_ATTRIBUTES = re.compile(r"\S+ \S+ \{.*\}")  # as NetworkX writes them
_OTHER_FORMAT = re.compile(
    r"(?P<Pajek>\*(?:vertices|network)\b)|(?P<JSON>\[\s*[\[{]|\{\s*\")|(?P<HTML><html)"
    r"|(?P<DOT>(?:strict\s+)?(?:di)?graph\b.*\{)|(?P<MatrixMarket>%%MatrixMarket)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    source: int  # a column, from 0
    target: int
    width: int
    first_line: int = 1  # of the links
    header: tuple[str, ...] = ()
    is_matrix: bool = False  # each row links to the header's names where it has no zero

    def __str__(self) -> str:
        if self.is_matrix:
            return f"a matrix of {self.width - 1:,} names; each row links to columns"
        names = [
            f"'{self.header[column]}'" if column < len(self.header) else f"column {column + 1}"
            for column in (self.source, self.target)
        ]
        start = f", from line {self.first_line}" if self.first_line > 1 else ""
        return f"separated by {_DELIMITERS[self.delimiter]}; {names[0]} links to {names[1]}{start}"


def find_layout(text: str, columns: LinkColumns | None = None) -> Layout:
    """Raises Unreadable if `text` does not start an edge list."""
    if other := _OTHER_FORMAT.match(text.lstrip()):
        raise Unreadable(f"it is {other.lastgroup}; save it as an edge list, GML or GraphML")
    lines = text.split("\n")
    samples = {each: islice(_rows(lines, each, _COMMENTS), _SAMPLED_ROWS) for each in _DELIMITERS}
    tables = {each: [row for row in rows if row[1]] for each, rows in samples.items()}
    delimiter = _delimiter(tables, lines)
    rows = tables[delimiter]
    if not columns and _is_matrix([cells for _, cells in rows]):
        number, header = rows[0]
        return Layout(delimiter, 0, 1, len(header), number + 1, tuple(header), is_matrix=True)
    body = [cells for _, cells in rows[min(len(rows) // 2, _MAX_TITLE_ROWS) :] if _is_pair(cells)]
    body = body or [cells for _, cells in rows if _is_pair(cells)]
    width = Counter(map(len, body)).most_common(1)[0][0]

    if found := _named_header(lines, rows, delimiter, columns):
        (number, header), (source, target) = found
        return Layout(delimiter, source, target, len(header), number + 1, tuple(header))
    if columns and not columns.numbered:
        raise Unreadable(f"it has no header with '{columns.source}' and '{columns.target}'")
    source, target = columns.positions() if columns else _likely_columns(rows, body, width)
    titles = _titles(rows, body, (source, target), delimiter)
    if not titles:
        return Layout(delimiter, source, target, width)
    number, last = titles[-1]
    header = last if len(last) >= width else []
    return Layout(delimiter, source, target, max(width, len(header)), number + 1, tuple(header))


def _rows(lines: Sequence[str], delimiter: str, comments: tuple[str, ...]) -> Iterator[Row]:
    """Rows that are not blank, trimmed of padding and of empty cells at their end."""
    for number, raw in read_rows(lines, delimiter, "strict", comments):
        cells = [cell.strip(_TRIMMED) for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells or not raw:  # a row with no cells has an unclosed quote
            yield number, cells


def _is_matrix(rows: list[list[str]]) -> bool:
    """Whether the header's names head the rows too, in order, above nothing but numbers."""
    (_, *names), body = rows[0], rows[1:]
    is_square = len(body) == len(names) > 1 or 0 < len(body) < len(names) > 2
    return is_square and all(
        cells[0] == name and all(_NUMBER.fullmatch(cell or "0") for cell in cells[1:])
        for name, cells in zip(names, body, strict=False)
    )


def _is_pair(cells: list[str]) -> bool:
    return len(cells) - cells.count("") >= 2


def _kind(cell: str) -> str:
    if _NUMBER.fullmatch(cell):
        return "number"
    return "word" if domain_name(cell) is NO_HOST else "address"


def _delimiter(tables: dict[str, list[Row]], lines: Sequence[str]) -> str:
    """Of the delimiters that split most rows, the first that leaves addresses whole."""
    pairs = {d: [cells for _, cells in rows if _is_pair(cells)] for d, rows in tables.items()}
    usable = [
        delimiter
        for delimiter, rows in tables.items()
        if 2 * len(pairs[delimiter]) >= max(len(rows), 1)
        or any(find_columns(cells) for cells in pairs[delimiter][:1])
    ]
    if not usable:
        empty = not any(tables.values())
        raise Unreadable("it has no links" if empty else "its lines are not pairs of names")
    if all(_ATTRIBUTES.fullmatch(lines[number - 1]) for number, _ in tables[SPACE]):
        return SPACE

    def addresses(delimiter: str) -> int:
        kinds = (list(map(_kind, cells)) for cells in pairs[delimiter])
        return sum(each.count("address") >= 2 for each in kinds)

    most = max(map(addresses, usable))
    decisive = 2 * most > len(tables[usable[0]]) and "\t" not in usable
    return next(d for d in usable if not decisive or 10 * addresses(d) >= 9 * most)


def _named_header(
    lines: Sequence[str], rows: list[Row], delimiter: str, columns: LinkColumns | None
) -> tuple[Row, tuple[int, int]] | None:
    """The header and its two columns. Below the first row, headings that recur are names."""
    numbering = [
        (number, next(_rows([line], delimiter, ()))[1])
        for number, line in enumerate(lines[: rows[0][0] + _MAX_TITLE_ROWS - 1], 1)
        if line.startswith("#" + delimiter) and delimiter != SPACE
    ]
    for number, cells in sorted([*numbering, *rows[:_MAX_TITLE_ROWS]]):
        if found := find_columns(cells, columns):
            others = {cell for _, row in rows if row != cells for cell in row}
            if number <= rows[0][0] or others.isdisjoint(cells[column] for column in found):
                return (number, cells), found
    return None


def _likely_columns(rows: list[Row], body: list[list[str]], width: int) -> tuple[int, int]:
    """The first two columns of addresses, or else the first two that are mostly filled."""
    whole = [cells for cells in body if len(cells) == width]
    filled = [c for c in range(width) if 2 * sum(bool(cells[c]) for cells in whole) > len(whole)]
    addresses = [c for c in filled if 2 * sum(_kind(r[c]) == "address" for r in whole) > len(whole)]
    if len(filled) > 2 and filled[0] == 0 and not rows[0][1][0]:
        del filled[0]  # row numbers, under an empty heading
    source, target = (addresses if len(addresses) > 1 else filled if filled[1:] else [0, 1])[:2]
    return source, target


def _titles(
    rows: list[Row], body: list[list[str]], ends: tuple[int, int], delimiter: str
) -> list[Row]:
    """The leading rows that are titles or an unknown header, being unlike the links below."""

    def kinds(cells: list[str]) -> set[str]:
        return {_kind(cells[c]) if c < len(cells) and cells[c] else "" for c in ends}

    usual = set().union(*map(kinds, body)) - {""}
    widths = set(map(len, body))
    names = {cell for cells in body for cell in cells}
    titles = []
    for number, cells in rows[:_MAX_TITLE_ROWS]:
        own = kinds(cells)
        is_sentence = delimiter == SPACE and len(cells) not in widths and "word" in own
        is_numbering = cells == ["", *map(str, range(len(cells) - 1))]
        unlike = "" in own or ("word" in own - usual and "address" not in own)
        if not is_numbering and (cells[0] in names - {""} or not (unlike or is_sentence)):
            break
        titles.append((number, cells))
    return titles


def read_links(block: Block, layout: Layout, skip: Skip) -> LinkBatch:
    """The links in one block of an edge list."""
    text, line = block.text(), block.line
    if line < layout.first_line:
        *above, text = text.split("\n", layout.first_line - line)
        line += len(above)
    if layout.is_matrix:
        return _matrix_links(text, line - 1, layout, skip)
    batch = _plain_links(text, layout) or _line_by_line(text, line - 1, layout, skip)
    if layout.delimiter == "," and layout.header in _EXPORTED and "'" in text:
        return batch._replace(names=list(map(from_spreadsheet_cell, batch.names)))
    return batch


def _matrix_links(text: str, above: int, layout: Layout, skip: Skip) -> LinkBatch:
    names, sources, targets = layout.header[1:], list[str](), list[str]()
    for number, cells in _rows(text.split("\n"), layout.delimiter, ()):
        values = set(cells[1:]) - {""}
        if not (cells and cells[0]) or len(cells) > layout.width:
            skip(above + number, "the line is no row of the matrix")
        elif not all(map(_NUMBER.fullmatch, values)):
            skip(above + number, "a cell of the matrix is no number")
        else:
            linked = {value for value in values if not _ZERO.fullmatch(value)}
            targets += (
                name for name, cell in zip(names, cells[1:], strict=False) if cell in linked
            )
            sources += [cells[0]] * (len(targets) - len(sources))
    return LinkBatch.of(sources, targets, names)


def _plain_links(text: str, layout: Layout) -> LinkBatch | None:
    """The fast path, with no Python call per line. None unless every line is a plain link."""
    delimiter, step = layout.delimiter, layout.width + 1
    if '"' in text or "\0" in text or max(layout.source, layout.target) >= layout.width:
        return None
    if text.startswith(_COMMENTS) or "\n#" in text or "\n%" in text:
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


def _line_by_line(text: str, above: int, layout: Layout, skip: Skip) -> LinkBatch:
    sources, targets = [], []
    header, needed = list(layout.header), max(layout.source, layout.target) + 1
    for number, cells in _rows(text.split("\n"), layout.delimiter, _COMMENTS):
        if cells and cells == header:
            continue  # files were joined
        if not cells:
            skip(above + number, "a quote is never closed")
        elif len(cells) < needed or not (cells[layout.source] and cells[layout.target]):
            skip(above + number, "the line does not have two names")
        elif len(cells) > layout.width and not (cells := _fitted(cells, layout)):
            skip(above + number, f"the line has more cells than the usual {layout.width}")
        elif "\n" in (names := cells[layout.source] + cells[layout.target]) or "\0" in names:
            skip(above + number, "a name holds a line end or a zero byte")
        else:
            sources.append(cells[layout.source])
            targets.append(cells[layout.target])
    return LinkBatch.of(sources, targets)


def _fitted(cells: list[str], layout: Layout) -> list[str]:
    """The cells of a row that is too long, or none if its two names are ambiguous."""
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
    return cells if all(_NUMBER.fullmatch(cell) for cell in extra) else []
