"""One HTTP request within limits of time and size, and the classification of its failures.

Redirects are returned, not followed. Retries are the job of `crawler.fetch`.
"""

import asyncio
import errno
import os
import socket
import ssl
from collections.abc import Callable, Mapping
from http import HTTPStatus

import aiohttp
from msgspec import Struct
from msgspec.structs import replace
from multidict import CIMultiDictProxy
from yarl import URL

from crawler.compression import BadCompression, BodyDecoder
from crawler.connections import MAX_HEADER_BYTES, MAX_HEADERS, ConnectionPool, HungUp
from crawler.dns import AddressRefused
from crawler.extraction import location_target
from crawler.extraction.headers import content_type
from crawler.lenient_http import LenientResponse
from crawler.pacing import DEFAULT_PAUSE, retry_after
from webcore.errors import QuadrankError
from webcore.plaintext import printable
from webcore.records import Outcome
from webcore.urls import origin

REDIRECTS = (301, 302, 303, 307, 308)
NO_CONTENT = (202, 204, 205)
SNIFFED_BYTES = 1024

_PHRASES = {status.value: status.phrase for status in HTTPStatus}
# 202 is how bot checks answer, and no request here asks for the part that a 206 gives.
_TRANSIENT = (202, 206, 407, 408, 421, 425, 429)
_SELF_SIGNED, _UNKNOWN_ISSUER = (18, 19), (2, 20, 21)  # OpenSSL's verification codes
_NO_SUCH_NAME = (socket.EAI_NONAME, socket.EAI_NODATA)
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class Request(Struct, frozen=True):
    url: str
    headers: Mapping[str, str]
    limit: int  # bytes of the body, after decompression
    accepts: Callable[[str, bytes], bool] | None = None  # filters by content type and first bytes
    method: str = "GET"


class Reply(Struct, frozen=True):
    """A usable response: content, a redirect or a 304."""

    status: int
    headers: CIMultiDictProxy[str]
    body: bytes | None = None  # None for a redirect, a 304, and content that was not accepted
    overflowed: bool = False  # `body` stops at the limit
    target: str = ""

    @property
    def sets_cookie(self) -> bool:
        return "Set-Cookie" in self.headers


class Failure(Struct, frozen=True):
    """Why a request gave no usable response, worded for a site's owner, and whether to retry."""

    outcome: Outcome
    reason: str
    status: int = 0
    retry: bool = False
    host_wide: bool = False  # the fault may lie with the host, and not with this URL
    malformed: bool = False  # the response was not valid HTTP, or never came
    pause: float | None = None  # the seconds that the server asks the crawler to wait
    is_absent: bool = False  # the name does not exist, or nothing listens there


Result = Reply | Failure


class LocalShortage(QuadrankError):
    """This machine lacks the descriptors or the memory for a connection. No site is to blame."""


async def download(connections: ConnectionPool, request: Request, timeout: float) -> Result:
    url, headers = request.url, request.headers
    pooled = response = None
    try:
        async with asyncio.timeout(timeout):
            pooled = await connections.acquire(origin(url), last_use="Connection" in headers)
            response = await pooled.session.request(
                request.method, URL(url, encoded=True), headers=headers, allow_redirects=False
            )
            return await _receive(request, response)
    except (aiohttp.ClientError, OSError, ValueError, AddressRefused, BadCompression) as error:
        _raise_if_local(error)
        return _error_failure(error, response.status if response else 0, timeout)
    finally:
        if response is not None:
            _abandon_unread_body(response)
        if pooled is not None:
            is_open = isinstance(response, LenientResponse) and response.is_kept_alive
            await connections.release(pooled, is_open)


async def _receive(request: Request, response: aiohttp.ClientResponse) -> Result:
    status, headers = response.status, response.headers
    if status == 304:
        return Reply(status, headers)
    if status in REDIRECTS:
        return _redirect(request.url, response)
    if not 200 <= status < 300 or status in NO_CONTENT or status in _TRANSIENT:
        pause = retry_after(headers.get("Retry-After", ""), headers.get("Date", ""))
        return status_failure(status, pause)
    if request.method == "HEAD":
        return Reply(status, headers)
    body = BodyDecoder(",".join(headers.getall("Content-Encoding", ())), request.limit)
    if request.accepts:
        await _read(response, body, SNIFFED_BYTES)
        if not request.accepts(content_type(headers), body.content()[:SNIFFED_BYTES]):
            return Reply(status, headers)
        if (response.content_length or 0) > request.limit:
            return Reply(status, headers, body.content(), overflowed=True)
    await _read(response, body, request.limit + 1)
    return Reply(status, headers, body.content(), body.overflowed)


async def _read(response: aiohttp.ClientResponse, body: BodyDecoder, enough: int) -> None:
    while body.size < enough and not body.overflowed:
        if not (data := await response.content.readany()):
            body.check_complete()
            return
        body.feed(data)


def _redirect(url: str, response: aiohttp.ClientResponse) -> Result:
    status = response.status
    raw = next((value for name, value in response.raw_headers if name.lower() == b"location"), None)
    if raw is not None and (target := location_target(raw, url)):
        return Reply(status, response.headers, target=target)
    fault = "without a Location" if raw is None else "to something that is not an http(s) URL"
    return Failure(Outcome.BROKEN, f"{status_line(status)} {fault}", status)


