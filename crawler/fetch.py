"""HTTP fetches with rate limiting, retries and a circuit breaker for each origin."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from msgspec.structs import replace

from crawler.connections import ConnectionPool, SessionFactory
from crawler.dns import GuardedResolver
from crawler.download import Failure, LocalShortage, Reply, Request, Result, download
from crawler.hosts import HostQueue, SharedCookies
from crawler.pacing import DEFAULT_PAUSE, DEFAULT_RATE, MAX_PAUSE, Pacer, PacerState
from webcore.records import Outcome
from webcore.settings import CrawlSettings, Domain
from webcore.urls import host_key, origin

FIRST_BACKOFF = 0.2  # seconds before the second try; it doubles with each further one
MAX_BACKOFF = 10.0
MAX_FAILURES = 8  # consecutive failures after which the origin is probed
PROBE_BACKOFF = 1.0
MAX_LENIENT = 3  # responses that needed lenient parsing, after which all get it
OUTAGE = 60.0  # seconds for which the circuit breaker stays open
SHORTAGE_RETRIES = 5
LONG_PAUSE = 2.0  # seconds from which a pause is shown as progress

UNAVAILABLE = "the host is unavailable: "

Cached = TypeVar("Cached")


@dataclass
class _CircuitBreaker:
    """The circuit breaker of one origin: a host's https port may be down while http answers."""

    failures: int = 0
    lenient: int = 0
    rate_limited: bool = False  # its 503s without Retry-After are transient
    failure: Failure | None = None
    until: float = 0.0
    long_wait: Failure | None = None  # the latest answer with a Retry-After above MAX_PAUSE
    retry_at: float = 0.0  # when that one ends
    probing: asyncio.Lock = field(default_factory=asyncio.Lock)

    def outage(self) -> Failure | None:
        return self.failure if self.failure and time.monotonic() < self.until else None

    def trip(self, failure: Failure, seconds: float) -> None:
        reason = failure.reason.removeprefix(UNAVAILABLE)
        self.failure = Failure(Outcome.FAILED, UNAVAILABLE + reason, is_absent=failure.is_absent)
        self.until = max(self.until, time.monotonic() + seconds)

    def reset(self) -> None:
        self.failures, self.failure, self.until = 0, None, 0.0


