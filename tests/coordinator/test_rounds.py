"""The rounds, over shards in this process. tests/cluster has them over gRPC."""

import asyncio
import random
from itertools import pairwise, permutations

import numpy as np
import pytest

from coordinator.ranking.boundaries import BoundaryExchange
from coordinator.ranking.rounds import Rounds
from rankworker.graph.ranker import LARGE_SHARD, PageRankFormula, Ranker
from rankworker.graph.subgraph import Subgraph
from tests.support.pagerank import fixed_point, textbook
from webcore.arrays import starts_of
from webcore.messages.ranking import MIXING_DEPTH
from webcore.scores import rounded
from webcore.settings import RankSettings

TOGGLE = [(0, 1), (1, 0), (2, 0)], [1 / 2, 1 / 2, 0]
DEAD_END = [(0, 1), (0, 2), (1, 2)], [2 / 9, 3 / 9, 4 / 9]


class Shard:
    def __init__(self, first, end, links):
        own = sorted({(a, b) for a, b in links if first <= a < end and a != b})
        degrees = np.bincount([a - first for a, _ in own], minlength=end - first).astype(int)
        self.subgraph = Subgraph(first, starts_of(degrees), np.array([b for _, b in own], np.int32))

    async def start(self, entrances, nodes, damping, sweeps):
        self.ranker = Ranker(PageRankFormula(self.subgraph, entrances.node, nodes, damping), sweeps)
        return self.ranker.start()

    def __getattr__(self, name):
        async def call(argument):
            return getattr(self.ranker, name)(argument)

        return call


def rank(bases, links, **settings):
    """Shard n has the nodes from bases[n] to bases[n + 1]."""
    shards = [Shard(first, end, links) for first, end in pairwise(bases)]
    exchange = BoundaryExchange([shard.subgraph.exits() for shard in shards], np.array(bases))
    rounds = Rounds(shards, exchange, RankSettings(**settings))
    ranking = asyncio.run(rounds.run(bases[-1], lambda number, residual: None))
    return np.concatenate([shard.ranker.scores for shard in shards]), ranking


def web(seed, crossing=0.1):
    """Sites of uneven size, some of them empty, with hubs and dead ends."""
    rng = random.Random(seed)
    bases = [0, *sorted(rng.choices(range(300), k=rng.randrange(8))), 300]
    links = []
    for first, end in pairwise(bases):
        for source in range(first, end):
            for _ in range(rng.choice([0, 1, 1, 2, 3, 8])):
                near = first + int((end - first) * rng.random() ** 2)
                links.append((source, rng.randrange(300) if rng.random() < crossing else near))
    return bases, links


@pytest.mark.parametrize("sweeps", [1, 10])
@pytest.mark.parametrize(("links", "expected"), [TOGGLE, DEAD_END])
def test_the_worked_examples_hold_however_they_are_spread(links, expected, sweeps):
    for place in permutations(range(3)):
        for bases in ([0, 3], [0, 1, 3], [0, 2, 3], [0, 1, 2, 3], [0, 0, 3, 3]):
            moved = [(place[a], place[b]) for a, b in links]
            scores, ranking = rank(bases, moved, damping=1, sweeps=sweeps)
            assert scores[list(place)] == pytest.approx(expected, abs=1e-5)
            assert ranking.toggling == (2 if links is TOGGLE[0] else 0)


@pytest.mark.parametrize("seed", range(25))
def test_the_default_reaches_the_fixed_point(seed):
    bases, links = web(seed)
    scores, ranking = rank(bases, links)
    assert np.abs(scores - fixed_point(300, links)).sum() < 1e-9
    assert ranking.converged and ranking.rounds <= 25


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("settings", [{}, {"sweeps": 1}, {"rounds": 3}, {"damping": 0.99}])
def test_the_residual_is_that_of_the_published_scores(seed, settings):
    bases, links = web(seed, crossing=0.9)
    damping = settings.get("damping", 0.85)
    scores, ranking = rank(bases, links, **settings)
    residual = np.abs(textbook(300, links, damping, 1, scores) - scores).sum()
    assert ranking.residual == pytest.approx(residual, rel=1e-3, abs=1e-15)
    assert scores.sum() == pytest.approx(1, abs=1e-10)
    exact = fixed_point(300, links, damping)
    distance = np.abs(scores - exact).sum()
    assert distance < 1e-9 or not ranking.converged
    # With so many links across shards few of these converge, but none may trail the textbook far.
    plain = textbook(300, links, damping, settings.get("rounds", 25))
    assert distance <= 2 * np.abs(plain - exact).sum()


