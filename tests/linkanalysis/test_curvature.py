from collections import Counter
from itertools import pairwise, permutations

import networkx as nx
import numpy as np
import pytest
from msgspec.structs import astuple

from linkanalysis import triangles
from linkanalysis.curvature import CurvatureOptions, analyze_curvature, find_anchor
from linkanalysis.graph import Graph, Partition
from linkanalysis.groups import DEFAULT_THRESHOLD
from linkanalysis.landscape import Landscape
from linkanalysis.sites import Clustering
from quadrank.jobs.analysis import read_labels
from tests.support.graphs import as_networkx, graph_of, random_graph, reference_pairs
from webcore.errors import UsageError


def curvature_of(graph, threshold=DEFAULT_THRESHOLD, anchor=None):
    anchors = [] if anchor is None else [graph.names[anchor]]
    return analyze_curvature(graph, options=CurvatureOptions(threshold, anchors=anchors)).found


def three_views(graph):
    directed = as_networkx(graph)
    full, co_links = directed.to_undirected(), directed.to_undirected(reciprocal=True)
    return full, co_links, nx.difference(full, co_links)


def agreement(groups, side):
    majorities = sum(max(Counter(map(side, group.members)).values()) for group in groups)
    return majorities / sum(len(group.members) for group in groups)


def test_co_links_follow_the_leaning_of_political_blogs():
    graph = graph_of(reference_pairs("polblogs.tsv"))
    leaning = dict(reference_pairs("polblogs-leaning.tsv"))
    ends = zip(*Landscape.of(graph).co_links.edges.nonzero(), strict=True)
    same = [leaning[graph.names[a]] == leaning[graph.names[b]] for a, b in ends]
    assert round(sum(same) / len(same), 3) == 0.953


