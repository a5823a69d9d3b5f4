"""The jobs that serve search until SIGTERM or SIGINT. They need the main thread."""

import asyncio
import logging
import socket
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from coordinator.events import Listener, Notice
from quadrank.console.process import console_process
from quadrank.jobs.options import Location, RunOptions
from quadrank.jobs.results import Report
from quadrank.jobs.runs import RunStoppedError
from quadrank.jobs.saved_options import DEFAULT_CONFIG
from quadrank.jobs.series import Series
from quadrank.jobs.workspace import Workspace
from searchapi.web.listener import listen
from webcore.config import load_config
from webcore.errors import UsageError
from webcore.presets import without_preset
from webcore.settings import SearchSettings
from webcore.wire.cluster import Endpoints

Shown = TypeVar("Shown")

_POLL_SECONDS = 1.0
_log = logging.getLogger("quadrank.search")


class Addresses(NamedTuple):
    search: tuple[str, int]
    console: tuple[str, int] | None = None

    def listen(self) -> tuple[socket.socket, socket.socket | None]:
        return listen(*self.search), self.console and listen(*self.console, "--console-")


def serve(location: Location, workers: int | None, addresses: Addresses, emit: Listener) -> None:
    """An invalid config is refused, since going on without it could show what it hides."""
    workspace = Workspace(location, emit, strict=True, passwords=False)
    listener, console = addresses.listen()
    with (
        workspace.connect(workers, advertise=True) as endpoints,
        _console(console, location, endpoints, emit),
    ):
        serve_search(workspace, endpoints, listener)


def run_and_serve(
    options: RunOptions,
    every: float | None,
    addresses: Addresses,
    emit: Listener,
    on_report: Callable[[Report], object],
) -> bool:
    """Runs go on beside the search, and a first crawl is searchable as it proceeds.

    Without `every`, a first run ends the command as it would a plain one, by an error or an
    interrupt. Returns whether such a run failed for some domain.
    """
    emit, on_report = _despite_lost_output(emit), _despite_lost_output(on_report)
    series = Series(options, every, emit, on_report, provisional=True)
    listener, console = addresses.listen()
    workspace, url = series.job.workspace, _url_of(listener)
    failed: tuple[str, ...] | None = None  # the domains, once the first run has ended

    async def run_first() -> None:
        nonlocal failed
        try:
            on_report(first := await series.job.run(endpoints))
        except RunStoppedError as error:  # from the console, which goes on
            emit(Notice(str(error)))
            failed = ()
            return
        failed = first.failed
        emit(Notice(f"Search is at {url}"))  # scripts take this line to mean full results
        await series.repeat(resume=True)

    with (
        workspace.connect(options.workers, writing=True, advertise=True) as endpoints,
        _console(console, options, endpoints, emit),
    ):
        series.endpoints = endpoints
        if every or workspace.may_be_published:
            serve_search(workspace, endpoints, listener, series.repeat())
            return False
        greeting = "Provisional results, until the first run has finished, are at"
        serve_search(workspace, endpoints, listener, run_first(), greeting=greeting)
    if failed is None:
        raise KeyboardInterrupt
    return bool(failed)


@contextmanager
def _console(
    listener: socket.socket | None, location: Location, endpoints: Endpoints, emit: Listener
) -> Iterator[None]:
    if listener is None:
        yield
        return
    with console_process(listener, location, endpoints):
        emit(Notice(f"The console is at {_url_of(listener)}"))
        yield


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"


def _despite_lost_output(show: Callable[[Shown], object]) -> Callable[[Shown], None]:
    """A server goes on, with its runs, after the terminal or pipe that it wrote to has gone."""

    def tolerant(shown: Shown) -> None:
        try:
            show(shown)
        except OSError as error:
            _log.warning("the output cannot be written: %s", error)

    return tolerant


def serve_search(
    workspace: Workspace,
    endpoints: Endpoints,
    listener: socket.socket,
    meanwhile: Coroutine[None, None, None] | None = None,
    hint: str = "",
    greeting: str = "Search is at",
) -> None:
    """`meanwhile` runs in the server's event loop. Its error stops the server, and is raised."""
    from searchapi.web import server  # FastAPI is slow to import, and a plain run needs none

    tasks: list[asyncio.Task[None]] = []

    def on_ready(stop: Callable[[], None]) -> None:
        def stop_if_failed(task: asyncio.Task[None]) -> None:
            if task.cancelled() or task.exception():
                stop()

        workspace.emit(Notice(f"{greeting} {_url_of(listener)}{hint}"))
        if meanwhile:
            tasks.append(asyncio.create_task(meanwhile))
            tasks[0].add_done_callback(stop_if_failed)

    server.serve(listener, endpoints, LiveSettings(workspace), on_ready)
    if tasks and not tasks[0].cancelled():
        tasks[0].result()


class LiveSettings:
    """A server's search settings, which follow its config file unless that becomes invalid."""

    def __init__(self, workspace: Workspace) -> None:
        # The demo runs beside a quadrank.toml that was there before it, without reading it.
        is_foreign = workspace.options.origin == "demo" and DEFAULT_CONFIG.exists()
        self._awaited = "" if is_foreign else str(DEFAULT_CONFIG.absolute())
        self._workspace = workspace
        self._settings = workspace.settings.search
        self._stamp: tuple[Path, int, int] | None = None  # it may have changed since it was read
        self._polled = time.monotonic()

    def __call__(self) -> SearchSettings:
        if time.monotonic() - self._polled > _POLL_SECONDS:
            self._polled, stamp = time.monotonic(), self._stat()
            if stamp and stamp != self._stamp:
                self._stamp = stamp
                self._load(stamp[0])
        # A remembered --preset may be replaced by a later run, so the data's preset stands for it.
        flag = self._workspace.options.flags.preset
        return without_preset(self._settings, flag) if flag else self._settings

    def _stat(self) -> tuple[Path, int, int] | None:
        """A server that began with no config takes that of a later run, or a new quadrank.toml."""
        config = self._workspace.options.config or self._workspace.load_options().config
        if not (config := config or self._awaited):
            return None
        try:
            stat = Path(config).stat()
        except OSError:
            return None
        return Path(config), stat.st_mtime_ns, stat.st_size

    def _load(self, config: Path) -> None:
        try:
            preset = self._workspace.options.flags.preset
            settings = load_config(config, preset=preset, passwords=False).search
        except UsageError as error:
            _log.warning("the config is not applied: %s", error)
            return
        self._workspace.saved = self._workspace.load_options()  # a run may have changed them
        self._workspace.remember_hidden(str(config), settings.hidden)
        if settings != self._settings:
            self._settings = settings
            _log.info("config applied", extra={"fields": {"file": str(config)}})
