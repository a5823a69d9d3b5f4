"""Workers and their machines, as a deployment changes."""

from collections import Counter
from random import Random

import pytest
from msgspec.structs import replace

from quadrank.deploy.deployment import Deployment, losses, placed

THREE = Deployment("swarm", nodes=("a", "b", "c"))


@pytest.mark.parametrize(("shards", "workers"), [(1, 1), (3, 3), (11, 11), (32, 32), (1000, 32)])
def test_workers_are_spread_evenly(shards, workers):
    placement = placed(THREE, shards).placement
    load = Counter(placement)
    assert len(placement) == workers
    assert max(load.values()) - min(load[node] for node in THREE.nodes) <= 1


@pytest.mark.parametrize("seed", range(20))
def test_no_change_of_domains_and_no_new_machine_moves_a_worker(seed):
    random, old = Random(seed), THREE
    for step in range(12):
        nodes = [*old.nodes, *[f"new{step}"] * random.randrange(2)]
        random.shuffle(nodes)
        shards = random.randint(1, 30)
        new = placed(replace(old, nodes=tuple(nodes)), shards)
        assert old.worker_nodes.items() <= new.worker_nodes.items()
        assert len(new.placement) >= shards
        assert losses(old, new) == []
        old = new


def test_new_workers_go_to_a_new_machine():
    grown = placed(replace(placed(THREE, 6), nodes=("a", "b", "c", "d")), 8)
    assert grown.placement == ("a", "b", "c", "a", "b", "c", "d", "d")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"workers": 3}, "Removed: worker-4, worker-5."),
        ({"nodes": ("a", "c")}, "Moved to another machine: worker-2, worker-5."),
        ({"nodes": ()}, "May move to another machine: worker-1, worker-2, worker-3, worker-4,"),
        ({"name": "other"}, "other is another cluster than quadrank, and starts empty"),
    ],
)
def test_a_change_that_parts_workers_from_their_data_says_so(change, said):
    old = placed(THREE, 5)
    [loss] = losses(old, placed(replace(old, **change), 5))
    assert loss.startswith(said)
