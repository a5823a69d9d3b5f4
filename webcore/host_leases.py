"""Host leases: shards that share a host take turns, so its limits hold for all together. No I/O."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from webcore.records import HostLease


@dataclass
class _LeaseQueue:
    lease: HostLease
    holder: int | None = None
    recalled: bool = False
    waiting: deque[int] = field(default_factory=deque)


class HostLeases:
    """Grants each host to one shard at a time, in order, and recalls it when another waits."""

    def __init__(
        self, grant: Callable[[int, HostLease], None], recall: Callable[[int, str], None]
    ) -> None:
        self._grant, self._recall = grant, recall
        self._hosts: dict[str, _LeaseQueue] = {}

    def request(self, shard: int, host: str) -> None:
        queue = self._hosts.setdefault(host, _LeaseQueue(HostLease(host)))
        queue.waiting.append(shard)
        self._advance(queue)

    def release(self, lease: HostLease) -> None:
        queue = self._hosts[lease.host]
        queue.lease, queue.holder, queue.recalled = lease, None, False
        self._advance(queue)

    def _advance(self, queue: _LeaseQueue) -> None:
        if queue.holder is None and queue.waiting:
            queue.holder = queue.waiting.popleft()
            self._grant(queue.holder, queue.lease)
        if queue.holder is not None and queue.waiting and not queue.recalled:
            queue.recalled = True
            self._recall(queue.holder, queue.lease.host)
