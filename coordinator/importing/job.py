"""An import, from the first batch to the snapshot."""

import asyncio
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from coordinator.events import Listener
from coordinator.importing.domains import choose_domains, summarise_domains, summarise_shard
from coordinator.importing.remote import RemoteIntake
from coordinator.placement import place
from coordinator.ranking.snapshot import Rank
from coordinator.session import ClusterSession
from webcore.batches import ShardBatch
from webcore.catalog import Catalog, Corpus, Manifest
from webcore.errors import QuadrankError
from webcore.logs import timestamp
from webcore.messages.importing import Mentions
from webcore.settings import Settings
from webcore.wire.cluster import together

_NO_MENTIONS = Mentions([], np.empty(0, np.int32), np.empty(0, np.uint8))


class Supply(Protocol):
    @property
    def archives(self) -> bool: ...

    def batches(self, shards: int) -> Iterator[ShardBatch]:
        """Everything, from the start. Each step may block."""

    def why_empty(self) -> str: ...


@dataclass
class Import:
    supply: Supply
    shards: int
    settings: Settings
    emit: Listener
    label: str = ""
    publish: bool = False  # even in place of a crawl
    _rank: Rank | None = None

    async def __call__(self, session: ClusterSession) -> Manifest:
        """May be called again after a worker was lost. Unless all was in, it reads all again."""
        if self._rank is None:
            corpus = await self._take_in(session)
            publish = self.publish or not _serves_crawl(session.catalog)
            self._rank = Rank(self.settings, self.emit, self.label, corpus, publish)
        return await self._rank(session)

    @property
    def published(self) -> bool:
        return self._rank is not None and self._rank.publish

    async def _take_in(self, session: ClusterSession) -> Corpus:
        number = session.catalog.last_corpus_number + 1
        await session.update(last_corpus_number=number)
        await session.prune()  # frees what a failed import has left
        names = [f"import-{n + 1}" for n in range(self.shards)]
        placed = zip(place(names, session.cluster.workers, {}), names, strict=True)
        intakes = [RemoteIntake(worker, session.lease, number, name) for worker, name in placed]

        archives = self.supply.archives
        await together(each.begin(n, self.shards, archives) for n, each in enumerate(intakes))
        await _deliver(self.supply.batches(self.shards), intakes)
        await _exchange(intakes)
        surveys = await together(each.survey() for each in intakes)
        roots = choose_domains(host for survey in surveys for host in survey)
        if not roots:
            await session.prune()
            raise QuadrankError(self.supply.why_empty())
        counts = await together(each.seal(list(roots)) for each in intakes)
        domains = summarise_domains(roots, counts, timestamp())
        return Corpus(number, domains, tuple(map(summarise_shard, names, counts)), "import")


def _serves_crawl(catalog: Catalog) -> bool:
    return bool(catalog.published) and catalog.snapshot().corpus.source == "crawl"


async def _deliver(parcels: Iterator[ShardBatch], intakes: Sequence[RemoteIntake]) -> None:
    """Reading goes on while the shards work, but waits for one that has a parcel queued."""
    queues: list[asyncio.Queue[ShardBatch | None]] = [asyncio.Queue(1) for _ in intakes]
    reader = ThreadPoolExecutor(1)  # not the loop's own, for which an interrupt would have to wait

    async def read() -> None:
        while parcel := await asyncio.wrap_future(reader.submit(next, parcels, None)):
            await queues[parcel.shard].put(parcel)
        for queue in queues:
            await queue.put(None)

    async def send(shard: int) -> None:
        while parcel := await queues[shard].get():
            await intakes[shard].add(parcel.content)

    try:
        await together([read(), *map(send, range(len(intakes)))])
    finally:
        reader.shutdown(wait=False)


async def _exchange(intakes: Sequence[RemoteIntake]) -> None:
    """Relay names to their owners, until no shard has more to tell."""
    inboxes = [_NO_MENTIONS] * len(intakes)
    while True:
        told = await together(map(RemoteIntake.exchange, intakes, inboxes))
        names = np.array([name for each in told for name in each.names], object)
        if not len(names):
            return
        owners = np.concatenate([each.owners for each in told])
        hops = np.concatenate([each.hops for each in told])
        theirs = (owners == shard for shard in range(len(intakes)))
        inboxes = [Mentions(names[own].tolist(), owners[own], hops[own]) for own in theirs]