def _abandon_unread_body(response: aiohttp.ClientResponse) -> None:
    """Abort the transport: a graceful TLS shutdown would let the download go on."""
    if (connection := response.connection) is not None and connection.transport is not None:
        connection.transport.abort()
    response.release()


def status_line(status: int) -> str:
    return f"HTTP {status} {_PHRASES.get(status, '')}".rstrip()


def status_failure(status: int, asked_pause: float | None = None) -> Failure:
    """The failure for a status that is neither content nor a redirect."""
    reason = status_line(status)
    if status == 429 or (status == 503 and asked_pause is not None):
        pause = DEFAULT_PAUSE if asked_pause is None else asked_pause
        return Failure(Outcome.FAILED, reason, status, retry=True, host_wide=True, pause=pause)
    if status >= 500 or status in _TRANSIENT:
        return Failure(Outcome.FAILED, reason, status, retry=True)
    return Failure(Outcome.BROKEN, reason, status)


def _raise_if_local(error: Exception) -> None:
    code = error.errno if isinstance(error, OSError) else None
    if isinstance(error, aiohttp.ClientConnectorDNSError) and code not in _SHORTAGES:
        try:  # a resolver that cannot open a socket says that the name is unknown
            socket.socket().close()
        except OSError as shortage:
            code = shortage.errno
    if code in _SHORTAGES and not isinstance(error, aiohttp.ClientSSLError):
        raise LocalShortage(
            f"this machine cannot open another connection ({os.strerror(code).lower()}); "
            "raise `ulimit -n`, or lower `connections`"
        ) from error


def _error_failure(error: Exception, status: int, timeout: float) -> Failure:
    """The failure for an exception. `status` is 0 unless it came while the body was read."""
    if isinstance(error, AddressRefused):
        return Failure(Outcome.REFUSED, str(error))
    if status:
        return Failure(Outcome.FAILED, _body_reason(error, timeout), status, retry=True)
    if isinstance(error, aiohttp.ClientSSLError):
        return Failure(Outcome.FAILED, _tls_reason(error))
    if isinstance(error, aiohttp.ClientHttpProxyError):
        reason = f"the proxy answered {status_line(error.status)}"
        return Failure(Outcome.FAILED, reason, retry=True, host_wide=True)
    if isinstance(error, aiohttp.ClientResponseError):
        if "Got more than" in error.message or "Too many headers" in error.message:
            limits = f"{MAX_HEADERS} headers of {MAX_HEADER_BYTES >> 10} KiB each"
            return Failure(Outcome.REFUSED, f"the answer is past the limit of {limits}")
        reason = f"the answer is not valid HTTP ({_brief(error.message)})"
        return Failure(Outcome.FAILED, reason, retry=True, malformed=True)
    if isinstance(error, ValueError):
        return Failure(Outcome.FAILED, f"the request could not be made ({_brief(str(error))})")
    reason, malformed = _connection_reason(error, timeout), isinstance(error, HungUp)
    failure = Failure(Outcome.FAILED, reason, retry=True, host_wide=True, malformed=malformed)
    return replace(failure, is_absent=_is_absent(error))


def _is_absent(error: Exception) -> bool:
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return False
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return error.errno in _NO_SUCH_NAME
    return isinstance(error, aiohttp.ClientConnectorError) and error.errno == errno.ECONNREFUSED


def _body_reason(error: Exception, timeout: float) -> str:
    if isinstance(error, TimeoutError):
        return f"timed out: the body was still incomplete after {timeout:g} s"
    return f"the body {error}" if isinstance(error, BadCompression) else "the body was cut short"


def _tls_reason(error: aiohttp.ClientSSLError) -> str:
    cause = error.__cause__
    if not isinstance(cause, ssl.SSLCertVerificationError):
        detail = str(getattr(cause, "reason", None) or cause).lower().replace("_", " ")
        return f"the TLS handshake with {error.host} failed ({_brief(detail)})"
    reason = f"the certificate of {error.host} is not valid: {cause.verify_message.rstrip('.')}"
    if cause.verify_code in _SELF_SIGNED:
        return f"{reason}; for a private authority, set ca_file"
    if cause.verify_code in _UNKNOWN_ISSUER:  # from here, the two causes look the same
        causes = "the server may have left out its intermediate certificate"
        return f"{reason}; {causes}, or for a private authority, set ca_file"
    return reason


def _connection_reason(error: Exception, timeout: float) -> str:
    if isinstance(error, TimeoutError):
        return f"timed out: no answer within {timeout:g} s"
    if isinstance(error, HungUp):
        return "the server closed the connection without an answer"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return f"the name {error.host} could not be resolved"
    if isinstance(error, aiohttp.ClientConnectorError):
        proxy = "the proxy " if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
        connection = f"the connection to {proxy}{error.host}:{error.port}"
        if isinstance(error.os_error, ConnectionRefusedError):
            return f"{connection} was refused"
        cause = os.strerror(error.errno).lower() if error.errno else _brief(str(error.os_error))
        return f"{connection} failed ({cause or 'closed by the server'})"
    return f"the connection failed ({_brief(str(error)) or type(error).__name__})"


def _brief(message: str) -> str:
    """The start of a library's message, which may quote the server."""
    return printable(" ".join(message.split()[:20])[:100])
