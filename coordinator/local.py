"""Workers on this machine. Imports little, so that they start while the command still loads."""

import fcntl
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, NamedTuple

from webcore.errors import QuadrankError
from webcore.files import make_folder, naming_failures
from webcore.logs import timestamp

DEFAULT_WORKERS = 8  # past this many shards, local workers hold several each

# A worker is one of many on a few cores: threads in its linear algebra would only get in the way.
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class LocalWorkers(NamedTuple):
    addresses: list[str]
    secret: str


@contextmanager
def local_workers(
    data: Path, count: int, writing: bool, borrow: bool = True
) -> Iterator[LocalWorkers]:
    """The workers of a running `serve`, or else `count` new ones, which end with this block."""
    if borrow and (running := _advertised(data)):
        yield running
        return
    secret = secrets.token_hex(16)
    request = {"data": str(data.absolute()), "count": count, "secret": secret, "writing": writing}
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "rankworker.supervisor"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env={"GRPC_VERBOSITY": "NONE", **os.environ, **_ONE_THREAD},
        start_new_session=True,  # Ctrl-C is for the command, which then ends them
    ) as supervisor:
        assert supervisor.stdin and supervisor.stdout
        supervisor.stdin.write(f"{json.dumps(request)}\n".encode())
        import_module("webcore.wire.convert")  # while they start
        import_module("webcore.wire.cluster")
        ports = json.loads(supervisor.stdout.readline() or "[0]")
        if not all(ports):
            raise QuadrankError("the local workers did not start; the lines above say why")
        try:
            yield LocalWorkers([f"127.0.0.1:{port}" for port in ports], secret)
        finally:
            # Any input ends them, and each takes a byte. Closing the pipe is not enough once
            # this process has forked, since its child holds the pipe open.
            with suppress(OSError):
                supervisor.stdin.write(b"\n" * (count + 1))


@contextmanager
def advertising(data: Path, workers: LocalWorkers) -> Iterator[None]:
    """Let other commands use these workers, unless another `serve` already offers its own."""
    with _open_private(data / "serving") as file:
        if _lock_exclusively(file):
            _rewrite(file, json.dumps(workers))
        yield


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


def _advertised(data: Path) -> LocalWorkers | None:
    with suppress(ValueError):
        return LocalWorkers(*json.loads(_holder_note(data / "serving")))
    return None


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
