"""Opening the port, and serving on it until told to stop. Cheap to import."""

import errno
import signal
import socket
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from webcore.errors import QuadrankError, UsageError
from webcore.files import allow_many_open_files
from webcore.plaintext import printable
from webcore.settings import SearchSettings

if TYPE_CHECKING:
    from webcore.wire.cluster import Endpoints

BACKLOG = 2048
_OTHER_HOST = "give --host an address of this machine, such as 127.0.0.1, or 0.0.0.0 for all"


def listen(host: str, port: int) -> socket.socket:
    """A listening socket. Port 0 takes any free port."""
    host = host.removeprefix("[").removesuffix("]")
    if not 0 <= port <= 65535:
        raise UsageError(f"{port} is not a port; give --port a number from 0 to 65535")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, ValueError):
        raise UsageError(f"cannot find the host '{printable(host)}'; {_OTHER_HOST}") from None
    family, _, _, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    try:
        return socket.create_server(
            address, family=family, backlog=BACKLOG, dualstack_ipv6=address[0] == "::"
        )
    except OSError as error:
        raise _refusal(error, host, port) from None


def _refusal(error: OSError, host: str, port: int) -> QuadrankError:
    if error.errno == errno.EADDRINUSE:
        return QuadrankError(f"port {port} of {host} is in use; choose another with --port")
    if error.errno == errno.EACCES:
        return QuadrankError(f"this user may not open port {port}; give --port one above 1023")
    return UsageError(f"cannot listen on {host}; {_OTHER_HOST}")


def serve(
    listener: socket.socket,
    endpoints: "Endpoints",
    settings: Callable[[], SearchSettings],
    on_ready: Callable[[], None],
) -> None:
    """Blocks the main thread. On SIGTERM or SIGINT, finishes the requests in hand and returns."""
    allow_many_open_files()
    stopping = threading.Event()
    # uvicorn raises a signal again once it has shut down, so these also keep that from killing us.
    previous = {
        number: signal.signal(number, lambda *_: stopping.set())
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        import uvloop

        from searchapi.web.lifecycle import run

        uvloop.run(run(listener, endpoints, settings, on_ready, stopping))
    finally:
        listener.close()
        for number, handler in previous.items():
            signal.signal(number, handler)
