"""What the intakes of graphs and of archives share: names, their owners, and the table."""

import heapq
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from rankworker.crawling.journal import Journal
from webcore.arrays import Ints, Strings, starts_of
from webcore.messages.importing import (
    MAX_DOMAINS,
    Host,
    Mentions,
    Numbering,
    OutcomeCount,
    domain_name,
    root_of,
    shard_of,
)
from webcore.records import Outcome
from webcore.tables import CODE, ELSEWHERE, NONE, OUTCOMES, UrlTable

MENTIONS_AT_ONCE = 200_000


class Intake(ABC):
    """After the last batch come `exchange`, `survey` and `seal`, in that order."""

    def __init__(self, folder: Path, shard: int, shards: int) -> None:
        self._journal = Journal(folder / "journal")
        self._shard, self._shards = shard, shards
        self._names = Numbering()
        self._outbox: dict[str, int] = {}  # hops, by name
        self._gathered = False
        self._hosts: Counter[str] = Counter()  # those that have pages

    def close(self) -> None:
        self._journal.close()

    def exchange(self, mentions: Mentions) -> Mentions:
        if not self._gathered:
            self._gathered = True
            self._gather()
        self._hear(mentions)
        names = list(islice(self._outbox, MENTIONS_AT_ONCE))
        hops = np.array([self._outbox.pop(name) for name in names], np.uint8)
        return Mentions(names, self._owners(names), hops)

    def survey(self) -> list[Host]:
        """One more than can be named, so that the coordinator sees whether there are more."""
        roots: dict[str, str] = {}
        for name in self._pages():
            host = domain_name(name)
            self._hosts[host] += 1
            roots[host] = min(roots.get(host, name), name)
        largest = heapq.nsmallest(MAX_DOMAINS + 1, roots, key=lambda h: (-self._hosts[h], h))
        return [Host(host, root_of(roots[host]), self._hosts[host]) for host in largest]

    def seal(self, domains: Sequence[str]) -> list[OutcomeCount]:
        names = sorted(self._names)
        row_of = np.empty(len(names), np.int32)
        row_of[self._names.numbers(names)] = np.arange(len(names))
        table = self._plain_table(names, row_of, domains)
        self._complete(table, names, row_of)
        self._journal.sync()
        table.save(self._journal.path.parent)
        return _counts(table)

    @abstractmethod
    def _gather(self) -> None:
        """Name everything that the batches hold, and put other shards' names in the outbox."""

    @abstractmethod
    def _hear(self, mentions: Mentions) -> None: ...

    @abstractmethod
    def _pages(self) -> Iterable[str]: ...

    @abstractmethod
    def _take_links(self) -> tuple[Ints, Ints, Ints]:
        """Sources and targets as numbers of names, and the numbers of their anchors."""

    @abstractmethod
    def _complete(self, table: UrlTable, names: list[str], row_of: Ints) -> None:
        """Enter whatever makes a row more than a page without text."""

    def _owns(self, name: str) -> bool:
        return shard_of(name, self._shards) == self._shard

    def _owners(self, names: list[str]) -> Ints:
        return np.fromiter((shard_of(n, self._shards) for n in names), np.int32, len(names))

    def _plain_table(self, names: list[str], row_of: Ints, domains: Sequence[str]) -> UrlTable:
        size, owners = len(names), self._owners(names)
        positions = dict.fromkeys(self._hosts, len(domains) - 1)
        positions.update((name, position) for position, name in enumerate(domains))
        sources, targets, anchors = self._take_links()
        sources = row_of[sources]
        order = np.argsort(sources, kind="stable")
        blank = Strings(np.empty(0, np.uint8), np.zeros(size + 1, np.int64))
        return UrlTable(
            url=Strings.of(names),
            owner=owners,
            domain=np.fromiter((positions.get(domain_name(n), NONE) for n in names), np.int32),
            outcome=np.where(owners == self._shard, CODE[Outcome.PAGE], ELSEWHERE).astype(np.uint8),
            reason=blank,
            status=np.zeros(size, np.uint16),
            depth=np.full(size, NONE, np.int32),
            target=np.full(size, NONE, np.int32),
            digest=np.zeros(size, np.uint64),
            flags=np.zeros(size, np.uint8),
            title=blank,
            record=np.full(size, NONE, np.int64),
            link_starts=starts_of(np.bincount(sources, minlength=size)),
            link_targets=row_of[targets[order]],
            link_anchors=anchors[order],
            anchors=Strings.of([""]),
            journal=Strings.of([self._journal.path.name]),
        )


def _counts(table: UrlTable) -> list[OutcomeCount]:
    own = (table.outcome != ELSEWHERE) & (table.domain != NONE)
    keys, counts = np.unique(table.domain[own] << 8 | table.outcome[own], return_counts=True)
    return [
        OutcomeCount(key >> 8, OUTCOMES[key & 0xFF].value, count)
        for key, count in zip(keys.tolist(), counts.tolist(), strict=True)
    ]
