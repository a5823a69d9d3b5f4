"""`quadrank worker`."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from coordinator.local import folder_lock, holder_name
from crawler.extraction.forkserver import fork_server_now
from quadrank.cli.options import DEFAULT_HOST
from quadrank.jobs.options import DEFAULT_DATA, Data
from quadrank.jobs.saved_options import overridden
from rankworker.server import WorkerOptions, run_worker
from webcore.config import load_config
from webcore.errors import UsageError
from webcore.logs import start_logging
from webcore.wire.protocol import read_secret

DEFAULT_WORKER_ADDRESS = "127.0.0.1:7070"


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
    zone: Annotated[
        str,
        typer.Option(
            envvar="QUADRANK_ZONE",
            metavar="NAME",
            help="Copies of a shard go to different zones. By default each machine is one.",
        ),
    ] = "",
    data: Data = DEFAULT_DATA,
) -> None:
    folder, (host, port) = Path(data), _host_and_port(listen)
    given = {"secret_file": secret_file, "tls_ca": tls_ca, "tls_cert": tls_cert, "tls_key": tls_key}
    files = overridden(
        load_config(config).cluster.credentials, **{k: str(v) for k, v in given.items() if v}
    )
    if not bool(files.tls_ca) == bool(files.tls_cert) == bool(files.tls_key):
        raise UsageError("--tls-ca, --tls-cert and --tls-key go together; give all or none")
    options = WorkerOptions(folder, host, port, read_secret(files.secret_file), files, zone=zone)
    start_logging()
    import_module("rankworker.edits.refreshing")  # so that the first refresh is as quick as any
    fork_server_now()
    with folder_lock(folder, holder_name("worker"), "give each worker a --data folder of its own"):
        run_worker(options, lambda port: None)


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.strip().rpartition(":")
    if not (port.isascii() and port.isdecimal() and len(port) < 6 and int(port) < 2**16):
        raise UsageError(f"--listen {address} has no port; write it as {DEFAULT_WORKER_ADDRESS}")
    return host or DEFAULT_HOST, int(port)
