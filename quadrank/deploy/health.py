"""`quadrank-health`: a container's health check, of a worker or of an HTTP server."""

import os
import socket
import ssl
import sys
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from webcore.wire.local_health import find_socket

TIMEOUT = 8.0
USAGE = "usage: quadrank-health HOST:PORT | http://HOST:PORT/PATH"


def main() -> None:
    target = sys.argv[1] if len(sys.argv) == 2 else ""
    address, _, path = target.removeprefix("http://").partition("/")
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and len(port) < 6 and int(port) < 2**16):
        print(USAGE, file=sys.stderr)
        sys.exit(2)
    try:
        if target.startswith("http://"):
            with closing(HTTPConnection(address, timeout=TIMEOUT)) as connection:
                connection.request("GET", f"/{path}")
                healthy = connection.getresponse().status == 200
        else:
            healthy = _worker_is_serving(host.strip("[]"), int(port))
    except (OSError, UnicodeError, HTTPException) as error:
        sys.exit(f"quadrank-health: {target} does not answer ({error})")
    if not healthy:
        sys.exit(f"quadrank-health: {target} is not healthy")


def _worker_is_serving(host: str, port: int) -> bool:
    import grpc  # here, because it is slow to import and an HTTP check runs every few seconds
    from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
    from grpc_health.v1.health_pb2_grpc import HealthStub

    target = f"dns:///[{host}]:{port}" if ":" in host else f"dns:///{host}:{port}"
    options: list[tuple[str, Any]] = [("grpc.enable_http_proxy", 0)]
    files = [os.getenv(f"QUADRANK_TLS_{name}", "") for name in ("CA", "KEY", "CERT")]
    if local := find_socket(host, port):
        channel = grpc.insecure_channel(local, options)
    elif files[0]:
        options.append(("grpc.ssl_target_name_override", _certified_name(host, port, *files)))
        tls = grpc.ssl_channel_credentials(*(Path(f or files[2]).read_bytes() for f in files))
        channel = grpc.secure_channel(target, tls, options)
    else:
        channel = grpc.insecure_channel(target, options)
    try:
        with channel:
            stub: Any = HealthStub(channel)  # its type stubs lack the methods
            reply: HealthCheckResponse = stub.Check(HealthCheckRequest(), timeout=TIMEOUT)
    except grpc.RpcError as error:
        if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
            raise ConnectionError(error.details()) from None
        return False
    return reply.status == HealthCheckResponse.SERVING


def _certified_name(host: str, port: int, authority: str, key: str, certificate: str) -> str:
    """A name in the worker's certificate, which seldom lists the address that is checked.

    gRPC insists on matching a name, and cannot check the authority alone.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(authority)
    context.check_hostname = False
    context.load_cert_chain(certificate, key or None)
    context.set_alpn_protocols(["h2"])
    with context.wrap_socket(socket.create_connection((host, port), TIMEOUT)) as connection:
        peer: Any = connection.getpeercert()
    alternatives = peer.get("subjectAltName", ())
    names = [name for kind, name in alternatives if kind == "DNS"]
    names += [ip_address(name) for kind, name in alternatives if kind == "IP Address"]
    names += [name for part in peer["subject"] for kind, name in part if kind == "commonName"]
    return str(names[0]) if names else host


if __name__ == "__main__":
    main()
