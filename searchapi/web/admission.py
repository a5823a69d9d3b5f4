"""Admission control by cost: costly requests queue here, where they hold up no cheap one.

A worker answers in the order of arrival, so each round trip of a cheap request waits for all the
costly work that was let in. That work is therefore kept to a small share of the deadline.
"""

import asyncio
import time
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from searchapi.cost import CostMeter

MAX_WAITING = 256

# Shares of the deadline.
_CHEAP = 1 / 200  # a request that costs no more never waits
_BUDGET = 1 / 12  # for all costly requests in progress
_UNKNOWN = _BUDGET / 3  # is reserved for a request of which nothing is known
_MAX_WAIT = 1 / 3

_MEMORY_SECONDS = 10.0  # a cost is forgotten after one or two such periods, and measured anew
_RISING, _FALLING = 0.3, 0.8  # a new measurement's weight; noise only ever adds time
_MAX_REPEATS = 8


@dataclass(eq=False, slots=True)
class Ticket:
    request: int  # a hash, so that no query is kept
    shape: Hashable  # shared by requests that are likely to cost about the same
    deadline: float
    meter: CostMeter
    reserved: float = 0.0
    is_costly: bool = False  # by measurement


class _Estimate(NamedTuple):
    seconds: float
    measurements: int


class CostEstimates:
    """Moving averages of the measured costs, for each request and for each shape."""

    def __init__(self) -> None:
        self._recent: dict[Hashable, _Estimate] = {}
        self._earlier: dict[Hashable, _Estimate] = {}
        self._period_end = 0.0

    def of(self, ticket: Ticket) -> float | None:
        estimate = self._get(ticket.request) or self._get(ticket.shape)
        return estimate.seconds if estimate else None

    def priority(self, ticket: Ticket) -> float:
        """Lowest first: the cost, and more for a request that is repeated often.

        One measurement may be chance, such as a cold cache, and is not held against a request.
        """
        if own := self._get(ticket.request):
            return own.seconds * min(own.measurements - 1, _MAX_REPEATS)
        return self.of(ticket) or 0.0

    def record(self, ticket: Ticket, seconds: float) -> None:
        if (now := time.monotonic()) > self._period_end:
            self._earlier, self._recent = self._recent, {}
            self._period_end = now + _MEMORY_SECONDS
        # A request counts once for its shape, however often it is repeated.
        is_repeat = self._get(ticket.request) and self._get(ticket.shape)
        for key in (ticket.request,) if is_repeat else (ticket.request, ticket.shape):
            old, count = self._get(key) or (seconds, 0)
            weight = _FALLING if seconds < old else _RISING
            self._recent[key] = _Estimate(old + weight * (seconds - old), count + 1)

    def _get(self, key: Hashable) -> _Estimate | None:
        return self._recent.get(key) or self._earlier.get(key)


class Admission:
    """Of the requests that wait, the cheapest goes first."""

    def __init__(self) -> None:
        self._estimates = CostEstimates()
        self._running: set[Ticket] = set()  # all but the cheap ones
        self._waiting: dict[Ticket, asyncio.Future[bool]] = {}
        self._contended_until = 0.0

    @property
    def is_contended(self) -> bool:
        """Whether any request has had to wait lately."""
        return time.monotonic() < self._contended_until

    async def admit(self, ticket: Ticket) -> bool:
        """False if its turn did not come in time. Otherwise the caller must `release` it."""
        if self._start(ticket, may_reserve=not self._waiting):
            return True
        loop = asyncio.get_running_loop()
        self._contended_until = time.monotonic() + 2 * ticket.deadline
        turn = self._waiting[ticket] = asyncio.Future[bool]()
        timer = loop.call_later(ticket.deadline * _MAX_WAIT, self._refuse, ticket)
        if len(self._waiting) > MAX_WAITING:
            self._refuse(max(reversed(self._waiting), key=self._estimates.priority))
        try:
            return await asyncio.shield(turn)
        except asyncio.CancelledError:
            self._refuse(ticket)
            self.release(ticket)
            raise
        finally:
            timer.cancel()

    def release(self, ticket: Ticket) -> None:
        """Its reservation lasts until the workers have finished with it."""
        ticket.meter.when_idle(lambda: self._finish(ticket))

    def _finish(self, ticket: Ticket) -> None:
        meter = ticket.meter
        if meter.seconds and (meter.is_complete or meter.seconds > ticket.reserved > 0):
            self._estimates.record(ticket, meter.seconds)
        if ticket.reserved:
            self._running.discard(ticket)
            self._start_waiting()

    def _start_waiting(self) -> None:
        has_room = True
        for ticket in sorted(self._waiting, key=self._estimates.priority):
            if self._start(ticket, has_room):
                self._waiting.pop(ticket).set_result(True)
            else:
                has_room = False

    def _start(self, ticket: Ticket, may_reserve: bool) -> bool:
        cost = self._estimates.of(ticket)
        if cost is not None and cost <= ticket.deadline * _CHEAP:
            return True
        needed = ticket.deadline * _UNKNOWN if cost is None else cost
        reserved = sum(each.reserved for each in self._running)
        if self._running and not (may_reserve and reserved + needed <= ticket.deadline * _BUDGET):
            return False
        ticket.reserved, ticket.is_costly = needed, cost is not None
        self._running.add(ticket)
        return True

    def _refuse(self, ticket: Ticket) -> None:
        if turn := self._waiting.pop(ticket, None):
            turn.set_result(False)
