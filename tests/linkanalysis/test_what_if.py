"""`what-if` against real recrawls of the changed sites."""

import random
from contextlib import ExitStack

import numpy as np
import pytest

from linkanalysis.graph import Graph
from linkanalysis.what_if import best_sources, pagerank, with_links
from tests.linkanalysis.conftest import page, sitemap
from tests.support.graphs import random_graph
from tests.support.webserver import Site

PAGES = 14


def publish(sites, links):
    for site in sites:
        for url in (url for url in links if url.startswith(site.url())):
            site.pages[url[len(site.url()) - 1 :]] = page(url, *links[url], text="common")


def random_web(rng, sites):
    """Sparse, so that removing a link often cuts pages off, or puts them too deep."""
    urls = [site.url(f"/{n or ''}") for site in sites for n in range(PAGES)]
    links = {url: [] for url in urls}
    for at, url in enumerate(urls):
        if number := at % PAGES:
            links[urls[at - rng.randint(1, min(number, 3))]].append(url)
        links[url] += rng.sample([*urls, *(f"{each}x.pdf" for each in urls[:4])], rng.randrange(2))
    for site in sites:
        site.pages["/sitemap.xml"] = sitemap(site.url(f"/{rng.randrange(1, PAGES)}"))
        links[site.url()].append(site.url("/missing"))
    return links


def random_change(rng, sites, links, quadrank):
    nodes = [row["url"] for row in quadrank.table("nodes")]
    edges = [(row["source"], row["target"]) for row in quadrank.table("links")]
    removed = rng.sample(edges, 3)
    targets = [*nodes, sites[0].url(f"/new-{rng.random()}.pdf")]
    pairs = ((rng.choice([u for u in nodes if u in links]), rng.choice(targets)) for _ in range(2))
    added = [pair for pair in pairs if pair not in removed]
    for source, target in removed:
        links[source] = [url for url in links[source] if url != target]
    for source, target in added:
        links[source].append(target)
    flagged = [*(("--add", *pair) for pair in added), *(("--remove", *pair) for pair in removed)]
    return [word for each in flagged for word in each]


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_it_equals_a_recrawl(quadrank, seed):
    rng, exact, dropped = random.Random(seed), 0, 0
    with ExitStack() as stack:
        sites = [stack.enter_context(Site()) for _ in range(2)]
        publish(sites, links := random_web(rng, sites))
        tables = (f'[[domain]]\nname = "s{n}"\nroot = "{s.url()}"\n' for n, s in enumerate(sites))
        quadrank.configure(
            f"[crawl]\nsitemaps = {'true' if seed % 2 else 'false'}\n{''.join(tables)}"
        )
        run = "run", "--workers", 1, "--force", "--top", 1000
        quadrank(*run)
        for _ in range(3):
            change = random_change(rng, sites, links, quadrank)
            said = quadrank.json("what-if", *change, "--top", 1000, "--query", "common")
            publish(sites, links)
            real = {each["url"]: each["score"] for each in quadrank.json(*run)["top"]}
            scores = {p["url"]: p["score_after"] for p in said["pages"] if p["rank_after"]}
            if not said["exact"]:
                assert real.keys() > scores.keys() and "too deep" in said["notes"][-1]
                continue
            assert scores == pytest.approx(real, abs=1e-9, rel=0)
            ranked = sorted((p["rank_after"], p["url"]) for p in said["pages"] if p["rank_after"])
            assert [real[url] for _, url in ranked] == pytest.approx(list(real.values()), abs=1e-9)
            results = quadrank.json("search", "common", "--limit", 100)["results"]
            places = [row["url"] for row in said["query"]["results"] if row["place_after"]]
            expected = [each["score"] for each in results]
            assert [real[url] for url in places] == pytest.approx(expected, abs=1e-9)
            exact, dropped = exact + 1, dropped + len(said["dropped"])
    assert exact and dropped


def solved(graph, damping):
    """By a dense solve of the formula."""
    size, links = len(graph), graph.matrix(np.float64).toarray()
    is_dead_end = links.sum(axis=1) == 0
    links[is_dead_end] = (1 - np.eye(size))[is_dead_end]
    walk = links / links.sum(axis=1, keepdims=True)
    return np.linalg.solve(np.eye(size) - damping * walk.T, np.full(size, (1 - damping) / size))


@pytest.mark.parametrize("seed", range(20))
def test_the_proposed_links_are_the_best_of_all_that_are_tried(seed):
    plain, damping = random_graph(seed), [0.85, 0.5, 0.95][seed % 3]
    size, target, scores = len(plain), len(plain) - 1, solved(plain, damping)
    graph = Graph(plain.names, plain.sources, plain.targets, scores, None, np.zeros(size, np.bool_))
    gains = {}
    for source in set(range(target)) - set(graph.sources[graph.targets == target].tolist()):
        changed = with_links(graph, [(source, target)], [])
        exact = solved(changed, damping)
        assert pagerank(changed, damping).values == pytest.approx(exact, abs=1e-10)
        gains[source] = exact[target] - scores[target]
    best = sorted((gain for gain in gains.values() if gain > 0), reverse=True)[:3]
    found = best_sources(graph, damping, target, np.arange(size), 3)
    assert [gains[source] for source, _ in found] == pytest.approx(best, rel=1e-3)
    assert [gain for _, gain in found] == pytest.approx(best, rel=1e-2)


def test_without_damping_it_gives_the_long_run_average():
    sources, targets = np.array([[0, 1, 2], [1, 0, 0]], np.int32)
    found = pagerank(Graph("abc", sources, targets, np.zeros(3)), 1.0)
    assert found.converged and found.values == pytest.approx([0.5, 0.5, 0])


def test_links_are_proposed_from_related_pages_and_redirects_are_followed(college):
    sky, quadrank = college.sky.url, college.quadrank
    found = quadrank.json("what-if", "--suggest", sky("/copy"), "--query", "jupiter", "--links", 2)
    sources = [each["source"] for each in found["suggestions"]]
    assert sources[0] == sky("/moons/io") and sources[1].startswith(sky("/moons/"))
    own = found["pages"][0]
    assert own["url"] == sky("/copy") and own["score_after"] > own["score_before"]
    shown = quadrank("what-if", "--add", sky("/copy"), sky("/old")).stdout
    assert shown.splitlines()[1].endswith(college.library.url("/stacks"))
    assert (
        "no link" in quadrank("what-if", "--remove", *map(sky, ("/copy", "/old")), status=2).stderr
    )
