"""Results go to standard output and everything else to standard error, always as plain text."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec
from rich.cells import cell_len

from webcore.errors import UsageError
from webcore.files import replacing
from webcore.plaintext import printable

Result = TypeVar("Result")

PARTIAL = 3  # the exit status of work that is done in part


def say(message: object) -> None:
    """Writes a line, or a job's event, to standard error."""
    print(printable(str(message)), file=sys.stderr, flush=True)


def print_line(line: str = "") -> None:
    print(printable(line))


def print_json(value: object) -> None:
    """In ASCII, so that it can neither steer a terminal nor depend on its encoding."""
    print(json.dumps(msgspec.to_builtins(value), indent=2).replace("\x7f", "\\u007f"))


def show(result: Result, as_json: bool, print_text: Callable[[Result], None]) -> None:
    (print_json if as_json else print_text)(result)
    sys.stdout.flush()


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers stand to the right of their column, and text to the left."""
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


def is_standard_output(path: Path | None) -> bool:
    return path is None or str(path) in ("-", "/dev/stdout")


@contextmanager
def destination(path: Path | None) -> Iterator[BinaryIO]:
    """An ordinary file appears whole or not at all. A pipe or device is written, not replaced."""
    if path is None or is_standard_output(path):
        yield sys.stdout.buffer
    elif path.is_dir():
        raise UsageError(f"{path} is a folder; name a file to write")
    elif path.exists() and not path.is_file():
        with path.open("wb") as file:
            yield file
    else:
        with replacing(path.resolve() if path.is_symlink() else path) as file:
            yield file
