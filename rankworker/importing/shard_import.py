"""One shard's import of a graph file or of archives, which ends in the URL table of a crawl."""

import heapq
from abc import ABC, abstractmethod
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import filterfalse, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from importers.archives.outcomes import as_node, outcome_of
from rankworker.crawling.compaction import save_crawl
from rankworker.crawling.journal import Journal, JournalRecord
from rankworker.crawling.url_table import merge_duplicates, new_table, set_visit
from webcore.arrays import Ints, Strings, starts_of
from webcore.messages.importing import (
    MAX_DOMAINS,
    UNLINKED,
    Capture,
    Host,
    LinkBatch,
    Mentions,
    Numbering,
    OutcomeCount,
    domain_name,
    root_of,
    shard_of,
)
from webcore.records import MAX_REDIRECTS, Outcome, Visit
from webcore.tables import CODE, ELSEWHERE, NONE, OUTCOMES, UrlTable

MENTIONS_AT_ONCE = 200_000


class ShardImport(ABC):
    """Call `add` for each batch, and then `exchange`, `survey` and `finish`, in that order."""

    def __init__(self, folder: Path, shard: int, shards: int) -> None:
        self._journal = Journal(folder / "journal")
        self._shard, self._shards = shard, shards
        self._names = Numbering()
        self._outbox: dict[str, int] = {}  # hops, by name
        self._numbered = False
        self._hosts: Counter[str] = Counter()  # those that have pages

    def close(self) -> None:
        self._journal.close()

    def exchange(self, mentions: Mentions) -> Mentions:
        """Take in the names that other shards linked to, and return those for other shards."""
        if not self._numbered:
            self._numbered = True
            self._number_names()
        self._receive(mentions)
        names = list(islice(self._outbox, MENTIONS_AT_ONCE))
        hops = np.array([self._outbox.pop(name) for name in names], np.uint8)
        return Mentions(names, self._owners(names), hops)

    def survey(self) -> list[Host]:
        """The hosts with most pages: MAX_DOMAINS and one more, to show whether there are more."""
        roots: dict[str, str] = {}
        for name in self._pages():
            host = domain_name(name)
            self._hosts[host] += 1
            roots[host] = min(roots.get(host, name), name)
        largest = heapq.nsmallest(MAX_DOMAINS + 1, roots, key=lambda h: (-self._hosts[h], h))
        return [Host(host, root_of(roots[host]), self._hosts[host]) for host in largest]

    def finish(self, domains: Sequence[str]) -> list[OutcomeCount]:
        names = sorted(self._names)
        row_of = np.empty(len(names), np.int32)
        row_of[self._names.numbers(names)] = np.arange(len(names))
        table = self._plain_table(names, row_of, domains)
        self._complete(table, names, row_of)
        save_crawl(table, self._journal)
        return _counts(table)

    @abstractmethod
    def _number_names(self) -> None:
        """Number every name in the batches, and put those of other shards in the outbox."""

    @abstractmethod
    def _receive(self, mentions: Mentions) -> None: ...

    @abstractmethod
    def _pages(self) -> Iterable[str]: ...

    @abstractmethod
    def _take_links(self) -> tuple[Ints, Ints, Ints]:
        """The links' sources, targets and anchor texts, as numbers."""

    def _complete(self, table: UrlTable, names: list[str], row_of: Ints) -> None:  # noqa: B027
        """Fill in what the input says of each row. Until then, each is a page without text."""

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
        return new_table(
            Strings.of(names),
            self._journal,
            owner=owners,
            domain=np.fromiter((positions.get(domain_name(n), NONE) for n in names), np.int32),
            outcome=np.where(owners == self._shard, CODE[Outcome.PAGE], ELSEWHERE).astype(np.uint8),
            reason=blank,
            depth=np.full(size, NONE, np.int32),
            title=blank,
            link_starts=starts_of(np.bincount(sources, minlength=size)),
            link_targets=row_of[targets[order]],
            link_anchors=anchors[order],
            anchors=Strings.of([""]),
        )


def _counts(table: UrlTable) -> list[OutcomeCount]:
    own = (table.outcome != ELSEWHERE) & (table.domain != NONE)
    keys, counts = np.unique(table.domain[own] << 8 | table.outcome[own], return_counts=True)
    return [
        OutcomeCount(key >> 8, OUTCOMES[key & 0xFF].value, count)
        for key, count in zip(keys.tolist(), counts.tolist(), strict=True)
    ]


