"""Lenient HTTP parsing: normalises the response heads that browsers accept and aiohttp rejects.

It applies only to requests with `Connection: close`, which the fetcher sends after a parse error.
"""

import asyncio
import re

import aiohttp
from aiohttp.connector import Connection

_MAX_HEAD_BYTES = 1 << 20
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_STATUS = re.compile(rb"\s*HTTP/[\d.]+ +([2-9]\d\d)", re.IGNORECASE)
_INTERIM = re.compile(rb"\s*HTTP/[\d.]+ +1\d\d", re.IGNORECASE)
_FIELD = re.compile(rb"([\w!#$%&'*+.^`|~-]+)[ \t]*:([^\0]*)")


def normalise_head(head: bytes) -> tuple[bytes, int | None] | None:
    """A valid form of `head`, and the body's length if it is known. None if it has no such form."""
    if not (status := _STATUS.match(head)):
        return None
    lines, chunked = [b"HTTP/1.1 " + status[1]], False
    lengths: set[bytes] = set()
    for field in filter(None, map(_FIELD.fullmatch, head.splitlines())):
        name, value = field[1].lower(), field[2].strip()
        if name == b"content-length":
            lengths.update(each.strip() for each in value.split(b","))
        elif name == b"transfer-encoding":
            chunked |= b"chunked" in value.lower()
        elif name != b"connection":
            lines.append(field[1] + b": " + value)
    length = None
    if status[1] in (b"204", b"304"):
        length = 0
    elif chunked:
        lines.append(b"Transfer-Encoding: chunked")
    elif len(lengths) > 1:
        return None
    elif lengths and re.fullmatch(rb"\d{1,15}", declared := lengths.pop()):
        length = int(declared)
        lines.append(b"Content-Length: " + declared)
    return b"\r\n".join([*lines, b"Connection: close", b"", b""]), length


class _LenientProtocol(asyncio.Protocol):
    """Sits between the socket and aiohttp's parser, and normalises the head of one response."""

    def __init__(self, parser: asyncio.Protocol) -> None:
        self._parser = parser
        self._head: bytearray | None = bytearray()
        self._remaining: int | None = None

    def data_received(self, data: bytes) -> None:
        if self._head is not None:
            searched = max(0, len(self._head) - 2)
            self._head += data
            end = _END_OF_HEAD.search(self._head, searched)
            while end and _INTERIM.match(self._head):  # such as 103 Early Hints
                self._head = self._head[end.end() :]
                end = _END_OF_HEAD.search(self._head)
            if not end and len(self._head) < _MAX_HEAD_BYTES:
                return
            data, self._head = bytes(self._head), None
            if end and (normal := normalise_head(data[: end.start()])):
                head, self._remaining = normal
                self._parser.data_received(head)
                data = data[end.end() :]
        if self._remaining is not None:
            data = data[: self._remaining]
            self._remaining -= len(data)
        if data:
            self._parser.data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._head:
            self._parser.data_received(bytes(self._head))
        self._parser.connection_lost(exc)


class LenientResponse(aiohttp.ClientResponse):
    _transport: asyncio.Transport | None = None

    @property
    def is_kept_alive(self) -> bool:
        return self._transport is not None and not self._transport.is_closing()

    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        self._transport = connection.transport
        is_last = self.request_info.headers.get("Connection") == "close"
        if is_last and self._transport and connection.protocol is not None:
            self._transport.set_protocol(_LenientProtocol(connection.protocol))
        return await super().start(connection)
