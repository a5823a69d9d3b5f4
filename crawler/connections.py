"""The connection pool of one host, with a limit that spans http, https and `www.`.

aiohttp limits only the connections in use and keeps idle ones per origin, so each connection
here has a session of its own, which is closed before one to another origin takes its place.
"""

import asyncio
import ssl
from dataclasses import dataclass

import aiohttp
from yarl import URL

from crawler.addresses import literal_address
from crawler.compression import ACCEPT_ENCODING
from crawler.dns import GuardedResolver
from crawler.lenient_http import LenientResponse
from webcore.errors import UsageError
from webcore.settings import CrawlSettings, Domain

MAX_HEADER_BYTES = 256 << 10
MAX_HEADERS = 500

_ACCEPT = "text/html,application/xhtml+xml,*/*;q=0.8"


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


class SessionFactory:
    """Makes sessions with one domain's cookies, certificates and proxy."""

    def __init__(self, crawl: CrawlSettings, domain: Domain, resolver: GuardedResolver) -> None:
        self._resolver = resolver
        self._proxy = domain.proxy or None
        self._tls = _tls_context(domain) if domain.ca_pem else True
        self.cookies = aiohttp.CookieJar(unsafe=True, quote_cookie=False)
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
        connector = aiohttp.TCPConnector(
            limit=0, ssl=self._tls, resolver=None if self._proxy else self._resolver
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


def _tls_context(domain: Domain) -> ssl.SSLContext:
    context = ssl.create_default_context()
    try:
        context.load_verify_locations(cadata=domain.ca_pem.encode("ascii", "ignore").decode())
    except (ssl.SSLError, ValueError):
        raise UsageError(
            f"the CA file of {domain.name} holds no certificate; give one in PEM format"
        ) from None
    return context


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

    async def release(self, pooled: PooledConnection) -> None:
        try:
            await asyncio.sleep(0)  # a transport closes its socket on the loop's next round
        finally:
            self._in_use -= 1
            self._idle.append(pooled)

    async def close(self) -> None:
        idle, self._idle = self._idle, []
        await asyncio.gather(*(pooled.session.close() for pooled in idle))
