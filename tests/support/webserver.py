"""A website on loopback, described by a dict, that keeps a log and misbehaves on request.

    with Site({"/": "<a href=/a>a</a>", "/a": redirect("/b"), "/b": "Hello"}) as site:
        crawl(site.url("/"))
        assert site.paths == ["/robots.txt", "/", "/a", "/b"]

A key is a path with its query, as it is sent; "*" stands for every other path. A value is HTML
(str or bytes), a Response, or a function from a Request to either. Anything else is a 404.
"""

import atexit
import random
import select
import socket
import ssl
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from http import HTTPStatus

_PHRASES = {status.value: status.phrase for status in HTTPStatus}


@dataclass
class Request:
    time: float  # time.monotonic()
    method: str
    path: str
    headers: dict[str, str]  # names in lower case
    status: int = 0  # stays 0 where the answer was a misbehaviour


@dataclass
class Response:
    """A str body is sent as UTF-8, header values as Latin-1. A 200 gets an ETag by default."""

    body: str | bytes = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    content_type: str | None = "text/html"
    etag: bool = True

    def parts(self):
        body = self.body.encode() if isinstance(self.body, str) else self.body
        headers = {"Content-Length": str(len(body))}
        if self.content_type is not None:
            headers["Content-Type"] = self.content_type
        if self.etag and self.status == 200:
            headers["ETag"] = f'"{zlib.crc32(body):x}-{len(body):x}"'
        return headers | self.headers, body


@dataclass
class Misbehaviour:
    """Takes over the connection, which is closed afterwards. `stopping` is set with the site."""

    act: Callable[[socket.socket, threading.Event], object]


def head(code, headers):
    lines = [f"HTTP/1.1 {code} {_PHRASES.get(code, 'Unknown')}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


def redirect(location, code=302, headers=None):
    """`location` is sent byte for byte if it is bytes, and as UTF-8 otherwise."""
    spelled = location if isinstance(location, bytes) else location.encode()
    return Response(b"", code, {"Location": spelled.decode("latin-1"), **(headers or {})})


def status(code, headers=None):
    return Response(f"Status {code}", code, headers or {})


def plain(body, content_type="text/plain"):
    return Response(body, content_type=content_type)


def in_turn(*answers):
    """Each answer once, and then the last one for ever."""
    waiting = list(answers)
    return lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]


def delayed(seconds, answer):
    return lambda request: time.sleep(seconds) or answer


def raw(data):
    return Misbehaviour(lambda connection, stopping: connection.sendall(data))


def hang_up():
    return raw(b"")


def silence():
    return Misbehaviour(lambda connection, stopping: stopping.wait())


def cut_body(body=b"<p>The first half"):
    return raw(head(200, {"Content-Type": "text/html", "Content-Length": 2 * len(body)}) + body)


def endless(chunk=b"<p>more</p>" * 6000, content_type="text/html", pause=0.0):
    def act(connection, stopping):
        connection.sendall(head(200, {"Content-Type": content_type}))
        while not stopping.wait(pause):
            connection.sendall(chunk)

    return Misbehaviour(act)


def slow_drip(pause=0.02):
    return endless(b"<p>drip</p>", pause=pause)


