"""Refreshed records, as the previous versions of their URLs in the next crawl."""

from pathlib import Path

from msgspec.structs import replace

from rankworker.crawling.journal import JournalRecord
from rankworker.edits.log import log_of
from rankworker.edits.pages import Pages
from webcore.records import Outcome
from webcore.tables import UrlTable


class RefreshedRecords:
    """The edits that a finished crawl does not supersede."""

    def __init__(self, folder: Path, table: UrlTable) -> None:
        self._edits = log_of(folder).pending(table.last_live_crawl)
        self._pages = Pages(table, {url: each.edit for url, each in self._edits.items()})

    def find(self, url: str) -> JournalRecord | None:
        """A twin follows its page, or else its old text would come back as a page of its own."""
        if not self._edits:
            return None
        own, known = self._edits.get(url), self._pages.find(url)
        original = (
            self._edits.get(known.target) if known and known.outcome is Outcome.TWIN else None
        )
        if original is None or (own and own.batch >= original.batch):
            return own.page().record if own else None
        if not own and self._pages.has_crawled(original.edit):
            return None
        record = original.page().record
        visit = replace(record.visit, url=url, etag="", last_modified="", fingerprint="")
        return None if visit.target == url else record._replace(visit=visit)
