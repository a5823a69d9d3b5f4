"""The scheduler: which of a shard's URLs to visit next, and which to put back. No I/O.

A URL that fails is held until it is known whose fault that was. A health check asks for a page
that the same origin has already served. If that fails too, the host is parked and checked again,
and when it is back, the held URLs return to the queue. Times are seconds, on any clock.
"""

import math
from array import array
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from webcore.urls import host_key, is_document, origin

FIRST_CHECK_INTERVAL = 0.5  # it doubles
MAX_CHECK_INTERVAL = 10.0


class Action(Enum):
    VISIT = auto()  # report it to `finish` or `hold`
    RETRY = auto()  # the same, for a URL that was put back
    ACCEPT = auto()  # the URL's failure is final; report it to `finish`
    CHECK = auto()  # a health check; report it to `host_is_up` or `host_is_down`


class QueuedUrl(NamedTuple):
    """URLs are visited in the order of the first three fields."""

    is_last_try: bool
    depth: int
    number: int
    url: str
    is_fetched: bool = True  # if not, the page cap does not hold for it
    has_failed: bool = False


class Task(NamedTuple):
    action: Action
    item: QueuedUrl
    started: float


class _Queue:
    """A priority queue with a sorted array for each depth. Most URLs join theirs at its end."""

    def __init__(self, url_of: Callable[[int], str]) -> None:
        self._url_of, self._size = url_of, 0
        self._buckets: dict[tuple[bool, int], array[int]] = {}
        self._taken: dict[tuple[bool, int], int] = {}  # from the start of each

    def __len__(self) -> int:
        return self._size

    def push(self, item: QueuedUrl) -> None:
        key, entry = item[:2], item.number << 2 | item.is_fetched << 1 | item.has_failed
        if key not in self._buckets:
            self._buckets[key], self._taken[key] = array("q"), 0
        bucket = self._buckets[key]
        if bucket and entry < bucket[-1]:
            insort(bucket, entry, self._taken[key])
        else:
            bucket.append(entry)
        self._size += 1

    def pop(self) -> QueuedUrl:
        key = min(self._buckets)
        bucket, taken = self._buckets[key], self._taken[key] + 1
        entry, self._taken[key] = bucket[taken - 1], taken
        if taken == len(bucket):
            del self._buckets[key], self._taken[key]
        elif 2 * taken > len(bucket):
            del bucket[:taken]
            self._taken[key] = 0
        self._size -= 1
        number = entry >> 2
        return QueuedUrl(*key, number, self._url_of(number), bool(entry & 2), bool(entry & 1))

    def drain(self) -> Iterator[QueuedUrl]:
        while self._size:
            yield self.pop()


@dataclass
class _Origin:
    """The health of one origin: a host's https port may be down while http answers."""

    first_page: str
    latest_page: str
    held: list[QueuedUrl] = field(default_factory=list)
    failed_at: float = -math.inf
    recovered_at: float = -math.inf
    next_check: float | None = None  # while set, its host is parked; infinite during a check
    is_down: bool = False
    failed_checks: int = 0  # since a URL was last finished
    deadline: float = math.inf
    is_given_up: bool = False


