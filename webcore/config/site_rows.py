"""Splits a list of sites into rows and cells, whichever way its columns are separated."""

import csv
import io
import re
from dataclasses import dataclass

from webcore.errors import UsageError

_DELIMITERS = "\t;,|"
_URL = re.compile(
    r"<?(?:[a-z]+:?//[^\t\n,;|]*?(?:[/?][^\t\n]*)?"  # a scheme, even a mistyped one
    r"|(?:[^\s:@,;|]+:\S*@)?"  # or a login,
    r"(?:(?:[\w-]+\.)+[^\W\d][\w-]+\.?|localhost|[a-z][\w-]*(?=:\d)"  # a host name
    r"|\d+(?:\.\d+){3}|\[[\da-f:]+\])"  # or number,
    r"(?::\d+)?(?:[/?#][^\t\n]*)?)>?",  # a port and a path
    re.IGNORECASE,
)
_COMMENT = re.compile(r"(?:^|\s)#.*")
# What comes along when a list is copied: invisible marks, Markdown lines and terminal colours.
_DECORATION = re.compile(
    r"[\u200b\u200e\u200f\u2060]|^```.*|^[-|=: ]+$|\x1b\[[\d;]*m", re.MULTILINE
)
# A space inside a path, as in /Computer Science/, does not start a name.
_ADDRESS_FIRST = re.compile(
    r"(?P<url>(?=\S*\.\w|\w+://)(?:\w+://)?+(?:[^\s/]+|\S+/|\S+\.\w+|\S+(?=\s[\s(–-])))"
    r"\s++(?P<name>.+)"
)
_NAME_FIRST = re.compile(r"(?P<name>[^/]*)\s(?P<url>(?:https?://|www\.)\S+)")
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)])\s+")


@dataclass(frozen=True)
class Row:
    line: int
    cells: tuple[str, ...]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def looks_like_url(cell: str) -> bool:
    """Whether `cell` was meant as an address, valid or not."""
    return _URL.fullmatch(cell) is not None


def split_rows(text: str) -> list[Row]:
    """The rows that are neither blank nor comments."""
    text = _DECORATION.sub("", text)
    tables = {delimiter: _table(text, delimiter) for delimiter in _DELIMITERS}
    delimiter, best = max(tables.items(), key=lambda table: _split_sites(table[1]))
    lines = _lines(text)
    if not _split_sites(best):
        return lines
    for row in best:
        _check_quotes(row, delimiter)
    # In a plain list, a comma or semicolon in the middle of the odd URL separates nothing.
    is_table = (
        _has_headings(best)
        or 2 * _split_sites(best) >= sum(looks_like_url(row.cell(0)) for row in lines)
        or any(len(row.cells) > 1 and row.cell(0).endswith("/") for row in best)
    )
    return best if is_table else lines


def _check_quotes(row: Row, delimiter: str) -> None:
    """A quote that is never closed swallows the rows below it."""
    for cell in row.cells:
        for swallowed in cell.split("\n")[1:]:
            if delimiter in swallowed and any(map(looks_like_url, swallowed.split(delimiter))):
                raise UsageError(f"line {row.line}: a cell runs over other sites; check its quotes")


def _split_sites(rows: list[Row]) -> int:
    return sum(len(row.cells) > 1 and any(map(looks_like_url, row.cells)) for row in rows)


def _has_headings(rows: list[Row]) -> bool:
    return len(rows[0].cells) > 1 and not any(map(looks_like_url, rows[0].cells))


def _table(text: str, delimiter: str) -> list[Row]:
    # A comment may hold a lone quote, so it goes before cells are read. "#," heads row numbers.
    heads_numbers = re.escape(delimiter)
    text = re.sub(rf"(?m)^[ \t]*#(?!{heads_numbers}).*", "", text)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    try:
        for cells in reader:
            if (
                cells
                and looks_like_url(address := _COMMENT.sub("", cells[0]))
                and address != cells[0]
            ):
                cells = [address]  # the delimiter is part of a comment
            row = Row(line, tuple(re.sub(r"(?:^|\s)#\s.*", "", cell).strip() for cell in cells))
            if any(row.cells):
                rows.append(row)
            line = reader.line_num + 1
    except csv.Error:
        raise UsageError(f"line {line}: a cell is far too long; check its quotes") from None
    return rows


def _lines(text: str) -> list[Row]:
    """Each line's address, and the words before or after it."""
    rows = []
    for number, whole in enumerate(text.split("\n"), 1):
        line = _BULLET.sub("", _COMMENT.sub("", whole).strip()).strip("\"'“”‘’,; \t")
        words = line.split()
        if all(map(looks_like_url, words)):
            rows += [Row(number, (word,)) for word in words]
        elif found := _ADDRESS_FIRST.fullmatch(line) or _NAME_FIRST.fullmatch(line):
            rows.append(Row(number, (found["url"], found["name"].strip(" :-–()"))))
        else:
            rows.append(Row(number, (line,)))
    return rows
