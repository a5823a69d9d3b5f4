"""Shards that share a host take turns at it, so its limits hold for all together. No I/O."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from webcore.records import HostLease


@dataclass
class _Turns:
    baton: HostLease
    holder: int | None = None
    recalled: bool = False
    waiting: deque[int] = field(default_factory=deque)


class HostLeases:
    def __init__(
        self, grant: Callable[[int, HostLease], None], recall: Callable[[int, str], None]
    ) -> None:
        self._grant, self._recall = grant, recall
        self._hosts: dict[str, _Turns] = {}

    def want(self, shard: int, host: str) -> None:
        turns = self._hosts.setdefault(host, _Turns(HostLease(host)))
        turns.waiting.append(shard)
        self._advance(turns)

    def take_back(self, baton: HostLease) -> None:
        turns = self._hosts[baton.host]
        turns.baton, turns.holder, turns.recalled = baton, None, False
        self._advance(turns)

    def _advance(self, turns: _Turns) -> None:
        if turns.holder is None and turns.waiting:
            turns.holder = turns.waiting.popleft()
            self._grant(turns.holder, turns.baton)
        if turns.holder is not None and turns.waiting and not turns.recalled:
            turns.recalled = True
            self._recall(turns.holder, turns.baton.host)
