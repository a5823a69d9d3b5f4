"""The jobs `status`, `snapshots` and `rollback`."""

from msgspec import Struct

from coordinator.local import lock_holder
from coordinator.publishing import Deletion, Rollback
from coordinator.status import Status, survey
from quadrank.jobs.loop import wait
from quadrank.jobs.results import SnapshotSummary
from quadrank.jobs.workspace import Workspace
from webcore.catalog import Manifest
from webcore.errors import StorageError, WorkerLostError


class KeptSnapshot(SnapshotSummary, frozen=True):
    published: bool


class SnapshotList(Struct, frozen=True):
    published: int | None
    snapshots: list[KeptSnapshot]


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
    return _change(workspace, "snapshots", Deletion(snapshot))


def rollback(workspace: Workspace, snapshot: str | None) -> SnapshotSummary:
    return _change(workspace, "rollback", Rollback(snapshot))


def _survey(workspace: Workspace, verify: bool) -> tuple[Status, tuple[Manifest, ...]]:
    if workspace.is_empty:
        return Status(), ()
    with workspace.connect() as endpoints:
        holder = lock_holder(workspace.data) if workspace.is_local else ""
        return wait(survey(endpoints, holder, verify))


def _change(workspace: Workspace, command: str, work: Deletion | Rollback) -> SnapshotSummary:
    with workspace.connect() as endpoints:
        return SnapshotSummary.of(wait(workspace.change(endpoints, command, work)))
