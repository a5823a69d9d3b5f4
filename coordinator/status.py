"""The state of a cluster, as far as its workers answer."""

from collections.abc import Collection
from contextlib import suppress

from msgspec import Struct

from webcore.catalog import DomainSummary, Manifest
from webcore.errors import QuadrankError
from webcore.wire.client import Worker
from webcore.wire.cluster import Cluster, Endpoints

_DEADLINE = 5.0


class WorkerStatus(Struct, frozen=True):
    address: str
    up: bool
    shards: list[str]
    problem: str


class Status(Struct, frozen=True):
    snapshot: int | None = None  # the published one
    epoch: int = 0
    holder: str | None = None
    unfinished_crawl: bool = False
    workers: list[WorkerStatus] = []
    domains: tuple[DomainSummary, ...] = ()
    missing: list[str] = []  # domains of the published snapshot that no worker serves
    damaged: list[str] = []  # what is wrong with its files
    replicas: int = 1
    copies: dict[str, list[str]] = {}  # by shard: the workers that are up and have it sound
    under_replicated: dict[str, int] = {}  # with replicas: the shards with too few, and how many

    @property
    def is_whole(self) -> bool:
        return not (self.missing or self.under_replicated)


async def survey(
    endpoints: Endpoints, local_holder: str, verify: bool
) -> tuple[Status, tuple[Manifest, ...]]:
    """The status, and the snapshots that are kept. `verify` reads the published one's files."""
    async with Cluster(endpoints) as cluster:
        with suppress(QuadrankError):  # each worker's row has its error
            await cluster.survey(_DEADLINE)
        catalog = cluster.catalog
        served = catalog.snapshot() if catalog.published else None
        damage = await cluster.verify(served) if served and verify else {}
        crawl_damage = await cluster.verify_crawl() if verify else {}
    corpus = served.corpus if served else catalog.crawl
    holders = (description.holder for description in cluster.descriptions.values())
    missing = _missing(served, _sound_copies(cluster, served, damage)) if served else []
    damage = crawl_damage | damage
    copies = _sound_copies(cluster, served, damage) if served else {}
    too_few = {s: len(each) for s, each in copies.items() if len(each) < catalog.replicas}
    damage |= {copy: str(error) for copy, error in cluster.stale.items() if copy not in damage}
    status = Status(
        snapshot=catalog.published or None,
        epoch=catalog.epoch,
        holder=next(filter(None, (*holders, local_holder)), None),
        unfinished_crawl=bool(catalog.unfinished_crawl),
        workers=[_worker_status(cluster, worker) for worker in cluster.workers],
        domains=corpus.domains if corpus else (),
        missing=missing,
        damaged=[
            f"worker {worker.address}: " * bool(catalog.placement)
            + problem.removeprefix(f"worker {worker.address}: ")
            for (_, worker), problem in damage.items()
        ],
        replicas=catalog.replicas,
        copies=copies,
        under_replicated=too_few if catalog.replicas > 1 else {},
    )
    return status, catalog.snapshots


def _worker_status(cluster: Cluster, worker: Worker) -> WorkerStatus:
    if worker in cluster.down:
        return WorkerStatus(worker.address, False, [], str(cluster.down[worker]))
    description = cluster.descriptions[worker]
    shards = [
        holding.shard for holding in description.holdings if holding.crawls or holding.snapshots
    ]
    return WorkerStatus(worker.address, True, shards, description.problem)


def _sound_copies(
    cluster: Cluster, served: Manifest, damaged: Collection[tuple[str, Worker]]
) -> dict[str, list[str]]:
    unfit = {*damaged, *cluster.stale}
    return {
        s.name: [w.address for w in workers if w not in cluster.down and (s.name, w) not in unfit]
        for s, workers in zip(served.corpus.shards, cluster.copies(served), strict=True)
    }


def _missing(served: Manifest, copies: dict[str, list[str]]) -> list[str]:
    lost = (shard for shard in served.corpus.shards if not copies[shard.name])
    numbers = {number for shard in lost for number in shard.domains}
    return [served.corpus.domains[number].name for number in sorted(numbers)]
