"""How an edge list is laid out, judged from its first lines. No I/O."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from importers.graphfiles.blocks import Unreadable
from importers.graphfiles.cells import SPACE, split_line, split_rows
from importers.graphfiles.headings import Columns, find_columns
from webcore.messages.importing import NO_HOST, domain_name

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", SPACE: "spaces"}
NUMBER = re.compile(r"[-+]?\d[\d.,]*(?:e[-+]?\d+)?", re.IGNORECASE)

_SAMPLED_ROWS = 300
_MAX_TITLE_ROWS = 12
_ATTRIBUTES = re.compile(r"\S+ \S+ \{.*\}")  # as NetworkX writes them
_OTHER_FORMAT = re.compile(
    r"(?P<Pajek>\*(?:vertices|network)\b)|(?P<JSON>\[\s*[\[{]|\{\s*\")|(?P<HTML><html)"
    r"|(?P<DOT>(?:strict\s+)?(?:di)?graph\b.*\{)|(?P<MatrixMarket>%%MatrixMarket)",
    re.IGNORECASE,
)

Row = tuple[int, list[str]]  # the position of its line, and its cells


@dataclass(frozen=True)
class Layout:
    delimiter: str
    source: int  # a column
    target: int
    width: int
    first_line: int = 1  # of the links
    header: tuple[str, ...] = ()

    def __str__(self) -> str:
        names = [
            f"'{self.header[column]}'" if column < len(self.header) else f"column {column + 1}"
            for column in (self.source, self.target)
        ]
        start = f", from line {self.first_line}" if self.first_line > 1 else ""
        return f"separated by {DELIMITERS[self.delimiter]}; {names[0]} links to {names[1]}{start}"


def find_layout(text: str, columns: Columns | None = None) -> Layout:
    """Raises Unreadable if `text` does not start an edge list."""
    if other := _OTHER_FORMAT.match(text.lstrip()):
        raise Unreadable(f"it is {other.lastgroup}; save it as an edge list, GML or GraphML")
    lines = text.split("\n")
    tables = {delimiter: _sample(lines, delimiter) for delimiter in DELIMITERS}
    delimiter = _delimiter(tables, lines)
    rows = tables[delimiter]
    body = [cells for _, cells in rows[min(len(rows) // 2, _MAX_TITLE_ROWS) :] if _is_pair(cells)]
    body = body or [cells for _, cells in rows if _is_pair(cells)]
    width = Counter(map(len, body)).most_common(1)[0][0]

    if found := _named_header(lines, rows, delimiter, columns):
        (position, header), (source, target) = found
        return Layout(delimiter, source, target, len(header), position + 2, tuple(header))
    if columns and not columns.numbered:
        raise Unreadable(f"it has no header with '{columns.source}' and '{columns.target}'")
    source, target = columns.positions() if columns else _likely_columns(rows, body, width)
    titles = _titles(rows, body, (source, target), delimiter)
    if not titles:
        return Layout(delimiter, source, target, width)
    position, last = titles[-1]
    header = last if len(last) >= width else []
    return Layout(delimiter, source, target, max(width, len(header)), position + 2, tuple(header))


def _sample(lines: Sequence[str], delimiter: str) -> list[Row]:
    rows = zip(range(_SAMPLED_ROWS), split_rows(lines, delimiter), strict=False)
    return [(position, cells) for _, (position, cells) in rows if cells]


def _is_pair(cells: list[str]) -> bool:
    return len(cells) - cells.count("") >= 2


def _kind(cell: str) -> str:
    if NUMBER.fullmatch(cell):
        return "number"
    return "word" if domain_name(cell) is NO_HOST else "address"


def _delimiter(tables: dict[str, list[Row]], lines: Sequence[str]) -> str:
    """Of those that split most rows, the one that leaves addresses whole, or else the rarest."""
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
    if all(_ATTRIBUTES.fullmatch(lines[position]) for position, _ in tables[SPACE]):
        return SPACE

    def addresses(delimiter: str) -> int:
        kinds = (list(map(_kind, cells)) for cells in pairs[delimiter])
        return sum(each.count("address") >= 2 for each in kinds)

    most = max(map(addresses, usable))
    decisive = 2 * most > len(tables[usable[0]]) and "\t" not in usable
    return next(d for d in usable if not decisive or 10 * addresses(d) >= 9 * most)


def _named_header(
    lines: Sequence[str], rows: list[Row], delimiter: str, columns: Columns | None
) -> tuple[Row, tuple[int, int]] | None:
    """In a graph of words, `from` may well link to `to`; but then they have other links too."""
    numbering = [
        (position, split_line(line, delimiter) or [])
        for position, line in enumerate(lines[: rows[0][0] + _MAX_TITLE_ROWS])
        if line.startswith("#" + delimiter) and delimiter != SPACE
    ]
    for position, cells in sorted([*numbering, *rows[:_MAX_TITLE_ROWS]]):
        if found := find_columns(cells, columns):
            others = {cell for _, row in rows if row != cells for cell in row}
            if position <= rows[0][0] or others.isdisjoint(cells[column] for column in found):
                return (position, cells), found
    return None


def _likely_columns(rows: list[Row], body: list[list[str]], width: int) -> tuple[int, int]:
    """The first two that hold addresses, or else the first two that hold anything."""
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
    """The first rows, as far as they are unlike the links below them."""

    def kinds(cells: list[str]) -> set[str]:
        return {_kind(cells[c]) if c < len(cells) and cells[c] else "" for c in ends}

    usual = set().union(*map(kinds, body)) - {""}
    widths = set(map(len, body))
    names = {cell for cells in body for cell in cells}
    titles = []
    for position, cells in rows[:_MAX_TITLE_ROWS]:
        own = kinds(cells)
        is_sentence = delimiter == SPACE and len(cells) not in widths and "word" in own
        is_numbering = cells == ["", *map(str, range(len(cells) - 1))]
        unlike = "" in own or ("word" in own - usual and "address" not in own)
        if not is_numbering and (cells[0] in names - {""} or not (unlike or is_sentence)):
            break
        titles.append((position, cells))
    return titles
