"""Why a request gave no usable answer, in words for a site's owner, and whether to try again."""

import os
import ssl
from dataclasses import dataclass
from http import HTTPStatus

import aiohttp

from crawler.compression import BadCompression
from crawler.connections import MAX_HEADER_BYTES, MAX_HEADERS, HungUp
from crawler.resolver import AddressRefused
from webcore.plaintext import printable
from webcore.records import Outcome

_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_PASSING_4XX = (407, 408, 425, 429)
_UNKNOWN_AUTHORITY = (2, 18, 19, 20, 21)  # OpenSSL's verification codes


@dataclass(frozen=True)
class Failure:
    outcome: Outcome
    reason: str
    status: int = 0
    retry: bool = False
    host_wide: bool = False  # it may be the host's trouble, and not this URL's
    sloppy: bool = False  # the server broke the rules of HTTP, or hung up unannounced
    pause: float | None = None  # how long the server asks to be left alone


def status_line(status: int) -> str:
    return f"HTTP {status} {_PHRASES.get(status, '')}".rstrip()


def of_status(status: int, retry_after: float | None, default_pause: float) -> Failure:
    """For any status that is neither content nor a redirect."""
    reason = status_line(status)
    if status == 429 or (status == 503 and retry_after is not None):
        pause = default_pause if retry_after is None else retry_after
        return Failure(Outcome.FAILED, reason, status, retry=True, host_wide=True, pause=pause)
    if status >= 500 or status in _PASSING_4XX:
        return Failure(Outcome.FAILED, reason, status, retry=True)
    return Failure(Outcome.BROKEN, reason, status)


def of_error(error: Exception, status: int, timeout: float) -> Failure:
    """`status` is that of the answer during whose body the error came, or 0."""
    if isinstance(error, AddressRefused):
        return Failure(Outcome.REFUSED, str(error))
    if status:
        return Failure(Outcome.FAILED, _body_trouble(error, timeout), status, retry=True)
    if isinstance(error, aiohttp.ClientSSLError):
        return Failure(Outcome.FAILED, _tls_trouble(error))
    if isinstance(error, aiohttp.ClientHttpProxyError):
        reason = f"the proxy answered {status_line(error.status)}"
        return Failure(Outcome.FAILED, reason, retry=True, host_wide=True)
    if isinstance(error, aiohttp.ClientResponseError):
        if "Got more than" in error.message or "Too many headers" in error.message:
            limits = f"{MAX_HEADERS} headers of {MAX_HEADER_BYTES >> 10} KiB each"
            return Failure(Outcome.REFUSED, f"the answer is past the limit of {limits}")
        reason = f"the answer is not valid HTTP ({_brief(error.message)})"
        return Failure(Outcome.FAILED, reason, retry=True, sloppy=True)
    if isinstance(error, ValueError):
        return Failure(Outcome.FAILED, f"the request could not be made ({_brief(str(error))})")
    reason, sloppy = _connection_trouble(error, timeout), isinstance(error, HungUp)
    return Failure(Outcome.FAILED, reason, retry=True, host_wide=True, sloppy=sloppy)


def _body_trouble(error: Exception, timeout: float) -> str:
    if isinstance(error, TimeoutError):
        return f"timed out: the body was still incomplete after {timeout:g} s"
    return f"the body {error}" if isinstance(error, BadCompression) else "the body was cut short"


def _tls_trouble(error: aiohttp.ClientSSLError) -> str:
    cause = error.__cause__
    if not isinstance(cause, ssl.SSLCertVerificationError):
        detail = str(getattr(cause, "reason", None) or cause).lower().replace("_", " ")
        return f"the TLS handshake with {error.host} failed ({_brief(detail)})"
    reason = f"the certificate of {error.host} is not valid: {cause.verify_message.rstrip('.')}"
    if cause.verify_code in _UNKNOWN_AUTHORITY:
        return f"{reason}; for a private authority, set ca_file"
    return reason


def _connection_trouble(error: Exception, timeout: float) -> str:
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
