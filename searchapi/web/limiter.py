"""Load shedding: past an adaptive concurrency limit, a request gets a 503 instead of queueing."""

import logging
import time

from searchapi.web.errors import HTTPError

# Each kind of work has its own limit, so that none can crowd out the searches.
MAX_IN_FLIGHT = {"search": 256, "suggest": 64, "top": 32, "page": 32}
MIN_LIMIT = 32  # so that a frozen worker, which slows every request, does not shut out all
_SHARE_OF_DEADLINE = 0.5
_SECONDS_BETWEEN_WARNINGS = 10

log = logging.getLogger(__name__)


class ConcurrencyLimiter:
    """Admits as many requests at once as can be answered well within the deadline.

    With more, all of them would run out of time together and be answered in part.
    """

    def __init__(self, work: str, capacity: int) -> None:
        self.work = work
        self.limit = self._capacity = capacity
        self.in_flight = 0
        self.refused = 0
        self._next_warning = 0.0

    def acquire(self) -> int:
        """Returns the request's position in the queue, from 1, or raises a 503."""
        if self.in_flight >= self.limit:
            raise self.refusal()
        self.in_flight += 1
        return self.in_flight

    def refusal(self) -> HTTPError:
        """Counts a request that is shed, and returns its 503."""
        self.refused += 1
        self._warn()
        return HTTPError(503, "the search is very busy; try again in a moment", "overloaded")

    def release(self, position: int, seconds: float, deadline: float) -> None:
        """A slow response cuts the limit to what would have fitted. A quick one adds one."""
        self.in_flight -= 1
        target = deadline * _SHARE_OF_DEADLINE
        if seconds > target:
            # One slow query among few others says nothing about the queue.
            if position > MIN_LIMIT:
                self.limit = min(self.limit, max(MIN_LIMIT, int(position * target / seconds)))
        elif self.limit < self._capacity and seconds * self.limit < target * position:
            self.limit += 1

    def _warn(self) -> None:
        if (now := time.monotonic()) >= self._next_warning:
            self._next_warning = now + _SECONDS_BETWEEN_WARNINGS
            fields = {"work": self.work, "allowance": self.limit, "refused": self.refused}
            log.warning("overloaded: refusing requests", extra={"fields": fields})
