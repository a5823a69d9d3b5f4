"""One worker: its gRPC server, from binding the port to a clean stop."""

import asyncio
import gc
import ipaddress
import logging
import secrets
import signal
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import grpc
import uvloop
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from rankworker.change_store import ChangeStore
from rankworker.edits.visitors import Visitors
from rankworker.layout import DataFolder
from rankworker.lease import Lease
from rankworker.reader_cache import ReaderCache
from rankworker.services.admin import AdminService
from rankworker.services.building import BuildingService
from rankworker.services.crawling import CrawlingService
from rankworker.services.history import QueryLogService, RunsService
from rankworker.services.importing import ImportingService
from rankworker.services.interceptor import AuthInterceptor
from rankworker.services.reading import ReadingService
from rankworker.services.refreshing import RefreshingService
from rankworker.services.replicating import ReplicatingService
from rankworker.services.searching import SearchingService
from webcore.errors import QuadrankError, UsageError
from webcore.files import allow_many_open_files
from webcore.memory import use_one_heap
from webcore.settings import Credentials
from webcore.stubs.building_pb2_grpc import add_BuildingServicer_to_server
from webcore.stubs.crawling_pb2_grpc import add_CrawlingServicer_to_server
from webcore.stubs.custody_pb2_grpc import add_CustodyServicer_to_server
from webcore.stubs.history_pb2_grpc import (
    add_QueryLogServicer_to_server,
    add_RunsServicer_to_server,
)
from webcore.stubs.importing_pb2_grpc import add_ImportingServicer_to_server
from webcore.stubs.reading_pb2_grpc import add_ReadingServicer_to_server
from webcore.stubs.refreshing_pb2_grpc import add_RefreshingServicer_to_server
from webcore.stubs.replicating_pb2_grpc import add_ReplicatingServicer_to_server
from webcore.stubs.searching_pb2_grpc import add_SearchingServicer_to_server
from webcore.wire import local_health
from webcore.wire.protocol import SERVER_OPTIONS, read_credential

_log = logging.getLogger("quadrank.worker")
_GRACE_SECONDS = 1.0


@dataclass(frozen=True)
class WorkerOptions:
    data: Path
    host: str = "127.0.0.1"
    port: int = 0
    secret: str = field(default="", repr=False)
    credentials: Credentials = field(default_factory=Credentials)
    folder_id: str = field(default_factory=lambda: secrets.token_hex(8))
    zone: str = ""


def run_worker(options: WorkerOptions, on_ready: Callable[[int], None]) -> None:
    """Serve until SIGTERM or SIGINT. `on_ready` is told the port."""
    if not options.secret and not _is_loopback(options.host):
        raise UsageError(
            f"a worker that listens on {options.host} needs a secret; "
            "make one with `quadrank secret FILE` and pass --secret-file FILE"
        )
    allow_many_open_files()
    use_one_heap()
    gc.freeze()  # spares every later collection the walk over all imported modules
    gc.set_threshold(50_000, 20, 100)  # a crawl makes millions of objects, and few cycles
    uvloop.run(_serve(options, on_ready))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


async def _serve(options: WorkerOptions, on_ready: Callable[[int], None]) -> None:
    server = grpc.aio.server(interceptors=[AuthInterceptor(options.secret)], options=SERVER_OPTIONS)
    _add_services(server, options)
    checks = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    port = _bind(server, options)
    servers = [server]
    if options.credentials.tls_ca and local_health.IS_SUPPORTED:
        servers.append(_local_health_server(checks, options.host, port))

    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    for each in servers:
        await each.start()
    await checks.set("", health_pb2.HealthCheckResponse.SERVING)
    fields = {"address": f"{options.host}:{port}", "data": str(options.data)}
    _log.info("worker listening", extra={"fields": fields})
    on_ready(port)

    await stop.wait()
    await checks.enter_graceful_shutdown()
    await asyncio.gather(*(each.stop(_GRACE_SECONDS) for each in servers))
    _log.info("worker stopped")


def _add_services(server: grpc.aio.Server, options: WorkerOptions) -> None:
    data = DataFolder(options.data)
    lease, readers, changes = Lease(), ReaderCache(data), ChangeStore(data.changes)
    admin = AdminService(data, options.folder_id, options.zone, lease, readers, changes)
    add_CustodyServicer_to_server(admin, server)
    add_ReplicatingServicer_to_server(ReplicatingService(data, lease), server)
    add_QueryLogServicer_to_server(QueryLogService(data, options.folder_id), server)
    add_RunsServicer_to_server(RunsService(data), server)
    visitors = Visitors()
    add_CrawlingServicer_to_server(CrawlingService(data, lease, visitors), server)
    add_RefreshingServicer_to_server(RefreshingService(data, visitors), server)
    add_ImportingServicer_to_server(ImportingService(data, lease), server)
    add_BuildingServicer_to_server(BuildingService(data, lease), server)
    add_ReadingServicer_to_server(ReadingService(readers, changes.removed), server)
    add_SearchingServicer_to_server(SearchingService(readers.index, changes.removed), server)


def _local_health_server(
    checks: health.aio.HealthServicer, host: str, port: int
) -> grpc.aio.Server:
    server, target = grpc.aio.server(options=SERVER_OPTIONS), local_health.socket_target(host, port)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    try:
        server.add_insecure_port(target)
    except RuntimeError as error:
        raise QuadrankError(f"cannot listen on {target}: it is in use; change --listen") from error
    return server


def _bind(server: grpc.aio.Server, options: WorkerOptions) -> int:
    address, files = f"{options.host}:{options.port}", options.credentials
    try:
        if not files.tls_ca:
            return server.add_insecure_port(address)
        key = read_credential(files.tls_key, "TLS key")
        certificate = read_credential(files.tls_cert, "TLS certificate")
        authority = read_credential(files.tls_ca, "TLS authority")
        tls = grpc.ssl_server_credentials([(key, certificate)], authority, require_client_auth=True)
        return server.add_secure_port(address, tls)
    except RuntimeError as error:
        causes = "the port is in use or the address is not this machine's"
        causes += ", or the TLS files do not fit together" if files.tls_ca else ""
        raise QuadrankError(f"cannot listen on {address}: {causes}; change --listen") from error
