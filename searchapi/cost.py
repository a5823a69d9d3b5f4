"""What one request costs: the time for which it keeps this process and the workers busy."""

import time
from collections.abc import Callable, Hashable


class CostMeter:
    """It goes on counting after the deadline, since the workers still finish what was sent."""

    def __init__(self) -> None:
        self.started = time.monotonic()  # the deadline counts from here
        self.own_seconds = 0.0
        self.timed_out = False  # some worker's reply came too late
        self.is_complete = True  # no call was lost or withdrawn
        self._worker_seconds: dict[Hashable, float] = {}
        self._calls = 0
        self._on_idle: Callable[[], None] | None = None

    @property
    def seconds(self) -> float:
        """Workers work side by side, so the slowest one counts."""
        return self.own_seconds + max(self._worker_seconds.values(), default=0.0)

    def begin_call(self) -> None:
        self._calls += 1

    def end_call(self, worker: Hashable, seconds: float | None) -> None:
        """`seconds` is None if the worker gave no reply."""
        if seconds is None:
            self.is_complete = False
        else:
            self._worker_seconds[worker] = self._worker_seconds.get(worker, 0.0) + seconds
        self._calls -= 1
        if self._on_idle and not self._calls:
            self._on_idle()

    def when_idle(self, callback: Callable[[], None]) -> None:
        """Calls back once no call is outstanding. Begin no other after this."""
        if self._calls:
            self._on_idle = callback
        else:
            callback()
