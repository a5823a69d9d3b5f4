"""The jobs `status`, `snapshots`, `rollback` and `repair`."""

from contextlib import suppress

from msgspec import Struct

from coordinator.local import lock_holder
from coordinator.publishing import Deletion, Rollback
from coordinator.refreshing import embed_updates
from coordinator.replication import commit
from coordinator.session import ClusterSession
from coordinator.status import Status, survey
from quadrank.jobs.loop import wait
from quadrank.jobs.results import SnapshotSummary
from quadrank.jobs.workspace import Workspace
from webcore.catalog import Catalog, Manifest
from webcore.errors import StorageError, UsageError, WorkerLostError
from webcore.wire.cluster import Cluster, Endpoints


class KeptSnapshot(SnapshotSummary, frozen=True):
    published: bool


class SnapshotList(Struct, frozen=True):
    published: int | None
    snapshots: list[KeptSnapshot]


class RepairReport(Struct, frozen=True):
    copied: int  # bytes
    status: Status


def status(workspace: Workspace) -> Status:
    return _survey(workspace, verify=True)[0]


def snapshots(workspace: Workspace) -> SnapshotList:
    found, manifests = _survey(workspace, verify=False)
    if found.workers and not any(worker.up for worker in found.workers):
        raise WorkerLostError(found.workers[0].problem)
    if not found.epoch and (problems := [w.problem for w in found.workers if w.up and w.problem]):
        raise StorageError(problems[0])
    kept = [KeptSnapshot.of(each, published=each.number == found.snapshot) for each in manifests]
    return SnapshotList(found.snapshot, kept)


def delete_snapshot(workspace: Workspace, snapshot: str) -> SnapshotSummary:
    with workspace.connect() as endpoints:
        deletion = workspace.change(endpoints, "snapshots", Deletion(snapshot))
        return SnapshotSummary.of(wait(deletion))


def rollback(workspace: Workspace, snapshot: str | None) -> SnapshotSummary:
    async def embed_refreshed(endpoints: Endpoints, manifest: Manifest) -> None:
        async with Cluster(endpoints) as cluster:
            await cluster.survey()
            settings = workspace.settings_with(cluster.catalog)
            if cluster.catalog.placement:  # a copy that was restored has no vectors yet
                await workspace.embed(endpoints, manifest.number, settings)
            if model := settings.search.semantic:
                shards = [shard.name for shard in manifest.corpus.shards]
                await embed_updates(cluster, manifest, model, workspace.emit, shards)
                await workspace.until_served(endpoints)

    with workspace.connect() as endpoints:
        manifest = wait(workspace.change(endpoints, "rollback", Rollback(snapshot, workspace.emit)))
        with suppress(WorkerLostError):
            wait(embed_refreshed(endpoints, manifest))
        return SnapshotSummary.of(manifest)


def repair(workspace: Workspace) -> RepairReport:
    async def work(session: ClusterSession) -> tuple[int, Catalog]:
        if session.replicas == 1 and not session.catalog.placement:
            raise UsageError("there are no copies to restore; set `replicas` in [cluster]")
        return await commit(session, workspace.emit), session.catalog

    with workspace.connect() as endpoints:
        copied, catalog = wait(workspace.change(endpoints, "repair", work))
        if catalog.published:
            wait(workspace.embed(endpoints, catalog.published, workspace.settings_with(catalog)))
    return RepairReport(copied, status(workspace))


def _survey(workspace: Workspace, verify: bool) -> tuple[Status, tuple[Manifest, ...]]:
    if workspace.is_empty:
        return Status(), ()
    with workspace.connect() as endpoints:
        holder = lock_holder(workspace.data) if workspace.is_local else ""
        return wait(survey(endpoints, holder, verify))
