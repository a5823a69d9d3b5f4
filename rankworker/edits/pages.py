"""The pages of a crawl or a snapshot, by URL: its URL table, with the edits laid over it."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np

from rankworker.edits.log import Edit, Version
from webcore.records import Outcome
from webcore.tables import CODE, ELSEWHERE, NONE, OUTCOMES, Flag, UrlTable
from webcore.urls import spellings, twin_key


class Pages:
    """A row of the table is given as the edit that would lead to it, without its reason."""

    def __init__(self, table: UrlTable, edits: Mapping[str, Edit]) -> None:
        self.table = table
        self.edits = dict(edits)

    def find(self, url: str) -> Edit | None:
        return self.edits.get(url) or self.crawled(url)

    def is_node(self, url: str) -> bool:
        return bool((found := self.find(url)) and found.is_node)

    def is_result(self, url: str) -> bool:
        return bool((found := self.find(url)) and found.is_result)

    def other_spelling(self, url: str) -> str | None:
        """If `url` is no page: one that differs only in scheme, `www.` or a closing index file."""
        if self.is_node(url):
            return None
        key, others = twin_key(url), map("".join, product(*spellings(url)))
        return next((each for each in others if twin_key(each) == key and self.is_node(each)), None)

    def twins(self, of: str | None = None) -> Iterator[tuple[str, str]]:
        """Each twin with its page, the shallowest first; or only those `of` one page."""
        table = self.table
        rows = np.flatnonzero(table.outcome == CODE[Outcome.TWIN])
        if of is not None:
            rows = rows[table.target[rows] == self.row(of)]
        for row in rows[np.argsort(table.depth[rows], kind="stable")].tolist():
            if (url := table.url[row]) not in self.edits:
                yield url, table.url[table.target[row]]
        for edit in self.edits.values():
            if edit.outcome is Outcome.TWIN and of in (None, edit.target):
                yield edit.url, edit.target

    def row(self, url: str) -> int | None:
        urls = self.table.url
        row = bisect_left(urls, url)
        return row if row < len(urls) and urls[row] == url else None

    def crawled(self, url: str) -> Edit | None:
        table, row = self.table, self.row(url)
        if row is None or table.outcome[row] == ELSEWHERE:
            return None
        outcome, flags, target = OUTCOMES[table.outcome[row]], table.flags[row], table.target[row]
        has_text = outcome is Outcome.PAGE or (
            outcome is Outcome.DOCUMENT and bool(flags & Flag.SEARCHED_DOCUMENT.value)
        )
        return Edit(
            url,
            outcome,
            Version(int(table.digest[row]), bool(flags & Flag.NOINDEX.value)),
            target="" if target == NONE else table.url[target],
            is_result=has_text and not flags & (Flag.NOINDEX | Flag.NOT_CONTENT).value,
        )

    def has_crawled(self, edit: Edit) -> bool:
        """Whether the table has this very version, or for a URL that is no page, has none there."""
        crawled = self.crawled(edit.url)
        if crawled and edit.version.digest and crawled.version == edit.version:
            if crawled.outcome is not Outcome.TWIN or not edit.is_node:
                return True
            if edit.is_distinct:
                return False
            # It is still a twin unless its page has changed.
            original, then = self.edits.get(crawled.target), self.crawled(crawled.target)
            return not (original and then) or (
                original.is_node and original.version == then.version
            )
        if edit.is_node:
            return crawled is not None and crawled.is_node and _state(crawled) == _state(edit)
        return not (crawled and crawled.is_node)


def _state(edit: Edit) -> tuple[Version, bool]:
    return edit.version, edit.is_result
