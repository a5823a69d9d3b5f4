"""Queries on a shard's stored graph: top nodes, URL look-ups and in-links."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from rankworker.edits.applying import applied_edits, served_pages
from rankworker.edits.log import Edit
from rankworker.index.updates import StoredUpdates
from webcore.arrays import Ints
from webcore.messages.graph import Node, Sources, UrlRecord
from webcore.patterns import HiddenPatterns, Removed
from webcore.records import Outcome
from webcore.tables import (
    CODE,
    ELSEWHERE,
    NONE,
    OUTCOMES,
    Flag,
    GraphTable,
    UrlTable,
    redirect_problem,
)
from webcore.urls import spellings


class StoredGraph:
    def __init__(self, folder: Path) -> None:
        self.urls = UrlTable.open(folder)
        self.graph = GraphTable.open(folder)
        self._base, self._folder = int(self.graph.base[0]), folder

    def top(
        self,
        limit: int,
        domains: Sequence[int] = (),
        hidden: Sequence[str] = (),
        removed: Removed | None = None,
    ) -> list[Node]:
        order, rows, patterns = self.graph.order, self.graph.row, HiddenPatterns(hidden)
        if domains:
            order = order[np.isin(self.urls.domain[rows[order]], list(domains))]
        named = ((n, self.urls.url[rows[n]]) for n in order.data)
        shown = (n for n, url in named if not ((removed and url in removed) or patterns.match(url)))
        return list(islice(self._as_refreshed(map(self._node, shown)), limit))

    def _as_refreshed(self, nodes: Iterable[Node]) -> Iterator[Node]:
        """Without the pages that a refresh has taken out, and with the titles that it found."""
        edits = applied_edits(self._folder, self.urls)
        for node in nodes:
            if (logged := edits.get(node.url)) is None:
                yield node
            elif logged.edit.is_node and logged.edit.version.noindex <= node.noindex:
                yield _edited(node, logged.edit)

    def lookup(self, url: str) -> UrlRecord:
        """What the crawl found, or what a refresh has found since."""
        found, logged = self._crawled(url), applied_edits(self._folder, self.urls).get(url)
        if logged is None or (updated := StoredUpdates(self._folder).find(url)) is None:
            return found
        edit, node = logged.edit, found.node
        if edit.is_node and node is None:
            node = Node(0, url, "", False, updated.domain, NONE, updated.score, 0, 0, False, True)
        return UrlRecord(
            seen=True,
            outcome=edit.outcome.value,
            reason="" if edit.version.noindex and edit.is_node else edit.reason,
            depth=found.depth,
            target=edit.target,
            node=_edited(node, edit) if node and edit.is_node else None,
            in_sitemap=found.in_sitemap,
            refreshed=logged.batch.time,
            is_unranked=edit.is_node and found.node is None,
        )

    def _crawled(self, url: str) -> UrlRecord:
        urls, row = self.urls, self._row(url)
        if row is None or urls.outcome[row] == ELSEWHERE:
            return UrlRecord(seen=row is not None)
        outcome, target = OUTCOMES[urls.outcome[row]], int(urls.target[row])
        is_node = outcome in (Outcome.PAGE, Outcome.DOCUMENT)
        return UrlRecord(
            seen=True,
            outcome=outcome.value,
            reason=redirect_problem(int(self.graph.url_hops[row])) or urls.reason[row],
            depth=int(urls.depth[row]),
            target="" if target == NONE else urls.url[target],
            node=self._node(int(self.graph.url_node[row]) - self._base) if is_node else None,
            in_sitemap=bool(urls.flags[row] & Flag.IN_SITEMAP.value),
            kept=bool(urls.flags[row] & Flag.KEPT.value),
        )

    def spellings_of(self, url: str) -> list[str]:
        """The spellings of `url` that the crawl or a refresh has met."""
        urls, edits = self.urls.url, applied_edits(self._folder, self.urls)
        starts, endings = spellings(url)
        found = {each for each in (url, *(s + e for s in starts for e in endings)) if each in edits}
        for start in starts:
            row = bisect_left(urls, start)
            if row < len(urls) and urls[row].startswith(start):
                found.update(start + e for e in endings if self._row(start + e) is not None)
        return sorted(found if self._row(url) is None else found | {url})

    def twins_among(self, urls: Removed) -> list[tuple[str, str]]:
        """Each twin with its page, where `urls` has either."""
        twins = served_pages(self._folder).twins()
        return [(twin, page) for twin, page in twins if twin in urls or page in urls]

    def sources_of_node(self, node: int, limit: int) -> Sources:
        links = np.flatnonzero(self.graph.link_targets == node)
        return self._sources(np.searchsorted(self.graph.link_starts, links, "right") - 1, limit)

    def sources_of_url(self, url: str, limit: int) -> Sources:
        """The pages that link to `url`, or to a redirect in this shard that leads to it."""
        row = self._row(url)
        if row is None:
            return Sources()
        aliases = np.append(np.flatnonzero(self.urls.target == row), row)
        links = np.flatnonzero(np.isin(self.urls.link_targets, aliases))
        rows = np.searchsorted(self.urls.link_starts, links, "right") - 1
        return self._sources(np.unique(self.graph.url_node[rows]) - self._base, limit)

    def ahead_of(self, score: float, url: str) -> int:
        """How many nodes rank before one with this score and URL."""
        scores, rows_before = self.graph.score, bisect_left(self.urls.url, url)
        tied_before = (scores == score) & (self.graph.row < rows_before)
        return int(np.count_nonzero((scores > score) | tied_before))

    def _row(self, url: str) -> int | None:
        row = bisect_left(self.urls.url, url)
        return row if row < len(self.urls.url) and self.urls.url[row] == url else None

    def _sources(self, positions: Ints, limit: int) -> Sources:
        if not len(positions):
            return Sources()
        graph = self.graph
        scores, out_degrees = graph.score[positions], np.diff(graph.link_starts)[positions]
        strongest = np.argsort(-scores / np.maximum(out_degrees, 1), kind="stable")[:limit]
        shallowest = np.lexsort((-scores, self.urls.depth[graph.row[positions]]))[0]
        return Sources(
            len(positions),
            [self._node(position) for position in positions[strongest].tolist()],
            self._node(int(positions[shallowest])),
        )

    def _node(self, position: int) -> Node:
        urls, graph = self.urls, self.graph
        row = int(graph.row[position])
        document = bool(urls.outcome[row] == CODE[Outcome.DOCUMENT])
        is_searched = urls.flags[row] & Flag.SEARCHED_DOCUMENT.value
        return Node(
            number=self._base + position,
            url=urls.url[row],
            title=urls.title[row],
            document=document,
            domain=int(urls.domain[row]),
            depth=int(urls.depth[row]),
            score=float(graph.score[position]),
            in_degree=int(graph.in_degree[position]),
            out_degree=int(graph.link_starts[position + 1] - graph.link_starts[position]),
            noindex=bool(urls.flags[row] & Flag.NOINDEX.value),
            has_text=bool(is_searched if document else urls.record[row] != NONE),
            not_content=bool(urls.flags[row] & Flag.NOT_CONTENT.value),
        )


def _edited(node: Node, edit: Edit) -> Node:
    is_document, noindex = edit.outcome is Outcome.DOCUMENT, edit.version.noindex
    return replace(
        node,
        title=edit.title,
        document=is_document,
        noindex=noindex,
        has_text=not is_document or edit.is_result or noindex,
        not_content=not (is_document or edit.is_result or noindex),
    )