class GraphImport(ShardImport):
    """Imports a graph file. Every name is a page, spelled as the file has it."""

    def __init__(self, folder: Path, shard: int, shards: int) -> None:
        super().__init__(folder, shard, shards)
        self._links: list[Ints] = [np.empty((2, 0), np.int32)]

    def add(self, batch: LinkBatch) -> None:
        numbers = self._names.numbers(batch.names)
        self._links.append(numbers[np.stack([batch.sources, batch.targets])])

    def _number_names(self) -> None:
        self._outbox = dict.fromkeys(filterfalse(self._owns, self._names), 0)

    def _receive(self, mentions: Mentions) -> None:
        self._names.numbers(mentions.names)

    def _pages(self) -> Iterable[str]:
        return filter(self._owns, self._names)

    def _take_links(self) -> tuple[Ints, Ints, Ints]:
        sources, targets = np.concatenate(self._links, axis=1)
        self._links.clear()
        return sources, targets, np.zeros(len(sources), np.int32)


class _BestCapture(NamedTuple):
    precedence: str
    visit: Visit
    offset: int


class ArchiveImport(ShardImport):
    """Imports archives: keeps the best capture of each URL, and gives every URL an outcome."""

    def __init__(self, folder: Path, shard: int, shards: int, keep_uncaptured: bool) -> None:
        super().__init__(folder, shard, shards)
        self._keeps_uncaptured = keep_uncaptured
        self._best: dict[str, _BestCapture] = {}
        self._titles: dict[str, str] = {}
        self._hops: dict[str, int] = {}
        self._anchors = Numbering()
        self._links = array("i"), array("i"), array("i")

    def add(self, captures: Iterable[Capture]) -> None:
        for capture in captures:
            visit = capture.visit
            best = self._best.get(visit.url)
            if best is None or capture.precedence > best.precedence:
                page = capture.page
                offset = self._journal.append(JournalRecord.of(visit, page)) if page else NONE
                self._best[visit.url] = _BestCapture(capture.precedence, visit, offset)

    def _number_names(self) -> None:
        sources, targets, anchors = self._links
        for url, (_, visit, offset) in self._best.items():
            self._propagate([url, visit.target] if visit.target else [url], UNLINKED)
            if offset == NONE:
                continue
            self._titles[url], links = self._journal.read(offset).outline()
            assert links is not None
            self._propagate(links.urls, 0)
            self._propagate(links.unfollowed, UNLINKED)
            sources.extend([self._names[url]] * len(links.urls))
            targets.extend(map(self._names.__getitem__, links.urls))
            anchors.extend(map(self._anchors.__getitem__, links.anchors))

    def _receive(self, mentions: Mentions) -> None:
        for url, hops in zip(mentions.names, mentions.hops.tolist(), strict=True):
            self._propagate([url], hops)

    def _propagate(self, urls: Iterable[str], hops: int) -> None:
        """Propagate redirect counts. They only decrease, so the order of arrival is irrelevant."""
        for url in urls:
            if hops >= self._hops.get(url, UNLINKED + 1):
                continue
            self._hops[url] = hops
            self._names[url]
            if not self._owns(url):
                self._outbox[url] = hops
            elif hops < MAX_REDIRECTS and (best := self._best.get(url)) and best.visit.target:
                self._propagate([best.visit.target], hops + 1)

    def _pages(self) -> Iterable[str]:
        yield from self._titles
        if self._keeps_uncaptured:
            yield from (url for url in self._hops if self._owns(url) and self._is_kept(url))

    def _is_kept(self, url: str) -> bool:
        """Whether it is a link's target, and neither a captured page nor a redirect."""
        best = self._best.get(url)
        is_captured = url in self._titles or bool(best and best.visit.target)
        return self._hops[url] != UNLINKED and not is_captured

    def _take_links(self) -> tuple[Ints, Ints, Ints]:
        sources, targets, anchors = (np.frombuffer(each, np.int32) for each in self._links)
        return sources, targets, anchors

    def _complete(self, table: UrlTable, names: list[str], row_of: Ints) -> None:
        reasons = [""] * len(names)
        for row in np.flatnonzero(table.outcome != ELSEWHERE).tolist():
            url = names[row]
            best = self._best.get(url)
            in_scope, linked = table.domain[row] != NONE, self._hops[url] != UNLINKED
            visit = best.visit if best else None
            kept = as_node(url, visit) if linked and self._keeps_uncaptured else None
            outcome, reasons[row] = kept or outcome_of(url, visit, in_scope, linked)
            table.outcome[row] = CODE[outcome]
            if outcome is Outcome.OUT_OF_SCOPE:
                table.owner[row] = NONE
            if best:
                target = row_of[self._names[best.visit.target]] if best.visit.target else NONE
                set_visit(table, row, best.visit, best.offset, target)
        table.reason = Strings.of(reasons)
        table.title = Strings.of(self._titles.get(url, "") for url in names)
        table.anchors = Strings.of(self._anchors)
        merge_duplicates(table)
