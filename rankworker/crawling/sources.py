"""Where a URL's record comes from: this crawl's journal, the site, or the previous crawl.

Every record that a source returns is in its journal, at its `offset`. The session keeps that
offset, and the URL table and the classification need only `read` and `append` of the journal.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from crawler.recency import Listing
from crawler.visitor import Visitor, is_unchanged
from rankworker.crawling.journal import FinishedJournal, Journal, JournalRecord
from rankworker.crawling.listings import FEED_KEY, SITEMAPS_KEY, listing_record
from rankworker.edits.previous import RefreshedRecords
from rankworker.layout import journal_path
from webcore.errors import StorageError
from webcore.files import naming_failures
from webcore.records import Outcome, Visit
from webcore.tables import CODE, OUTCOMES, UrlTable
from webcore.urls import is_document

_SUCCESSES = (Outcome.PAGE, Outcome.REDIRECT, Outcome.DOCUMENT)
_FIXABLE = (0, 401, 403)  # statuses; 0 is a refusal by robots.txt or the address guard


class PreviousCrawl:
    """The shard's last finished crawl, as far as it exists and can be read.

    A record that a refresh has fetched since then is preferred.
    """

    def __init__(self, folder: Path) -> None:
        self.journal: FinishedJournal | None = None
        self.table: UrlTable | None = None
        self.refreshed: RefreshedRecords | None = None
        self._damage: StorageError | None = None
        if not (folder / UrlTable.FILE).exists():
            return
        try:
            self.table = UrlTable.open(folder)
            self.journal = FinishedJournal(folder, self.table.journal)
            self.refreshed = RefreshedRecords(folder, self.table)
        except StorageError as error:
            self._damage = error

    @property
    def damage(self) -> StorageError | None:
        """The first fault that was met. Each record is checked when it is read."""
        return self._damage or (self.journal.damage if self.journal else None)

    def problems(self) -> list[str]:
        """For the report of the crawl that followed. It made up for the damage, so no advice."""
        fault = str(self.damage).rsplit("; ", 1)[0]
        return [f"{fault}; what it held was fetched again"] if self.damage else []

    def find(self, url: str) -> JournalRecord | None:
        try:
            if self.refreshed and (record := self.refreshed.find(url)):
                return record
        except StorageError as error:
            self._damage = self._damage or error
        return self.journal.find(url) if self.journal else None

    def open_next(self, folder: Path, restart: bool, compact: bool) -> Journal:
        """The journal of the crawl that follows this one."""
        path, unnumbered = journal_path(folder), folder / "journal"
        if unnumbered.exists() and not path.exists():  # the crawl was begun in format 1
            with naming_failures("rename", unnumbered):
                unnumbered.rename(path)
        journal = Journal(path, restart, self.journal, compact)
        journal.fetched_by = int(folder.name)
        return journal

    @cached_property
    def skipped(self) -> dict[str, Visit]:
        """The URLs that were not fetched because of a trap or the page cap."""
        if (table := self.table) is None:
            return {}
        rows = np.flatnonzero(np.isin(table.outcome, [CODE[Outcome.TRAP], CODE[Outcome.CAPPED]]))
        visits = (
            Visit(table.url[r], OUTCOMES[table.outcome[r]], table.reason[r]) for r in rows.tolist()
        )
        return {visit.url: visit for visit in visits}

    def close(self) -> None:
        if self.journal:
            self.journal.close()


async def fetch_record(
    visitor: Visitor, url: str, old: JournalRecord | None, keeps_last_good: bool
) -> tuple[JournalRecord, Visit]:
    """A URL's new record, and the visit as it went: they differ if `old` replaces a failure."""
    comparable = old.visit if old and old.visit.fingerprint == visitor.fingerprint else None
    visit, page = await visitor.visit(url, comparable)
    if old is None:
        return JournalRecord.of(visit, page), visit
    if page is None and is_unchanged(visit, old.visit):
        return JournalRecord(visit, old.packed_outline, old.packed_text), visit
    # A document that was never fetched has no good version.
    is_unread = visit.file_type and old.visit.outcome is Outcome.DOCUMENT and not old.visit.status
    has_good_version = old.visit.outcome in _SUCCESSES and not is_unread
    if visit.outcome is Outcome.FAILED and keeps_last_good and has_good_version:
        kept = replace(old.visit, kept=True, reason=visit.reason)
        return JournalRecord(kept, old.packed_outline, old.packed_text), visit
    return JournalRecord.of(visit, page), visit


