"""The queue of one shard's requests to one host, which moves only while it holds the baton."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from enum import Enum, auto

import msgspec

from crawler.connections import Connections
from crawler.cookies import CookieNotes, SharedCookies
from crawler.pacing import PaceNotes, Pacer
from crawler.robots import RobotsFile
from webcore.records import HostLease

FAIR_TURN = 1.0  # seconds for which a busy holder keeps a baton that another shard wants
_LULL = 0.02  # a holder that was idle this long has run out of work


class _State(Enum):
    ELSEWHERE = auto()
    ASKED_FOR = auto()
    HELD = auto()
    LEAVING = auto()


class _Notes(msgspec.Struct, frozen=True):
    pace: PaceNotes
    robots: dict[str, tuple[RobotsFile, float]]  # with the seconds for which each stays fresh
    cookies: CookieNotes


class _Waiter(msgspec.Struct, frozen=True):
    admitted: asyncio.Future[bool]
    unless: Callable[[], object] | None


class Host:
    def __init__(
        self,
        name: str,
        pacer: Pacer,
        connections: Connections,
        cookies: SharedCookies,
        want_baton: Callable[[str], None],
    ) -> None:
        self.name = name
        self.pacer = pacer
        self.connections = connections
        self.cookies = cookies
        self._want_baton = want_baton
        self._robots: dict[str, tuple[RobotsFile, float]] = {}  # by URL, with the time of expiry
        self._state = _State.ELSEWHERE
        self._queue: deque[_Waiter] = deque()
        self._alarm: asyncio.TimerHandle | None = None
        self._granted_at = 0.0
        self._started = 0  # requests since the grant

    async def enter(self, unless: Callable[[], object] | None = None) -> bool:
        """Wait until a request may start, and return True; the caller must then `leave`.

        Returns False instead if `unless` comes true, as it may through a baton's notes.
        """
        admitted: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._queue.append(_Waiter(admitted, unless))
        self._advance()
        try:
            return await admitted
        except asyncio.CancelledError:
            if admitted.done() and not admitted.cancelled() and admitted.result():
                self.leave()
            raise

    def leave(self) -> None:
        self.pacer.end(time.monotonic())
        self._advance()

    def robots_file(self, url: str) -> RobotsFile | None:
        file, expiry = self._robots.get(url, (None, 0.0))
        return file if time.monotonic() < expiry else None

    def note_robots_file(self, url: str, file: RobotsFile, lifetime: float) -> None:
        self._robots[url] = file, time.monotonic() + lifetime

    def grant(self, baton: HostLease) -> None:
        if self._state is _State.HELD:
            return
        self._state, self._granted_at, self._started = _State.HELD, time.monotonic(), 0
        if baton.notes:
            notes = msgspec.msgpack.decode(baton.notes, type=_Notes)
            self.pacer.adopt(notes.pace, self._granted_at)
            self.cookies.adopt(notes.cookies)
            for url, (file, lifetime) in notes.robots.items():
                self.note_robots_file(url, file, lifetime)
        self._advance()

    async def release(self) -> HostLease:
        """Safe to repeat, also after a call that was cancelled."""
        await self._finish_turn()
        if self._state is _State.HELD:
            self._state = _State.LEAVING
        while self._state is _State.LEAVING and self.pacer.in_flight:
            await asyncio.sleep(_LULL)
        if self._state is _State.LEAVING:
            await self.connections.close()
        if self._state is _State.LEAVING:
            self._state = _State.ELSEWHERE
            self._advance()
        now = time.monotonic()
        robots = {url: (file, expiry - now) for url, (file, expiry) in self._robots.items()}
        notes = _Notes(self.pacer.notes(now), robots, self.cookies.notes)
        return HostLease(self.name, msgspec.msgpack.encode(notes))

    async def close(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        await self.connections.close()

    async def _finish_turn(self) -> None:
        started_before = -1
        while self._state is _State.HELD:
            idle = not self._queue and not self.pacer.in_flight and self._started == started_before
            if idle or (self._started and time.monotonic() >= self._granted_at + FAIR_TURN):
                return
            started_before = self._started
            await asyncio.sleep(_LULL)

    def _advance(self) -> None:
        """Admit waiters in order, as far as baton and pace allow."""
        if self._alarm:
            self._alarm.cancel()
            self._alarm = None
        while self._queue and self._state is _State.HELD:
            waiter, now = self._queue[0], time.monotonic()
            if waiter.admitted.cancelled():
                pass
            elif waiter.unless and waiter.unless():
                waiter.admitted.set_result(False)
            elif wait := self.pacer.wait(now):
                if wait < math.inf:
                    self._alarm = asyncio.get_running_loop().call_later(wait, self._advance)
                return
            else:
                self.pacer.start(now)
                self._started += 1
                waiter.admitted.set_result(True)
            self._queue.popleft()
        if self._queue and self._state is _State.ELSEWHERE:
            self._state = _State.ASKED_FOR
            self._want_baton(self.name)
