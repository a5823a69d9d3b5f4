"""A host's open connections, counted across http, https and www.

aiohttp limits only the connections in use and keeps idle ones per origin, so each connection
here has a session of its own, which is closed before one to another origin takes its place.
"""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import aiohttp
from yarl import URL

from crawler.addresses import literal_address
from crawler.compression import ACCEPT_ENCODING
from crawler.mending import MendedResponse
from crawler.resolver import GuardedResolver
from webcore.errors import UsageError
from webcore.settings import CrawlSettings, Domain

MAX_HEADER_BYTES = 256 << 10
MAX_HEADERS = 500

_ACCEPT = "text/html,application/xhtml+xml,*/*;q=0.8"


class HungUp(aiohttp.ClientConnectionError):
    """The connection ended before an answer began."""


async def _without_hidden_retry(
    request: aiohttp.ClientRequest,
    send: Callable[[aiohttp.ClientRequest], Awaitable[aiohttp.ClientResponse]],
) -> aiohttp.ClientResponse:
    """aiohttp would repeat the request at once on these errors, behind the pacer's back."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError) as error:
        raise HungUp from error


class Dialler:
    """Makes sessions with one domain's cookies, certificates and proxy."""

    def __init__(self, crawl: CrawlSettings, domain: Domain, resolver: GuardedResolver) -> None:
        self._resolver = resolver
        self._proxy = domain.proxy or None
        self._tls = _trusting(domain) if domain.ca_pem else True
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
            response_class=MendedResponse,
            middlewares=(_without_hidden_retry,),
        )


def _trusting(domain: Domain) -> ssl.SSLContext:
    context = ssl.create_default_context()
    try:
        context.load_verify_locations(cadata=domain.ca_pem.encode("ascii", "ignore").decode())
    except (ssl.SSLError, ValueError):
        raise UsageError(
            f"the CA file of {domain.name} holds no certificate; give one in PEM format"
        ) from None
    return context


@dataclass
class Line:
    """At most one connection, used by one request at a time."""

    origin: str
    session: aiohttp.ClientSession
    kept_alive: bool


class Connections:
    """The caller takes at most `limit` lines at a time."""

    def __init__(self, dialler: Dialler, limit: int) -> None:
        self._dialler = dialler
        self._limit = limit
        self._idle: list[Line] = []
        self._taken = 0

    async def take(self, origin: str, last_use: bool) -> Line:
        """For a connection's last use, one that may have gone stale is not taken."""
        self._taken += 1
        for position in reversed(range(len(self._idle))):
            idle = self._idle[position]
            if idle.origin == origin and not (last_use and idle.kept_alive):
                idle.kept_alive = not last_use
                return self._idle.pop(position)
        try:
            if self._taken + len(self._idle) > self._limit:
                await self._idle.pop(0).session.close()
            return Line(origin, await self._dialler.session_for(origin), not last_use)
        except BaseException:
            self._taken -= 1
            raise

    async def give_back(self, line: Line) -> None:
        try:
            await asyncio.sleep(0)  # a transport closes its socket on the loop's next round
        finally:
            self._taken -= 1
            self._idle.append(line)

    async def close(self) -> None:
        lines, self._idle = self._idle, []
        await asyncio.gather(*(line.session.close() for line in lines))
