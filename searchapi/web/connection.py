"""uvicorn's HTTP connection, with bounds on a request's head, and one write for an answer."""

import asyncio
from http import HTTPStatus
from typing import cast
from urllib.parse import quote_from_bytes

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from searchapi.web.problems import Refusal

MAX_HEAD_BYTES = 64 * 1024
MAX_HEAD_SECONDS = 30.0

_TOO_LARGE = Refusal(431, f"the URL and headers are over {MAX_HEAD_BYTES} bytes; send less")
_MALFORMED = Refusal(400, "this is not valid HTTP; encode the URL, as in ?q=open+day")


def _with_ascii_url(request: bytes) -> bytes:
    """curl sends `?q=café` as it was typed, which httptools would refuse."""
    line, end, rest = request.partition(b"\n")
    return quote_from_bytes(line, safe=bytes(range(128))).encode() + end + rest


class _WholeAnswers:
    """Holds an answer's head until its body is there: one packet is cheaper than two."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._held: list[bytes] = []
        self.write = self._held.append

    def __getattr__(self, name: str) -> object:
        return getattr(self._transport, name)

    def flush(self) -> None:
        if not self._transport.is_closing():
            self._transport.write(b"".join(self._held))
        self._held.clear()

    def close(self) -> None:
        self.flush()
        self._transport.close()


class BoundedConnection(HttpToolsProtocol):
    _head_bytes: int | None = 0  # None while a body is read
    _head_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._answers = _WholeAnswers(transport)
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
                    self._refuse(_TOO_LARGE)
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
        self.cycle.transport = cast(asyncio.Transport, self._answers)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        self._stop_timer()
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._answers.flush()
        super().on_response_complete()

    def send_400_response(self, msg: str) -> None:
        self._refuse(_MALFORMED)

    def _refuse(self, refusal: Refusal) -> None:
        response = refusal.response()
        lines = [f"HTTP/1.1 {refusal.status} {HTTPStatus(refusal.status).phrase}".encode()]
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
