"""From the lines of an edge list to their cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from importers.graphfiles.blocks import MAX_CELL_LINES

SPACE = " "  # as a delimiter, any run of spaces and tabs
COMMENT_MARKS = ("#", "%")
PADDING = " \t\xa0\u200b\u3000"

_BLANKS = re.compile(r"[ \t]+")


def split_line(line: str, delimiter: str) -> list[str] | None:
    """Without padding, and without empty cells at the end. None if a quote is left open."""
    if delimiter == SPACE:
        line = _BLANKS.sub(" ", line).strip(" ")
    cells = line.split(delimiter)
    if '"' in line:
        try:
            cells = next(
                csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True)
            )
        except csv.Error as error:
            if "end of data" in str(error):
                return None
            with suppress(csv.Error):  # padding after a closing quote is forgiven
                tight = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', line)
                rows = csv.reader([tight], delimiter=delimiter, skipinitialspace=True, strict=True)
                cells = next(rows)
    cells = [cell.strip(PADDING) for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def split_rows(lines: Sequence[str], delimiter: str) -> Iterator[tuple[int, list[str] | None]]:
    """The rows that are neither blank nor comments, each with the position of its first line."""
    following = 0
    for position, line in enumerate(lines):
        if position < following or line.lstrip(PADDING).startswith(COMMENT_MARKS):
            continue
        cells = split_line(line, delimiter)
        if cells is None:
            cells, following = _running_on(lines, position, delimiter)
        if cells != []:
            yield position, cells


def _running_on(lines: Sequence[str], first: int, delimiter: str) -> tuple[list[str] | None, int]:
    """A row that has line ends in a quoted cell, and where the next row starts."""
    rows = csv.reader(
        (line + "\n" for line in lines[first : first + MAX_CELL_LINES]),
        delimiter=delimiter,
        skipinitialspace=True,
        strict=True,
    )
    try:
        return [cell.strip(PADDING + "\n") for cell in next(rows)], first + rows.line_num
    except csv.Error:
        return None, first + 1
