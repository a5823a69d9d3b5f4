"""Building a snapshot from a corpus, on all its shards, and publishing it."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap

from msgspec.structs import replace

from coordinator.events import (
    IndexingStarted,
    Listener,
    RankingStarted,
    RoundFinished,
    SitesDropped,
)
from coordinator.placement import holders_of, place
from coordinator.publishing import dropped_sites, enter_snapshot
from coordinator.ranking.boundaries import Boundaries, BoundaryExchange, route_anchors
from coordinator.ranking.remote import RemoteShard
from coordinator.ranking.rounds import Rounds
from coordinator.removing import follow_new_twins
from coordinator.session import ClusterSession
from webcore.arrays import Array, Ints
from webcore.catalog import Corpus, Manifest
from webcore.errors import QuadrankError
from webcore.logs import timestamp
from webcore.memory import release_memory
from webcore.messages.ranking import Anchors, Connected, Destinations
from webcore.settings import Settings
from webcore.tally import KeyCounts, Pool, pool
from webcore.wire.client import Worker
from webcore.wire.cluster import together

_MANY_TERMS = 500_000  # of a shard, from which on pooling them leaves much freed memory


@dataclass
class Rank:
    settings: Settings
    emit: Listener
    label: str = ""
    corpus: Corpus | None = None  # by default, the latest crawl
    publish: bool = True
    compact: bool = False  # index every page again, so that no segment keeps replaced text
    _manifest: Manifest | None = None
    _replaced: Manifest | None = None

    @property
    def is_built(self) -> bool:
        return self._manifest is not None

    async def __call__(self, session: ClusterSession) -> Manifest:
        """May be called again after a worker was lost."""
        if self._manifest and None in session.cluster.hosts(self._manifest):
            self._manifest = None  # a shard was lost with its worker, before it had a copy
        if self._manifest is None:
            self._replaced = session.catalog.snapshot() if session.catalog.published else None
            self._manifest = await self._build(session)
        keep = self.settings.cluster.keep_snapshots
        await enter_snapshot(session, self._manifest, self.publish, keep, self.emit)
        if self.publish and self._replaced:
            roots = [domain.root for domain in self._manifest.corpus.domains]
            if dropped := dropped_sites(self._replaced, roots):
                self.emit(SitesDropped(dropped, self._replaced.number, published=True))
        return self._manifest

    async def _build(self, session: ClusterSession) -> Manifest:
        corpus = self.corpus or session.catalog.crawl
        if corpus is None:
            raise QuadrankError("no crawl has finished yet; start with: quadrank run URL...")
        number = session.catalog.last_snapshot_number + 1
        await session.update(last_snapshot_number=number)
        await session.prune(spared=[corpus.number])  # frees what a failed build has left
        shards = await _shards_of(corpus, session, number)

        bases, connected = await link_shards(
            shards, corpus.number, self.settings.cluster.index_memory, self.compact
        )
        nodes, links = int(bases[-1]), sum(each.links for each in connected)
        if not nodes and corpus.source == "import":  # a crawl is empty only if that was forced
            raise QuadrankError("there is not one page to rank")
        self.emit(RankingStarted(nodes, links))
        exchange = BoundaryExchange([each.exits for each in connected], bases)
        anchors = dict(enumerate(route_anchors([each.anchors for each in connected], bases)))
        across = sum(each.cross_links for each in connected)
        del connected
        rounds = Rounds(shards, exchange, self.settings.rank)
        ranking = await rounds.run(max(nodes, 1), self._show_round)
        del rounds, exchange

        self.emit(IndexingStarted())
        corpus = _with_placement(corpus, shards, bases)
        stop_words = self.settings.search.stop_words
        await _write(corpus, shards, anchors, stop_words)
        built = Manifest(
            number, timestamp(), corpus, links, across, ranking, stop_words, self.label
        )
        await follow_new_twins(session.cluster, built, [each.worker for each in shards], self.emit)
        return built

    def _show_round(self, number: int, residual: float) -> None:
        self.emit(RoundFinished(number, residual))


async def _shards_of(corpus: Corpus, session: ClusterSession, snapshot: int) -> list[RemoteShard]:
    await session.cluster.survey()
    holders = holders_of(session.cluster, corpus.number)
    for shard in corpus.shards:
        if shard.name not in holders:
            name = corpus.domains[shard.domains[0]].name if shard.domains else shard.name
            raise QuadrankError(
                f"no worker has the latest crawl of {name}; bring its worker back, "
                "or fetch it again with: quadrank run"
            )
    names = [shard.name for shard in corpus.shards]
    workers = place(names, session.cluster.workers, holders)
    return remote_shards(session, snapshot, dict(zip(names, workers, strict=True)))


def remote_shards(
    session: ClusterSession, snapshot: int, workers: Mapping[str, Worker]
) -> list[RemoteShard]:
    """`workers` has each shard's, by its name. The shards of one machine share its cores."""
    described = session.cluster.descriptions
    cores = {each.machine: asyncio.Semaphore(each.cores) for each in described.values()}
    return [
        RemoteShard(worker, cores[described[worker].machine], session.lease, snapshot, name)
        for name, worker in workers.items()
    ]


