"""Rate limiting: when the next request to a host may start. Times are seconds, on any clock."""

import math
from collections import deque
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from msgspec import Struct

DEFAULT_RATE = 5.0
MAX_PAUSE = 120.0  # the longest Retry-After or Crawl-delay that a request waits for
DEFAULT_PAUSE = 1.0  # after a 429 without Retry-After
MIN_SLOWDOWN = 0.1
MAX_SLOWDOWN = 10.0
_RECOVERY = 0.9  # the factor by which each success shrinks a slowdown


class PacerState(Struct, frozen=True):
    """A pacer's state in durations, which mean the same on any machine."""

    pause: float = 0.0
    slowdown: float = 0.0
    crawl_delay: float = 0.0
    ages: tuple[float, ...] = ()  # of the latest requests' ends, oldest first


class Pacer:
    """Spaces requests evenly, and keeps to the rate as the server counts it.

    A request reaches the server at some unknown moment between its start and its end. So it
    counts against the rate from its start until a second after its end.
    """

    def __init__(self, rate: float, connections: int) -> None:
        self._rate = rate or math.inf
        self._connections = connections
        self._crawl_delay = 0.0
        self._slowdown = 0.0  # seconds between requests, after a 429 or 503
        self._next_start = -math.inf
        self.paused_until = -math.inf
        self._ends: deque[float] = deque()
        self.in_flight = 0

    def wait(self, now: float) -> float:
        """Seconds until a request may start; infinite if one must end first."""
        if self.in_flight >= (1 if self._crawl_delay else self._connections):
            return math.inf
        ready = max(self._next_start, self.paused_until)
        if self._ends:
            ready = max(ready, self._ends[-1] + self._crawl_delay)
        if self._rate < math.inf:
            window = max(1, int(self._rate))
            free = window - self.in_flight
            if free <= 0:
                return math.inf
            if len(self._ends) >= free:
                ready = max(ready, self._ends[-free] + window / self._rate)
        return max(0.0, ready - now)

    def start(self, now: float) -> None:
        self.in_flight += 1
        self._next_start = now + max(1 / self._rate, self._slowdown)

    def end(self, now: float) -> None:
        self.in_flight -= 1
        while self._ends and self._ends[0] < now - 1:
            self._ends.popleft()
        self._ends.append(now)

    def obey_crawl_delay(self, seconds: float) -> None:
        self._crawl_delay = max(self._crawl_delay, seconds)

    def slow_down(self, now: float, pause: float) -> None:
        """Pause, and halve the rate. The 429s of concurrent requests count as one."""
        if now >= self.paused_until:
            spacing = max(1 / self._rate, self._slowdown)
            self._slowdown = min(max(2 * spacing, MIN_SLOWDOWN), MAX_SLOWDOWN)
        self.paused_until = max(self.paused_until, now + max(pause, self._slowdown))

    def recover(self) -> None:
        if self._slowdown:
            eased = self._slowdown * _RECOVERY
            self._slowdown = eased if eased > MIN_SLOWDOWN / 10 else 0.0

    def state(self, now: float) -> PacerState:
        pause = max(0.0, self._next_start - now, self.paused_until - now)
        ages = tuple(now - end for end in self._ends)
        return PacerState(pause, self._slowdown, self._crawl_delay, ages)

    def restore(self, state: PacerState, now: float) -> None:
        """Continue from another pacer's state. The time in transit only lengthens the waits."""
        self._next_start = max(self._next_start, now + state.pause)
        self._slowdown = state.slowdown
        self.obey_crawl_delay(state.crawl_delay)
        self._ends = deque(now - age for age in state.ages)


def retry_after(value: str, server_date: str) -> float | None:
    """The seconds that a Retry-After asks for. A date is read on the server's clock, if known."""
    try:
        seconds = float(value)
    except ValueError:
        if (moment := _http_date(value)) is None:
            return None
        seconds = (moment - (_http_date(server_date) or datetime.now(UTC))).total_seconds()
    return max(0.0, seconds) if math.isfinite(seconds) else None


def _http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