class Site:
    """`tls` is a server's SSLContext. `host` is the name for `url`, if not the address."""

    def __init__(self, pages=None, *, address="127.0.0.1", port=0, tls=None, host=None):
        self.pages = {} if pages is None else pages
        self.log: list[Request] = []
        self.connections = 0  # accepted in all
        self.peak_connections = 0  # open at one time
        self.address = address
        self.host = host or (f"[{address}]" if ":" in address else address)
        self._tls = tls
        self._open = set()
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self._listener = socket.create_server((address, port), family=family, backlog=128)
        self.port = self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, daemon=True)

    def url(self, path="/"):
        return f"{'https' if self._tls else 'http'}://{self.host}:{self.port}{path}"

    @property
    def paths(self):
        return [request.path for request in self.log]

    def peak_rate(self):
        """The most requests that arrived within one second."""
        times = sorted(request.time for request in self.log)
        return max((sum(t <= u < t + 1 for u in times) for t in times), default=0)

    def __enter__(self):
        self._acceptor.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        """Close the port and every connection."""
        if self._stopping.is_set():
            return
        self._stopping.set()
        socket.create_connection((self.address, self.port)).close()  # wakes the acceptor
        self._acceptor.join()
        self._listener.close()
        with self._lock:
            for watcher in self._open:
                with suppress(OSError):
                    watcher.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        while True:
            connection, _ = self._listener.accept()
            if self._stopping.is_set():
                connection.close()
                return
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            watcher = connection.dup()
            with self._lock:
                self._open.add(watcher)
                self.connections += 1
                still_open = sum(not _closed_by_client(each) for each in self._open)
                self.peak_connections = max(self.peak_connections, still_open, 1)
            threading.Thread(target=self._serve, args=(connection, watcher), daemon=True).start()

    def _serve(self, connection, watcher):
        try:
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            with connection.makefile("rb") as lines:
                while (request := _read_request(lines)) and self._answer(request, connection):
                    pass
        except OSError:
            pass  # the client went away, or refused the certificate
        finally:
            with self._lock:
                self._open.remove(watcher)
                watcher.close()
            connection.close()

    def _answer(self, request, connection):
        """Returns whether the connection stays open."""
        self.log.append(request)
        answer = self.pages.get(request.path, self.pages.get("*", status(404)))
        while callable(answer):
            answer = answer(request)
        if isinstance(answer, Misbehaviour):
            answer.act(connection, self._stopping)
            return False
        if not isinstance(answer, Response):
            answer = Response(answer) if isinstance(answer, str | bytes) else status(404)
        headers, body = answer.parts()
        request.status = answer.status
        if answer.status == 200 and _is_fresh(request, headers):
            request.status, body = 304, b""
            del headers["Content-Length"]
        connection.sendall(head(request.status, headers) + body * (request.method != "HEAD"))
        return "close" not in (request.headers.get("connection"), headers.get("Connection"))


def certificate_for(authority, *names):
    """A server's SSLContext, signed by a trustme.CA."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*names).configure_cert(context)
    return context


def other_loopback():
    """A loopback address that is not 127.0.0.1. macOS has only one of IPv4."""
    try:
        socket.create_server(("127.0.0.2", 0)).close()
    except OSError:
        return "::1"
    return "127.0.0.2"


def closed_port():
    """A port of 127.0.0.1 on which nothing listens, until the caller does.

    It is below the ephemeral ports, which the kernel may give to any connection. The UDP port of
    the same number is held until exit, so that no other test process picks it.
    """
    for port in random.SystemRandom().sample(range(20_000, 32_000), 100):
        with suppress(OSError), ExitStack() as stack:
            stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
            atexit.register(stack.pop_all().close)
            return port
    raise OSError("no free port")


def _read_request(lines):
    first = lines.readline().decode("latin-1").split()
    if len(first) != 3 or not first[2].startswith("HTTP/"):
        return None
    request = Request(time.monotonic(), first[0], first[1], {})
    while line := lines.readline().decode("latin-1").strip():
        name, _, value = line.partition(":")
        request.headers[name.lower()] = value.strip()
    return request


def _is_fresh(request, headers):
    if "if-none-match" in request.headers:
        return request.headers["if-none-match"] == headers.get("ETag")
    return request.headers.get("if-modified-since", "") == headers.get("Last-Modified")


def _closed_by_client(watcher):
    """Asks the kernel, since the connection's own thread may not have noticed yet."""
    poller = select.poll()
    poller.register(watcher, getattr(select, "POLLRDHUP", select.POLLHUP))
    return bool(poller.poll(0))
