"""The file that a command was asked to write."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from webcore.errors import UsageError
from webcore.files import replacing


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
