"""The record of a run, and the folder that keeps the latest.

A run sends its record every second, so the file's age tells whether it is still alive.
"""

import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from webcore.changes import ID_PATTERN
from webcore.errors import StorageError
from webcore.files import naming_failures
from webcore.jsonfiles import read_json, write_json

# partial: it was published, but some domain failed. interrupted: it ended without a word.
RunState = Literal["running", "succeeded", "partial", "failed", "stopped", "interrupted"]
RunId = Annotated[str, Meta(pattern=ID_PATTERN)]

KEPT_RUNS = 100
SILENT_SECONDS = 20.0

_STOP = ".stop"
_log = logging.getLogger("quadrank.run")


class DomainProgress(Struct, frozen=True, array_like=True):
    domain: str
    fetched: int
    waiting: int
    failed: int


class Run(Struct, frozen=True):
    id: RunId
    order: int  # nanoseconds since the epoch, when it began
    started: str
    by: str
    version: int = 0  # rises with each report
    only: tuple[str, ...] = ()  # the domains that it fetches, unless all
    state: RunState = "running"
    step: str = "Starting"
    progress: tuple[DomainProgress, ...] = ()
    ended: str = ""
    reason: str = ""  # why it failed or was stopped
    failures: dict[str, str] = {}  # the domains that it could not fetch, and why
    pages: int | None = None
    # What the alerts had reported by its end and not yet called mended. None if there are none.
    alerted: tuple[str, ...] | None = None


def latest_versions(runs: Iterable[Run]) -> list[Run]:
    """Of the copies that several workers have, newest run first."""
    latest = {each.id: each for each in sorted(runs, key=lambda each: each.version)}
    return sorted(latest.values(), key=lambda each: -each.order)[:KEPT_RUNS]


class RunFolder:
    def __init__(self, data: Path) -> None:
        self._folder = data / "runs"

    def put(self, run: Run) -> str:
        """Returns who has asked it to stop, if anyone."""
        path = self._folder / run.id
        is_new = not path.exists()
        write_json(path, run, durable=run.state != "running")
        for old in self._paths()[:-KEPT_RUNS] if is_new else ():
            with naming_failures("delete", old):
                old.with_suffix(_STOP).unlink(missing_ok=True)
                old.unlink(missing_ok=True)
        stop = path.with_suffix(_STOP)
        return read_json(stop, str) if stop.exists() else ""

    def ask_to_stop(self, run: str, by: str) -> None:
        for path in self._paths():
            if path.name == run:
                write_json(path.with_suffix(_STOP), by)

    def runs(self) -> list[Run]:
        """A damaged record is logged, and left out."""
        runs = []
        for path in self._paths():
            try:
                with suppress(FileNotFoundError):
                    age, run = time.time() - path.stat().st_mtime, read_json(path, Run)
                    is_lost = run.state == "running" and age > SILENT_SECONDS
                    runs.append(replace(run, state="interrupted") if is_lost else run)
            except StorageError as error:
                _log.warning("%s", error)
        return runs

    def _paths(self) -> list[Path]:
        return sorted(path for path in self._folder.glob("[0-9]*") if not path.suffix)
