"""Starts a command's local workers, restarts any that dies, and ends them with the command.

It reads one JSON line of request, in which a port of 0 is any, prints the workers' ports as one
line, and lives until its standard input closes, which also happens when the command is killed.
Workers are forked from it before gRPC has been used, so the libraries are imported once and their
memory is shared.
"""

import gc
import importlib
import json
import logging
import os
import select
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

gc.disable()  # imports make little garbage, and a collection would walk them again and again

from rankworker.index.build import code_digest  # noqa: E402
from rankworker.server import WorkerOptions, run_worker  # noqa: E402
from webcore.logs import start_logging  # noqa: E402

# With those that libraries import on first use, which every worker would otherwise do for itself.
_FOR_FETCHING = ("rankworker.edits.refreshing", "encodings.idna", "encodings.cp1252")
_FOR_WRITING = ("rankworker.crawling.session", "rankworker.graph.build", "numpy.ma")
_WATCH_SECONDS = 0.5


def main() -> None:
    if "--fetching" in sys.argv:  # the command is still loading, and will ask for this
        _load_crawler()
    request = json.loads(sys.stdin.readline() or sys.exit())
    if fetches := request["writing"] or request["refreshing"]:
        _load_crawler()
    for module in _FOR_WRITING if request["writing"] else ():
        importlib.import_module(module)
    start_logging(logging.ERROR)
    gc.freeze()
    gc.enable()
    with _fork_server() if fetches else nullcontext():
        _run_workers(request)
    os._exit(0)


def _load_crawler() -> None:
    _import_aiohttp()
    for module in _FOR_FETCHING:
        importlib.import_module(module)
    code_digest()


def _import_aiohttp() -> None:
    """Its import reads all certificate authorities twice, for TLS contexts that we never use."""
    own = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    importlib.import_module("aiohttp")
    if own is None:
        del os.environ["SSL_CERT_FILE"]
    else:
        os.environ["SSL_CERT_FILE"] = own


@contextmanager
def _fork_server() -> Iterator[None]:
    """One for all workers, so that their extraction processes share its memory too."""
    from crawler.extraction.forkserver import fork_server_now, stop_fork_server

    fork_server_now()
    try:
        yield
    finally:
        stop_fork_server()


def _run_workers(request: dict[str, Any]) -> None:
    options = WorkerOptions(
        Path(request["data"]), secret=request["secret"], folder_id=request["folder_id"]
    )
    starting = [(port, *_fork(replace(options, port=port))) for port in request["ports"]]
    ports = {pid: _port_from(pipe) or port for port, pid, pipe in starting}
    try:
        os.write(sys.stdout.fileno(), f"{json.dumps(list(ports.values()))}\n".encode())
        _supervise(ports, options)
    except BrokenPipeError:
        pass
    finally:
        for pid in ports:
            os.kill(pid, signal.SIGKILL)  # a worker has nothing to save
        for pid in ports:
            os.waitpid(pid, 0)


def _supervise(ports: dict[int, int], options: WorkerOptions) -> None:
    while not select.select([sys.stdin], [], [], _WATCH_SECONDS)[0]:
        for dead in [pid for pid in ports if os.waitpid(pid, os.WNOHANG)[0]]:
            port = ports.pop(dead)
            pid, pipe = _fork(replace(options, port=port))
            ports[pid] = port
            _port_from(pipe)


def _fork(options: WorkerOptions) -> tuple[int, int]:
    """The new worker's process id, and a pipe on which it will tell its port."""
    reader, writer = os.pipe()
    if pid := os.fork():
        os.close(writer)
        return pid, reader

    def tell(port: int) -> None:
        os.write(writer, str(port).encode())

    try:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        threading.Thread(target=_exit_with_parent, daemon=True).start()
        run_worker(options, tell)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def _port_from(pipe: int) -> int:
    with open(pipe, "rb", buffering=0) as reader:
        return int(reader.read(16) or 0)


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main()
