"""An import: batches from archives or graph files become a corpus, and then a snapshot."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from coordinator.events import Listener
from coordinator.placement import place
from coordinator.ranking.snapshot import Rank
from coordinator.reading import SnapshotReader
from coordinator.session import ClusterSession
from webcore.arrays import pairs
from webcore.batches import ShardBatch
from webcore.catalog import Catalog, Corpus, DomainSummary, Manifest, ShardSummary
from webcore.errors import QuadrankError
from webcore.logs import timestamp
from webcore.messages.importing import (
    MAX_DOMAINS,
    OTHER_HOSTS,
    Host,
    LinkBatch,
    Mentions,
    OutcomeCount,
)
from webcore.records import Outcome
from webcore.settings import Settings
from webcore.stubs import importing_pb2 as pb
from webcore.stubs.importing_pb2_grpc import ImportingStub
from webcore.tables import NONE
from webcore.wire.client import SLOW, Worker
from webcore.wire.cluster import together
from webcore.wire.convert import from_message, to_fields

_NO_MENTIONS = Mentions([], np.empty(0, np.int32), np.empty(0, np.uint8))


class ImportSource(Protocol):
    @property
    def archives(self) -> bool: ...

    def batches(self, shards: int) -> Iterator[ShardBatch]:
        """All batches, from the first on every call. Each `next` may block."""

    def why_empty(self) -> str: ...


class ImportClient:
    """The gRPC client of one shard that is being imported."""

    def __init__(self, worker: Worker, lease: str, corpus: int, name: str) -> None:
        self._worker = worker
        self._ref = pb.Intake(lease=lease, corpus=corpus, shard=name)
        self._stub = ImportingStub(worker.channel)

    async def begin(self, **fields: int) -> None:
        await self._call(self._stub.Begin, pb.BeginRequest, **fields)

    async def add(self, content: LinkBatch | bytes) -> None:
        field = "captures" if isinstance(content, bytes) else "links"
        await self._call(self._stub.Add, pb.AddRequest, **{field: content})

    async def exchange(self, mentions: Mentions) -> Mentions:
        reply = await self._call(self._stub.Exchange, pb.ExchangeRequest, mentions=mentions)
        return from_message(reply, Mentions)

    async def survey(self) -> list[Host]:
        reply = await self._worker.call(self._stub.Survey, self._ref, SLOW)
        return [from_message(host, Host) for host in reply.hosts]

    async def seal(self, domains: list[str]) -> list[OutcomeCount]:
        reply = await self._call(self._stub.Seal, pb.SealRequest, domains=domains)
        return [from_message(count, OutcomeCount) for count in reply.counts]

    async def _call(self, method: Any, request: Any, **fields: object) -> Any:
        message = request(
            intake=self._ref, **{name: to_fields(each) for name, each in fields.items()}
        )
        return await self._worker.call(method, message, SLOW)


@dataclass
class Import:
    source: ImportSource
    shards: int
    settings: Settings
    emit: Listener
    label: str = ""
    publish: bool = False  # even in place of a crawl
    keep_uncaptured: bool = False
    _rank: Rank | None = None

    async def __call__(self, session: ClusterSession) -> Manifest:
        """May be called again after a worker was lost. An unfinished load starts over."""
        if self._rank is None:
            corpus = await self._load(session)
            publish = self.publish or not _serves_crawl(session.catalog)
            self._rank = Rank(self.settings, self.emit, self.label, corpus, publish)
        return await self._rank(session)

    @property
    def published(self) -> bool:
        return self._rank is not None and self._rank.publish

    async def _load(self, session: ClusterSession) -> Corpus:
        number = session.catalog.last_corpus_number + 1
        await session.update(last_corpus_number=number)
        await session.prune()  # frees what a failed import has left
        names = [f"import-{n + 1}" for n in range(self.shards)]
        placed = zip(place(names, session.cluster.workers, {}), names, strict=True)
        clients = [ImportClient(worker, session.lease, number, name) for worker, name in placed]

        rules = {"archives": self.source.archives, "keep_uncaptured": self.keep_uncaptured}
        await together(
            each.begin(position=n, shards=self.shards, **rules) for n, each in enumerate(clients)
        )
        await _deliver(self.source.batches(self.shards), clients)
        await _exchange(clients)
        surveys = await together(each.survey() for each in clients)
        roots = choose_domains(host for survey in surveys for host in survey)
        if not roots:
            await session.prune()
            raise QuadrankError(self.source.why_empty())
        counts = await together(each.seal(list(roots)) for each in clients)
        domains = summarise_domains(roots, counts, timestamp())
        return Corpus(number, domains, tuple(map(summarise_shard, names, counts)), "import")


async def count_left_out(reader: SnapshotReader) -> int:
    """The distinct links, from a page to a URL, that lead to no node."""
    count = 0
    for shard in reader.shards:
        urls = await shard.url_table("link_starts", "link_targets")
        nodes = (await shard.graph_table("url_node")).url_node
        lost = np.flatnonzero(nodes[urls.link_targets] == NONE)
        sources = nodes[urls.link_starts.searchsorted(lost, "right") - 1]
        count += len(np.unique(pairs(sources, urls.link_targets[lost])[sources != NONE]))
    return count


def _serves_crawl(catalog: Catalog) -> bool:
    return bool(catalog.published) and catalog.snapshot().corpus.source == "crawl"


async def _deliver(batches: Iterator[ShardBatch], clients: Sequence[ImportClient]) -> None:
    """Reading goes on while the shards work, but waits for one that has a batch queued."""
    queues: list[asyncio.Queue[ShardBatch | None]] = [asyncio.Queue(1) for _ in clients]
    reader = ThreadPoolExecutor(1)  # not the loop's own, for which an interrupt would have to wait

    async def read() -> None:
        while batch := await asyncio.wrap_future(reader.submit(next, batches, None)):
            await queues[batch.shard].put(batch)
        for queue in queues:
            await queue.put(None)

    async def send(shard: int) -> None:
        while batch := await queues[shard].get():
            await clients[shard].add(batch.content)

    try:
        await together([read(), *map(send, range(len(clients)))])
    finally:
        reader.shutdown(wait=False)


async def _exchange(clients: Sequence[ImportClient]) -> None:
    """Relay each linked name to the shard that owns it, until no shard has more to send."""
    inboxes = [_NO_MENTIONS] * len(clients)
    while True:
        sent = await together(map(ImportClient.exchange, clients, inboxes))
        names = np.array([name for each in sent for name in each.names], object)
        if not len(names):
            return
        owners = np.concatenate([each.owners for each in sent])
        hops = np.concatenate([each.hops for each in sent])
        theirs = (owners == shard for shard in range(len(clients)))
        inboxes = [Mentions(names[own].tolist(), owners[own], hops[own]) for own in theirs]


def choose_domains(hosts: Iterable[Host]) -> dict[str, str]:
    """Roots by name, the largest host first. Past the limit, the last domain pools the rest."""
    pages: Counter[str] = Counter()
    roots = {}
    for host in hosts:
        pages[host.name] += host.pages
        roots[host.name] = host.root
    names = sorted(pages, key=lambda name: (-pages[name], name))
    if len(names) > MAX_DOMAINS:
        names[MAX_DOMAINS - 1 :] = [OTHER_HOSTS]
    return {name: roots.get(name, "") for name in names}


def summarise_domains(
    roots: dict[str, str], shards: Sequence[Sequence[OutcomeCount]], now: str
) -> tuple[DomainSummary, ...]:
    outcomes: list[Counter[str]] = [Counter() for _ in roots]
    for each in (count for shard in shards for count in shard):
        outcomes[each.domain][each.outcome] += each.count
    return tuple(
        DomainSummary(
            name,
            root,
            pages=counts[Outcome.PAGE],
            documents=counts[Outcome.DOCUMENT],
            crawled=now,
            outcomes=dict(sorted(counts.items())),
        )
        for (name, root), counts in zip(roots.items(), outcomes, strict=True)
    )


def summarise_shard(name: str, counts: Sequence[OutcomeCount]) -> ShardSummary:
    return ShardSummary(name, tuple(sorted({each.domain for each in counts})))
