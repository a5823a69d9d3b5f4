"""The jobs that read one snapshot, such as `report`, `why` and `evaluate`."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from coordinator.reading import SnapshotReader, reading
from coordinator.why import Explanation, explain_typed
from quadrank.jobs.loop import wait
from quadrank.jobs.results import Report
from quadrank.jobs.searching import searcher_for
from quadrank.jobs.workspace import Workspace
from searchapi import evaluation
from searchapi.judgements import read_judgements
from webcore.catalog import Catalog
from webcore.settings import Match
from webcore.wire.cluster import Cluster, Endpoints

Result = TypeVar("Result")


class OpenSnapshot:
    """Blocking reads of one snapshot, which stays the same even if another is published."""

    def __init__(self, workspace: Workspace, endpoints: Endpoints, snapshot: str | None) -> None:
        self.workspace, self.endpoints = workspace, endpoints
        self.catalog = wait(self._catalog())
        self.manifest = self.catalog.snapshot(snapshot)
        self.name = f"#{self.manifest.number}"

    def read(self, read: Callable[[SnapshotReader], Awaitable[Result]]) -> Result:
        async def open_and_read() -> Result:
            async with reading(self.endpoints, self.name) as reader:
                return await read(reader)

        return wait(open_and_read())

    def report(self, top: int) -> Report:
        return Report.with_top(self.manifest, self.read(lambda reader: reader.top(top)))

    def why(self, url: str) -> Explanation:
        return self.read(lambda reader: explain_typed(reader, self.workspace.settings, url))

    async def _catalog(self) -> Catalog:
        async with Cluster(self.endpoints) as cluster:
            await cluster.survey()
            return cluster.catalog


@contextmanager
def open_snapshot(
    workspace: Workspace, snapshot: str | None, lasting: bool = False
) -> Iterator[OpenSnapshot]:
    """The snapshot with this number or label, or the published one."""
    with workspace.connect(lasting=lasting) as endpoints:
        yield OpenSnapshot(workspace, endpoints, snapshot)


def evaluate(
    workspace: Workspace, file: Path, snapshot: str | None, match: Match | None = None
) -> evaluation.Evaluation:
    """Score each order on the relevance judgements in `file`."""

    async def score(reader: SnapshotReader) -> evaluation.Evaluation:
        number = reader.manifest.number
        async with searcher_for(workspace, opened.endpoints) as searcher:
            return await evaluation.evaluate(searcher, judgements, number, reader.lookup, match)

    judgements = read_judgements(file)
    with open_snapshot(workspace, snapshot) as opened:
        return opened.read(score)
