"""Builds one shard's part of a snapshot from a finished crawl."""

from contextlib import closing
from functools import cached_property
from pathlib import Path

import numpy as np

from rankworker.crawling.journal import JournalReader
from rankworker.graph.indexing import CrawledPages, NodeAnchors, node_anchors
from rankworker.graph.ranker import PageRankFormula, Ranker
from rankworker.graph.resolving import LinkResolver
from rankworker.graph.subgraph import build_subgraph
from rankworker.index import IndexBuild
from webcore.arrays import Ints
from webcore.files import share
from webcore.memory import release_memory
from webcore.messages.ranking import Anchors, BoundaryNodes, Connected, Destinations, Flow
from webcore.records import Outcome
from webcore.tables import CODE, NONE, Flag, GraphTable, UrlTable
from webcore.tally import KeyCounts


class ShardBuild:
    """The public methods are called in this order, with the rounds after `start`."""

    def __init__(
        self, crawl_folder: Path, folder: Path, previous_folder: Path | None, index_budget: int
    ) -> None:
        self._crawl_folder = crawl_folder
        self._folder = folder
        self._previous_folder, self._index_budget = previous_folder, index_budget
        self._table = UrlTable.open(crawl_folder)
        self._table.columns.verify()
        self.resolver = LinkResolver(self._table)
        self._rows = self.resolver.node_rows

    def connect(self, base: int, boundary: Destinations) -> Connected:
        resolved = self.resolver.complete(base, boundary)
        self._url_node = resolved.node.astype(np.int32)
        self._url_hops = resolved.hops.astype(np.uint8)
        del self.resolver
        self._links = links = build_subgraph(self._table, resolved, base, len(self._rows))
        del resolved
        subgraph = links.subgraph
        anchors = links.anchors(self._table, ~subgraph.owns(links.anchor_nodes))
        self._release_columns()
        return Connected(len(subgraph.link_targets), links.cross_links, anchors, subgraph.exits())

    def start(
        self, entrances: BoundaryNodes, nodes: int, damping: float, sweeps: list[int]
    ) -> Flow:
        subgraph = self._links.subgraph
        formula = PageRankFormula(subgraph, entrances.node, nodes, damping)
        self._in_degrees = formula.links.degrees.copy()
        self._in_degrees[entrances.node - subgraph.base] += entrances.links
        self.ranker = Ranker(formula, sweeps)
        return self.ranker.start()

    def finish_ranking(self, inflow: Flow) -> float:
        residual, self._scores = self.ranker.measure(inflow), self.ranker.scores
        del self.ranker
        release_memory(len(self._rows))
        return residual

    def count_blocks(self) -> KeyCounts:
        with closing(self._journal()) as journal:
            return self._index_build(journal, NodeAnchors.none(len(self._rows))).count_blocks()

    def write(
        self, inbound: Anchors, stop_words: tuple[str, ...] | None, blocks: KeyCounts | None
    ) -> KeyCounts:
        share(self._crawl_folder / UrlTable.FILE, self._folder / UrlTable.FILE)
        self._graph_table().save(self._folder)
        with closing(self._journal()) as journal:
            build = self._index_build(journal, node_anchors(self._table, self._links, inbound))
            del self._links, self._url_node, self._url_hops
            self._index = build.write(self._folder, stop_words, blocks)
        del build
        tally = self._index.tally()
        self._release_columns()
        return tally

    def finish(self, totals: KeyCounts) -> None:
        self._index.finish(self._scores[self._searchable], totals)
        release_memory(len(self._rows))

    def _release_columns(self) -> None:
        """Before waiting for other shards, free the table's decompressed and mapped columns."""
        self._table = UrlTable.open(self._crawl_folder)
        release_memory(len(self._rows))

    def _index_build(self, journal: JournalReader, anchors: NodeAnchors) -> IndexBuild:
        pages = CrawledPages(self._table, journal, self._rows, self._searchable, anchors)
        return IndexBuild(pages, pages.digests(), self._previous_folder, self._index_budget)

    def _journal(self) -> JournalReader:
        return JournalReader(self._crawl_folder / self._table.journal[0])

    @cached_property
    def _order(self) -> Ints:
        """Nodes are in URL order, so a stable sort orders ties by URL."""
        return np.argsort(-self._scores, kind="stable").astype(np.int32)

    @cached_property
    def _searchable(self) -> Ints:
        table, rows = self._table, self._rows[self._order]
        has_text = (table.outcome[rows] == CODE[Outcome.PAGE]) & (table.record[rows] != NONE)
        has_text |= table.flags[rows] & Flag.SEARCHED_DOCUMENT.value > 0
        unwanted = (Flag.NOINDEX | Flag.NOT_CONTENT).value
        searchable: Ints = self._order[has_text & (table.flags[rows] & unwanted == 0)]
        return searchable

    def _graph_table(self) -> GraphTable:
        subgraph = self._links.subgraph
        return GraphTable(
            base=np.array([subgraph.base], np.int64),
            row=self._rows,
            score=self._scores,
            in_degree=self._in_degrees,
            order=self._order,
            searchable=self._searchable,
            link_starts=subgraph.link_starts,
            link_targets=subgraph.link_targets,
            url_node=self._url_node,
            url_hops=self._url_hops,
        )
