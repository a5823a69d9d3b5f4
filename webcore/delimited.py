"""The reader of delimited text (CSV, TSV and the like), for site lists, judgements and edge lists.

Callers choose the delimiter, since that depends on what the cells should hold.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Literal

from webcore.errors import UsageError

SPACE = " "  # as a delimiter, any run of spaces and tabs
PADDING = " \t\xa0\u200b\u3000"
MAX_CELL_LINES = 50  # of a quoted cell, under strict quoting

Row = tuple[int, list[str]]  # the number of its first line, and its cells
Quoting = Literal["lenient", "strict", "none"]

_BLANKS = re.compile(r"[ \t]+")


def read_rows(
    lines: Sequence[str], delimiter: str, quoting: Quoting, comments: tuple[str, ...] = ()
) -> Iterator[Row]:
    """The rows, except empty lines and those that start with one of `comments`.

    "lenient" reads quotes as a spreadsheet does, and raises UsageError for a huge cell. "strict"
    confines a stray quote to its line: if it is never closed, that line is a row with no cells.
    "none" takes quotes as text.
    """
    following = 1
    for number, line in enumerate(lines, 1):
        if number < following or not line or line.lstrip(PADDING).startswith(comments):
            continue
        if delimiter == SPACE:
            line = _BLANKS.sub(" ", line).strip(" ")
        if quoting != "strict":
            rest = (lines[n] + "\n" for n in range(number - 1, len(lines)))
            try:
                cells, length = _first_row(rest, delimiter, quoting)
            except csv.Error:
                message = f"line {number}: a cell is far too long; check its quotes"
                raise UsageError(message) from None
        elif '"' in line:
            cells, length = _strict_row(line, lines, number - 1, delimiter)
        else:
            cells, length = line.split(delimiter), 1
        following = number + length
        yield number, cells


def _strict_row(line: str, lines: Sequence[str], at: int, delimiter: str) -> tuple[list[str], int]:
    try:
        return _first_row([line], delimiter)
    except csv.Error as error:
        is_open = "end of data" in str(error)
    with suppress(csv.Error):
        if is_open:
            return _first_row((each + "\n" for each in lines[at : at + MAX_CELL_LINES]), delimiter)
        # Padding after a closing quote is accepted.
        return _first_row([re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', line)], delimiter)
    return [] if is_open else line.split(delimiter), 1


def _first_row(
    lines: Iterable[str], delimiter: str, quoting: Quoting = "strict"
) -> tuple[list[str], int]:
    """Its cells, and the number of lines that it spans. Raises csv.Error."""
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=quoting == "strict",
    )
    return next(reader), reader.line_num
