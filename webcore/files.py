"""Writes that survive a crash: a file appears whole, under its final name, or not at all."""

import os
import resource
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from webcore.errors import StorageError

FORMAT_VERSION = 2

Stamp = tuple[int, int, int]

_OPEN_FILES = 10_240  # the most that macOS grants, though it claims to have no limit


def allow_many_open_files() -> None:
    """Connections and shards soon reach the usual limit of 256 or 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else hard
    if 0 <= soft < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def stamp_of(path: Path) -> Stamp | None:
    """Changes when the file is written or replaced. None if it cannot be seen."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_mtime_ns, stat.st_size


def damaged(path: Path, how: str) -> StorageError:
    return StorageError(f"{path} is damaged ({how}); restore it from a backup, or run again")


def check_version(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise StorageError(
            f"{path} has format {version}, and this Quadrank reads up to {FORMAT_VERSION}; "
            "upgrade Quadrank"
        )


@contextmanager
def naming_failures(action: str, path: Path) -> Iterator[None]:
    """Turn the system's errors into one line that names the file."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot {action} {path}: {error.strerror or error}") from error


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    """Create `folder` and its parents, durably."""
    with naming_failures("create", folder):
        if not folder.is_dir():
            make_folder(folder.parent)
            folder.mkdir(exist_ok=True)
            sync_folder(folder.parent)


@contextmanager
def replacing(path: Path, mode: int = 0o666, durable: bool = True) -> Iterator[BinaryIO]:
    """Write a draft, sync it, rename it to `path`, and sync the folder.

    Unless `durable`, nothing is synced, and a power cut may leave the file damaged.
    """
    make_folder(path.parent)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.draft")
    with naming_failures("write", path):
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            draft.replace(path)
            if durable:
                sync_folder(path.parent)
        finally:
            draft.unlink(missing_ok=True)


def share(source: Path, path: Path) -> None:
    """Give a finished file a second name, or copy it where the file system has no hard links."""
    make_folder(path.parent)
    try:
        os.link(source, path)
    except OSError:
        with replacing(path) as copy, source.open("rb") as original:
            shutil.copyfileobj(original, copy)
    with naming_failures("write", path):
        sync_folder(path.parent)
