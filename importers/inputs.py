"""Finds the files of an import, and detects the format and compression of each."""

import bz2
import glob
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from io import BufferedIOBase
from pathlib import Path

from webcore.errors import UsageError
from webcore.plaintext import printable
from webcore.textfiles import decode_text

READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError)
ARCHIVE_START = re.compile(rb"\s*(?:WARC/\d|filedesc://)")

_COMPRESSIONS = {"gzip": rb"\x1f\x8b", "bzip2": rb"BZh\d1AY&SY", "xz": rb"\xfd7zXZ\0"}
_OPENERS: dict[str, Callable[[Path], BufferedIOBase]] = {
    "": lambda path: path.open("rb"),
    "gzip": gzip.GzipFile,
    "bzip2": bz2.BZ2File,
    "xz": lzma.LZMAFile,
}
_ARCHIVE_NAME = re.compile(r"\.w?arc(?:\.gz)?(?:\.open)?$", re.IGNORECASE)
_NAME_IN_FOLDER = re.compile(
    r"\.(?:w?arc|tsv|csv|edges|gml|graphml|parquet)(?:\.(?:gz|bz2|xz))?$", re.IGNORECASE
)
_GML_START = re.compile(r"(?:^|\s)graph\s*\[")
_SNIFFED_BYTES = 16 << 10


class Kind(StrEnum):
    ARCHIVE = "archive"
    EDGE_LIST = "edge list"
    GML = "GML"
    GRAPHML = "GraphML"
    PARQUET = "Parquet"


@dataclass(frozen=True)
class Input:
    name: str  # as it is shown
    path: Path  # absolute
    size: int
    kind: Kind
    compression: str

    def open(self) -> BufferedIOBase:
        """The content, unpacked."""
        return _OPENERS[self.compression](self.path)


def find_inputs(patterns: Sequence[str]) -> list[Input]:
    """Files, folders and globs, each file once. All must be archives, or all graphs."""
    paths = {path.resolve(): path for pattern in patterns for path in _expand(pattern)}
    inputs = [_inspect(path) for path in paths.values()]
    archives = [each for each in inputs if each.kind is Kind.ARCHIVE]
    others = [each for each in inputs if each.kind is not Kind.ARCHIVE]
    if archives and others:
        raise UsageError(
            f"{archives[0].name} is an archive and {others[0].name} is not; "
            "give either archives or graph files"
        )
    return inputs


def read_failure(error: Exception) -> str:
    """The message for one of READ_ERRORS."""
    if isinstance(error, EOFError):
        return "the file is cut short"
    if isinstance(error, OSError) and error.strerror:
        return f"the file cannot be read ({error.strerror})"
    return "the compressed data is damaged"


def _expand(pattern: str) -> Iterator[Path]:
    pattern = os.path.expanduser(pattern)  # noqa: PTH111 (a Path would drop parts of a glob)
    matches = [pattern] if os.path.lexists(pattern) else glob.glob(pattern, recursive=True)  # noqa: PTH207
    if not matches:
        raise UsageError(f"there is no file {printable(pattern)}; check the path")
    for path in map(Path, sorted(matches)):
        if not os.path.isdir(path):  # noqa: PTH112 (which never raises)
            yield path
            continue
        inside = [each for each in sorted(path.rglob("[!.]*")) if _NAME_IN_FOLDER.search(each.name)]
        files = [each for each in inside if not each.is_dir()]
        if not files and len(matches) == 1:
            raise UsageError(f"the folder {printable(pattern)} has no archives or graph files")
        yield from files


def _inspect(path: Path) -> Input:
    name = printable(str(path))
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"{name} is not a regular file; save its content to one first")
        with path.open("rb") as file:
            start, size = file.read(16), os.fstat(file.fileno()).st_size
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
    if start.startswith(b"PK\x03\x04") and path.suffix.lower() in (".zip", ".wacz"):
        raise UsageError(f"{name} is a ZIP file; unpack it, and give the files inside")
    compression = next((c for c, magic in _COMPRESSIONS.items() if re.match(magic, start)), "")
    start = b""
    # Whatever is wrong with the content is reported when it is read.
    with suppress(*READ_ERRORS), _OPENERS[compression](path) as content:
        while len(start) < _SNIFFED_BYTES and (piece := content.read1(1024)):
            start += piece
    kind = _kind(path.name, start)
    if kind is Kind.ARCHIVE and compression not in ("", "gzip"):
        raise UsageError(f"{name} is compressed with {compression}; unpack it first")
    if kind is Kind.ARCHIVE and ".gz" in path.suffixes and not ARCHIVE_START.match(start):
        compression = "gzip"  # its first bytes are damaged
    return Input(name, path.resolve(), size, kind, compression)


def _kind(file_name: str, start: bytes) -> Kind:
    if ARCHIVE_START.match(start):
        return Kind.ARCHIVE
    if start.startswith(b"PAR1") and b"\0" in start:
        return Kind.PARQUET
    text = decode_text(start).lstrip()
    if text.startswith(("<?xml", "<graphml", "<!")):
        return Kind.GRAPHML
    if _GML_START.search(text):
        return Kind.GML
    return Kind.ARCHIVE if _ARCHIVE_NAME.search(file_name) else Kind.EDGE_LIST
