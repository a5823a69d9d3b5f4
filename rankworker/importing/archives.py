"""The intake of archives: the captures that count, and an outcome for every URL that they name."""

from array import array
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from importers.archives.verdicts import verdict
from rankworker.crawling.journal import Record
from rankworker.crawling.twins import merge_twins
from rankworker.importing.intake import Intake
from webcore.arrays import Ints, Strings
from webcore.messages.importing import UNLINKED, Capture, Mentions, Numbering
from webcore.records import MAX_REDIRECTS, Outcome, Visit
from webcore.tables import CODE, ELSEWHERE, NONE, Flag, UrlTable


class _Kept(NamedTuple):
    precedence: str
    visit: Visit
    offset: int


class ArchiveIntake(Intake):
    def __init__(self, folder: Path, shard: int, shards: int) -> None:
        super().__init__(folder, shard, shards)
        self._kept: dict[str, _Kept] = {}
        self._titles: dict[str, str] = {}
        self._hops: dict[str, int] = {}
        self._anchors = Numbering()
        self._links = array("i"), array("i"), array("i")

    def add(self, captures: Iterable[Capture]) -> None:
        for capture in captures:
            visit = capture.visit
            rival = self._kept.get(visit.url)
            if rival is None or capture.precedence > rival.precedence:
                page = capture.page
                offset = self._journal.append(Record.of(visit, page)) if page else NONE
                self._kept[visit.url] = _Kept(capture.precedence, visit, offset)

    def _gather(self) -> None:
        sources, targets, anchors = self._links
        for url, (_, visit, offset) in self._kept.items():
            self._reach([url, visit.target] if visit.target else [url], UNLINKED)
            if offset == NONE:
                continue
            self._titles[url], links = self._journal.read(offset).outline()
            assert links is not None
            self._reach(links.urls, 0)
            self._reach(links.unfollowed, UNLINKED)
            sources.extend([self._names[url]] * len(links.urls))
            targets.extend(map(self._names.__getitem__, links.urls))
            anchors.extend(map(self._anchors.__getitem__, links.anchors))

    def _hear(self, mentions: Mentions) -> None:
        for url, hops in zip(mentions.names, mentions.hops.tolist(), strict=True):
            self._reach([url], hops)

    def _reach(self, urls: Iterable[str], hops: int) -> None:
        """Hops only ever fall, and a fall is passed on, so the order of arrival cannot show."""
        for url in urls:
            if hops >= self._hops.get(url, UNLINKED + 1):
                continue
            self._hops[url] = hops
            self._names[url]
            if not self._owns(url):
                self._outbox[url] = hops
            elif hops < MAX_REDIRECTS and (kept := self._kept.get(url)) and kept.visit.target:
                self._reach([kept.visit.target], hops + 1)

    def _pages(self) -> Iterable[str]:
        return self._titles

    def _take_links(self) -> tuple[Ints, Ints, Ints]:
        sources, targets, anchors = (np.frombuffer(each, np.int32) for each in self._links)
        return sources, targets, anchors

    def _complete(self, table: UrlTable, names: list[str], row_of: Ints) -> None:
        reasons = [""] * len(names)
        for row in np.flatnonzero(table.outcome != ELSEWHERE).tolist():
            url = names[row]
            kept = self._kept.get(url)
            in_scope, linked = table.domain[row] != NONE, self._hops[url] != UNLINKED
            outcome, reasons[row] = verdict(url, kept.visit if kept else None, in_scope, linked)
            table.outcome[row] = CODE[outcome]
            if outcome is Outcome.OUT_OF_SCOPE:
                table.owner[row] = NONE
            if kept:
                visit, table.record[row] = kept.visit, kept.offset
                table.status[row] = visit.status
                table.digest[row] = int.from_bytes(visit.digest[:8])
                table.flags[row] = visit.noindex * Flag.NOINDEX.value
                table.target[row] = row_of[self._names[visit.target]] if visit.target else NONE
        table.reason = Strings.of(reasons)
        table.title = Strings.of(self._titles.get(url, "") for url in names)
        table.anchors = Strings.of(self._anchors)
        merge_twins(table)
