"""One request and its answer, within limits of time and size. No redirect, no second try."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import aiohttp
from multidict import CIMultiDictProxy
from yarl import URL

from crawler import failures
from crawler.compression import BadCompression, Body
from crawler.connections import Connections
from crawler.extraction import location_target
from crawler.failures import Failure
from crawler.pacing import DEFAULT_PAUSE, retry_after
from crawler.resolver import AddressRefused
from webcore.records import Outcome
from webcore.urls import origin

REDIRECTS = (301, 302, 303, 307, 308)
NO_CONTENT = (204, 205)
SNIFFED_BYTES = 1024


@dataclass(frozen=True)
class Appetite:
    """How much of a body to read. `accepts` sees the content type and the first bytes."""

    limit: int
    accepts: Callable[[str, bytes], bool] | None = None
    method: str = "GET"


@dataclass(frozen=True)
class Reply:
    """Content, a redirect or a 304."""

    status: int
    headers: CIMultiDictProxy[str]
    body: bytes | None = None  # None for a redirect, a 304, and content that was not accepted
    overflowed: bool = False  # `body` stops at the limit
    target: str = ""

    @property
    def sets_cookie(self) -> bool:
        return "Set-Cookie" in self.headers


async def exchange(
    connections: Connections,
    url: str,
    headers: Mapping[str, str],
    appetite: Appetite,
    timeout: float,
) -> Reply | Failure:
    line = response = None
    try:
        async with asyncio.timeout(timeout):
            line = await connections.take(origin(url), last_use="Connection" in headers)
            response = await line.session.request(
                appetite.method, URL(url, encoded=True), headers=headers, allow_redirects=False
            )
            return await _receive(url, response, appetite)
    except (aiohttp.ClientError, OSError, ValueError, AddressRefused, BadCompression) as error:
        return failures.of_error(error, response.status if response else 0, timeout)
    finally:
        if response is not None:
            _abandon_unread_body(response)
        if line is not None:
            await connections.give_back(line)


async def _receive(
    url: str, response: aiohttp.ClientResponse, appetite: Appetite
) -> Reply | Failure:
    status, headers = response.status, response.headers
    if status == 304:
        return Reply(status, headers)
    if status in REDIRECTS:
        return _redirect(url, response)
    if not 200 <= status < 300 or status in NO_CONTENT:
        pause = retry_after(headers.get("Retry-After", ""), headers.get("Date", ""))
        return failures.of_status(status, pause, DEFAULT_PAUSE)
    if appetite.method == "HEAD":
        return Reply(status, headers)
    body = Body(",".join(headers.getall("Content-Encoding", ())), appetite.limit)
    if appetite.accepts:
        await _read(response, body, SNIFFED_BYTES)
        if not appetite.accepts(content_type(headers), body.content()[:SNIFFED_BYTES]):
            return Reply(status, headers)
    await _read(response, body, appetite.limit + 1)
    return Reply(status, headers, body.content(), body.overflowed)


def content_type(headers: CIMultiDictProxy[str]) -> str:
    """Of several, a browser takes the last."""
    return headers.getall("Content-Type", [""])[-1]


async def _read(response: aiohttp.ClientResponse, body: Body, enough: int) -> None:
    while body.size < enough and not body.overflowed:
        if not (data := await response.content.readany()):
            body.check_complete()
            return
        body.feed(data)


def _redirect(url: str, response: aiohttp.ClientResponse) -> Reply | Failure:
    status = response.status
    raw = next((value for name, value in response.raw_headers if name.lower() == b"location"), None)
    if raw is not None and (target := location_target(raw, url)):
        return Reply(status, response.headers, target=target)
    fault = "without a Location" if raw is None else "to something that is not an http(s) URL"
    return Failure(Outcome.BROKEN, f"{failures.status_line(status)} {fault}", status)


def _abandon_unread_body(response: aiohttp.ClientResponse) -> None:
    """A polite TLS shutdown would keep the connection open while the download goes on."""
    if response.connection is not None and response.connection.transport is not None:
        response.connection.transport.abort()
    response.release()
