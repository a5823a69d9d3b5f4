"""The job `what-if`."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from coordinator.reading import SnapshotReader
from linkanalysis.graph import Graph, highest
from linkanalysis.what_if import Crawl, Link, best_sources, pagerank, rank_of, recrawl, with_links
from quadrank.jobs.loading import load_depths, load_graph, load_nofollow_pages, load_seen_urls
from quadrank.jobs.loop import wait
from quadrank.jobs.options import MAX_INT
from quadrank.jobs.reading import OpenSnapshot
from quadrank.jobs.searching import searcher_for
from searchapi.schema import SearchRequest
from webcore.arrays import Floats, Mask
from webcore.errors import UsageError
from webcore.messages.search import Hit, Sort
from webcore.plaintext import counted, printable
from webcore.records import MAX_REDIRECTS, Outcome
from webcore.scope import Scopes
from webcore.urls import is_document, typed_url

MAX_RELATED = 50


class Scenario(NamedTuple):
    add: Sequence[tuple[str, str]] = ()  # a source and a target
    remove: Sequence[tuple[str, str]] = ()
    suggest: str | None = None  # the page to propose links to
    links: int = 3
    query: str | None = None
    order: Sort = "pagerank"
    top: int = 10


class PageChange(Struct, frozen=True):
    """None stands for a page that is not in the graph."""

    url: str
    score_before: float | None
    score_after: float | None
    rank_before: int | None
    rank_after: int | None


class PlaceChange(Struct, frozen=True):
    url: str
    place_before: int
    place_after: int | None


class QueryChange(Struct, frozen=True):
    query: str
    order: Sort
    total: int
    results: list[PlaceChange]  # the first of before and after, and the named pages


class Suggestion(Struct, frozen=True):
    source: str
    target: str
    gain: float  # in the target's score, from this link alone


class Prediction(Struct, frozen=True):
    snapshot: int
    pages: list[PageChange]  # the named ones, and then those that move most
    dropped: list[str]  # that a crawl would no longer reach
    exact: bool
    notes: list[str]
    suggestions: list[Suggestion]
    query: QueryChange | None


def what_if(snapshot: OpenSnapshot, scenario: Scenario) -> Prediction:
    graph, ranking = snapshot.read(load_graph), snapshot.manifest.ranking
    assert graph.scores is not None
    nodes, notes = _Nodes(snapshot, graph), list[str]()
    added, removed = _links(nodes, scenario, notes)
    named = [node for link in (*added, *removed) for node in link[::-1]]
    suggestions = []
    if scenario.suggest is not None:
        named.append(target := nodes.find(scenario.suggest))
        for source, gain in _suggest(snapshot, nodes, target, scenario):
            suggestions.append(Suggestion(graph.names[source], graph.names[target], gain))
            added.append((source, target))
            named.append(source)
        if not suggestions:
            notes.append("No related page lacks a link to it")
    changed = with_links(graph, added, removed, nodes.new_documents)
    kept, doubts = _after_recrawl(snapshot, graph, changed, bool(removed))
    before = graph.scores
    if not ranking.converged:
        before = pagerank(graph, ranking.damping).values
        notes.append("The ranking had not converged, so the scores before are those it tends to")
    before = np.append(before, np.full(len(changed) - len(graph), np.nan))
    after, converged = pagerank(changed, ranking.damping, kept)
    doubts += ["The scores have not converged; a lower damping would help"] * (not converged)
    names = changed.names
    movers = highest(np.abs(np.nan_to_num(after) - np.nan_to_num(before)), names, scenario.top)
    pages = [_page_change(n, names, before, after) for n in dict.fromkeys((*named, *movers))]
    query = None
    if scenario.query is not None:
        query = _places(snapshot, scenario, nodes, after, {names[node] for node in named})
    dropped = [names[node] for node in np.flatnonzero(~kept).tolist()]
    number = snapshot.manifest.number
    return Prediction(number, pages, dropped, not doubts, notes + doubts, suggestions, query)


def _page_change(node: int, names: Sequence[str], *both: Floats) -> PageChange:
    before, after = (None if np.isnan(each[node]) else float(each[node]) for each in both)
    ranks = [rank_of(node, each, names) for each in both]
    return PageChange(names[node], before, after, ranks[0], ranks[1])


class _Nodes:
    """Finds the node that a user means. A document that nothing links to yet becomes a new one."""

    def __init__(self, snapshot: OpenSnapshot, graph: Graph) -> None:
        self._snapshot, self.graph = snapshot, graph
        self.numbers = {name: node for node, name in enumerate(graph.names)}
        self.new_documents: list[str] = []

    def find(self, typed: str, may_be_new: bool = False) -> int:
        is_import = self._snapshot.manifest.corpus.source != "crawl"
        if (node := self.numbers.get(typed)) is not None:
            return node
        if is_import and "." not in typed:
            raise UsageError(f"no node is named '{printable(typed)}'; see: quadrank export nodes")
        url, outcome = self._snapshot.read(lambda reader: _end_of(reader, typed_url(typed)))
        if url not in self.numbers and may_be_new and not outcome and self._is_own_document(url):
            self.numbers[url] = len(self.numbers)
            self.new_documents.append(url)
        if url not in self.numbers:
            cause = f"its outcome is '{outcome}'" if outcome else "it was never seen"
            raise UsageError(f"{url} is not in the graph, as {cause}; see: quadrank why {url}")
        return self.numbers[url]

    def is_nofollow(self, node: int) -> bool:
        return not self.graph.out_degrees[node] and self.graph.names[node] in self._nofollow_pages

    @cached_property
    def _nofollow_pages(self) -> set[str]:
        return self._snapshot.read(load_nofollow_pages)

    def _is_own_document(self, url: str) -> bool:
        domains = self._snapshot.catalog.settings.domains
        if self._snapshot.manifest.corpus.source != "crawl" or not is_document(url):
            return False
        owner = (scopes := Scopes(domains)).owner(url)
        return owner is not None and not scopes.excluded(url, owner)


async def _end_of(reader: SnapshotReader, url: str) -> tuple[str, str]:
    """Where its redirects lead, and the outcome there."""
    for _ in range(MAX_REDIRECTS + 2):
        if not (record := await reader.lookup(url)).target:
            break
        url = record.target
    return url, record.outcome


def _links(nodes: _Nodes, scenario: Scenario, notes: list[str]) -> tuple[list[Link], list[Link]]:
    graph = nodes.graph
    assert graph.documents is not None
    added: dict[Link, None] = {}
    removed: dict[Link, None] = {}
    for is_addition, typed in ((False, scenario.remove), (True, scenario.add)):
        for first, second in typed:
            link = source, target = nodes.find(first), nodes.find(second, is_addition)
            shown = printable(first), printable(second)
            if source >= len(graph) or graph.documents[source]:
                raise UsageError(f"{shown[0]} is a document, whose links do not count")
            exists = (
                target in graph.targets[slice(*graph.sources.searchsorted([source, source + 1]))]
            )
            if not is_addition and not exists:
                raise UsageError("{} has no link to {} that counts".format(*shown))
            if link in removed and is_addition:
                raise UsageError("the link from {} to {} is both added and removed".format(*shown))
            causes = {
                "it is there already": exists,
                "a link to itself does not count": source == target,
                "the page is marked nofollow": nodes.is_nofollow(source),
            }
            if is_addition and (cause := next((text for text in causes if causes[text]), "")):
                notes.append("A link from {} to {} changes nothing: {}".format(*shown, cause))
            else:
                (added if is_addition else removed)[link] = None
    return list(added), list(removed)


def _after_recrawl(
    snapshot: OpenSnapshot, graph: Graph, changed: Graph, has_removals: bool
) -> tuple[Mask, list[str]]:
    """The nodes that stay, and why a real crawl might find others."""
    corpus, doubts = snapshot.manifest.corpus, []
    outcomes = {name for domain in corpus.domains for name, n in domain.outcomes.items() if n}
    if corpus.source != "crawl" or not (has_removals or Outcome.TOO_DEEP in outcomes):
        return np.ones(len(changed), np.bool_), []
    assert graph.documents is not None
    depths, is_listed = snapshot.read(load_depths)
    limit = int(depths[~graph.documents].max(initial=snapshot.catalog.settings.crawl.depth))
    kept, reached = recrawl(graph, changed, Crawl(depths, is_listed, limit))
    if (is_nearer := (depths == limit) & (reached[: len(graph)] < limit)).any():
        seen = snapshot.read(load_seen_urls)
        ends = seen.chains[0][seen.links.targets[is_nearer[seen.links.sources]]]
        if count := len(np.unique(ends[seen.having(Outcome.TOO_DEEP)[ends]])):
            doubts.append(
                f"A crawl would now fetch {counted(count, 'URL')} that lay too deep. "
                "What is there is unknown, and left out"
            )
    is_paginated = any(each.follow_pagination for each in snapshot.catalog.settings.domains)
    if is_paginated and np.isfinite(reached[~kept]).any():
        doubts.append("Pages that now seem too deep may stay, if a `rel=next` link leads to them")
    if not kept.all() and outcomes & {Outcome.CAPPED, Outcome.TRAP}:
        doubts.append("A crawl that was cut short would fetch other pages for those that drop out")
    return kept, doubts


def _suggest(
    snapshot: OpenSnapshot, nodes: _Nodes, target: int, scenario: Scenario
) -> list[tuple[int, float]]:
    """Related pages are the best results for the page's own terms, or for the scenario's query."""
    graph, damping = nodes.graph, snapshot.manifest.ranking.damping
    if damping == 1:
        raise UsageError("--suggest needs a damping below 1")

    async def related() -> list[Hit]:
        async with searcher_for(snapshot.workspace, snapshot.endpoints) as searcher:
            words = scenario.query
            if words is None:
                (terms,) = await searcher.distinctive_terms([[url]], snapshot=snapshot.name)
                words = " ".join((*_title_words(title), *terms))
            if not words.strip():
                raise UsageError(f"{printable(url)} has no text; name its subject with --query")
            request = SearchRequest(words, "relevance", snapshot=snapshot.name, match="forgiving")
            return await searcher.hits(request, MAX_RELATED)

    url = graph.names[target]
    node = snapshot.read(lambda reader: reader.lookup(url)).node
    title = node.title if node else ""
    found = [nodes.numbers[hit.url] for hit in wait(related()) if hit.url in nodes.numbers]
    found = [node for node in found if not nodes.is_nofollow(node)]
    return best_sources(graph, damping, target, np.array(found, np.int64), scenario.links)


def _title_words(title: str) -> list[str]:
    """Without the marks that a query would take for operators."""
    return "".join(each if each.isalnum() else " " for each in title[:200]).lower().split()


def _places(
    snapshot: OpenSnapshot, scenario: Scenario, nodes: _Nodes, after: Floats, named: set[str]
) -> QueryChange:
    """The same pages match. In relevance order only the part that score has in it changes."""
    assert scenario.query is not None
    request = SearchRequest(scenario.query, scenario.order, snapshot=snapshot.name, explain=True)

    async def search() -> list[Hit]:
        async with searcher_for(snapshot.workspace, snapshot.endpoints) as searcher:
            return await searcher.hits(request, MAX_INT)

    hits, size = wait(search()), snapshot.manifest.pages
    keys = {}
    for hit in hits:
        node = nodes.numbers.get(hit.url)  # a page that was refreshed into the index has none
        score, key = hit.score if node is None else float(after[node]), hit.sort_key
        if scenario.order == "relevance" and hit.explanation and hit.score:
            growth = np.log1p(score * size) / np.log1p(hit.score * size) - 1
            key += hit.explanation.get("pagerank", 0.0) * growth
        if not np.isnan(score):
            keys[hit.url] = -key, -score, hit.url
    places = {url: n for n, url in enumerate(sorted(keys, key=keys.__getitem__), 1)}
    rows = [
        PlaceChange(hit.url, before, places.get(hit.url))
        for before, hit in enumerate(hits, 1)
        if hit.url in named or min(before, places.get(hit.url, before)) <= scenario.top
    ]
    rows.sort(key=lambda row: row.place_after or len(hits) + 1)
    return QueryChange(scenario.query, scenario.order, len(hits), rows)
