"""Graphs for the analyses: written out, random, or public with known answers."""

import random

import networkx as nx
import numpy as np

from linkanalysis.graph import Graph
from tests.support.reference_data import reference_data


def graph_of(pairs, nodes=(), **columns):
    """A Graph from pairs of names. `nodes` come first, in their order."""
    pairs = list(pairs)
    names = list(dict.fromkeys([*nodes, *(name for pair in pairs for name in pair)]))
    number = {name: node for node, name in enumerate(names)}
    ends = np.array([(number[a], number[b]) for a, b in pairs], np.int32).reshape(-1, 2)
    return Graph.of(names, ends[:, 0], ends[:, 1], **columns)


def as_networkx(graph):
    reference = nx.DiGraph()
    reference.add_nodes_from(graph.names)
    reference.add_edges_from(
        (graph.names[a], graph.names[b]) for a, b in zip(graph.sources, graph.targets, strict=True)
    )
    return reference


def random_graph(seed):
    """Up to 60 nodes, with hubs, co-links, repeats, self-links and lone nodes."""
    rng = random.Random(seed)
    names = [f"http://s{rng.randrange(4)}.test/{'d/' * rng.randrange(3)}{n}" for n in range(60)]
    names = names[: rng.randint(2, 60)]
    weights = [1 / (rank + 1) for rank in range(len(names))]
    pairs = [
        (rng.choice(names), rng.choices(names, weights)[0])
        for _ in range(rng.randint(1, 8 * len(names)))
    ]
    return graph_of(pairs + [(b, a) for a, b in pairs if rng.random() < 0.4], names)


def reference_pairs(name):
    path = reference_data(f"graphs/{name}")
    return [tuple(line.split("\t")) for line in path.read_text().splitlines()]
