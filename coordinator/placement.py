"""Which worker takes which shard. No I/O."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

from webcore.wire.client import Worker
from webcore.wire.cluster import Cluster

Host = TypeVar("Host", bound=Hashable)


def holders_of(cluster: Cluster, crawl: int) -> dict[str, list[Worker]]:
    """For each shard, the workers that have files of this crawl.

    Where the catalog lists a shard's copies, only those have the latest crawl: another worker may
    have been lost in the middle of it.
    """
    holders: dict[str, list[Worker]] = {}
    for worker in cluster.workers:
        for holding in cluster.descriptions[worker].holdings:
            if crawl in holding.crawls:
                holders.setdefault(holding.shard, []).append(worker)
    catalog = cluster.catalog
    if catalog.crawl and crawl == catalog.crawl.number:
        for shard in holders.keys() & catalog.placement.keys():
            if listed := [worker for worker in cluster.listed(shard) if worker in holders[shard]]:
                holders[shard] = listed
            elif cluster.absent:
                del holders[shard]
    return holders


def zone_of(cluster: Cluster, worker: Worker) -> str:
    """Equal for workers that may well be lost together."""
    description = cluster.descriptions[worker]
    return description.zone or description.machine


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


def place_replicas(
    holders: Mapping[str, Sequence[Host]],
    zones: Mapping[Host, str],
    replicas: int,
    firsts: Mapping[str, Host],
    pinned: Mapping[str, Host],
) -> dict[str, list[Host]]:
    """Each shard's workers: as many as `replicas`, or all that `zones` has.

    The first is the one in `firsts`, or else a holder, and one in `pinned` is next. The others
    are in other zones if they can be, then not over an even share, and then holders already.
    """
    count = min(replicas, len(zones))
    share = math.ceil(len(holders) * count / len(zones))
    load: Counter[Host] = Counter()
    placed: dict[str, list[Host]] = {shard: [] for shard in holders}

    def add(shard: str, worker: Host) -> None:
        if worker not in placed[shard] and len(placed[shard]) < count:
            placed[shard].append(worker)
            load[worker] += 1

    def cost(shard: str, worker: Host) -> tuple[int, bool, bool, int]:
        neighbours = sum(zones[each] == zones[worker] for each in placed[shard])
        return neighbours, load[worker] >= share, worker not in holders[shard], load[worker]

    for shard in sorted(holders, key=lambda shard: (shard not in firsts, len(holders[shard]))):
        own = pinned[shard] if pinned.get(shard) in holders[shard] else None
        add(shard, firsts.get(shard) or own or min(holders[shard], key=load.__getitem__))
    for shard in filter(pinned.__contains__, holders):
        add(shard, pinned[shard])
    for wanted in range(2, count + 1):
        for may_move in (False, True):  # copies that can stay are counted before others are dealt
            for shard in (each for each in holders if len(placed[each]) < wanted):
                others = (worker for worker in zones if worker not in placed[shard])
                best = min(others, key=lambda worker: cost(shard, worker))
                if may_move or best in holders[shard]:
                    add(shard, best)
    return placed
