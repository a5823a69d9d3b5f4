"""The socket on which a worker with TLS answers health checks that have no client certificate.

It is one of Linux's abstract Unix sockets, so it leaves no file and is reachable only from the
worker's own network namespace. It serves nothing but the health service.
"""

import socket
import sys
from contextlib import suppress
from ipaddress import ip_address

IS_SUPPORTED = sys.platform == "linux"


def socket_target(host: str, port: int) -> str:
    """The gRPC target for the worker that listens on this address."""
    address = ip_address(socket.getaddrinfo(host.strip("[]"), port)[0][4][0])
    return f"unix-abstract:quadrank-health-{port}-{'any' if address.is_unspecified else address}"


def find_socket(host: str, port: int) -> str | None:
    """The gRPC target for the worker at this address, if it is on this machine and has one."""
    if not IS_SUPPORTED:
        return None
    for family, *_, address in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM):
        for listening_on in (str(address[0]), "0.0.0.0"):
            target = socket_target(listening_on, port)
            with (
                suppress(OSError),
                socket.socket(family) as tcp,
                socket.socket(socket.AF_UNIX) as unix,
            ):
                tcp.bind(address)  # fails unless the address is this machine's
                unix.setblocking(False)
                unix.connect(target.replace("unix-abstract:", "\0"))
                return target
    return None
