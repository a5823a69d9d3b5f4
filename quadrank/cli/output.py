"""Results go to standard output and everything else to standard error, always as plain text."""

import sys
from collections.abc import Iterable, Sequence

from webcore.plaintext import printable


def say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def print_line(line: str = "") -> None:
    print(printable(line))


def print_json(value: object) -> None:
    """In ASCII, so that it can neither steer a terminal nor depend on its encoding."""
    import json

    import msgspec

    print(json.dumps(msgspec.to_builtins(value), indent=2).replace("\x7f", "\\u007f"))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers stand to the right of their column, and text to the left."""
    from rich.cells import cell_len

    rows = list(rows)
    lines = [list(headings), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    numeric = [any(isinstance(row[n], int | float) for row in rows) for n in range(len(headings))]
    for line in lines:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = zip(line, gaps, numeric, strict=True)
        print("  ".join(gap + cell if right else cell + gap for cell, gap, right in cells).rstrip())


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.6g}" if isinstance(value, float) else printable(str(value))
