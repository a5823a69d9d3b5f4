import msgspec
import numpy as np
import pytest

from linkanalysis.degrees import DegreeCensus, Outlier, analyze_degrees
from tests.support.graphs import as_networkx, graph_of, random_graph


def degrees_of(graph, top=15, hosts=(), excluded=()):
    census = DegreeCensus.of(graph.names, graph.in_degrees, graph.out_degrees, top, hosts, excluded)
    return analyze_degrees(census)


@pytest.mark.parametrize("seed", range(10))
def test_top_pages_agree_with_networkx(seed):
    graph = random_graph(seed)
    reference, found = as_networkx(graph), degrees_of(graph, top=7)
    for ours, theirs in (found.inward, reference.in_degree), (found.outward, reference.out_degree):
        best = sorted((-degree, name) for name, degree in theirs if degree)[:7]
        assert [(-row.degree, row.url) for row in ours.top] == best


def test_shares_of_the_nodes_pool_to_the_whole():
    graph = random_graph(5)
    parts = [
        DegreeCensus.of(graph.names[at::3], graph.in_degrees[at::3], graph.out_degrees[at::3], 5)
        for at in range(3)
    ]
    assert analyze_degrees(DegreeCensus.pooled(parts, 5)) == degrees_of(graph, top=5)


def test_outliers_have_over_500_links_out_for_each_one_in():
    names = ["statistics", "at the limit", "orphan", "big orphan", "index"]
    census = DegreeCensus.of(names, np.array([1, 1, 0, 0, 2]), np.array([501, 500, 3, 700, 900]), 2)
    found = analyze_degrees(census)
    assert found.outliers == [Outlier("big orphan", 0, 700), Outlier("statistics", 1, 501)]
    assert [row.url for row in found.out_without_outliers.top] == ["index", "at the limit"]
    assert (found.outward.whole.n, found.out_without_outliers.whole.n) == (5, 3)


def test_a_host_filter_takes_whole_labels_and_any_port():
    targets = ["http://www.a.test/", "https://b.a.test:8443/x", "http://aa.test/", "a.test/bare"]
    found = degrees_of(graph_of(("x", target) for target in targets), hosts=["a.test"])
    assert {row.url for row in found.inward.top} == set(targets) - {"http://aa.test/"}
    assert found.inward.whole.n == 4
    rest = degrees_of(graph_of(("x", target) for target in targets), excluded=["a.test"])
    assert [row.url for row in rest.inward.top] == ["http://aa.test/"]


def test_an_empty_graph_still_has_every_key():
    found = msgspec.to_builtins(degrees_of(graph_of([])))
    assert found["in"]["top"] == [] and found["in"]["whole"]["alpha"] is None
    assert found["out"]["tail"].keys() >= {"alpha", "sigma", "n", "xmin"}
