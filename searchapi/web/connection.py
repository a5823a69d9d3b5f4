"""The limits that uvicorn's HTTP protocol lacks, and has no option for.

Stock uvicorn 0.58 buffers a request's headers without bound, and never closes a connection that
sends them slowly or not at all. It also rejects `?q=café` as curl sends it, with a 400 that is
not the API's JSON. All this happens before any middleware runs.
"""

import asyncio
from http import HTTPStatus
from urllib.parse import quote_from_bytes

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from searchapi.web.errors import HTTPError

MAX_HEAD_BYTES = 64 * 1024
MAX_HEAD_SECONDS = 30.0

_TOO_LARGE = HTTPError(431, f"the URL and headers are over {MAX_HEAD_BYTES} bytes; send less")
_MALFORMED = HTTPError(400, "this is not valid HTTP; encode the URL, as in ?q=open+day")


def _with_ascii_url(request: bytes) -> bytes:
    """Percent-encodes the non-ASCII bytes of the request line."""
    line, end, rest = request.partition(b"\n")
    return quote_from_bytes(line, safe=bytes(range(128))).encode() + end + rest


class LimitedHttpProtocol(HttpToolsProtocol):
    _head_bytes: int | None = 0  # None while a body is read
    _head_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._head_bytes == 0 and not data.isascii():
            data = _with_ascii_url(data)
        # Fed in pieces, so that a head is measured however it was cut into packets.
        while data and not self.transport.is_closing():
            room = len(data)
            if self._head_bytes is not None:
                room = min(room, MAX_HEAD_BYTES - self._head_bytes)
                if not room:
                    self._reject(_TOO_LARGE)
                    return
                self._head_bytes += room
            super().data_received(data[:room])
            data = data[room:]
        if self._head_bytes != 0:
            self._start_timer()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._stop_timer()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        self._stop_timer()
        super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        self._reject(_MALFORMED)

    def _reject(self, error: HTTPError) -> None:
        response = error.response()
        lines = [f"HTTP/1.1 {error.status} {HTTPStatus(error.status).phrase}".encode()]
        lines += [b"%s: %s" % header for header in response.raw_headers]
        self.transport.write(b"\r\n".join([*lines, b"connection: close", b"", response.body]))
        self.transport.close()

    def _start_timer(self) -> None:
        if self._head_timer is None:
            self._head_timer = self.loop.call_later(MAX_HEAD_SECONDS, self.transport.close)

    def _stop_timer(self) -> None:
        if self._head_timer is not None:
            self._head_timer.cancel()
            self._head_timer = None
