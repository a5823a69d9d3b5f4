"""Classifies one refreshed page as a crawl would, against a sample of its site's stored pages."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crawler.classification.errors import may_be_error_page
from crawler.classification.profiles import Identity, Profile, SitePage, Template, Verdict, profile
from crawler.classification.site import classify_site
from rankworker.crawling.journal import JournalReader, JournalRecord
from rankworker.edits.log import Edit, LoggedEdit, Version, log_of
from rankworker.edits.pages import Pages
from webcore.errors import StorageError
from webcore.records import Links, Outcome, Page, Role
from webcore.settings import Domain
from webcore.tables import CODE, NONE, UrlTable

SAMPLED_PAGES = 24  # from which the site's template is learnt
MAX_LINKED_PAGES = 40  # that a listing may quote
MAX_LOOKALIKES = 8

_ROWS_TRIED = 200  # for each sampled page, since most rows may be other sites' URLs


class Judgement(NamedTuple):
    verdict: Verdict | None
    duplicates: list[str]  # the other pages that have its text
    text_key: int  # as other domains compare it; 0 if it has too little text of its own


class StoredSite:
    """A shard's latest finished crawl, with the edits since. It reads single records."""

    def __init__(self, folder: Path, domain: Domain, roots: Sequence[str]) -> None:
        self._domain, self._roots = domain, roots
        self._table = table = UrlTable.open(folder)
        self._journal = JournalReader(folder / table.journal[0])
        self._logged: dict[str, LoggedEdit] = log_of(folder).pending(table.last_live_crawl)
        self._pages = Pages(table, {url: each.edit for url, each in self._logged.items()})
        self._records: dict[str, JournalRecord] = {}
        self._profiles: dict[str, Profile | None] = {}
        self._sample = [*roots, *self._sampled_urls()]

    def close(self) -> None:
        self._journal.close()

    def note(self, edit: Edit, record: JournalRecord) -> None:
        """A page that has just been refreshed."""
        self._pages.edits[edit.url], self._records[edit.url] = edit, record
        self._profiles.pop(edit.url, None)

    def may_be_error_page(self, record: JournalRecord) -> bool:
        page = self._profile_of(record)
        return may_be_error_page(SitePage(page, Template([page, *self._stored(self._sample)])))

    def lookalikes(self, record: JournalRecord) -> list[str]:
        """The pages with the same body, and then those with the same title."""
        table, digest, title = self._table, Version.of(record.visit).digest, record.outline()[0]
        edits = self._pages.edits.values()
        found = [each.url for each in edits if each.version.digest == digest]
        found += self._urls(np.flatnonzero(table.digest == np.uint64(digest)).data)
        if title and record.visit.outcome is Outcome.PAGE:
            found += [each.url for each in edits if each.title == title][-MAX_LOOKALIKES:]
            found += self._urls(_rows_titled(table, title))
        others = (url for url in dict.fromkeys(found) if url != record.visit.url)
        return list(islice(filter(self._pages.is_node, others), MAX_LOOKALIKES))

    def judge(
        self,
        record: JournalRecord,
        probe: JournalRecord | None,
        stored: Sequence[str] = (),
        fetched: Sequence[JournalRecord] = (),
    ) -> Judgement:
        """`stored` and `fetched` are pages that it may be a duplicate of."""
        url = record.visit.url
        known = self._stored([*self._sample, *_linked(record), *stored])
        fresh = (self._profile_of(r) for r in (*fetched, record) if r.visit.outcome is Outcome.PAGE)
        profiles = {each.identity.url: each for each in (*known, *fresh)}
        probes = [self._profile_of(probe)] if probe else []
        found, prints = classify_site(self._domain, 0, list(profiles.values()), probes, {}, {})
        verdicts: Mapping[str, Verdict] = {each.url: each for each in found}
        verdict = verdicts.get(url)
        best = (verdict and verdict.target) or url
        group = [best, *(each.url for each in found if each.target == best)]
        key = next((each.text for each in prints if each.identity.url == best), 0)
        return Judgement(verdict, [each for each in group if each != url], key)

    def _sampled_urls(self) -> Iterator[str]:
        outcomes = self._table.outcome
        for start in np.unique(np.arange(SAMPLED_PAGES) * len(outcomes) // SAMPLED_PAGES).tolist():
            pages = np.flatnonzero(outcomes[start : start + _ROWS_TRIED] == CODE[Outcome.PAGE])
            yield from (self._table.url[start + int(each)] for each in pages[:2])

    def _urls(self, rows: Iterable[int]) -> list[str]:
        return [self._table.url[row] for row in islice(rows, 4 * MAX_LOOKALIKES)]

    def _stored(self, urls: Iterable[str]) -> list[Profile]:
        found = []
        for url in dict.fromkeys(urls):
            if url not in self._profiles:
                record = self._record(url)
                is_page = (
                    record and record.visit.outcome is Outcome.PAGE and record.visit.url == url
                )
                self._profiles[url] = self._profile_of(record) if record and is_page else None
            found.append(self._profiles[url])
        return list(filter(None, found))

    def _record(self, url: str) -> JournalRecord | None:
        """A crawl that finishes meanwhile may take the files away. The sample is then smaller."""
        if not self._pages.is_node(url):
            return None
        if url in self._records:
            return self._records[url]
        with suppress(StorageError):
            if url in self._logged:
                return self._logged[url].page().record
            if (row := self._pages.row(url)) is not None and self._table.record[row] != NONE:
                return self._journal.read(int(self._table.record[row]))
        return None

    def _profile_of(self, record: JournalRecord) -> Profile:
        visit = record.visit
        canonical = visit.markup.canonical if visit.markup else ""
        identity = Identity(visit.url, canonical, 0, visit.url in self._roots, False, visit.noindex)
        return profile(identity, visit, Page(record.outline()[1] or Links(), record.text()))


def _linked(record: JournalRecord) -> list[str]:
    """The first pages that it links to from its content."""
    links, markup = record.outline()[1] or Links(), record.visit.markup
    blocks = zip(record.text().blocks, markup.roles if markup else b"", strict=False)
    content = "\n".join(block for block, role in blocks if role <= Role.LINK)
    pairs = islice(zip(links.urls, links.anchors, strict=False), 25 * MAX_LINKED_PAGES)
    urls = dict.fromkeys(url for url, anchor in pairs if anchor and anchor in content)
    return list(islice(urls, MAX_LINKED_PAGES))


def _rows_titled(table: UrlTable, title: str) -> Iterator[int]:
    """Rows of the title's length are narrowed down byte by byte."""
    wanted, titles = title.encode(errors="replace"), table.title
    rows = np.flatnonzero(np.diff(titles.starts) == len(wanted))
    for place, byte in enumerate(wanted):
        if len(rows) <= MAX_LOOKALIKES:
            break
        rows = rows[titles.data[titles.starts[rows] + place] == byte]
    return (row for row in rows.data if titles[row] == title)
