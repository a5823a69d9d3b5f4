"""PageRank of a million nodes on eight workers, beside one-machine peers. Loading is not timed."""

import asyncio
import time

import igraph
import numpy as np
from scipy.sparse import csr_array

from benchmarks.measuring import show
from coordinator.local import local_workers
from coordinator.ranking.boundaries import BoundaryExchange
from coordinator.ranking.rounds import Rounds
from coordinator.ranking.snapshot import link_shards, remote_shards
from coordinator.session import Coordinator
from quadrank.cli.progress import PlainLines
from rankworker.crawling.journal import Journal
from rankworker.layout import DataFolder
from webcore.arrays import Strings, starts_of
from webcore.messages.ranking import Anchors
from webcore.records import Outcome
from webcore.settings import RankSettings
from webcore.tables import CODE, ELSEWHERE, NONE, GraphTable, UrlTable
from webcore.wire.cluster import Endpoints, together

NODES, LINKS, DOMAINS, ACROSS, DEAD_ENDS, DAMPING = 1_000_000, 10_000_000, 8, 0.04, 0.1, 0.85
SIZE = NODES // DOMAINS


def generate():
    """Most links stay in their section of a site, which mixes slowly, as real sites do."""
    random, drawn = np.random.default_rng(0), int(LINKS * 1.15)
    sources = random.choice(np.flatnonzero(random.random(NODES) >= DEAD_ENDS), drawn)
    reach = random.choice([1000, SIZE], drawn, p=[0.8, 0.2])
    targets = sources // reach * reach + (reach * random.random(drawn) ** 3).astype(int)
    abroad = (targets + SIZE * random.integers(1, DOMAINS, drawn)) % NODES
    targets = np.where(random.random(drawn) < ACROSS * 0.93, abroad, targets)
    pairs = np.unique((sources * NODES + targets)[sources != targets])
    return np.divmod(np.sort(random.permutation(pairs)[:LINKS]), NODES)


def store_as_a_crawl(data, sources, targets):
    for shard in range(DOMAINS):
        own = sources // SIZE == shard
        nodes = np.union1d(np.arange(shard * SIZE, (shard + 1) * SIZE), targets[own])
        owner, size = (nodes // SIZE).astype(np.int32), len(nodes)
        blank, none = Strings.of([""] * size), np.full(size, NONE, np.int32)
        UrlTable(
            url=Strings.of(f"{node:07}" for node in nodes.tolist()),
            owner=owner,
            domain=owner,
            outcome=np.where(owner == shard, CODE[Outcome.DOCUMENT], ELSEWHERE).astype(np.uint8),
            reason=blank,
            status=np.zeros(size, np.uint16),
            depth=none,
            target=none,
            digest=np.zeros(size, np.uint64),
            flags=np.zeros(size, np.uint8),
            title=blank,
            record=none.astype(np.int64),
            link_starts=starts_of(
                np.bincount(np.searchsorted(nodes, sources[own]), minlength=size)
            ),
            link_targets=np.searchsorted(nodes, targets[own]).astype(np.int32),
            link_anchors=np.zeros(np.count_nonzero(own), np.int32),
            anchors=Strings.of([""]),
            journal=Strings.of(["journal"]),
        ).save(folder := data.crawl(f"d{shard}", 1))
        Journal(folder / "journal").close()


def power_loop(matrix, dead, residual):
    scores, change = np.full(NODES, 1 / NODES), 1.0
    while change > residual:
        given = (scores[dead].sum() - scores * dead) / (NODES - 1)
        before, scores = scores, (1 - DAMPING) / NODES + DAMPING * (matrix @ scores + given)
        change = np.abs(scores - before).sum()
    return scores


async def on_workers(session, data, snapshot, goal):
    """The seconds, the ranking and the scores."""
    workers = {f"d{n}": worker for n, worker in enumerate(session.cluster.workers)}
    shards = remote_shards(session, snapshot, workers)
    bases, connected = await link_shards(shards, crawl=1)
    exchange = BoundaryExchange([each.exits for each in connected], bases)
    began = time.perf_counter()
    ranking = await Rounds(shards, exchange, RankSettings()).run(NODES, lambda *_: None, **goal)
    seconds = time.perf_counter() - began
    no_anchors = Anchors(np.empty(0, np.int32), Strings.of([]), np.empty(0, np.int32))
    await together(shard.write(no_anchors, None, None) for shard in shards)
    tables = (GraphTable.open(data.snapshot(f"d{n}", snapshot)) for n in range(DOMAINS))
    return seconds, ranking, np.concatenate([table.score for table in tables])


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main(scratch, options):
    sources, targets = generate()
    print(f"{len(sources):,} links, {np.mean(sources // SIZE != targets // SIZE):.1%} across")
    store_as_a_crawl(data := DataFolder(scratch), sources, targets)
    degrees = np.bincount(sources, minlength=NODES)
    ends = (targets.astype(np.int32), sources.astype(np.int32))
    matrix, dead = csr_array((1 / degrees[sources], ends), (NODES, NODES)), degrees == 0
    exact, enough = power_loop(matrix, dead, 1e-14), 1e-9 * (1 - DAMPING)
    graph = igraph.Graph(NODES, np.column_stack([sources, targets]), directed=True)

    repeats = range(options.repeats)
    show("igraph", theirs := [timed(lambda: graph.pagerank(damping=DAMPING)) for _ in repeats], "s")
    loop = [timed(lambda: power_loop(matrix, dead, enough)) for _ in repeats]
    show("A SciPy power loop", loop, "s", theirs)

    async def rank_all(session):
        snapshots = iter(range(1, 1000))
        for name, goal in (("to 1e-9", {"goal": enough}), ("as published", {})):
            runs = [await on_workers(session, data, next(snapshots), goal) for _ in repeats]
            show(f"Quadrank, {name}", [run[0] for run in runs], "s", theirs)
            _, ranking, scores = runs[0]
            distance = np.abs(scores - exact).sum()
            print(f"  {ranking.rounds} rounds, {distance:.1e} from the fixed point")

    with local_workers(scratch, DOMAINS, writing=True) as local:
        endpoints = Endpoints(tuple(local.addresses), local.secret)
        asyncio.run(Coordinator(endpoints, "a benchmark", 0, PlainLines()).run(rank_all))