class Fetcher:
    def __init__(
        self,
        crawl: CrawlSettings,
        domain: Domain,
        roots: Sequence[str],
        request_lease: Callable[[str], None],
    ) -> None:
        self._crawl = crawl
        self._domain = domain
        self._request_lease = request_lease
        self._resolver = GuardedResolver(crawl, roots)
        self._sessions = SessionFactory(crawl, domain, self._resolver)
        self._hosts: dict[str, HostQueue] = {}
        self._breakers: dict[str, _CircuitBreaker] = defaultdict(_CircuitBreaker)

    def host(self, name: str) -> HostQueue:
        if name not in self._hosts:
            rate, limit = self._crawl.rate, self._crawl.connections
            if rate is None:
                rate = 0 if self._resolver.is_loopback(name) else DEFAULT_RATE
            connections = ConnectionPool(self._sessions, limit)
            cookies = SharedCookies(self._domain.name, self._sessions.cookies)
            self._hosts[name] = HostQueue(
                name, Pacer(rate, limit), connections, cookies, self._request_lease
            )
        return self._hosts[name]

    async def close(self) -> None:
        for host in list(self._hosts.values()):
            await host.close()

    def fetch(self, request: Request) -> Coroutine[None, None, Result]:
        return self.fetch_unless(lambda: None, request, FIRST_BACKOFF)

    async def fetch_unless(
        self, cached: Callable[[], Cached | None], request: Request, server_backoff: float
    ) -> Result | Cached:
        """Like `fetch`, but return `cached()` instead if it has a value when the request is due.

        `server_backoff` is the first wait after an error status.
        """
        breaker = self._breakers[origin(request.url)]
        was_malformed = was_busy = False
        for attempt in range(self._crawl.retries + 1):
            if breaker.failures >= MAX_FAILURES:
                await self._probe(origin(request.url), breaker)
            if was_malformed or breaker.lenient >= MAX_LENIENT:
                # This header turns on lenient parsing: see crawler.lenient_http.
                request = replace(request, headers={**request.headers, "Connection": "close"})
            result = await self._attempt(request, cached)
            if not isinstance(result, Failure) or not result.retry:
                breaker.lenient += was_malformed
                breaker.rate_limited |= was_busy
                break
            was_malformed |= result.malformed
            was_busy = result.status == 503 and result.pause is None
            if attempt < self._crawl.retries and result.pause is None:
                first = server_backoff if result.status else FIRST_BACKOFF
                await _back_off(max(first, 2 * FIRST_BACKOFF) if was_busy else first, attempt)
        else:
            breaker.rate_limited = False
        return result

    async def check_health(self, request: Request) -> Failure | None:
        """One try, even if the circuit breaker is open. None if the host gives a lasting answer."""
        breaker = self._breakers[origin(request.url)]
        wait = breaker.retry_at - time.monotonic()
        if wait > 0 and breaker.long_wait and breaker.long_wait.status == 429:
            return replace(breaker.long_wait, pause=wait)
        breaker.until = 0.0
        request = replace(request, headers={**request.headers, "Connection": "close"})
        result = await self._attempt(request, lambda: None)
        if isinstance(result, Failure) and result.outcome is Outcome.FAILED:
            return result
        breaker.reset()
        return None

    def give_up(self, site: str, failure: Failure) -> None:
        """Fail every further request to this origin without sending it."""
        self._breakers[site].trip(failure, math.inf)

    def pause_as_asked(self, site: str, longest: float) -> bool:
        """Pause the host for the rest of a long Retry-After, if it is not above `longest`."""
        breaker, now = self._breakers[site], time.monotonic()
        if not 0 < breaker.retry_at - now <= longest:
            return False
        self.host(host_key(f"{site}/")).pacer.slow_down(now, breaker.retry_at - now)
        breaker.reset()
        return True

    def paces(self) -> dict[str, PacerState]:
        return {name: host.pacer.state(time.monotonic()) for name, host in self._hosts.items()}

    def paused_hosts(self) -> list[str]:
        """The hosts for which requests are waiting out a Retry-After."""
        return [name for name, host in self._hosts.items() if host.is_paused(LONG_PAUSE)]

    async def _attempt(
        self, request: Request, cached: Callable[[], Cached | None]
    ) -> Result | Cached:
        url = request.url
        host, breaker = self.host(host_key(url)), self._breakers[origin(url)]
        while (early_result := cached() or breaker.outage()) is None:
            if host.try_slot() or await host.acquire_slot(lambda: cached() or breaker.outage()):
                try:
                    try:
                        result = await download(host.connections, request, self._crawl.timeout)
                    except LocalShortage:
                        result = await self._download_after_shortage(host, request)
                    if isinstance(result, Reply) and result.sets_cookie:
                        host.cookies.record(url, result.headers.getall("Set-Cookie"))
                    return _apply_feedback(result, host.pacer, breaker)
                finally:
                    host.release_slot()
        return early_result

    async def _download_after_shortage(self, host: HostQueue, request: Request) -> Result:
        """Raises LocalShortage, unless closing idle connections and a short wait end it."""
        for attempt in range(SHORTAGE_RETRIES):
            for each in list(self._hosts.values()):
                await each.connections.close()
            await _back_off(FIRST_BACKOFF, attempt)
            try:
                return await download(host.connections, request, self._crawl.timeout)
            except LocalShortage as error:
                shortage = error
        raise shortage

    async def _probe(self, site: str, breaker: _CircuitBreaker) -> None:
        """Tell a host that is down from a run of bad URLs, by asking for robots.txt again."""
        async with breaker.probing:
            for attempt in range(self._crawl.retries + 1):
                if breaker.failures < MAX_FAILURES or breaker.outage():
                    return
                await _back_off(PROBE_BACKOFF, attempt)
                result = await self._attempt(
                    Request(f"{site}/robots.txt", {}, limit=0), lambda: None
                )
            if breaker.failures and isinstance(result, Failure) and not breaker.outage():
                breaker.trip(result, OUTAGE)


def _apply_feedback(result: Result, pacer: Pacer, breaker: _CircuitBreaker) -> Result:
    """Update the host's pacer and circuit breaker from a result."""
    is_busy = isinstance(result, Failure) and result.status == 503 and result.pause is None
    if is_busy and breaker.rate_limited:
        pacer.slow_down(time.monotonic(), DEFAULT_PAUSE)
        return result
    if isinstance(result, Reply) or not result.host_wide:
        breaker.failures = 0
        pacer.recover()
        return result
    breaker.failures += 1
    if result.pause is None:
        return result
    if result.pause <= MAX_PAUSE:
        pacer.slow_down(time.monotonic(), result.pause)
        return result
    reason = f"{result.reason}, with a Retry-After of {result.pause:.0f} s"
    refusal = replace(result, reason=reason, retry=False)
    if result.status == 429 or not breaker.outage():
        breaker.long_wait, breaker.retry_at = refusal, time.monotonic() + result.pause
    pacer.slow_down(time.monotonic(), DEFAULT_PAUSE)
    if result.status == 429:  # a 503 may concern one application on the host
        breaker.trip(refusal, result.pause)
    return refusal


async def _back_off(first: float, attempt: int) -> None:
    await asyncio.sleep(min(first * 2 ** min(attempt, 10), MAX_BACKOFF))
