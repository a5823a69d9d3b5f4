"""DNS resolution that honours `--resolve` and returns only addresses that the guard allows."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address

from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from crawler.addresses import Address, literal_address, parse_network, parse_resolve, refusal
from webcore.settings import CrawlSettings

LookUp = Callable[[str], Awaitable[Sequence[Address]]]


class AddressRefused(Exception):
    """Not an OSError, which aiohttp would report as a failed lookup."""


async def system_lookup(name: str) -> list[Address]:
    found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(entry[4][0]) for entry in found))


@lru_cache(maxsize=2)
def _endpoints_of(roots: tuple[str, ...]) -> frozenset[tuple[str, int]]:
    """The host and port of each root. Cached, since every shard of a worker has the same roots."""
    urls = (URL(root, encoded=True) for root in roots)
    return frozenset((url.raw_host or "", url.port or 0) for url in urls)


class GuardedResolver(AbstractResolver):
    """A root is trusted only at the addresses of its first lookup, which stops DNS rebinding."""

    def __init__(
        self, crawl: CrawlSettings, roots: Sequence[str], look_up: LookUp = system_lookup
    ) -> None:
        self._look_up = look_up
        self._allowed = [parse_network(text) for text in crawl.allow_networks]
        self._overrides = {
            (entry.host, entry.port): entry.addresses for entry in map(parse_resolve, crawl.resolve)
        }
        self._configured = {each for entry in self._overrides.values() for each in entry}
        self._unresolved_roots: set[str] = set()
        for host, port in _endpoints_of(tuple(roots)):
            if known := self._without_lookup(host, port):
                self._configured.update(known)
            else:
                self._unresolved_roots.add(host)

    def is_loopback(self, host: str) -> bool:
        """Whether a host key names this machine, as far as that is plain without a lookup."""
        url = URL(f"//{host}", encoded=True)
        name = url.raw_host or ""
        known = [
            address
            for spelling in (name, f"www.{name}")
            for port in ([url.explicit_port] if url.explicit_port else [80, 443])
            for address in self._without_lookup(spelling, port)
        ]
        if known:
            return all(address.is_loopback for address in known)
        return name.rpartition(".")[2] == "localhost"

    async def permitted(self, host: str, port: int) -> list[Address]:
        """The host's allowed addresses. Raises AddressRefused, or OSError if the lookup fails."""
        found = self._without_lookup(host, port) or await self._look_up_and_pin(host)
        if not self._permitted_among(found):
            others = map(self._look_up_and_pin, list(self._unresolved_roots))
            await asyncio.gather(*others, return_exceptions=True)
        if passing := self._permitted_among(found):
            return passing
        raise AddressRefused(refusal(found[0], self._configured, self._allowed))

    async def vet_for_proxy(self, host: str, port: int) -> None:
        """Apply the guard to a proxied request, unless only the proxy can resolve the name."""
        with suppress(OSError):
            await self.permitted(host, port)

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=str(address),
                port=port,
                family=socket.AF_INET if address.version == 4 else socket.AF_INET6,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in await self.permitted(host, port)
        ]

    async def close(self) -> None:
        """There is nothing to free."""

    def _permitted_among(self, found: Sequence[Address]) -> list[Address]:
        return [each for each in found if not refusal(each, self._configured, self._allowed)]

    def _without_lookup(self, host: str, port: int) -> Sequence[Address]:
        if (literal := literal_address(host)) is not None:
            return [literal]
        return self._overrides.get((host.rstrip("."), port)) or self._overrides.get(("*", port), ())

    async def _look_up_and_pin(self, name: str) -> Sequence[Address]:
        try:
            found = await self._look_up(name)
        except UnicodeError as error:  # an empty or overlong label
            raise socket.gaierror(socket.EAI_NONAME, "not a valid name") from error
        if name in self._unresolved_roots:
            self._unresolved_roots.remove(name)
            self._configured.update(found)
        return found
