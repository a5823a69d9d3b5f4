"""One snapshot, held open for a command that computes between its questions."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from coordinator.reading import SnapshotReader
from linkanalysis.curvature import Labeller
from linkanalysis.graph import Graph
from quadrank.cli.analysis.loading import has_text, load_graph
from quadrank.cli.workspace import Workspace
from webcore.arrays import Ints
from webcore.catalog import Catalog
from webcore.wire.cluster import Cluster, Endpoints

Result = TypeVar("Result")


class Source:
    """It stays with its snapshot, even if another is published meanwhile."""

    def __init__(self, workspace: Workspace, endpoints: Endpoints, snapshot: str | None) -> None:
        self.workspace, self.endpoints = workspace, endpoints
        self.catalog = asyncio.run(self._catalog())
        self.manifest = self.catalog.snapshot(snapshot)
        self._name = snapshot or f"#{self.manifest.number}"

    def read(self, ask: Callable[[SnapshotReader], Awaitable[Result]]) -> Result:
        async def open_and_ask() -> Result:
            async with Cluster(self.endpoints) as cluster:
                await cluster.survey()
                return await ask(SnapshotReader(cluster, self.manifest))

        return asyncio.run(open_and_ask())

    def graph(self, with_titles: bool = False) -> Graph:
        return self.read(lambda reader: load_graph(reader, with_titles))

    def labeller(self, graph: Graph) -> Labeller | None:
        """None for an edge list, which has no text."""

        def label(groups: Sequence[Ints]) -> list[list[str]]:
            urls = [[graph.names[node] for node in nodes.tolist()] for nodes in groups]
            return asyncio.run(self._distinctive_terms(urls))

        return label if self.read(has_text) else None

    async def _catalog(self) -> Catalog:
        async with Cluster(self.endpoints) as cluster:
            await cluster.survey()
            return cluster.catalog

    async def _distinctive_terms(self, groups: list[list[str]]) -> list[list[str]]:
        from searchapi.searcher import Searcher

        async with Searcher(self.endpoints, lambda: self.workspace.settings.search) as searcher:
            return await searcher.distinctive_terms(groups, snapshot=self._name)


@contextmanager
def opened(data: Path, config: Path | None, snapshot: str | None) -> Iterator[Source]:
    workspace = Workspace(data, config)
    with workspace.connect() as endpoints:
        yield Source(workspace, endpoints, snapshot)
