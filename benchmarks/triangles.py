"""Time triangle counting beside igraph, on a generated graph with hubs.

    python benchmarks/triangles.py [--nodes 1000000] [--links 10000000] [--analyses]

`--analyses` runs every analysis on the graph instead, and prints the peak memory after each.
"""

import argparse
import resource
import time
from contextlib import contextmanager

import numpy as np
from scipy.sparse import triu

from linkanalysis.comparison import Version, compare
from linkanalysis.curvature import analyze_curvature
from linkanalysis.degrees import DegreeCensus, analyze_degrees
from linkanalysis.graph import Graph
from linkanalysis.groups import DEFAULT_THRESHOLD, find_groups
from linkanalysis.hits import analyze_hits
from linkanalysis.landscape import Landscape, Surface
from linkanalysis.levels import LevelCensus, analyze_levels
from linkanalysis.sites import Clustering, site_graph, sites_of, without_templates
from webcore.arrays import Strings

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
    names = Strings.of(
        f"http://s{node // PAGES_PER_SITE}.test/{'d/' * (node % 5)}{node}" for node in range(nodes)
    )
    graph = Graph.of(names, sources, np.where(random.random(drawn) < 0.5, near, far))
    return graph.keeping(random.permutation(len(graph.sources)) < links)


@contextmanager
def timed(what):
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{what:<28}{wall:7.1f} s {cpu:7.1f} s of CPU {peak:6.2f} GB peak so far", flush=True)


def beside_igraph(graph):
    import igraph

    links = graph.matrix(np.int8)
    edges = (links + links.T) > 0
    with timed("Quadrank"):
        ours = Surface.of(edges)
    peer = igraph.Graph(len(graph), np.column_stack(triu(edges).coords))
    with timed(f"igraph {igraph.__version__}"):
        theirs = peer.transitivity_local_undirected(mode="zero")
    np.testing.assert_allclose(ours.curvatures, theirs)
    print(f"{ours.triangles.sum() // 3:,} triangles; every node's curvature agrees")


def every_analysis(graph):
    with timed("degrees"):
        analyze_degrees(DegreeCensus.of(graph.names, graph.in_degrees, graph.out_degrees, 15))
    with timed("levels"):
        analyze_levels(LevelCensus.of_graph(graph))
    with timed("hits"):
        analyze_hits(graph, 15)
    with timed("compare"):
        compare([Version("a", graph), Version("b", graph)], 15)
    with timed("templates and home sites"):
        site_graph(without_templates(graph), sites_of(graph, Clustering.HOME))
    with timed("curvature of pages"):
        landscape = Landscape.of(graph)
        analyze_curvature(landscape, find_groups(landscape, DEFAULT_THRESHOLD), DEFAULT_THRESHOLD)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--links", type=int, default=10_000_000)
    parser.add_argument("--analyses", action="store_true")
    options = parser.parse_args()
    with timed("generating"):
        web = generate(options.nodes, options.links)
    print(f"{len(web):,} nodes, {len(web.sources):,} links, top in-degree {web.in_degrees.max():,}")
    (every_analysis if options.analyses else beside_igraph)(web)
