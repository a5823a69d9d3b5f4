"""Time triangle counting beside igraph, which must be installed, and check that the two agree.

    python benchmarks/triangles.py                 a generated graph with hubs
    python benchmarks/triangles.py links.csv       the output of `quadrank export links`
    python benchmarks/triangles.py --write FILE    only save the generated graph, for `import`

Each side is given the undirected graph in its own form, and computes every node's curvature.
"""

import argparse
import csv
import time
from pathlib import Path

import numpy as np
from scipy.sparse import triu

from linkanalysis.graph import Graph, Partition
from linkanalysis.landscape import LocalCurvature

PAGES_PER_SITE = 200


def generate(nodes, links):
    """Half the links go to near neighbours, which makes co-links and triangles; the rest go to
    pages drawn so that in-degrees have the web's exponent, 2.1."""
    random = np.random.default_rng(0)
    drawn = int(links * 1.2)
    sources = random.integers(nodes, size=drawn)
    popularity = random.permutation(np.arange(1, nodes + 1) ** (-1 / 1.1))
    far = random.choice(nodes, drawn, p=popularity / popularity.sum())
    near = (sources + random.integers(-10, 11, drawn)) % nodes
    names = [f"http://s{n // PAGES_PER_SITE}.test/{'d/' * (n % 5)}{n}" for n in range(nodes)]
    graph = Graph.of(names, sources, np.where(random.random(drawn) < 0.5, near, far))
    return graph.keeping(random.permutation(len(graph.sources)) < links)


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file)
        ends = Partition.by_key(row[end] for row in rows for end in ("source", "target"))
    return Graph.of(ends.names, ends.of_node[::2], ends.of_node[1::2])


def write(graph, path):
    with path.open("w") as file:
        pairs = zip(graph.sources.data, graph.targets.data, strict=True)
        file.writelines(f"{graph.names[a]}\t{graph.names[b]}\n" for a, b in pairs)


def timed(name, work, runs):
    seconds = []
    for _ in range(runs):
        wall, cpu = time.perf_counter(), time.process_time()
        result = work()
        seconds.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = np.median(seconds, axis=0)
    print(f"{name:<14}{wall:7.2f} s {cpu:7.2f} s of CPU, median of {runs}", flush=True)
    return result


def beside_igraph(graph, runs):
    import igraph

    links = graph.matrix(np.int8)
    edges = (links + links.T) > 0
    ours = timed("Quadrank", lambda: LocalCurvature.of(edges), runs)
    peer = igraph.Graph(len(graph), np.column_stack(triu(edges).coords))
    name = f"igraph {igraph.__version__}"
    theirs = timed(name, lambda: peer.transitivity_local_undirected(mode="zero"), runs)
    np.testing.assert_allclose(ours.curvatures, theirs)
    print(f"{ours.triangles.sum() // 3:,} triangles; every node's curvature agrees")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--links", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--write", type=Path, metavar="FILE")
    options = parser.parse_args()
    web = read(options.file) if options.file else generate(options.nodes, options.links)
    print(f"{len(web):,} nodes, {len(web.sources):,} links, top in-degree {web.in_degrees.max():,}")
    if options.write:
        write(web, options.write)
    else:
        beside_igraph(web, options.runs)
