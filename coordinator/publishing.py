"""Which snapshot is served, and which are kept."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from coordinator.events import Listener
from coordinator.refreshing import catch_up
from coordinator.replication import commit
from coordinator.session import ClusterSession
from webcore.catalog import Catalog, Manifest
from webcore.changes import count_revisions
from webcore.config.sites import root_key
from webcore.errors import QuadrankError, StorageError
from webcore.stubs.custody_pb2 import Empty
from webcore.stubs.custody_pb2_grpc import CustodyStub
from webcore.wire.client import SLOW, Worker
from webcore.wire.cluster import Cluster, Endpoints, together


async def enter_snapshot(
    session: ClusterSession, snapshot: Manifest, publish: bool, keep: int, emit: Listener
) -> None:
    """Add `snapshot` to the catalog. Every shard must have written and synced it."""
    await session.cluster.survey()
    catalog, changes = session.catalog, session.cluster.changes.values()
    snapshot = replace(snapshot, changes=count_revisions(changes))
    others = [each for each in catalog.snapshots if each.number != snapshot.number]
    await commit(
        session,
        emit,
        snapshots=retained([*others, snapshot], keep, spared={catalog.published}),
        published=snapshot.number if publish else catalog.published,
        unfinished_run=catalog.unfinished_run and snapshot.corpus.source != "crawl",
    )
    await session.prune()


def dropped_sites(served: Manifest, roots: Iterable[str]) -> dict[str, int]:
    """The pages, by root, of the crawled sites of `served` that are not among `roots`."""
    listed = set(map(root_key, roots))
    crawled = served.corpus.domains if served.corpus.source == "crawl" else ()
    return {d.root: d.pages for d in crawled if d.pages and root_key(d.root) not in listed}


async def until_served(endpoints: Endpoints) -> bool:
    """Waits until the search servers of these workers show all that the workers have stored.

    False if some still does not in the end. Workers that are lost by now are not waited for.
    """

    async def ask(worker: Worker) -> bool:
        try:
            reply = await worker.call(CustodyStub(worker.channel).UntilServed, Empty(), SLOW)
        except QuadrankError:
            return True
        return reply.by_all

    async with Cluster(endpoints) as cluster:
        return all(await together(map(ask, cluster.workers)))


def retained(
    snapshots: Sequence[Manifest], keep: int, spared: Collection[int]
) -> tuple[Manifest, ...]:
    """The latest `keep`, those with a label, and the one that searches may still be reading."""
    wanted = {each.number for each in snapshots[-keep:]} | set(spared)
    return tuple(each for each in snapshots if each.number in wanted or each.label)


def rollback_target(catalog: Catalog, wanted: int | str | None) -> Manifest:
    """By default, the latest snapshot before the published one that came the same way."""
    if wanted is not None:
        return catalog.snapshot(wanted)
    served = catalog.snapshot()
    earlier = [each for each in catalog.snapshots if each.number < served.number]
    alike = [each for each in earlier if each.corpus.source == served.corpus.source]
    if not earlier:
        raise QuadrankError(f"no snapshot before {served.number} is kept; see: quadrank snapshots")
    return (alike or earlier)[-1]


class Rollback:
    def __init__(self, wanted: str | None, emit: Listener) -> None:
        self._wanted: int | str | None = wanted
        self._emit = emit

    async def __call__(self, session: ClusterSession) -> Manifest:
        """May be called again after a worker was lost, and then goes back no further."""
        target = rollback_target(session.catalog, self._wanted)
        self._wanted = target.number
        if None in session.cluster.hosts(target):
            raise QuadrankError(
                f"part of snapshot {target.number} is on no worker: its files are gone, "
                "or their worker has left the cluster"
            )
        await commit(session, self._emit)
        for problem in (await session.cluster.verify(target)).values():
            raise StorageError(f"snapshot {target.number} cannot be published: {problem}")
        await catch_up(session.cluster, target)
        await session.update(published=target.number)
        await catch_up(session.cluster, target)  # a refresh may have come between
        return target


class Deletion:
    def __init__(self, wanted: str) -> None:
        self._wanted = wanted
        self._target: Manifest | None = None

    async def __call__(self, session: ClusterSession) -> Manifest:
        catalog = session.catalog
        target = self._target = self._target or catalog.snapshot(self._wanted)
        if target.number == catalog.published:
            raise QuadrankError(f"snapshot {target.number} is published; roll back from it first")
        kept = tuple(each for each in catalog.snapshots if each.number != target.number)
        await session.update(snapshots=kept)
        await session.prune()
        return target
