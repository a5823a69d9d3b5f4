"""Keeps the console running in a process of its own, where its work cannot hold up a search."""

import logging
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from quadrank.jobs.options import Location
from webcore.wire.cluster import Endpoints

_POLL_SECONDS = 0.2
_RESTART_SECONDS = 2.0
_STOPPING_SECONDS = 8.0

_log = logging.getLogger("quadrank.console")


class Launch(msgspec.Struct, frozen=True):
    """The first line of the process's standard input. It ends when that closes."""

    listener: int  # a file descriptor
    data: bytes
    config: bytes
    endpoints: Endpoints

    @property
    def location(self) -> Location:
        return Location(data=os.fsdecode(self.data), config=os.fsdecode(self.config) or None)


@contextmanager
def console_process(
    listener: socket.socket, location: Location, endpoints: Endpoints
) -> Iterator[None]:
    data, config = map(os.fsencode, (location.data, location.config or ""))
    launch, closing = Launch(listener.fileno(), data, config, endpoints), threading.Event()
    keeper = threading.Thread(target=_keep, args=(launch, closing), name=__name__, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        closing.set()
        keeper.join()
        listener.close()


def _keep(launch: Launch, closing: threading.Event) -> None:
    while True:
        with suppress(BrokenPipeError), _start(launch) as process:
            assert process.stdin
            process.stdin.write(msgspec.json.encode(launch) + b"\n")
            while process.poll() is None and not closing.wait(_POLL_SECONDS):
                pass
            process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOPPING_SECONDS)
            process.kill()
        if closing.wait(_RESTART_SECONDS):
            return
        _log.warning("the console ended, and is started again")


def _start(launch: Launch) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "quadrank.console"],
        stdin=subprocess.PIPE,
        bufsize=0,
        pass_fds=[launch.listener],
        start_new_session=True,  # Ctrl-C is for the command, which then ends it
    )
