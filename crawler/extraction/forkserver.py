"""The fork server: a process that has imported the extractor, and forks extraction processes.

A process that has used gRPC must not fork, and a fresh interpreter takes fifty times as long to
start. The fork server of `multiprocessing`, on which pebble builds, runs the user's `__main__`
again in each child. loky starts fresh interpreters, and fails all of its jobs when one dies.

A client sends two sockets for each process. The process serves jobs on the first. The server keeps
the second, and when the client closes it or dies, kills the process and answers with its status.
"""

import atexit
import gc
import os
import selectors
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

from crawler.extraction.jobs import OUT_OF_MEMORY, serve_jobs
from crawler.extraction.limits import MAX_MEMORY
from webcore.errors import QuadrankError

_IDLE_SECONDS = 15.0  # after which a server that was started on demand ends
_POLL_SECONDS = 0.25
_POLLS_MEMORY = sys.platform != "linux"  # macOS ignores RLIMIT_AS
_STATUS = struct.Struct("<i")
_STATUS_SECONDS = 30.0


class ExtractionProcess:
    """A client's handle on one process, which ends when the handle is closed."""

    def __init__(self) -> None:
        try:
            self.socket, jobs = socket.socketpair()
            self._control, control = socket.socketpair()
            with jobs, control:
                _SERVER.request([jobs.fileno(), control.fileno()])
        except OSError as error:
            raise QuadrankError(f"cannot start a process to read pages: {error}") from error
        _IN_USE.add(self)

    def exit_code(self) -> int | None:
        """End the process. Negative for a signal, and None if the fork server is lost."""
        with suppress(OSError, struct.error):
            self._control.settimeout(_STATUS_SECONDS)
            self._control.shutdown(socket.SHUT_WR)
            return int(_STATUS.unpack(self._control.recv(_STATUS.size))[0])
        return None

    def close(self) -> None:
        self.socket.close()
        self._control.close()
        _IN_USE.discard(self)


class _ServerHandle:
    """This process's connection to a fork server, which is started again whenever it has ended."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._socket: socket.socket | None = None
        self._forked: tuple[int, int] | None = None  # the ids of the parent and of the server
        self._spawned: subprocess.Popen[bytes] | None = None

    def fork(self) -> None:
        self._socket, theirs = socket.socketpair()
        if pid := os.fork():
            theirs.close()
            self._forked = os.getpid(), pid
            return
        try:
            self._socket.close()
            _Server(theirs, idle_seconds=None).run()
        finally:
            os._exit(0)

    def request(self, sockets: list[int]) -> None:
        with self._lock:
            if self._socket:
                with suppress(ConnectionError):
                    socket.send_fds(self._socket, [b"+"], sockets)
                    return
            self.stop()
            self._socket, theirs = socket.socketpair()
            with theirs:
                self._spawned = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                    start_new_session=True,  # Ctrl-C is for the client
                )
            socket.send_fds(self._socket, [b"+"], sockets)

    def stop(self) -> None:
        with self._lock:
            if self._socket:
                with suppress(OSError):
                    self._socket.shutdown(socket.SHUT_WR)  # also for the copies that forks hold
                self._socket.close()
            if self._spawned:
                self._spawned.wait()
            if self._forked and self._forked[0] == os.getpid():
                os.waitpid(self._forked[1], 0)
            self._socket = self._forked = self._spawned = None


_SERVER = _ServerHandle()
_IN_USE: set[ExtractionProcess] = set()


def fork_server_now() -> None:
    """Fork a server that shares this process's memory, for it and for the processes it forks.

    Call it before gRPC or any thread is used. Without it, a server is started on demand.
    """
    _SERVER.fork()


def stop_fork_server() -> None:
    """Unless another thread uses it, end the server, and wait until its processes have ended."""
    if not _IN_USE:
        _SERVER.stop()


atexit.register(_SERVER.stop)


class _Server:
    def __init__(self, requests: socket.socket, idle_seconds: float | None) -> None:
        self._requests, self._idle_seconds = requests, idle_seconds
        self._pids: dict[int, int] = {}  # by control socket
        self._oversized: set[int] = set()
        self._polled = 0.0
        self._selector = selectors.PollSelector()
        self._selector.register(requests, selectors.EVENT_READ)

    def run(self) -> None:
        null = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(null, stream)  # libraries print when they abort
        gc.freeze()
        try:
            while self._step():
                if _POLLS_MEMORY and self._pids:
                    self._kill_oversized()
        finally:
            for control in list(self._pids):
                self._reap(control)

    def _step(self) -> bool:
        busy_seconds = _POLL_SECONDS if _POLLS_MEMORY else None
        events = self._selector.select(busy_seconds if self._pids else self._idle_seconds)
        for key, _ in events:
            if key.fd in self._pids:
                self._reap(key.fd)
                continue
            message, sockets, _, _ = socket.recv_fds(self._requests, 1, 2)
            if not message:
                return False
            self._fork(*sockets)
        return bool(events or self._pids)

    def _fork(self, jobs: int, control: int) -> None:
        try:
            pid = os.fork() or self._be_child(jobs, control)
        except OSError:
            os.close(control)
        else:
            self._pids[control] = pid
            self._selector.register(control, selectors.EVENT_READ)
        os.close(jobs)

    def _be_child(self, jobs: int, control: int) -> NoReturn:
        # It stays open until the exit, or the server might kill this process and lose its code.
        connection, code = socket.socket(fileno=jobs), 1
        try:
            self._requests.close()
            for other in (control, *self._pids):
                os.close(other)
            serve_jobs(connection)
            code = 0
        except MemoryError:
            code = OUT_OF_MEMORY
        finally:
            os._exit(code)

    def _reap(self, control: int) -> None:
        pid = self._pids.pop(control)
        os.kill(pid, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        with suppress(OSError):
            os.write(control, _STATUS.pack(OUT_OF_MEMORY if pid in self._oversized else code))
        self._oversized.discard(pid)
        self._selector.unregister(control)
        os.close(control)

    def _kill_oversized(self) -> None:
        if time.monotonic() - self._polled < _POLL_SECONDS:
            return
        self._polled = time.monotonic()
        command = ["ps", "-o", "pid=", "-o", "rss=", "-p", ",".join(map(str, self._pids.values()))]
        for line in subprocess.run(command, capture_output=True).stdout.splitlines():
            pid, kibibytes = map(int, line.split())
            if kibibytes << 10 > MAX_MEMORY:
                self._oversized.add(pid)
                os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    _Server(socket.socket(fileno=os.dup(sys.stdin.fileno())), _IDLE_SECONDS).run()
    os._exit(0)
