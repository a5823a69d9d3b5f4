"""Finds the files of an import, and detects the format and compression of each."""

import bz2
import glob
import gzip
import lzma
import os
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from io import BufferedIOBase
from pathlib import Path
from typing import Any, BinaryIO

from zstandard import ZstdError

from importers.containers import ZSTD_DICTIONARY, ZSTD_FRAME, open_member, zstd_decompressor
from importers.graphfiles.columns import report_header
from webcore.errors import UsageError
from webcore.plaintext import printable
from webcore.textfiles import decode_text

READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, ZstdError, zipfile.BadZipFile)
ARCHIVE_START = re.compile(rb"\s*(?:WARC/\d|filedesc://)")

_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh\d1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "zstd": b"%s|%s" % (re.escape(ZSTD_FRAME), re.escape(ZSTD_DICTIONARY)),
}
_SUFFIXES = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}
_UNPACKERS: dict[str, Callable[[BinaryIO], Any]] = {
    "": nullcontext,
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    # It misses a cut, so it serves only to tell the format.
    "zstd": lambda file: zstd_decompressor(file).stream_reader(file, read_across_frames=True),
}
_ARCHIVE_NAME = re.compile(r"\.(?:w?arc|wat)(?:\.(?:gz|zstd?))?(?:\.open)?$", re.IGNORECASE)
_NAME_IN_FOLDER = re.compile(
    r"\.(?:w?arc|wat|wacz|tsv|csv|edges|gml|graphml|parquet)(?:\.(?:gz|bz2|xz|zstd?))?$",
    re.IGNORECASE,
)
# Comments and keys such as Creator may come first, and a key must follow.
_GML_START = re.compile(
    r"""(?:\s++ | \#.*+ | (?!graph\b)\w++\s++(?:"[^"]*+"|\S++))*+
        graph\s*+\[\s*+(?:$|[\]\#]|\w++[\s\[])""",
    re.VERBOSE,
)
_SNIFFED_BYTES = 16 << 10


class Kind(StrEnum):
    ARCHIVE = "archive"
    EDGE_LIST = "edge list"
    LINK_REPORT = "link report"  # a site auditor's, with each link's type and status
    GML = "GML"
    GRAPHML = "GraphML"
    PARQUET = "Parquet"


@dataclass(frozen=True)
class Input:
    name: str  # as it is shown
    path: Path  # absolute
    size: int
    kind: Kind = Kind.EDGE_LIST
    compression: str = ""
    member: str = ""  # of the ZIP file at `path`

    def open_stored(self) -> BinaryIO:
        return open_member(self.path, self.member) if self.member else self.path.open("rb")

    @contextmanager
    def open(self) -> Iterator[BufferedIOBase]:
        """The content, unpacked."""
        with self.open_stored() as stored, _UNPACKERS[self.compression](stored) as content:
            yield content


def find_inputs(patterns: Sequence[str], as_table: bool = False) -> list[Input]:
    """Files, folders and globs, each file once. All must be archives, link reports, or graphs.

    With `as_table`, a link report is an edge list like any other.
    """
    paths = {path.resolve(): path for pattern in patterns for path in _expand(pattern)}
    inputs = [each for path in paths.values() for each in _inspect(path, as_table)]
    for kind, noun in {Kind.ARCHIVE: "an archive", Kind.LINK_REPORT: "a link report"}.items():
        alike = [each for each in inputs if each.kind is kind]
        if alike and (others := [each for each in inputs if each.kind is not kind]):
            raise UsageError(
                f"{alike[0].name} is {noun} and {others[0].name} is not; "
                f"give either {kind}s or graph files"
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


def _inspect(path: Path, as_table: bool) -> list[Input]:
    name = printable(str(path))
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"{name} is not a regular file; save its content to one first")
        with path.open("rb") as file:
            start, size = file.read(4), os.fstat(file.fileno()).st_size
        whole = Input(name, path.resolve(), size)
        is_zip = start == b"PK\x03\x04" and path.suffix.lower() in (".zip", ".wacz")
        return [_detected(each, as_table) for each in (_members(whole) if is_zip else [whole])]
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
    except (zipfile.BadZipFile, NotImplementedError, RuntimeError, struct.error) as error:
        raise UsageError(f"{name} is a ZIP file that cannot be read: {error}") from None


def _members(whole: Input) -> list[Input]:
    with zipfile.ZipFile(whole.path) as archive:
        members = [
            Input(f"{whole.name}/{printable(name)}", whole.path, each.file_size, member=name)
            for each in archive.infolist()
            if _ARCHIVE_NAME.search(name := each.filename) and not name.startswith("__MACOSX/")
        ]
    if not members:
        raise UsageError(
            f"{whole.name} is a ZIP file with no WARC in it; unpack it, and give the files inside"
        )
    return members


def _detected(file: Input, as_table: bool) -> Input:
    with file.open_stored() as stored:
        start = stored.read(16)
    compression = next((c for c, magic in _COMPRESSIONS.items() if re.match(magic, start)), "")
    file, start = replace(file, compression=compression), b""
    # Whatever is wrong with the content is reported when it is read.
    with suppress(*READ_ERRORS), file.open() as content:
        while len(start) < _SNIFFED_BYTES and (piece := content.read1(1024)):
            start += piece
    kind = _kind(file.name, start, as_table)
    if compression in (("bzip2", "xz") if kind is Kind.ARCHIVE else ("zstd",)):
        raise UsageError(f"{file.name} is compressed with {compression}; unpack it first")
    if kind is Kind.ARCHIVE and not ARCHIVE_START.match(start):  # its first bytes are damaged
        by_name = (name for suffix, name in _SUFFIXES.items() if suffix in Path(file.name).suffixes)
        compression = next(by_name, compression)
    return replace(file, kind=kind, compression=compression)


def _kind(file_name: str, start: bytes, as_table: bool) -> Kind:
    if ARCHIVE_START.match(start):
        return Kind.ARCHIVE
    if start.startswith(b"PAR1") and b"\0" in start:
        return Kind.PARQUET
    text = decode_text(start).lstrip()
    if text.startswith(("<?xml", "<graphml", "<!")):
        return Kind.GRAPHML
    if _GML_START.match(text):
        return Kind.GML
    if not as_table and report_header(text.splitlines()):
        return Kind.LINK_REPORT
    return Kind.ARCHIVE if _ARCHIVE_NAME.search(file_name) else Kind.EDGE_LIST
