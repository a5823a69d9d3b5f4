"""Overload gets a quick refusal instead of a place in a growing queue."""

import logging
import time

from searchapi.web.problems import Refusal

MAX_SEARCHES = 256
MAX_SUGGESTS = 64
MAX_TOPS = 32
MIN_ALLOWANCE = 32  # so that a frozen worker, which slows every request, does not shut out all
_SHARE_OF_DEADLINE = 0.5
_SECONDS_BETWEEN_WARNINGS = 10

log = logging.getLogger(__name__)


class Admission:
    """Lets in as many requests at once as can be answered well within the deadline.

    With more, all of them would run out of time together and be answered in part.
    """

    def __init__(self, work: str, capacity: int) -> None:
        self.work = work
        self.allowance = self._capacity = capacity
        self.inside = 0
        self.refused = 0
        self._next_warning = 0.0

    def enter(self) -> int:
        """The request's place in the queue, from 1."""
        if self.inside >= self.allowance:
            self.refused += 1
            self._warn()
            raise Refusal(503, "the search is very busy; try again in a moment", "overloaded")
        self.inside += 1
        return self.inside

    def leave(self, place: int, seconds: float, deadline: float) -> None:
        """A slow answer cuts the allowance to what would have fitted. A quick one adds one."""
        self.inside -= 1
        wanted = deadline * _SHARE_OF_DEADLINE
        if seconds > wanted:
            # One slow query among few others says nothing about the queue.
            if place > MIN_ALLOWANCE:
                fitting = max(MIN_ALLOWANCE, int(place * wanted / seconds))
                self.allowance = min(self.allowance, fitting)
        elif self.allowance < self._capacity and seconds * self.allowance < wanted * place:
            self.allowance += 1

    def _warn(self) -> None:
        if (now := time.monotonic()) >= self._next_warning:
            self._next_warning = now + _SECONDS_BETWEEN_WARNINGS
            fields = {"work": self.work, "allowance": self.allowance, "refused": self.refused}
            log.warning("overloaded: refusing requests", extra={"fields": fields})
