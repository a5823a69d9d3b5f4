"""One shard's request queue for one host, which runs only while the shard holds the host lease.

The lease carries the host's pacing, cookies and robots.txt from one holder to the next.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum, auto

import msgspec
from aiohttp.abc import AbstractCookieJar
from yarl import URL

from crawler.connections import ConnectionPool
from crawler.pacing import Pacer, PacerState
from webcore.records import HostLease

MAX_SHARED_COOKIES = 50
MAX_COOKIE_BYTES = 8 << 10

# By domain and cookie name: the URL that set it, and its Set-Cookie header.
CookieState = dict[str, dict[bytes, tuple[str, bytes]]]

FAIR_TURN = 1.0  # seconds for which a busy holder keeps a lease that another shard wants
_IDLE_POLL = 0.02  # a holder that was idle for this many seconds has run out of work

# The requests of a task that sets this go to the front of their host's queue.
is_urgent = ContextVar("is_urgent", default=False)


class SharedCookies:
    """A host's cookies, for all shards of a domain. Other domains' are only passed along."""

    def __init__(self, domain: str, jar: AbstractCookieJar) -> None:
        self._domain = domain
        self._jar = jar
        self.state: CookieState = {}

    def record(self, url: str, set_cookies: Iterable[str]) -> None:
        """Record Set-Cookie headers for the next lease holder. The jar has them already."""
        for header in set_cookies:
            own, raw = self.state.setdefault(self._domain, {}), header.encode(errors="replace")
            if len(raw) <= MAX_COOKIE_BYTES:
                name = raw.partition(b"=")[0]
                own.pop(name, None)
                own[name] = url, raw
            if len(own) > MAX_SHARED_COOKIES:
                del own[next(iter(own))]

    def restore(self, state: CookieState) -> None:
        known = self.state.get(self._domain, {})
        for name, (url, header) in state.get(self._domain, {}).items():
            if known.get(name) != (url, header):
                with suppress(ValueError):
                    self._jar.update_cookies_from_headers([header.decode()], URL(url, encoded=True))
        self.state = state


class _Lease(Enum):
    NOT_HELD = auto()
    REQUESTED = auto()
    HELD = auto()
    RELEASING = auto()


class _HostState(msgspec.Struct, frozen=True):
    pace: PacerState
    robots: dict[str, tuple[msgspec.Raw, float]]  # by URL, with the seconds until expiry
    cookies: CookieState


@dataclass(eq=False)
class HostQueue:
    name: str
    pacer: Pacer
    connections: ConnectionPool
    cookies: SharedCookies
    _request_lease: Callable[[str], None]

    def __post_init__(self) -> None:
        self._robots: dict[str, tuple[msgspec.Raw, float]] = {}  # by URL, with the time of expiry
        self._lease = _Lease.NOT_HELD
        self._queue: deque[tuple[asyncio.Future[bool], Callable[[], object]]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._granted_at = 0.0
        self._started = 0  # requests since the grant

    def try_slot(self) -> bool:
        """Like `acquire_slot`, if a request may start at once."""
        if (
            self._queue
            or self._lease is not _Lease.HELD
            or self.pacer.wait(now := time.monotonic())
        ):
            return False
        self.pacer.start(now)
        self._started += 1
        return True

    async def acquire_slot(self, unless: Callable[[], object]) -> bool:
        """Wait until a request may start, and return True; the caller must then `release_slot`.

        Returns False instead if `unless` becomes true, as it may when a lease brings a robots.txt.
        """
        admitted: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        (self._queue.appendleft if is_urgent.get() else self._queue.append)((admitted, unless))
        self._advance()
        try:
            return await admitted
        except asyncio.CancelledError:
            if admitted.done() and not admitted.cancelled() and admitted.result():
                self.release_slot()
            raise

    def release_slot(self) -> None:
        self.pacer.end(time.monotonic())
        self._advance()

    def is_paused(self, seconds: float) -> bool:
        """Whether requests are waiting for the end of a pause that has at least this long to go."""
        return bool(self._queue) and self.pacer.paused_until - time.monotonic() >= seconds

    def cached_robots(self, url: str) -> msgspec.Raw | None:
        file, expiry = self._robots.get(url, (None, 0.0))
        return file if time.monotonic() < expiry else None

    def cache_robots(self, url: str, file: msgspec.Raw, lifetime: float) -> None:
        self._robots[url] = file, time.monotonic() + lifetime

    def grant(self, lease: HostLease) -> None:
        if self._lease is _Lease.HELD:
            return
        self._lease, self._granted_at, self._started = _Lease.HELD, time.monotonic(), 0
        if lease.state:
            state = msgspec.msgpack.decode(lease.state, type=_HostState)
            self.pacer.restore(state.pace, self._granted_at)
            self.cookies.restore(state.cookies)
            for url, (file, lifetime) in state.robots.items():
                self.cache_robots(url, file, lifetime)
        self._advance()

    async def release(self) -> HostLease:
        """Give up the lease. Safe to repeat, also after a call that was cancelled."""
        await self._finish_turn()
        if self._lease is _Lease.HELD:
            self._lease = _Lease.RELEASING
        while self._lease is _Lease.RELEASING and self.pacer.in_flight:
            await asyncio.sleep(_IDLE_POLL)
        if self._lease is _Lease.RELEASING:
            await self.connections.close()
        if self._lease is _Lease.RELEASING:
            self._lease = _Lease.NOT_HELD
            self._advance()
        return self.lease()

    def lease(self) -> HostLease:
        """The host's state, for the next holder."""
        now = time.monotonic()
        robots = {url: (file, expiry - now) for url, (file, expiry) in self._robots.items()}
        state = _HostState(self.pacer.state(now), robots, self.cookies.state)
        return HostLease(self.name, msgspec.msgpack.encode(state))

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        await self.connections.close()

    async def _finish_turn(self) -> None:
        started_before = -1
        while self._lease is _Lease.HELD:
            idle = not self._queue and not self.pacer.in_flight and self._started == started_before
            if idle or (self._started and time.monotonic() >= self._granted_at + FAIR_TURN):
                return
            started_before = self._started
            await asyncio.sleep(_IDLE_POLL)

    def _advance(self) -> None:
        """Admit waiting requests in order, as far as the lease and the pacer allow."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        while self._queue and self._lease is _Lease.HELD:
            (admitted, unless), now = self._queue[0], time.monotonic()
            if admitted.cancelled():
                pass
            elif unless():
                admitted.set_result(False)
            elif wait := self.pacer.wait(now):
                if wait < math.inf:
                    self._timer = asyncio.get_running_loop().call_later(wait, self._advance)
                return
            else:
                self.pacer.start(now)
                self._started += 1
                admitted.set_result(True)
            self._queue.popleft()
        if self._queue and self._lease is _Lease.NOT_HELD:
            self._lease = _Lease.REQUESTED
            self._request_lease(self.name)
