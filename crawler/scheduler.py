"""The order in which a shard's waiting URLs are visited. No I/O."""

import heapq
from collections import Counter


class Scheduler:
    """One priority queue per host: shallow URLs go first, and a slow host holds up no other."""

    def __init__(self, visits_per_host: int, page_cap: int | None) -> None:
        self.pages = 0
        self.waiting = 0
        self.running = 0
        self._visits_per_host = visits_per_host
        self._page_cap = page_cap
        self._queues: dict[str, list[tuple[int, int]]] = {}
        self._running_on: Counter[str] = Counter()

    @property
    def is_full(self) -> bool:
        return self._page_cap is not None and self.pages >= self._page_cap

    def add(self, host: str, depth: int, number: int) -> None:
        heapq.heappush(self._queues.setdefault(host, []), (depth, number))
        self.waiting += 1

    def take(self) -> list[tuple[str, int]]:
        """The hosts and URL numbers to start on now. Report each to `finish`."""
        taken = []
        for host, queue in list(self._queues.items()):
            while queue and self._running_on[host] < self._visits_per_host and self._has_room():
                taken.append((host, heapq.heappop(queue)[1]))
                self._running_on[host] += 1
                self.running += 1
                self.waiting -= 1
            if not queue:
                del self._queues[host]
        return taken

    def finish(self, host: str, was_page: bool) -> None:
        self._running_on[host] -= 1
        self.running -= 1
        self.pages += was_page

    def _has_room(self) -> bool:
        """Run no more visits than the cap has pages left. Once it is reached, drain the queues."""
        return self._page_cap is None or self.is_full or self.pages + self.running < self._page_cap


def share_of_cap(cap: int | None, part: int, parts: int) -> int | None:
    return None if cap is None else cap // parts + (part < cap % parts)