class LiveSource:
    """Fetches whatever the journal lacks, with conditional requests against the previous crawl."""

    def __init__(self, journal: Journal, previous: PreviousCrawl, visitor: Visitor) -> None:
        self.journal = journal
        self.keeps_last_good = True
        self._previous = previous
        self._visitor = visitor
        self._just_failed: dict[str, int] = {}  # URLs, with the status of the failure

    async def record(self, url: str, is_root: bool = False) -> JournalRecord:
        """A resumed crawl retries the failures that may have been fixed in the meantime."""
        known = self.journal.find(url)
        if known and self._needs_no_refetch(known.visit, is_root):
            return known
        old = self._previous.find(url)
        record, visit = await fetch_record(self._visitor, url, old, self.keeps_last_good)
        if visit.outcome not in _SUCCESSES:
            self._just_failed[url] = visit.status
        return self.journal.store(record, old)

    def failure_status(self, url: str) -> int:
        return self._just_failed.get(url, 0)

    def forget_failure(self, url: str) -> None:
        """Make `record` fetch the URL again."""
        self._just_failed.pop(url, None)

    async def sitemaps(self, origin: str, again: bool = False) -> JournalRecord:
        """The record of an origin's listing; see listings.py."""
        known = None if again else self.journal.find(SITEMAPS_KEY + origin)
        return known or await self._list(SITEMAPS_KEY + origin, self._visitor.sitemaps(origin))

    async def feed(self, url: str, in_scope: Callable[[str], bool]) -> JournalRecord:
        known = self.journal.find(FEED_KEY + url)
        return known or await self._list(FEED_KEY + url, self._visitor.feed(url, in_scope))

    async def _list(self, key: str, reading: Awaitable[Listing]) -> JournalRecord:
        listing, old = await reading, self._previous.find(key)
        record = await asyncio.to_thread(listing_record, key, listing, old, self.keeps_last_good)
        return self.journal.store(record, old)

    async def follow_cookie_loop(
        self, url: str, allowed: Callable[[str], bool]
    ) -> JournalRecord | None:
        arrival = await self._visitor.follow_cookie_loop(url, allowed)
        return self._append(JournalRecord.of(*arrival)) if arrival else None

    def _needs_no_refetch(self, visit: Visit, is_root: bool) -> bool:
        is_final = visit.outcome in _SUCCESSES or (
            visit.outcome is not Outcome.FAILED and visit.status not in _FIXABLE and not is_root
        )
        if visit.kept or not is_final:
            return visit.url in self._just_failed and (self.keeps_last_good or not visit.kept)
        return visit.fingerprint == self._visitor.fingerprint

    def _append(self, record: JournalRecord) -> JournalRecord:
        return record._replace(offset=self.journal.append(record))


class ReplaySource:
    """Answers from the previous crawl, for a domain that is down or was left out."""

    def __init__(self, live: Journal, previous: PreviousCrawl) -> None:
        if previous.damage:
            raise previous.damage
        path = journal_path(live.path.parent, "replay")
        self.journal = Journal(path, restart=True, previous=live.previous, compact=live.compact)
        self.journal.fetched_by = previous.table.last_live_crawl if previous.table else 0
        self._previous = previous

    async def record(self, url: str, is_root: bool = False) -> JournalRecord:
        if skipped := self._previous.skipped.get(url):
            return self._copy(skipped)
        if is_document(url):
            return self._copy(Visit(url, Outcome.DOCUMENT))
        return self._copy(Visit(url, Outcome.UNVISITED, "its domain was not crawled this time"))

    async def sitemaps(self, origin: str) -> JournalRecord:
        return self._copy(Visit(SITEMAPS_KEY + origin, Outcome.UNVISITED))

    async def feed(self, url: str, in_scope: Callable[[str], bool]) -> JournalRecord:
        return self._copy(Visit(FEED_KEY + url, Outcome.UNVISITED))

    def _copy(self, fallback: Visit) -> JournalRecord:
        if known := self.journal.find(fallback.url):
            return known
        old = self._previous.find(fallback.url)
        if self._previous.damage:
            raise self._previous.damage
        return self.journal.store(old or JournalRecord(fallback), old)
