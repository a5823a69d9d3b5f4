"""Storing one of the operators' changes on every worker that answers. It needs no lease."""

import asyncio
from typing import Any

from webcore.changes import Change, new_change
from webcore.errors import StorageError, WorkerLostError
from webcore.wire.cluster import Cluster


async def record(cluster: Cluster, kind: str, by: str, **fields: Any) -> Change:
    """Raises unless it has as many copies as a shard has."""
    change = new_change(kind, by, cluster.changes.values(), **fields)
    cluster.changes[change.id] = change
    asked = cluster.members()
    await asyncio.gather(*(cluster.send_changes(worker, [change]) for worker in asked))
    problems = [cluster.down.get(worker) or cluster.unsaved.get(worker) for worker in asked]
    if all(problems):
        raise StorageError(
            f"no worker has stored the change, so it may not last: {problems[0]}; "
            "mend that, and repeat the command"
        )
    needed = min(cluster.catalog.replicas, cluster.size // 2 + 1, cluster.size)
    if (stored := sum(not each for each in problems)) < needed:
        cause = next(filter(None, (*problems, *(cluster.absent | cluster.down).values())), "")
        raise WorkerLostError(
            f"the change holds, but has only {stored} of the {needed} copies that it needs to "
            f"outlast a worker: {cause}; mend that, and repeat the command"
        )
    return change
