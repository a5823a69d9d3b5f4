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
# New requests that only look cheap may turn out costly, so no more than this start together.
MAX_ON_TRIAL = 8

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

    def is_measured(self, ticket: Ticket) -> bool:
        return self._get(ticket.request) is not None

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
    """A request that is known to be cheap starts at once. Costly ones go cheapest first."""

    def __init__(self) -> None:
        self._estimates = CostEstimates()
        self._costly: set[Ticket] = set()  # in progress
        self._on_trial: dict[int, Ticket] = {}  # by request
        self._waiting: dict[Ticket, asyncio.Future[bool]] = {}
        self._waiting_for_trial: dict[Ticket, asyncio.Future[bool]] = {}
        self._contended_until = 0.0

    @property
    def is_contended(self) -> bool:
        """Whether costly requests have had to wait lately."""
        return time.monotonic() < self._contended_until

    async def admit(self, ticket: Ticket) -> bool:
        """False if its turn did not come in time. Otherwise the caller must `release` it."""
        if self._start(ticket, may_reserve=not self._waiting):
            return True
        self._enqueue(ticket, turn := asyncio.Future[bool]())
        timer = turn.get_loop().call_later(ticket.deadline * _MAX_WAIT, self._end_wait, ticket)
        try:
            return await asyncio.shield(turn)
        except asyncio.CancelledError:
            self._end_wait(ticket)
            self.release(ticket)
            raise
        finally:
            timer.cancel()

    def release(self, ticket: Ticket) -> None:
        """It keeps its place until the workers have finished with it."""
        ticket.meter.when_idle(lambda: self._finish(ticket))

    def _finish(self, ticket: Ticket) -> None:
        meter = ticket.meter
        if meter.seconds and (meter.is_complete or meter.seconds > ticket.reserved > 0):
            self._estimates.record(ticket, meter.seconds)
        if self._on_trial.get(ticket.request) is ticket:
            del self._on_trial[ticket.request]
        while self._waiting_for_trial and len(self._on_trial) < MAX_ON_TRIAL:
            first = next(iter(self._waiting_for_trial))
            turn = self._waiting_for_trial.pop(first)
            if self._start(first, may_reserve=not self._waiting):
                turn.set_result(True)
            else:
                self._enqueue(first, turn)
        if ticket in self._costly:
            self._costly.remove(ticket)
            has_room = True
            for each in sorted(self._waiting, key=self._estimates.priority):
                if self._start(each, has_room):
                    self._waiting.pop(each).set_result(True)
                elif self._looks_cheap(each):
                    self._enqueue(each, self._waiting.pop(each))
                else:
                    has_room = False

    def _start(self, ticket: Ticket, may_reserve: bool) -> bool:
        if self._looks_cheap(ticket):
            if self._estimates.is_measured(ticket):
                return True
            if has_room := len(self._on_trial) < MAX_ON_TRIAL:
                self._on_trial[ticket.request] = ticket
            return has_room
        cost = self._cost(ticket)
        needed = ticket.deadline * _UNKNOWN if cost is None else cost
        reserved = sum(each.reserved for each in self._costly)
        if self._costly and not (may_reserve and reserved + needed <= ticket.deadline * _BUDGET):
            return False
        ticket.reserved, ticket.is_costly = needed, cost is not None
        self._costly.add(ticket)
        return True

    def _looks_cheap(self, ticket: Ticket) -> bool:
        cost = self._cost(ticket)
        return cost is not None and cost <= ticket.deadline * _CHEAP

    def _cost(self, ticket: Ticket) -> float | None:
        """None if it is unknown, as it is while the same request is on trial."""
        return None if ticket.request in self._on_trial else self._estimates.of(ticket)

    def _enqueue(self, ticket: Ticket, turn: asyncio.Future[bool]) -> None:
        queue = self._waiting_for_trial if self._looks_cheap(ticket) else self._waiting
        queue[ticket] = turn
        if queue is self._waiting:
            self._contended_until = time.monotonic() + 2 * ticket.deadline
            if len(queue) > MAX_WAITING:
                self._end_wait(max(reversed(queue), key=self._estimates.priority))
        elif len(queue) > MAX_WAITING:
            queue.pop(ticket).set_result(False)

    def _end_wait(self, ticket: Ticket) -> None:
        """One that still looks cheap starts after all: a frozen worker may be what holds it up."""
        if turn := self._waiting.pop(ticket, None) or self._waiting_for_trial.pop(ticket, None):
            alike = (each for each in self._on_trial.values() if each.shape == ticket.shape)
            is_suspect = any(each.meter.seconds > each.deadline * _CHEAP for each in alike)
            turn.set_result(self._looks_cheap(ticket) and not is_suspect)