@pytest.mark.parametrize("seed", range(4))
def test_one_sweep_is_the_textbook_round_for_round(seed):
    bases, links = web(seed)
    compared = 0
    for rounds in range(1, 26):
        scores, ranking = rank(bases, links, sweeps=1, rounds=rounds)
        if not ranking.toggling:
            assert scores == pytest.approx(textbook(300, links, 0.85, rounds), rel=1e-10)
            compared += 1
    assert compared >= 4


@pytest.mark.parametrize("sweeps", [1, 2, 10])
@pytest.mark.parametrize("damping", [0.5, 0.85, 0.99])
def test_a_decaying_toggle_is_counted_and_resolved(damping, sweeps):
    scores, ranking = rank([0, 1, 3], TOGGLE[0], damping=damping, sweeps=sweeps)
    assert scores == pytest.approx(fixed_point(3, TOGGLE[0], damping), abs=1e-9)
    assert (ranking.toggling, ranking.converged) == (2, True)


@pytest.mark.parametrize("sweeps", [1, 10])
@pytest.mark.parametrize("length", [3, 4, 7, 30])
def test_a_longer_cycle_is_resolved_or_reported(length, sweeps):
    links = [(n, (n + 1) % length) for n in range(length)] + [(length, 0)]
    scores, ranking = rank([0, 2, length + 1], links, damping=1, sweeps=sweeps)
    is_exact = np.abs(scores - fixed_point(length + 1, links, 1)).sum() < 1e-9
    # Only mixing resolves such a cycle, and only one that fits into the rounds that it remembers.
    assert ranking.converged == is_exact == (sweeps > 1 and length < MIXING_DEPTH)


@pytest.mark.parametrize("seed", range(40))
def test_without_damping_the_answer_is_the_long_run_average(seed):
    rng = random.Random(seed)
    size = rng.randrange(2, 9)
    links = [(rng.randrange(size), rng.randrange(size)) for _ in range(rng.randrange(2 * size))]
    scores, ranking = rank([0, rng.randrange(size), size], links, damping=1)
    assert ranking.converged
    assert scores == pytest.approx(fixed_point(size, links, 1), abs=1e-9)


@pytest.mark.parametrize("damping", [0, 0.85, 1])
def test_a_lone_node_has_everything(damping):
    scores, ranking = rank([0, 0, 1], [], damping=damping)
    assert scores.tolist() == [1] and ranking.converged


def test_equal_pages_tie_across_shards():
    links = [(0, n) for n in range(1, 40)] + [(n, 0) for n in range(1, 40)]
    scores, _ = rank([0, 7, 20, 40], links)
    assert len(set(scores[1:])) == 1


@pytest.mark.parametrize("crossing", [0.001, 0.1])
def test_large_shards_reach_the_fixed_point_and_keep_ties(crossing):
    rng, size = np.random.default_rng(2), 2 * LARGE_SHARD
    sources = rng.integers(size - 100, size=3 * size)
    near = sources // 256 * 256 + (256 * rng.random(len(sources)) ** 4).astype(int)
    targets = np.where(rng.random(len(near)) < crossing, rng.integers(size, size=len(near)), near)
    equal = range(7, size, 41)  # in both shards, with the same two links in
    links = {(a, b) for a, b in np.c_[sources, targets].tolist() if a != b and b not in equal}
    links |= {(source, target) for source in (0, LARGE_SHARD) for target in equal}
    scores, ranking = rank([0, LARGE_SHARD, size], links)

    sources, targets = np.array(list(links)).T
    degrees, exact = np.bincount(sources, minlength=size), np.full(size, 1 / size)
    for _ in range(180):
        dead = exact * (degrees == 0)
        given = np.bincount(targets, exact[sources] / degrees[sources], size)
        exact = 0.15 / size + 0.85 * (given + (dead.sum() - dead) / (size - 1))
    assert np.abs(scores - exact).sum() < 5e-11
    assert ranking.converged and ranking.rounds < 25
    assert len(set(scores[equal][degrees[equal] > 0])) == 1


def test_scores_are_rounded_to_eleven_digits():
    scores = np.random.default_rng(1).random(2000) ** 12
    assert rounded(scores).tolist() == [float(f"{score:.11g}") for score in scores]
