"""Workers on this machine. Imports little, so that they start while the command still loads."""

import fcntl
import itertools
import json
import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Literal, NamedTuple

from webcore.errors import QuadrankError
from webcore.files import make_folder, naming_failures
from webcore.logs import timestamp

Role = Literal["serving", "running"]

DEFAULT_WORKERS = 8  # past this many shards, local workers hold several each

# A worker is one of many on a few cores: threads in its linear algebra would only get in the way.
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")

_RESTART_SECONDS = 0.2
_STOPPING_SECONDS = 5.0
_BYTES_TO_STOP = 512  # more than there can be workers

_log = logging.getLogger("quadrank.worker")
_started_early: list["subprocess.Popen[bytes]"] = []


class LocalWorkers(NamedTuple):
    addresses: list[str]
    secret: str


@contextmanager
def local_workers(
    data: Path, count: int, writing: bool, borrow: bool = False, refreshing: bool = False
) -> Iterator[LocalWorkers]:
    """`count` new workers, which end with this block. With `borrow`, those of a running `serve`.

    With `refreshing`, they load the crawler at the start, so that the first refresh is quick.
    """
    if borrow and (running := advertised(data)):
        yield running[0]
        return
    with closing(_Supervisor(data, count, writing, refreshing)) as supervisor:
        yield supervisor.start()


@contextmanager
def early_supervisor() -> Iterator[None]:
    """Starts the supervisor of the next `local_workers` now, to load while its caller does."""
    _started_early.append(_start_supervisor("--fetching"))
    try:
        yield
    finally:
        end_early_supervisor()


def end_early_supervisor() -> None:
    """For a command that turns out to need no local workers."""
    while _started_early:
        _kill(_started_early.pop())


class _Supervisor:
    """The process that forks and restarts the workers. It is itself replaced if it dies."""

    def __init__(self, data: Path, count: int, writing: bool, refreshing: bool) -> None:
        self._ports, self._secret = [0] * count, secrets.token_hex(16)
        self._request = {
            "data": str(data.absolute()),
            "secret": self._secret,
            "folder_id": secrets.token_hex(8),
            "writing": writing,
            "refreshing": refreshing,
        }
        self._closed, self._replacing = threading.Event(), threading.Lock()
        self._keeper = threading.Thread(target=self._keep, name=__name__, daemon=True)
        self._process = self._spawn()

    def start(self) -> LocalWorkers:
        import_module("webcore.wire.convert")  # while they start
        import_module("webcore.wire.cluster")
        assert self._process.stdout
        self._ports = json.loads(self._process.stdout.readline() or "[0]")
        if not all(self._ports):
            raise QuadrankError("the local workers did not start; the lines above say why")
        self._keeper.start()
        return LocalWorkers([f"127.0.0.1:{port}" for port in self._ports], self._secret)

    def close(self) -> None:
        with self._replacing:
            self._closed.set()
        process = self._process
        assert process.stdin
        # Any input ends them, and each takes a byte. Closing the pipe is not enough once this
        # process has forked, since its child holds the pipe open.
        with suppress(OSError, ValueError):
            process.stdin.write(b"\n" * _BYTES_TO_STOP)
        if self._keeper.ident:
            self._keeper.join(_STOPPING_SECONDS)
        if self._keeper.is_alive() or not self._keeper.ident:  # it is frozen, or still starting
            _kill(process)

    def _spawn(self) -> "subprocess.Popen[bytes]":
        process = _started_early.pop() if _started_early else _start_supervisor()
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.write(f"{json.dumps({**self._request, 'ports': self._ports})}\n".encode())
        return process

    def _keep(self) -> None:
        """A new supervisor could not watch the old one's workers, so they are replaced too."""
        while True:
            self._process.wait()
            _kill(self._process)
            while not self._closed.wait(_RESTART_SECONDS):
                with self._replacing, suppress(OSError):
                    if not self._closed.is_set():
                        self._process = self._spawn()
                        _log.warning("the supervisor of the local workers died, and is replaced")
                        break
            else:
                return


def _start_supervisor(*flags: str) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "rankworker.supervisor", *flags],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env={"GRPC_VERBOSITY": "NONE", **os.environ, **_ONE_THREAD},
        start_new_session=True,  # Ctrl-C is for the command, which then ends them
    )


def _kill(supervisor: "subprocess.Popen[bytes]") -> None:
    """Ends what is left of its process group, and closes its pipes."""
    with supervisor, suppress(ProcessLookupError, PermissionError):
        os.killpg(supervisor.pid, signal.SIGKILL)


@contextmanager
def advertising(data: Path, workers: LocalWorkers, role: Role = "serving") -> Iterator[None]:
    """Let other commands find these workers. Each `serve` of a folder takes a file of its own."""
    for number in itertools.count():
        with _open_private(data / (f"{role}.{number}" if number else role)) as file:
            if _lock_exclusively(file):
                _rewrite(file, json.dumps(workers))
                yield
                return


def holder_name(command: str) -> str:
    where = f"process {os.getpid()} on {socket.gethostname()}, since {timestamp()}"
    return f"`quadrank {command}` ({where})"


@contextmanager
def folder_lock(
    data: Path, holder: str, advice: str = "wait for it to finish, or stop it"
) -> Iterator[None]:
    """Locks the data folder. Leases do not suffice, as two commands may each have own workers."""
    with _open_private(data / "lock") as file:
        if not _lock_exclusively(file):
            raise QuadrankError(f"{data} is held by {file.read() or 'another command'}; {advice}")
        _rewrite(file, holder)
        yield


def lock_holder(data: Path) -> str:
    return _holder_note(data / "lock")


def advertised(data: Path, role: Role = "serving") -> list[LocalWorkers]:
    """The workers of each running `serve`, or of the command that holds the folder's lock."""
    found = []
    for path in sorted(data.glob(f"{role}*")):
        with suppress(ValueError):
            found.append(LocalWorkers(*json.loads(_holder_note(path))))
    return found


def _holder_note(path: Path) -> str:
    """What the holder of this lock has written in it; nothing if it has no holder."""
    with suppress(OSError, ValueError), path.open() as file:
        if not _try_lock(file, fcntl.LOCK_SH):
            return file.read()
    return ""


def _lock_exclusively(file: IO[str]) -> bool:
    """Retries briefly, since `_holder_note` takes a shared lock for a moment."""
    for _ in range(5):
        if _try_lock(file, fcntl.LOCK_EX):
            return True
        time.sleep(0.02)
    return False


def _open_private(path: Path) -> IO[str]:
    make_folder(path.parent)
    with naming_failures("open", path):
        return os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+")


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _rewrite(file: IO[str], content: str) -> None:
    """The lock holds without its note, so a full disk need not stop `serve`."""
    with suppress(OSError):
        os.ftruncate(file.fileno(), 0)
        os.pwrite(file.fileno(), content.encode(), 0)