async def link_shards(
    shards: Sequence[RemoteShard], crawl: int, index_megabytes: int = 0, compact: bool = False
) -> tuple[Ints, list[Connected]]:
    """Resolve every link. The array has each shard's first node number, then the total."""

    async def connect(shard: RemoteShard, base: int, boundary: Destinations) -> Connected:
        async with shard.cores:
            return await shard.connect(base, boundary)

    boundaries = Boundaries(
        await together(shard.open(crawl, index_megabytes, compact) for shard in shards)
    )
    answers = await together(s.resolve(boundaries.urls_owned_by(n)) for n, s in enumerate(shards))
    ends = zip(shards, boundaries.bases.tolist(), boundaries.destinations(answers), strict=False)
    return boundaries.bases, await together(starmap(connect, ends))


def _with_placement(corpus: Corpus, shards: Sequence[RemoteShard], bases: Ints) -> Corpus:
    workers: list[list[str]] = [[] for _ in corpus.domains]
    for summary, shard in zip(corpus.shards, shards, strict=True):
        for domain in summary.domains:
            workers[domain].append(shard.worker.address)
    return replace(
        corpus,
        domains=tuple(
            replace(d, worker=",".join(workers[n])) for n, d in enumerate(corpus.domains)
        ),
        shards=tuple(
            replace(s, nodes=int(bases[n + 1] - bases[n])) for n, s in enumerate(corpus.shards)
        ),
    )


async def _write(
    corpus: Corpus,
    shards: Sequence[RemoteShard],
    anchors: dict[int, Anchors],
    stop_words: tuple[str, ...] | None,
) -> None:
    """Indexing takes the most memory, so a machine indexes no more shards than it has cores."""
    blocks = await _pooled_blocks(corpus, shards)
    terms, term_counts = dict[int, Array](), Pool()

    async def write(n: int) -> None:
        async with shards[n].cores:
            tally = await shards[n].write(anchors.pop(n), stop_words, blocks.pop(n, None))
        terms[n] = tally.keys
        term_counts.add(tally)
        del tally
        if len(terms[n]) >= _MANY_TERMS:
            release_memory()

    async def finish(n: int) -> None:
        async with shards[n].cores:
            await shards[n].finish(term_counts.totals_of(terms.pop(n)))

    await together(map(write, sorted(range(len(shards)), key=lambda n: -corpus.shards[n].nodes)))
    await together(map(finish, range(len(shards))))


async def _pooled_blocks(corpus: Corpus, shards: Sequence[RemoteShard]) -> dict[int, KeyCounts]:
    """For the shards of split domains: how many of the whole domain's pages hold each block."""
    siblings: dict[tuple[int, ...], list[int]] = {}
    for number, summary in enumerate(corpus.shards):
        siblings.setdefault(summary.domains, []).append(number)
    blocks: dict[int, KeyCounts] = {}
    for group in siblings.values():
        if len(group) > 1:
            counts = await together(shards[number].count_blocks() for number in group)
            blocks.update(zip(group, pool(counts), strict=True))
    return blocks
