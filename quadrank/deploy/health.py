"""`quadrank-health`: a container's health check, of a worker or of an HTTP server.

It runs every few seconds in every container, and importing a gRPC or HTTP client would cost many
times the check itself. So it sends each protocol's one fixed request over a bare socket.
"""

import os
import socket
import sys
from io import BufferedIOBase

TIMEOUT = 8.0
USAGE = "usage: quadrank-health HOST:PORT | http://HOST:PORT/PATH"

# HTTP/2 (RFC 9113), and the answer of grpc.health.v1.
_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RESET, _SETTINGS, _GO_AWAY = 0, 1, 3, 4, 7
_END_STREAM, _END_HEADERS = 1, 4
_EMPTY_MESSAGE = bytes(5)
_SERVING = b"\0\0\0\0\x02\x08\x01"


def main() -> None:
    target = sys.argv[1] if len(sys.argv) == 2 else ""
    address, _, path = target.removeprefix("http://").partition("/")
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and len(port) < 6 and int(port) < 2**16):
        print(USAGE, file=sys.stderr)
        sys.exit(2)
    try:
        with socket.create_connection((host.strip("[]"), int(port)), TIMEOUT) as connection:
            if target.startswith("http://"):
                healthy = _page_is_served(connection, address, path)
            else:
                healthy = _worker_is_serving(_secured(connection))
    except (OSError, UnicodeError) as error:
        sys.exit(f"quadrank-health: {target} does not answer ({error})")
    if not healthy:
        sys.exit(f"quadrank-health: {target} is not healthy")


def _page_is_served(connection: socket.socket, address: str, path: str) -> bool:
    request = f"GET /{path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n"
    connection.sendall(request.encode())
    with connection.makefile("rb") as answer:
        return answer.read(2**16).split(b" ", 2)[1:2] == [b"200"]


def _secured(connection: socket.socket) -> socket.socket:
    """With the worker's own TLS files, which name it as others know it and not by its address."""
    if not (authority := os.environ.get("QUADRANK_TLS_CA")):
        return connection
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.load_verify_locations(authority)
    context.load_cert_chain(os.environ.get("QUADRANK_TLS_CERT", ""), os.getenv("QUADRANK_TLS_KEY"))
    context.set_alpn_protocols(["h2"])
    return context.wrap_socket(connection)


def _worker_is_serving(connection: socket.socket) -> bool:
    fields = {
        b":method": b"POST",
        b":scheme": b"http",
        b":path": b"/grpc.health.v1.Health/Check",
        b":authority": b"worker",
        b"content-type": b"application/grpc",
        b"te": b"trailers",
    }
    headers = b"".join(b"\0%c%s%c%s" % (len(k), k, len(v), v) for k, v in fields.items())
    with connection, connection.makefile("rb") as answer:
        connection.sendall(
            _PREFACE
            + _frame(_SETTINGS, 0, 0, b"")
            + _frame(_HEADERS, _END_HEADERS, 1, headers)
            + _frame(_DATA, _END_STREAM, 1, _EMPTY_MESSAGE)
        )
        return _message_in(answer) == _SERVING


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3) + bytes((kind, flags)) + stream.to_bytes(4) + payload


def _message_in(answer: BufferedIOBase) -> bytes:
    message = b""
    while len(head := answer.read(9)) == 9:
        kind, flags, payload = head[3], head[4], answer.read(int.from_bytes(head[:3]))
        if kind == _DATA:
            message += payload
        if kind in (_RESET, _GO_AWAY) or (kind == _HEADERS and flags & _END_STREAM):
            break
    return message


if __name__ == "__main__":
    main()
