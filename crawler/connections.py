"""The connection pool of one host, with a limit that spans http, https and `www.`.

aiohttp limits only the connections in use and keeps idle ones per origin, so each connection
here has a session of its own, which is closed before one to another origin takes its place.
"""

import asyncio
import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass

import aiohttp
from yarl import URL

from crawler.addresses import literal_address
from crawler.compression import ACCEPT_ENCODING
from crawler.dns import GuardedResolver
from crawler.lenient_http import LenientResponse
from crawler.tls import client_context
from webcore.errors import UsageError
from webcore.settings import CrawlSettings, Domain

MAX_HEADER_BYTES = 256 << 10
MAX_HEADERS = 500

_ACCEPT = "text/html,application/xhtml+xml,*/*;q=0.8"
_COOKIE_DOMAIN = re.compile(r";\s*domain\s*=[^;]*", re.IGNORECASE)


class HungUp(aiohttp.ClientConnectionError):
    """The server closed the connection before its response began."""


async def _without_hidden_retry(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Disable the immediate retry that aiohttp makes on these errors: it would bypass the pacer."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError) as error:
        raise HungUp from error


class _CookieJar(aiohttp.CookieJar):
    """Compares `Domain=` in lower case, as RFC 6265 asks."""

    def update_cookies_from_headers(self, headers: Sequence[str], response_url: URL) -> None:
        lowered = [_COOKIE_DOMAIN.sub(lambda found: found[0].lower(), each) for each in headers]
        super().update_cookies_from_headers(lowered, response_url)


class SessionFactory:
    """Makes sessions with one domain's cookies, certificates and proxy."""

    def __init__(self, crawl: CrawlSettings, domain: Domain, resolver: GuardedResolver) -> None:
        self._resolver = resolver
        self._proxy = domain.proxy or None
        self._ca_pem = domain.ca_pem
        if domain.ca_pem:
            _check_ca_file(domain)
        self.cookies = _CookieJar(unsafe=True, quote_cookie=False)
        self._headers = {
            "User-Agent": crawl.user_agent,
            "Accept": _ACCEPT,
            "Accept-Encoding": ACCEPT_ENCODING,
        }

    async def session_for(self, origin: str) -> aiohttp.ClientSession:
        url = URL(origin, encoded=True)
        host, port = url.raw_host or "", url.port or 0
        # In these two cases aiohttp does not ask a resolver about the host.
        if self._proxy:
            await self._resolver.vet_for_proxy(host, port)
        elif literal_address(host) is not None:
            await self._resolver.permitted(host, port)
        # Loading the authorities takes time, which a crawl without TLS saves.
        needs_tls = url.scheme == "https" or (self._proxy or "").startswith("https:")
        tls = client_context(self._ca_pem) if needs_tls else True
        connector = aiohttp.TCPConnector(
            limit=0, ssl=tls, resolver=None if self._proxy else self._resolver
        )
        return aiohttp.ClientSession(
            connector=connector,
            proxy=self._proxy,
            headers=self._headers,
            cookie_jar=self.cookies,
            auto_decompress=False,
            timeout=aiohttp.ClientTimeout(),
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            max_headers=MAX_HEADERS,
            response_class=LenientResponse,
            middlewares=(_without_hidden_retry,),
        )


def _check_ca_file(domain: Domain) -> None:
    try:
        client_context(domain.ca_pem)
    except (ssl.SSLError, ValueError):
        raise UsageError(
            f"the CA file of {domain.name} holds no certificate; give one in PEM format"
        ) from None


@dataclass
class PooledConnection:
    """A session that holds at most one connection, and serves one request at a time."""

    origin: str
    session: aiohttp.ClientSession
    kept_alive: bool


class ConnectionPool:
    """The caller must hold at most `limit` connections at a time."""

    def __init__(self, sessions: SessionFactory, limit: int) -> None:
        self._sessions = sessions
        self._limit = limit
        self._idle: list[PooledConnection] = []
        self._in_use = 0

    async def acquire(self, origin: str, last_use: bool) -> PooledConnection:
        """A `Connection: close` request (`last_use`) avoids kept-alive sockets as they go stale."""
        self._in_use += 1
        for position in reversed(range(len(self._idle))):
            idle = self._idle[position]
            if idle.origin == origin and not (last_use and idle.kept_alive):
                idle.kept_alive = not last_use
                return self._idle.pop(position)
        try:
            if self._in_use + len(self._idle) > self._limit:
                await self._idle.pop(0).session.close()
            return PooledConnection(origin, await self._sessions.session_for(origin), not last_use)
        except BaseException:
            self._in_use -= 1
            raise

    async def release(self, pooled: PooledConnection, is_open: bool) -> None:
        try:
            if not is_open:
                await asyncio.sleep(0)  # a transport closes its socket on the loop's next round
        finally:
            self._in_use -= 1
            self._idle.append(pooled)

    async def close(self) -> None:
        """Close the idle connections. If that is cancelled, the rest are left for the next call."""
        while self._idle:
            await self._idle.pop().session.close()
