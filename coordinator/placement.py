"""Which worker takes which shard. No I/O."""

from collections import Counter
from collections.abc import Mapping, Sequence

from webcore.wire.client import Worker
from webcore.wire.cluster import Cluster


def holders_of(cluster: Cluster, crawl: int) -> dict[str, list[Worker]]:
    """For each shard, the workers that have files of this crawl."""
    holders: dict[str, list[Worker]] = {}
    for worker in cluster.workers:
        for holding in cluster.descriptions[worker].holdings:
            if crawl in holding.crawls:
                holders.setdefault(holding.shard, []).append(worker)
    return holders


def place(
    shards: Sequence[str], workers: Sequence[Worker], choices: Mapping[str, Sequence[Worker]]
) -> list[Worker]:
    """Each shard goes to the least busy of its `choices`, or of all workers if it has none."""
    load: Counter[Worker] = Counter()
    placed = {}
    for shard in sorted(shards, key=lambda shard: len(choices.get(shard, workers))):
        placed[shard] = min(choices.get(shard, workers), key=load.__getitem__)
        load[placed[shard]] += 1
    return [placed[shard] for shard in shards]