def test_planted_groups_are_found():
    planted = nx.planted_partition_graph(20, 12, 0.7, 0.006, seed=7).to_directed()
    found = curvature_of(graph_of((str(a), str(b)) for a, b in planted.edges))
    assert agreement(found.groups, lambda name: int(name) // 12) == 1
    assert len(found.groups) == 20 and found.coverage > 0.9


@pytest.mark.parametrize("seed", range(30))
def test_curvature_agrees_with_networkx(seed, monkeypatch):
    monkeypatch.setattr(triangles, "BLOCK_WORK", [1 << 20, 150][seed % 2])
    monkeypatch.setattr(triangles, "MAX_CORE", [0, 9, 1000][seed % 3])
    graph = random_graph(seed)
    landscape, found, views = Landscape.of(graph), curvature_of(graph, anchor=0), three_views(graph)
    near = [graph.names[0], *views[0][graph.names[0]]]
    for name, view in zip(("full", "co_links", "one_way"), views, strict=True):
        corners = nx.triangles(view)
        assert getattr(landscape, name).triangles.tolist() == [corners[n] for n in graph.names]
        assert getattr(found.triangles, name) == sum(corners.values()) // 3
        assert getattr(found.mean, name) == pytest.approx(nx.average_clustering(view))
        assert getattr(found.anchor.mean, name) == pytest.approx(nx.average_clustering(view, near))


@pytest.mark.parametrize("seed", range(30))
def test_groups_are_the_components_that_networkx_finds(seed):
    graph, threshold = random_graph(seed), [0, 0.15, 0.3, 0.45][seed % 4]
    full, co_links, _ = three_views(graph)
    curvature = nx.clustering(full)

    def curved(a, b):
        possible = max(min(len(full[a]), len(full[b])) - 1, 1)
        shared = len(nx.common_neighbors(full, a, b))
        return min(curvature[a], curvature[b], shared / possible) >= threshold

    regions = nx.connected_components(nx.Graph([e for e in co_links.edges if curved(*e)]))
    expected = sorted(sorted(region) for region in regions if len(region) >= 3)
    assert sorted(group.members for group in curvature_of(graph, threshold).groups) == expected


def test_a_dense_core_of_several_words_agrees_with_networkx():
    reference = nx.compose(nx.gnp_random_graph(200, 0.4, 1), nx.barabasi_albert_graph(900, 3, 1))
    graph = graph_of((str(a), str(b)) for a, b in reference.edges)
    corners = nx.triangles(reference)
    assert Landscape.of(graph).full.triangles.tolist() == [corners[int(n)] for n in graph.names]


def test_one_co_link_does_not_fuse_two_groups():
    pairs = [*permutations("abcde", 2), *permutations("wxyz", 2), "aw", "wa"]
    assert ["".join(g.members) for g in curvature_of(graph_of(pairs)).groups] == ["abcde", "wxyz"]


def test_a_hub_costs_no_more_than_its_links():
    ring = [str(n) for n in range(60_000)]
    pairs = [("hub", n) for n in ring] + list(pairwise(ring))
    found = curvature_of(graph_of(pairs + [(b, a) for a, b in pairs]))
    assert found.triangles.co_links == 59_999
    assert [len(group.members) for group in found.groups] == [60_000]


def test_the_order_of_the_nodes_does_not_show():
    pairs = list(as_networkx(random_graph(11)).edges)
    assert curvature_of(graph_of(pairs)) == curvature_of(graph_of(pairs[::-1]))


@pytest.mark.parametrize("nodes", ["", "a"])
def test_a_graph_without_links_is_flat(nodes):
    found = curvature_of(graph_of([], nodes))
    assert (astuple(found.mean), found.groups, found.valence.exponent) == ((0, 0, 0), [], None)


def test_an_anchor_is_found_as_people_type_it():
    assert find_anchor(["http://a.test/x", "https://www.a.test/"], "a.test") == 1
    sites = ["a.test", "a.test/~ann/"]
    assert find_anchor(sites, "http://www.a.test/~ann/cv.html", clustered=True) == 1
    assert find_anchor(sites, "http://a.test/about.html", clustered=True) == 0
    with pytest.raises(UsageError, match="not in the graph"):
        find_anchor(sites, "http://a.test/about.html")


def test_a_page_as_anchor_stands_for_its_own_domain():
    names = ["https://a.test/", "https://a.test/lab/staff.html"]
    domains = Partition(["a.test", "Lab"], np.arange(2, dtype=np.int32))
    pages = Graph.of(names, np.array([0]), np.array([1]), domains=domains)
    found = analyze_curvature(
        pages, Clustering.DOMAIN, CurvatureOptions(anchors=["a.test/lab/staff.html"])
    )
    assert "Lab" in astuple(found.found.anchor)


@pytest.mark.parametrize("seed", range(10))
def test_the_papers_rule_and_the_sweep_agree_with_networkx(seed):
    graph = random_graph(seed)
    full, co_links, _ = three_views(graph)
    labels = {name: name[7:9] for name in graph.names[1:]}
    options = CurvatureOptions(None, "nodes", graph.names[:2], labels)
    found = analyze_curvature(graph, options=options).found
    for trial in found.sweep:
        high = [n for n, c in nx.clustering(full).items() if c >= trial.threshold]
        groups = [g for g in nx.connected_components(co_links.subgraph(high)) if len(g) >= 3]
        assert (trial.groups, trial.largest) == (len(groups), max(map(len, groups), default=0))
        alone = [{name} for name in set(full).difference(*groups)]
        if co_links.edges:
            modularity = nx.community.modularity(co_links, groups + alone)
            assert trial.modularity == pytest.approx(modularity)
        votes = [Counter(labels[name] for name in group if name in labels) for group in groups]
        agreeing = sum(max(each.values()) for each in votes)
        assert trial.agreement == (agreeing / sum(v.total() for v in votes) if groups else None)
    best = max(trial.modularity for trial in found.sweep)
    assert found.threshold in [trial.threshold for trial in found.sweep if trial.modularity == best]
    for anchor in found.anchors:
        near = [anchor.name, *full[anchor.name]]
        assert anchor.links == len(as_networkx(graph).subgraph(near).edges)
        assert anchor.co_links == len(co_links.subgraph(near).edges)


def test_a_group_that_swallows_the_graph_is_warned_of_and_a_better_threshold_is_found():
    planted = nx.planted_partition_graph(8, 15, 0.9, 0.1, seed=1)
    graph = graph_of((str(a), str(b)) for a, b in planted.to_directed().edges)
    labels = {str(node): str(node // 15) for node in planted}
    low, chosen = (
        analyze_curvature(graph, options=CurvatureOptions(threshold, labels=labels)).found
        for threshold in (0.3, None)
    )
    assert "One group has" in low.warning and low.agreement < 0.4
    assert not chosen.warning and chosen.agreement > 0.8


def test_curvature_that_grows_without_co_links_is_not_given_as_a_share():
    graph = graph_of([("a", "b"), ("b", "c"), ("c", "a"), ("a", "d"), ("d", "a")])
    summary = curvature_of(graph).summary
    assert "no lower without the co-links (0.750 against 0.583)" in summary


@pytest.mark.parametrize(
    "text",
    [
        "Ann Lee;Arts, Law\nBo;Law\n",
        'Ann Lee,"Arts, Law"\r\nBo,Law',
        "Ann Lee\tArts, Law\n  \nBo\tLaw\n\t\n",
    ],
)
def test_labels_are_read_as_spreadsheets_save_them(tmp_path, text):
    (path := tmp_path / "labels.csv").write_text(text)
    assert read_labels(path) == {"Ann Lee": "Arts, Law", "Bo": "Law"}


def test_a_label_with_an_open_quote_is_refused_by_its_line(tmp_path):
    (path := tmp_path / "labels.csv").write_text('Ann,Arts\nBo,"Law\nCy,Law\n')
    with pytest.raises(UsageError, match="line 2: expected a name and its label"):
        read_labels(path)


def test_a_name_is_labelled_however_its_accents_are_encoded():
    options = CurvatureOptions(labels={"zoe\u0308": "left"})
    assert analyze_curvature(graph_of([("zoë", "bo")]), options=options).found.labelled == 1
