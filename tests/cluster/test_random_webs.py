"""Known graphs, served as websites and crawled back through real workers."""

import pytest

from tests.support.pagerank import textbook
from tests.support.random_web import random_web
from tests.support.webserver import Site


@pytest.mark.parametrize(("seed", "depth", "workers"), [(1, 5, 4), (2, 2, 1), (3, 3, 2), (4, 9, 3)])
def test_a_crawl_finds_the_graph_that_was_served(quadrank, seed, depth, workers):
    with random_web(seed) as web:
        report = quadrank.json("run", *web.roots, "--depth", depth, "--workers", workers)
    expected = web.expected(depth)
    scores = expected.check(quadrank)
    in_order = sorted(scores, key=lambda url: (-scores[url], url))

    assert sorted(web.requests()) == sorted(expected.fetched)
    assert [(each["url"], each["score"]) for each in report["top"]] == [
        (url, scores[url]) for url in in_order
    ]
    assert report["links"] == len(expected.links)
    assert len({domain["worker"] for domain in report["domains"]}) == workers
    answer = quadrank.json("search", "Amber", "the", "dune", "--limit", 100)
    matches = expected.matches("amber", "dune")
    assert [each["url"] for each in answer["results"]] == [u for u in in_order if u in matches]
    assert (answer["total"], answer["ignored"]) == (len(matches), ["the"])


@pytest.mark.slow
def test_split_domains_give_the_same_graph(quadrank):
    with random_web(5, size=150) as web:
        tables = (f'[[domain]]\nroot = "{u}"\nshards = {n + 1}\n' for n, u in enumerate(web.roots))
        quadrank.configure("".join(tables))
        quadrank("run", "--workers", 3)
    web.expected().check(quadrank)
    assert sorted(web.requests()) == sorted(web.expected().fetched)


@pytest.mark.parametrize(
    ("links", "expected"),
    [
        ([(0, 1), (1, 0), (2, 0)], [1 / 2, 1 / 2, 0]),
        ([(0, 1), (0, 2), (1, 2)], [2 / 9, 3 / 9, 4 / 9]),
    ],
)
@pytest.mark.slow
def test_the_worked_examples_on_a_worker_for_each_node(quadrank, links, expected):
    def scores(*options):
        ranking = quadrank.json("rank", *options)["ranking"]
        top = {each["url"]: each["score"] for each in quadrank.json("report")["top"]}
        return [top[root] for root in roots], ranking["toggling"]

    with Site() as a, Site() as b, Site() as c:
        roots = [a.url(), b.url(), c.url()]
        for n, site in enumerate((a, b, c)):
            site.pages["/"] = "<p>" + "".join(
                f"<a href={roots[t]}>to</a>" for s, t in links if s == n
            )
        quadrank("crawl", *roots)
    for sweeps in (1, 10):
        found, toggling = scores("--damping", 1, "--sweeps", sweeps)
        assert found == pytest.approx(expected, abs=1e-5)
        assert toggling == (0 if expected[2] else 2)
    assert scores("--sweeps", 1, "--rounds", 2)[0] == pytest.approx(textbook(3, links, 0.85, 2))
