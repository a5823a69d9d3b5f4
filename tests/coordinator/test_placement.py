"""Where the copies of shards go."""

import math
from collections import Counter
from random import Random

import pytest

from coordinator.placement import place_replicas


@pytest.mark.parametrize("seed", range(60))
def test_copies_are_apart_and_even_and_stay_where_they_are(seed):
    rng = Random(seed)
    machines, replicas = rng.randint(1, 5), rng.randint(1, 3)
    zones = {worker: f"m{worker % machines}" for worker in range(machines * rng.randint(1, 3))}
    firsts = {f"s{n}": n % len(zones) for n in range(rng.randint(1, 30))}
    placed = place_replicas({s: [w] for s, w in firsts.items()}, zones, replicas, firsts, {})
    for shard, workers in placed.items():
        assert workers[0] == firsts[shard]
        assert len(workers) == len(set(workers)) == min(replicas, len(zones))
        assert len({zones[each] for each in workers}) == min(len(workers), machines)
    load = Counter(worker for workers in placed.values() for worker in workers)
    assert max(load.values()) <= math.ceil(load.total() / len(zones)) + 2

    for _ in range(3):
        before, placed = placed, place_replicas(placed, zones, replicas, {}, {})
    assert {s: set(w) for s, w in placed.items()} == {s: set(w) for s, w in before.items()}


def test_a_new_worker_gets_its_share_and_a_pinned_one_its_shard():
    holders = {f"s{n}": ["a", "b"] for n in range(6)}
    placed = place_replicas(holders, {w: w for w in "abc"}, 2, {}, {"s0": "c"})
    assert Counter(w for workers in placed.values() for w in workers) == dict.fromkeys("abc", 4)
    assert "c" in placed["s0"]
