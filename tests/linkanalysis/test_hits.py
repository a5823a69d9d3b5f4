import networkx as nx
import pytest

from linkanalysis.hits import Scored, analyze_hits
from tests.support.graphs import as_networkx, graph_of, random_graph


@pytest.mark.parametrize("seed", range(10))
def test_scores_agree_with_networkx(seed):
    graph = random_graph(seed)
    found = analyze_hits(graph, len(graph))
    assert found.converged
    expected = nx.hits(as_networkx(graph), tol=1e-12)
    for ours, theirs in zip((found.hubs, found.authorities), expected, strict=True):
        scores = dict.fromkeys(graph.names, 0) | {row.url: row.score for row in ours}
        assert scores == pytest.approx(theirs, abs=1e-7)


def test_equal_regions_share_the_score():
    found = analyze_hits(graph_of(["cd", "ab"]), 5)
    assert found.authorities == [Scored("b", 0.5), Scored("d", 0.5)]


def test_without_links_there_are_no_hubs():
    found = analyze_hits(graph_of([], "ab"), 5)
    assert (found.hubs, found.authorities, found.converged) == ([], [], True)