class Scheduler:
    """One priority queue per host: shallow URLs go first, and a slow host holds up no other.

    The queues hold only numbers, and `url_of` gives the URL of one.
    """

    def __init__(
        self,
        url_of: Callable[[int], str],
        visits_per_host: int,
        page_cap: int | None,
        outage_wait: float,
    ) -> None:
        self.pages = 0
        self.unfetched = 0  # URLs that failed because their host stayed down
        self._capped = _Queue(url_of)
        self._visits_per_host = visits_per_host
        self._page_cap = page_cap
        self._outage_wait = outage_wait
        self._queues: dict[str, _Queue] = defaultdict(lambda: _Queue(url_of))
        self._running_on: Counter[str] = Counter()
        self._queued = 0
        self._open = 0  # URLs that are being visited or held
        self._origins: dict[str, _Origin] = {}  # those that have served a page
        self._holding: dict[str, _Origin] = {}
        self._has_held = False  # until then, every origin is healthy
        self._accepted: list[QueuedUrl] = []

    @property
    def waiting(self) -> int:
        return self._queued + self._open

    @property
    def capped(self) -> int:
        """How many URLs are past the page cap, unless that is raised."""
        return len(self._capped)

    @property
    def parked_hosts(self) -> list[str]:
        return [host_key(each.first_page) for each in self._holding.values() if each.is_down]

    def add(
        self, url: str, depth: int, number: int, is_fetched: bool, urgent: bool = False
    ) -> None:
        """Urgent URLs rank with the roots, whatever their depth. Equals go by `number`."""
        self._push(QueuedUrl(False, 0 if urgent else depth, number, url, is_fetched))

    def note_page(self, url: str) -> None:
        """`url` was served in this crawl, so it can be its origin's health check."""
        if (site := origin(url)) not in self._origins:
            self._origins[site] = _Origin(url, url)
        elif not is_document(url):  # a file costs its server more to send
            self._origins[site].latest_page = url

    def set_page_cap(self, cap: int) -> None:
        self._page_cap = cap
        for item in self._capped.drain():
            self._push(item)

    def take_capped(self) -> Iterator[int]:
        """The numbers of the URLs that are past the page cap, when the crawl has ended."""
        return (item.number for item in self._capped.drain())

    def take(self, now: float) -> list[Task]:
        """The tasks to start now."""
        if not (self._holding or self._accepted):
            return [task for host in list(self._queues) for task in self._take_from(host, now)]
        holding = list(self._holding.values())
        parked = {host_key(each.first_page) for each in holding if each.next_check is not None}
        tasks = []
        for host in self._queues.keys() - parked:
            tasks += self._take_from(host, now)
        for each in holding:
            if each.next_check is None and not self._running_on[host_key(each.first_page)]:
                self._accept(each)  # a lone 500, and nothing follows that could tell more
            elif each.next_check is not None and each.next_check <= now:
                each.next_check = math.inf
                # The two take turns, in case one of them has broken on its own.
                url = each.first_page if each.failed_checks % 2 else each.latest_page
                tasks.append(Task(Action.CHECK, QueuedUrl(False, 0, -1, url), now))
        accepted, self._accepted = self._accepted, []
        return tasks + [Task(Action.ACCEPT, item, now) for item in accepted]

    def next_check(self) -> float:
        """When `take` has more, even if no task has ended by then."""
        if not self._holding:
            return math.inf
        times = (each.next_check for each in self._holding.values())
        return min((time for time in times if time is not None), default=math.inf)

    def finish(self, task: Task, was_page: bool, was_answered: bool) -> None:
        """The URL has its outcome. `was_answered` says that its server gave a lasting answer."""
        url = task.item.url
        self._open -= 1
        self.pages += was_page
        if task.action is not Action.ACCEPT:
            self._running_on[host_key(url)] -= 1
        if was_answered and was_page:
            self.note_page(url)
        health = self._origins.get(origin(url)) if was_answered and self._has_held else None
        if health and health.next_check is None and task.started >= health.failed_at:
            self._accept(health)

    def hold(self, task: Task, status: int, now: float) -> None:
        """The visit failed in a way that may pass. `status` is 0 if there was no answer."""
        item, site = task.item._replace(has_failed=True), origin(task.item.url)
        self._running_on[host_key(item.url)] -= 1
        health = self._origins.get(site)
        if health is None or health.is_given_up:  # one that never served a page is not waited for
            self.unfetched += health is not None
            self._accepted.append(item)
        elif task.started < health.recovered_at:
            self._put_back(item)
        else:
            health.held.append(item)
            self._has_held = True
            health.failed_at, self._holding[site] = now, health
            is_lone_error = status == 500 and len(health.held) == 1
            if health.next_check is None and not is_lone_error:
                health.next_check = now

    def host_is_up(self, check: Task, now: float) -> bool:
        """Returns whether that ends an outage."""
        health = self._origins[origin(check.item.url)]
        held, was_down = self._release(health), health.is_down
        if was_down:
            health.is_down, health.recovered_at = False, now
        for item in held:
            if was_down:
                self._put_back(item)
            elif len(held) > 1 and not item.is_last_try:  # an outage may have just ended
                self._put_back(item._replace(is_last_try=True))
            else:
                self._accepted.append(item)
        return was_down

    def host_is_down(self, check: Task, retry_after: float, now: float) -> bool:
        """Park the host. Returns False instead if it is given up, and its URLs are to fail."""
        health = self._origins[origin(check.item.url)]
        health.deadline = min(health.deadline, now + self._outage_wait)
        if now + retry_after >= health.deadline:
            health.is_given_up = True
            self.unfetched += len(health.held)
            self._accept(health)
            return False
        interval = min(FIRST_CHECK_INTERVAL * 2 ** min(health.failed_checks, 9), MAX_CHECK_INTERVAL)
        health.next_check = min(now + max(interval, retry_after), health.deadline)
        health.is_down = True
        health.failed_checks += 1
        return True

    def _take_from(self, host: str, now: float) -> list[Task]:
        queue, cap, tasks = self._queues[host], self._page_cap, []
        while queue and self._running_on[host] < self._visits_per_host:
            is_full = cap is not None and self.pages >= cap
            if cap is not None and not is_full and self.pages + self._open >= cap:
                break  # the visits under way may yet fill the cap
            item = queue.pop()
            self._queued -= 1
            if is_full and item.is_fetched:
                self._capped.push(item)
            else:
                self._running_on[host] += 1
                self._open += 1
                tasks.append(Task(Action.RETRY if item.has_failed else Action.VISIT, item, now))
        if not queue:
            del self._queues[host]
        return tasks

    def _push(self, item: QueuedUrl) -> None:
        self._queues[host_key(item.url)].push(item)
        self._queued += 1

    def _put_back(self, item: QueuedUrl) -> None:
        self._open -= 1
        self._push(item)

    def _release(self, health: _Origin) -> list[QueuedUrl]:
        held, health.held, health.next_check = health.held, [], None
        self._holding.pop(origin(health.first_page), None)
        return held

    def _accept(self, health: _Origin) -> None:
        """Make the held failures final. That is progress, so a later outage gets the full wait."""
        self._accepted += self._release(health)
        health.failed_checks, health.deadline = 0, math.inf
