"""`quadrank serve` and `worker`."""

import socket
from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from quadrank.cli import options as o
from quadrank.cli.output import say
from webcore.errors import UsageError

if TYPE_CHECKING:
    from quadrank.cli.workspace import Workspace
    from webcore.wire.cluster import Endpoints

DEFAULT_WORKER_ADDRESS = "127.0.0.1:7070"


def serve(
    host: o.Host = o.DEFAULT_HOST,
    port: o.Port = o.DEFAULT_PORT,
    workers: o.Workers = None,
    config: o.Config = None,
    data: o.Data = o.DEFAULT_DATA,
) -> None:
    """Serve the search page and the HTTP API."""
    from quadrank.cli.workspace import Workspace
    from searchapi.web.server import listen

    workspace, listener = Workspace(data, config), listen(host, port)
    with workspace.connect(workers, advertise=True) as endpoints:
        serve_search(workspace, endpoints, listener)


def serve_search(
    workspace: "Workspace",
    endpoints: "Endpoints",
    listener: socket.socket,
    meanwhile: Coroutine[None, None, None] | None = None,
    hint: str = "",
) -> None:
    """Until SIGTERM or SIGINT. `meanwhile` runs in the server's event loop."""
    import asyncio
    import logging
    import sys

    from quadrank.cli.live_settings import LiveSettings
    from searchapi.web import server
    from webcore.logs import start_logging

    tasks = []
    host, port = listener.getsockname()[:2]

    def announce() -> None:
        say(f"Search is at http://{f'[{host}]' if ':' in host else host}:{port}/{hint}")
        if meanwhile:
            tasks.append(asyncio.create_task(meanwhile))

    sys.stdout.flush()
    start_logging(logging.WARNING if sys.stderr.isatty() else logging.INFO)
    server.serve(listener, endpoints, LiveSettings(workspace), announce)


def _file_option(name: str, purpose: str) -> object:
    variable = f"QUADRANK_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", envvar=variable, metavar="FILE", help=purpose)


def worker(
    listen: Annotated[
        str, typer.Option("--listen", metavar="HOST:PORT", help="Past loopback, it needs a secret.")
    ] = DEFAULT_WORKER_ADDRESS,
    secret_file: Annotated[
        Path | None, _file_option("secret-file", "Holds the secret that callers must give.")
    ] = None,
    tls_ca: Annotated[
        Path | None, _file_option("tls-ca", "The authority that signs callers' certificates.")
    ] = None,
    tls_cert: Annotated[Path | None, _file_option("tls-cert", "This worker's certificate.")] = None,
    tls_key: Annotated[Path | None, _file_option("tls-key", "That certificate's key.")] = None,
    config: Annotated[
        Path | None,
        typer.Option(
            "--config", "-c", metavar="FILE", help="Takes these files from its [cluster]."
        ),
    ] = None,
    data: o.Data = o.DEFAULT_DATA,
) -> None:
    """Run one worker of a cluster."""
    from coordinator.local import folder_lock, holder_name
    from quadrank.cli.saved_options import overridden
    from rankworker.server import WorkerOptions, run_worker
    from webcore.config import load_config
    from webcore.logs import start_logging
    from webcore.wire.protocol import read_secret

    host, port = _host_and_port(listen)
    given = {"secret_file": secret_file, "tls_ca": tls_ca, "tls_cert": tls_cert, "tls_key": tls_key}
    files = overridden(
        load_config(config).cluster.credentials, **{k: str(v) for k, v in given.items() if v}
    )
    if not bool(files.tls_ca) == bool(files.tls_cert) == bool(files.tls_key):
        raise UsageError("--tls-ca, --tls-cert and --tls-key go together; give all or none")
    options = WorkerOptions(data, host, port, read_secret(files.secret_file), files)
    start_logging()
    with folder_lock(data, holder_name("worker"), "give each worker a --data folder of its own"):
        run_worker(options, lambda port: None)


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.strip().rpartition(":")
    if not (port.isascii() and port.isdecimal() and len(port) < 6 and int(port) < 2**16):
        raise UsageError(f"--listen {address} has no port; write it as {DEFAULT_WORKER_ADDRESS}")
    return host or o.DEFAULT_HOST, int(port)
