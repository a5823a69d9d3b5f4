"""The provisional index: a shard's pages, searchable while the first crawl is still fetching.

It is an index with no ranked page, filled by updates. It may lag behind a fast crawl, or lack
pages, since the ranking starts from the journal and replaces it.
"""

import asyncio
import logging
import shutil
import time
from array import array
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rankworker.crawling.journal import JournalReader, JournalRecord
from rankworker.index.build import write_empty_index
from rankworker.index.updates import StopWords, StoredUpdates, Update, apply_updates, merge_updates
from rankworker.layout import STATISTICS
from webcore.documents import with_names
from webcore.errors import StorageError
from webcore.files import make_folder
from webcore.plan import Router
from webcore.records import Hint, Outcome, Text, Visit
from webcore.urls import document_key, twin_key

MAX_PAGES = 100_000  # of one shard
ROOT_SCORE = 0.001  # it halves with each click
# Shares of a core. A polite crawl leaves the CPU idle, so each worker has one. A faster crawl
# needs the CPU, so up to `_SHARERS` workers divide one.
_POLITE_SHARE, _FAST_SHARE, _SHARERS = 0.25, 0.1, 8
_POLITE_PAGES_PER_SECOND = 10
_LEAST_PAUSE_SECONDS = 1.0
_BATCH_PAGES, _BATCH_BYTES = 100, 1 << 20  # of compressed text

_log = logging.getLogger("quadrank.worker")


class ProvisionalIndex:
    """Creating it blocks, and takes up what an interrupted crawl has left in `folder`."""

    def __init__(self, folder: Path, stop_words: StopWords, router: Router, shard: int) -> None:
        self._folder, self._domain = folder, router.domain_of[shard]
        self._deduplicate = router.plan.domains[self._domain].deduplicate
        self._fast_share = _FAST_SHARE / min(len(router.shard_names), _SHARERS)
        self._began = time.monotonic()
        self._offsets, self._depths, self._taken = array("q"), array("i"), 0
        self._identities: set[int] = set()  # of the pages that it has
        self._added = asyncio.Event()
        self._resumed = _open_or_create(folder, stop_words)

    def add(self, record: JournalRecord, depth: int) -> None:
        if not _is_searchable(record.visit):
            return
        if hash(record.visit.url) in self._resumed:
            self._identities.update(self._identities_of(record))
        elif len(self._offsets) + len(self._resumed) < MAX_PAGES:
            self._offsets.append(record.offset)
            self._depths.append(depth)
            self._added.set()

    async def fill(self, journal: JournalReader, turn: asyncio.Lock) -> None:
        """Index the added pages until cancelled. The shards of a worker take turns."""
        try:
            while await self._added.wait():
                async with turn:
                    seconds = await self._write_in_thread(list(self._take_batch(journal)))
                    await asyncio.sleep(seconds / self._share() - seconds)
                if self._taken == len(self._offsets):
                    self._added.clear()
                await asyncio.sleep(_LEAST_PAUSE_SECONDS)
        except Exception as error:  # the crawl does not depend on it
            _log.warning("provisional results have stopped", extra={"fields": {"cause": error}})

    def _share(self) -> float:
        is_polite = len(self._offsets) <= _POLITE_PAGES_PER_SECOND * (
            time.monotonic() - self._began
        )
        return _POLITE_SHARE if is_polite else self._fast_share

    def _take_batch(self, journal: JournalReader) -> Iterator[tuple[JournalRecord, int]]:
        end, size = min(self._taken + _BATCH_PAGES, len(self._offsets)), 0
        while self._taken < end and size < _BATCH_BYTES:
            record, depth = journal.read(self._offsets[self._taken]), self._depths[self._taken]
            self._taken, size = self._taken + 1, size + len(record.packed_text)
            if self._identities.isdisjoint(identities := self._identities_of(record)):
                self._identities.update(identities)
                yield record, depth

    def _identities_of(self, record: JournalRecord) -> list[int]:
        """Pages that share one of these are twins."""
        visit = record.visit
        if not self._deduplicate or not visit.digest:
            return [hash((twin_key(visit.url), visit.digest))]
        # The title guards against sites on which every page names the same canonical URL.
        canonical = (visit.markup.canonical if visit.markup else "") or visit.url
        return [hash(visit.digest), hash((document_key(canonical), record.outline()[0]))]

    async def _write_in_thread(self, batch: list[tuple[JournalRecord, int]]) -> float:
        """A cancellation waits for the thread, since the folder may be deleted next."""
        writing = asyncio.ensure_future(asyncio.to_thread(self._write, batch))
        try:
            return await asyncio.shield(writing)
        finally:
            await asyncio.gather(writing, return_exceptions=True)

    def _write(self, batch: list[tuple[JournalRecord, int]]) -> float:
        """Returns the CPU seconds that it took."""
        began = time.thread_time()
        updates = [
            Update(record.visit.url, self._domain, _text_of(record), ROOT_SCORE * 0.5**depth)
            for record, depth in batch
        ]
        if updates:
            apply_updates(self._folder, updates)
            merge_updates(self._folder)
        return time.thread_time() - began


def _open_or_create(folder: Path, stop_words: StopWords) -> set[int]:
    """The hashes of the URLs that it has."""
    with suppress(StorageError):
        if (folder / STATISTICS).exists():
            return {hash(page.url) for page in StoredUpdates(folder)}
    shutil.rmtree(folder, ignore_errors=True)
    make_folder(folder)
    write_empty_index(folder, stop_words)
    return set()


def _is_searchable(visit: Visit) -> bool:
    """Whether a login page or an archive is content can be told only when the crawl has ended."""
    is_document = visit.outcome is Outcome.DOCUMENT and visit.file_type is not None
    is_doubtful = visit.markup and visit.markup.hints & (Hint.PASSWORD | Hint.ARCHIVE)
    return (visit.outcome is Outcome.PAGE or is_document) and not (visit.noindex or is_doubtful)


def _text_of(record: JournalRecord) -> Text:
    if not (file_type := record.visit.file_type):
        return record.text()
    text = record.text() if record.packed_text else Text(type=file_type)
    return with_names(text, record.visit.url, [])
