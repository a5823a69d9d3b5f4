import numpy as np
import pytest
from scipy.stats import poisson

from linkanalysis.graph import Partition
from linkanalysis.levels import LevelCensus, analyze_levels, level_of
from tests.support.graphs import graph_of, random_graph


@pytest.mark.parametrize(
    ("name", "level"),
    [
        ("http://www.a.test/", 1),
        ("https://www.a.test", 1),
        ("http://a.test/index.html?next=/a/b/", 1),
        ("http://a.test/b", 2),
        ("http://a.test/b/main.php", 2),
        ("http://a.test/domain.html", 2),
        ("http://a.test/b/c.html", 3),
        ("http://lab.a.test/", 2),
        ("blog.a.test/~ann", 3),
        ("http://intranet/", 0),
        ("neuron 12", None),
        ("3.14", None),
        ("", None),
    ],
)
def test_the_level_rule(name, level):
    assert level_of(name) == level


def test_navigation_is_what_stays_within_a_domain():
    home, left, right = "http://a.test/", "http://a.test/left/", "http://a.test/right/"
    pairs = [(left, home), (right, home), (home, left), (home, right)]
    domains = Partition(["main", "right"], np.array([0, 0, 1]))
    graph = graph_of(pairs, [home, left, right], domains=domains, scores=np.array([0.5, 0.3, 0.2]))
    assert [
        (row.level, row.mean_in_degree, row.without_navigation.mean_in_degree, row.mean_score)
        for row in analyze_levels(LevelCensus.of_graph(graph)).levels
    ] == [(1, 2, 1, 0.5), (2, 1, 0.5, 0.25)]


def test_poisson_levels_are_recognised():
    levels = np.random.default_rng(0).poisson(7, 3000).clip(1)
    graph = graph_of(
        [], [f"http://s{n}.test/{'d/' * (level - 1)}" for n, level in enumerate(levels)]
    )
    found = analyze_levels(LevelCensus.of_graph(graph))
    assert "fits well" in found.poisson.summary
    for row in found.levels:
        assert row.poisson_pages == pytest.approx(3000 * poisson.pmf(row.level, levels.mean()))


def test_the_decline_of_in_degree_is_a_slope():
    names = [f"http://a.test/{'d/' * depth}" for depth in range(4)]
    degrees = np.array([144, 36, 16, 9])
    decline = analyze_levels(LevelCensus.of(names, degrees, np.ones(4, int))).decline
    assert (decline.slope, decline.slope_without_navigation) == pytest.approx((-2, 0))
    assert "falls sharply" in decline.summary


def test_shares_of_the_nodes_pool_to_the_whole():
    graph = random_graph(5)
    columns = graph.names, graph.in_degrees, graph.in_degrees // 2
    parts = [LevelCensus.of(*(column[at::4] for column in columns)) for at in range(4)]
    assert analyze_levels(LevelCensus.pooled(parts)) == analyze_levels(LevelCensus.of(*columns))


def test_names_that_are_not_addresses_are_counted_apart():
    found = analyze_levels(LevelCensus.of_graph(graph_of([("1", "2")])))
    assert (found.levels, found.poisson, found.without_level) == ([], None, 2)


def test_a_mean_that_rises_again_is_not_said_to_fall_sharply():
    names = [f"http://a.test/{'d/' * depth}" for depth in range(5)]
    degrees = np.array([5000, 88, 79, 154, 3])
    summary = analyze_levels(LevelCensus.of(names, degrees, degrees)).decline.summary
    assert "rises from level 3 to 4" in summary and "sharply" not in summary
