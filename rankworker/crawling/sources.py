"""Where a URL's record comes from: this crawl's journal, the site, or the previous crawl.

Every record that a source returns is in its journal, at its `offset`. The session keeps that
offset, and the URL table and the classification need only `read` and `append` of the journal.
"""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from crawler.visitor import Visitor
from rankworker.crawling.journal import Journal, JournalReader, JournalRecord
from webcore.errors import StorageError
from webcore.files import damaged
from webcore.records import Links, Outcome, Page, Text, Visit
from webcore.tables import CODE, OUTCOMES, UrlTable
from webcore.urls import is_document

_SUCCESSES = (Outcome.PAGE, Outcome.REDIRECT, Outcome.DOCUMENT)
_SITEMAPS_KEY = "sitemaps of "  # with an origin after it, the journal key of its sitemap URLs
_FIXABLE = (0, 401, 403)  # statuses; 0 is a refusal by robots.txt or the address guard


class PreviousCrawl:
    """The shard's last finished crawl, as far as it exists and can be read."""

    def __init__(self, folder: Path) -> None:
        self.damage: StorageError | None = None
        self._journal: JournalReader | None = None
        self.table: UrlTable | None = None
        if not (folder / UrlTable.FILE).exists():
            return
        try:
            self.table = UrlTable.open(folder)
            self._journal = JournalReader(folder / self.table.journal[0])
            if not self._journal.scan():
                self.damage = damaged(self._journal.path, "wrong checksum")
        except StorageError as error:
            self.damage = error

    def find(self, url: str) -> JournalRecord | None:
        return self._journal.find(url) if self._journal else None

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
        if self._journal:
            self._journal.close()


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
        comparable = old and old.visit.fingerprint == self._visitor.fingerprint
        visit, page = await self._visitor.visit(url, old.visit if old and comparable else None)
        if visit.outcome not in _SUCCESSES:
            self._just_failed[url] = visit.status
        if old and visit.status == 304 and visit.outcome is old.visit.outcome:
            return self._append(old._replace(visit=visit))
        if (
            visit.file_type
            and old
            and old.visit.outcome is Outcome.DOCUMENT
            and not old.visit.status
        ):
            old = None  # it was never fetched, so it has no good version
        has_failed = visit.outcome is Outcome.FAILED
        if has_failed and self.keeps_last_good and old and old.visit.outcome in _SUCCESSES:
            kept = replace(old.visit, kept=True, reason=visit.reason)
            return self._append(old._replace(visit=kept))
        return self._append(JournalRecord.of(visit, page))

    def failure_status(self, url: str) -> int:
        return self._just_failed.get(url, 0)

    def forget_failure(self, url: str) -> None:
        """Make `record` fetch the URL again."""
        self._just_failed.pop(url, None)

    async def sitemaps(self, origin: str, again: bool = False) -> JournalRecord:
        """A record whose links are the sitemaps' URLs, and whose reason lists their problems."""
        key = _SITEMAPS_KEY + origin
        if not again and (known := self.journal.find(key)):
            return known
        urls, problems = await self._visitor.sitemap_urls(origin)
        if problems and self.keeps_last_good and (old := self._previous.find(key)):
            urls = list(dict.fromkeys(urls + (old.outline()[1] or Links()).urls))
        visit = Visit(key, Outcome.DOCUMENT, "\n".join(problems))
        return self._append(JournalRecord.of(visit, Page(Links(urls), Text())))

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

    def __init__(self, journal: Journal, previous: PreviousCrawl) -> None:
        if previous.damage:
            raise previous.damage
        self.journal = journal
        self._previous = previous

    async def record(self, url: str, is_root: bool = False) -> JournalRecord:
        if skipped := self._previous.skipped.get(url):
            return self._copy(skipped)
        if is_document(url):
            return self._copy(Visit(url, Outcome.DOCUMENT))
        return self._copy(Visit(url, Outcome.UNVISITED, "its domain was not crawled this time"))

    async def sitemaps(self, origin: str) -> JournalRecord:
        return self._copy(Visit(_SITEMAPS_KEY + origin, Outcome.UNVISITED))

    def _copy(self, fallback: Visit) -> JournalRecord:
        if known := self.journal.find(fallback.url):
            return known
        record = self._previous.find(fallback.url) or JournalRecord(fallback)
        return record._replace(offset=self.journal.append(record))
