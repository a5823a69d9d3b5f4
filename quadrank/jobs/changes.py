"""Recording a change, such as a pin, for the current actor."""

from collections.abc import Callable, Collection
from typing import Any

from coordinator.changing import record
from quadrank.jobs.actor import actor
from quadrank.jobs.loop import wait
from quadrank.jobs.workspace import Workspace
from webcore.changes import Change
from webcore.wire.cluster import Cluster, Endpoints

SURVEY_SECONDS = 5.0


def make_change(
    workspace: Workspace,
    endpoints: Endpoints,
    kind: str,
    check: Callable[[Collection[Change]], object] = len,
    **fields: Any,
) -> None:
    """Returns once searches show it. `check` sees the earlier changes, and may raise."""

    async def work() -> None:
        async with Cluster(endpoints) as cluster:
            await cluster.survey(SURVEY_SECONDS)
            check(cluster.changes.values())
            await record(cluster, kind, actor(), **fields)
            await workspace.until_served(endpoints.without([w.address for w in cluster.down]))

    wait(work())


def stored_changes(endpoints: Endpoints) -> list[Change]:
    async def work() -> list[Change]:
        async with Cluster(endpoints) as cluster:
            await cluster.survey(SURVEY_SECONDS)
            return list(cluster.changes.values())

    return wait(work())
