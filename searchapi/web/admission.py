"""Overload gets a quick refusal instead of a place in a growing queue."""

import logging
import time

from searchapi.web.problems import Refusal

MAX_SEARCHES = 128
MAX_SUGGESTS = 64
MAX_TOPS = 16
_SECONDS_BETWEEN_WARNINGS = 10

log = logging.getLogger(__name__)


class Admission:
    """Entered for the length of one request. Refuses while `capacity` others are inside."""

    def __init__(self, work: str, capacity: int) -> None:
        self.work = work
        self.capacity = capacity
        self.inside = 0
        self.refused = 0
        self._next_warning = 0.0

    def __enter__(self) -> None:
        if self.inside >= self.capacity:
            self.refused += 1
            self._warn()
            raise Refusal(503, "the search is very busy; try again in a moment", "overloaded")
        self.inside += 1

    def __exit__(self, *_: object) -> None:
        self.inside -= 1

    def _warn(self) -> None:
        if (now := time.monotonic()) >= self._next_warning:
            self._next_warning = now + _SECONDS_BETWEEN_WARNINGS
            fields = {"work": self.work, "capacity": self.capacity, "refused": self.refused}
            log.warning("overloaded: refusing requests", extra={"fields": fields})
