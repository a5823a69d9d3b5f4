"""Requests with patience: each waits its turn, is tried again, and spares a host that is down."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from crawler.connections import Connections, Dialler
from crawler.cookies import SharedCookies
from crawler.exchange import Appetite, Reply, exchange
from crawler.failures import Failure
from crawler.hosts import Host
from crawler.pacing import DEFAULT_PAUSE, DEFAULT_RATE, MAX_PAUSE, Pacer
from crawler.resolver import GuardedResolver
from webcore.records import Outcome
from webcore.settings import CrawlSettings, Domain
from webcore.urls import host_key, origin

FIRST_BACKOFF = 0.2  # seconds before the second try; it doubles with each further one
MAX_BACKOFF = 10.0
MAX_STRIKES = 8  # failures in a row after which the origin is suspected to be down
PROBE_BACKOFF = 1.0
MAX_MENDED = 3  # answers that needed a connection of their own, after which all get one
OUTAGE = 60.0  # seconds for which an origin that is down is not asked

Known = TypeVar("Known")


@dataclass
class _Health:
    """Of one origin: a host's https port may be closed while its http port answers."""

    strikes: int = 0
    mended: int = 0
    rations: bool = False  # its 503s without Retry-After pass, so they come from a rate limiter
    verdict: Failure | None = None
    until: float = 0.0
    probing: asyncio.Lock = field(default_factory=asyncio.Lock)

    def outage(self) -> Failure | None:
        return self.verdict if self.verdict and time.monotonic() < self.until else None

    def give_up(self, failure: Failure, seconds: float) -> None:
        self.verdict = Failure(Outcome.FAILED, f"the host is unavailable: {failure.reason}")
        self.until = time.monotonic() + seconds


class Fetcher:
    def __init__(
        self,
        crawl: CrawlSettings,
        domain: Domain,
        roots: Sequence[str],
        want_baton: Callable[[str], None],
    ) -> None:
        self._crawl = crawl
        self._domain = domain
        self._want_baton = want_baton
        self._resolver = GuardedResolver(crawl, roots)
        self._dialler = Dialler(crawl, domain, self._resolver)
        self._hosts: dict[str, Host] = {}
        self._health: dict[str, _Health] = defaultdict(_Health)

    def host(self, name: str) -> Host:
        if name not in self._hosts:
            rate, limit = self._crawl.rate, self._crawl.connections
            if rate is None:
                rate = 0 if self._resolver.is_loopback(name) else DEFAULT_RATE
            connections = Connections(self._dialler, limit)
            cookies = SharedCookies(self._domain.name, self._dialler.cookies)
            self._hosts[name] = Host(
                name, Pacer(rate, limit), connections, cookies, self._want_baton
            )
        return self._hosts[name]

    async def close(self) -> None:
        await asyncio.gather(*(host.close() for host in self._hosts.values()))

    async def get(
        self, url: str, headers: Mapping[str, str], appetite: Appetite
    ) -> Reply | Failure:
        return await self.get_unless(_nothing_known, url, headers, appetite, FIRST_BACKOFF)

    async def get_unless(
        self,
        known: Callable[[], Known | None],
        url: str,
        headers: Mapping[str, str],
        appetite: Appetite,
        server_backoff: float,
    ) -> Reply | Failure | Known:
        """If `known` has a value when the request's turn comes, that is returned in its place.

        `server_backoff` is the first wait after an error status.
        """
        health = self._health[origin(url)]
        was_sloppy = was_busy = False
        for attempt in range(self._crawl.retries + 1):
            if health.strikes >= MAX_STRIKES:
                await self._probe(origin(url), health)
            if was_sloppy or health.mended >= MAX_MENDED:
                headers = {**headers, "Connection": "close"}  # see crawler.mending
            result = await self._attempt(url, headers, appetite, health, known)
            if not isinstance(result, Failure) or not result.retry:
                health.mended += was_sloppy
                health.rations |= was_busy
                break
            was_sloppy |= result.sloppy
            was_busy = result.status == 503 and result.pause is None
            if attempt < self._crawl.retries and result.pause is None:
                first = server_backoff if result.status else FIRST_BACKOFF
                await _back_off(max(first, 2 * FIRST_BACKOFF) if was_busy else first, attempt)
        else:
            health.rations = False
        return result

    async def _attempt(
        self,
        url: str,
        headers: Mapping[str, str],
        appetite: Appetite,
        health: _Health,
        known: Callable[[], Known | None],
    ) -> Reply | Failure | Known:
        host = self.host(host_key(url))
        while (instead := known() or health.outage()) is None:
            if await host.enter(unless=lambda: known() or health.outage()):
                try:
                    result = await exchange(
                        host.connections, url, headers, appetite, self._crawl.timeout
                    )
                    if isinstance(result, Reply):
                        host.cookies.note(url, result.headers.getall("Set-Cookie", ()))
                    return _heed(result, host.pacer, health)
                finally:
                    host.leave()
        return instead

    async def _probe(self, site: str, health: _Health) -> None:
        """Tell a host that is down from a run of bad URLs, by asking for robots.txt again."""
        async with health.probing:
            for attempt in range(self._crawl.retries + 1):
                if health.strikes < MAX_STRIKES or health.outage():
                    return
                await _back_off(PROBE_BACKOFF, attempt)
                url = f"{site}/robots.txt"
                result = await self._attempt(url, {}, Appetite(0), health, _nothing_known)
            if health.strikes and isinstance(result, Failure) and not health.outage():
                health.give_up(result, OUTAGE)


def _nothing_known() -> Reply | None:
    return None


def _heed(result: Reply | Failure, pacer: Pacer, health: _Health) -> Reply | Failure:
    """Apply what an answer says about its host."""
    is_busy = isinstance(result, Failure) and result.status == 503 and result.pause is None
    if is_busy and health.rations:
        pacer.slow_down(time.monotonic(), DEFAULT_PAUSE)
        return result
    if isinstance(result, Reply) or not result.host_wide:
        health.strikes = 0
        pacer.recover()
        return result
    health.strikes += 1
    if result.pause is None:
        return result
    if result.pause <= MAX_PAUSE:
        pacer.slow_down(time.monotonic(), result.pause)
        return result
    reason = f"{result.reason}, with a Retry-After of {result.pause:.0f} s"
    refusal = replace(result, reason=f"{reason} (the limit is {MAX_PAUSE:g} s)", retry=False)
    pacer.slow_down(time.monotonic(), DEFAULT_PAUSE)
    if result.status == 429:  # a 503 may concern one application on the host
        health.give_up(refusal, result.pause)
    return refusal


async def _back_off(first: float, attempt: int) -> None:
    await asyncio.sleep(min(first * 2 ** min(attempt, 10), MAX_BACKOFF))
