import networkx as nx
import numpy as np
import pytest

from linkanalysis.flow import score_flow
from linkanalysis.graph import Graph, Partition
from linkanalysis.sites import Clustering, home_of, host_of, site_graph, sites_of
from linkanalysis.templates import filter_links
from tests.support.graphs import as_networkx, graph_of, random_graph


@pytest.mark.parametrize(
    ("name", "home"),
    [
        ("https://WWW.a.test/x/y.html", "a.test"),
        ("http://a.test:81/?user=/~ann/", "a.test:81"),
        ("http://a.test/~ann", "a.test/~ann/"),
        ("a.test/%7Eann/cv/", "a.test/~ann/"),
        ("http://a.test/math/~bo/x.html", "a.test/math/~bo/"),
        ("http://a.test/people/cy/x.html", "a.test/people/cy/"),
        ("http://a.test/people/index.html", "a.test"),
        ("/only/a/path", "/only/a/path"),
    ],
)
def test_home_sites(name, home):
    assert home_of(name) == home


def test_domains_that_share_a_host_are_separate_homes():
    names = ["http://a.test/", "http://a.test/fis/x", "http://a.test/~ann/", "http://b.test/"]
    domains = Partition(["main", "fis"], np.array([0, 1, 0, 0]))
    homes = sites_of(graph_of([], names, domains=domains), Clustering.HOME)
    assert homes.names == ["main", "fis", "a.test/~ann/", "b.test"]


@pytest.mark.parametrize("seed", range(10))
def test_the_site_graph_and_its_flow_agree_with_a_count_by_hand(seed):
    pages = random_graph(seed)
    reference = as_networkx(pages)
    rank = nx.pagerank(reference)
    graph = Graph(pages.names, pages.sources, pages.targets, np.array(list(rank.values())))
    links, carried = {}, {}
    for a, b in reference.edges:
        if (pair := (host_of(a), host_of(b)))[0] != pair[1]:
            links[pair] = links.get(pair, 0) + 1
            carried[pair] = carried.get(pair, 0) + 0.85 * rank[a] / reference.out_degree[a]
    sites, counts = site_graph(graph, sites_of(graph, Clustering.HOST))
    ends = zip(sites.sources, sites.targets, counts, strict=True)
    assert {(sites.names[a], sites.names[b]): count for a, b, count in ends} == links
    flow = score_flow(graph, 0.85)
    assert {(s.source, s.target): s.links for s in flow.between} == links
    assert {(s.source, s.target): s.score for s in flow.between} == pytest.approx(carried)
    linking = sum(rank[n] for n in reference if reference.out_degree[n])
    assert sum(d.kept + d.given for d in flow.domains) == pytest.approx(0.85 * linking)


def test_only_the_largest_flows_of_the_wanted_domain_are_listed(monkeypatch):
    monkeypatch.setattr("linkanalysis.flow.MAX_PAIRS", 2)
    graph = graph_of(["dc", "db", "da", "ba", "cd"], "dcba", scores=np.array([0.3, 0.2, 0.4, 0.1]))
    flow = score_flow(graph, 1, only=[0])
    assert [s.source + s.target for s in flow.between] == ["cd", "da"]
    assert ([balance.domain for balance in flow.domains], flow.pairs) == (["d"], 4)


def test_a_menu_goes_and_other_sites_links_to_its_targets_stay():
    pages = [f"http://a.test/{n}" for n in range(10)]
    menu = [(page, target) for page in pages for target in ("http://a.test/", "http://b.test/")]
    content = [(page, pages[9]) for page in pages[:5]] + [("http://b.test/", "http://a.test/")]
    assert set(as_networkx(filter_links(graph_of(menu + content), templates=False)).edges) == set(
        content
    )


@pytest.mark.parametrize("step", [1, -1])
def test_the_menus_of_sections_go_and_a_popular_page_keeps_its_links(step):
    sections = [[f"http://a.test/{section}/{n}" for n in range(10)] for section in "abcde"]
    menus = [(page, target) for pages in sections for page in pages for target in pages]
    content = [(page, "http://a.test/c/popular") for pages in sections for page in pages[:4]]
    content += [(sections[0][1], sections[3][5]), ("http://a.test/", sections[2][2])]
    graph = graph_of((menus + content)[::step])
    assert set(as_networkx(filter_links(graph, menus=False)).edges) == set(content)
