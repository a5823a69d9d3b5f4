"""The job `refresh`."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from coordinator.events import Listener
from coordinator.local import LocalWorkers, advertised, local_workers
from coordinator.refreshing import Refreshing, RefreshReport
from quadrank.jobs.loop import wait
from quadrank.jobs.options import MAX_REFRESHED, RefreshOptions
from quadrank.jobs.workspace import Workspace
from webcore.errors import UsageError, WorkerLostError
from webcore.urls import typed_url
from webcore.wire.cluster import Cluster, Endpoints

_RETRY_SECONDS = 0.3


class _Workers(NamedTuple):
    connection: AbstractContextManager[Endpoints | LocalWorkers]
    outlive_job: bool = False
    only_during_crawl: bool = False
    gives_way: Callable[[], object] = bool


def refresh(options: RefreshOptions, emit: Listener) -> RefreshReport:
    """Returns once the search servers show the outcome."""
    if not 0 < len(options.urls) <= MAX_REFRESHED:
        advice = "for more, crawl their site with: quadrank run --only NAME-OR-URL"
        raise UsageError(f"give 1 to {MAX_REFRESHED:,} URLs" + f"; {advice}" * bool(options.urls))
    job = Refreshing([typed_url(url) for url in options.urls], emit)
    workspace = Workspace(options, emit, passwords=False)
    workspace.require_data()
    problem: WorkerLostError | None = None
    for workers in _choices(workspace):
        with workers.connection as found:
            endpoints = _endpoints(found)
            try:
                wait(_attempt(workspace, job, endpoints, workers))
            except WorkerLostError as error:
                problem = error
        if job.is_done:
            break
    if problem and not job.catalog.epoch:
        raise problem
    return job.report(workspace.settings_with(job.catalog).search.hidden)


async def _attempt(
    workspace: Workspace, job: Refreshing, endpoints: Endpoints, workers: _Workers
) -> None:
    async with Cluster(endpoints) as cluster:
        await job.attempt(cluster, workers.only_during_crawl, workers.gives_way)
        if not job.edited_shards:
            return
        endpoints = endpoints.without([worker.address for worker in cluster.down])
        await workspace.until_served(endpoints)
        settings = workspace.settings_with(job.catalog)
        await job.merge(cluster, in_background=workers.outlive_job and not settings.search.semantic)
        if model := settings.search.semantic:
            await job.embed(cluster, model)
            await workspace.until_served(endpoints)


def _choices(workspace: Workspace) -> Iterator[_Workers]:
    """Each is for when those before it are lost, as the workers of a `run` are when it ends."""
    data = workspace.data
    if not workspace.is_local:
        yield _Workers(workspace.connect(), outlive_job=True)
        time.sleep(_RETRY_SECONDS)
        yield _Workers(workspace.connect(), outlive_job=True)
        return
    tried: list[LocalWorkers] = []

    def new_run() -> LocalWorkers | None:
        """Its workers must do the fetching, or the two together would exceed the rate."""
        return next((each for each in advertised(data, "running") if each not in tried), None)

    if running := new_run():
        tried.append(running)
        yield _Workers(nullcontext(running), only_during_crawl=True)
    for serving in (*advertised(data)[:1], None, None):
        if serving:
            yield _Workers(nullcontext(serving), outlive_job=True, gives_way=new_run)
        else:
            yield _Workers(local_workers(data, 1, False, refreshing=True), gives_way=new_run)
        while running := new_run():
            tried.append(running)
            yield _Workers(nullcontext(running))


def _endpoints(workers: Endpoints | LocalWorkers) -> Endpoints:
    if isinstance(workers, Endpoints):
        return workers
    return Endpoints(tuple(workers.addresses), workers.secret)
