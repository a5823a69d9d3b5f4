"""Opening the server's port. It imports no framework, so that a port in use fails at once."""

import errno
import socket

from webcore.errors import QuadrankError, UsageError
from webcore.plaintext import printable

BACKLOG = 2048
_HOSTS = "an address of this machine, such as 127.0.0.1, or 0.0.0.0 for all"


def listen(host: str, port: int, options: str = "--") -> socket.socket:
    """A listening socket. Port 0 takes any free port. The flags' names begin with `options`."""
    other_host = f"give {options}host {_HOSTS}"
    host = host.removeprefix("[").removesuffix("]")
    if not 0 <= port <= 65535:
        raise UsageError(f"{port} is not a port; give {options}port a number from 0 to 65535")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, ValueError):
        raise UsageError(f"cannot find the host '{printable(host)}'; {other_host}") from None
    family, _, _, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    try:
        return socket.create_server(
            address, family=family, backlog=BACKLOG, dualstack_ipv6=address[0] == "::"
        )
    except OSError as error:
        causes = {
            errno.EADDRINUSE: f"port {port} of {host} is in use; choose another with {options}port",
            errno.EACCES: f"this user may not open port {port}; give {options}port one above 1023",
        }
        if error.errno in causes:
            raise QuadrankError(causes[error.errno]) from None
        raise UsageError(f"cannot listen on {host}; {other_host}") from None
