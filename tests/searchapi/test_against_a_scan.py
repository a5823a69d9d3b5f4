"""Random queries over random sites, answered by real clusters and by reading every page."""

import random
from collections import Counter
from contextlib import ExitStack
from typing import NamedTuple

import pytest

from tests.support.cli import Quadrank
from tests.support.webserver import Site

NAMES = ("north", "south", "east")
STOP = ("the", "of", "and")
STEMS = ("bio", "geo", "astro", "chem", "phys", "zoo")
WORDS = [stem + ending for ending in ("", "logy", "lab", "gist", "metry") for stem in STEMS]
SEEDS = range(150)


class Page(NamedTuple):
    domain: str
    path: str
    blocks: list[list[str]]  # the first is the title


def prose(rng, most):
    weights = [3] * len(STOP) + [4 / (n + 1) for n in range(len(WORDS))]
    return rng.choices([*STOP, *WORDS], weights, k=rng.randint(1, most))


def make_pages(sites):
    rng, pages = random.Random(1), {}
    paths = ["/", *(f"/{folder}/{n}" for folder in ("a", "ab") for n in range(20))]
    urls = [site.url(path) for site in sites for path in paths]
    for name, site in zip(NAMES, sites, strict=True):
        menu, notice, own_word = prose(rng, 3), prose(rng, 5), [f"{name}ward"]
        for path in paths:
            blocks = [prose(rng, 3), menu, *(prose(rng, 9) for _ in range(rng.randint(1, 4)))]
            blocks += [notice] * (rng.random() < 0.2) + [own_word] * (rng.random() < 0.4)
            blocks.append([rng.choice(WORDS)] * rng.choice([1, 1, 300]))
            links = [(url, prose(rng, 2)) for url in rng.sample(urls, 4)]
            links += [(site.url(each), []) for each in paths if path == "/"]
            html = "<title>{}</title><p>{}</p><h2>{}</h2>".format(*map(" ".join, blocks[:3]))
            html += "".join(f"<p>{' '.join(block)}</p>" for block in blocks[3:])
            html += "".join(f"<p><a href={url}>{' '.join(text)}</a></p>" for url, text in links)
            hidden = path.endswith("/7")
            site.pages[path] = "<meta name=robots content=noindex>" * hidden + html
            if not hidden:
                pages[site.url(path)] = Page(name, path, blocks + [text for _, text in links])
    return pages


class World(NamedTuple):
    pages: dict[str, Page]
    scores: dict[str, float]
    whole: object  # a server with every domain whole, on one worker
    split: object  # and one with the domains cut up among three


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with ExitStack() as stack:
        sites = [stack.enter_context(Site()) for _ in NAMES]
        pages, servers = make_pages(sites), []
        for workers, shards in ((1, (1, 1, 1)), (3, (3, 2, 1))):
            quadrank = Quadrank(tmp_path_factory.mktemp("scan"))
            quadrank.configure(
                "".join(
                    f'[[domain]]\nname = "{name}"\nroot = "{site.url()}"\nshards = {count}\n'
                    for name, site, count in zip(NAMES, sites, shards, strict=True)
                )
                + "[search]\ndeadline = 60\n"
            )
            # The textbook rounds give the same scores in every arrangement.
            options = ("--serve", "--workers", workers, "--sweeps", 1)
            servers.append(stack.enter_context(quadrank.serving(*options, command="run")))
        scores = {row["url"]: float(row["score"]) for row in quadrank.table("nodes")}
        yield World(pages, scores, *servers)


def word_test(word):
    return word, lambda page: any(word in block for block in page.blocks)


def prefix_test(prefix):
    def test(page):
        return any(word.startswith(prefix) for block in page.blocks for word in block)

    return f"{prefix}*", test


def phrase_test(words):
    """A stop word at either end is dropped. One inside stands for any one word."""
    kept = [(place, word) for place, word in enumerate(words) if word not in STOP]

    def test(page):
        return any(
            all(block[at + n - kept[0][0] :][:1] == [word] for n, word in kept)
            for block in page.blocks
            for at in range(len(block))
        )

    return '"' + " ".join(words) + '"', test


def any_item(rng):
    word = rng.choice([*WORDS, *WORDS, "northward", "eastward", "absent"])
    if (kind := rng.random()) < 0.5:
        return word_test(word)
    if kind < 0.7:
        return prefix_test(word[: rng.randint(3, 5)])
    words = prose(rng, 2)
    words.insert(rng.randint(0, len(words)), rng.choice(WORDS[:5]))
    return phrase_test(words)


def any_site(rng, world):
    url, page = rng.choice(list(world.pages.items()))
    if rng.random() < 0.5:
        return f"site:{page.domain}", lambda other: other.domain == page.domain
    return (
        f"site:{url.split('/')[2]}/a",
        lambda other: other.domain == page.domain and other.path.startswith("/a/"),
    )


def any_query(rng, world):
    """Its text, and a test of whether a page matches."""
    parts = []
    for _ in range(rng.choice([1, 1, 2, 3])):
        items = [any_item(rng) for _ in range(rng.choice([1, 1, 2, 3]))]
        parts.append((" OR ".join(text for text, _ in items), [test for _, test in items], True))
    for chance, (text, test), wanted in (
        (0.3, any_item(rng), False),
        (0.2, any_site(rng, world), True),
        (0.15, any_site(rng, world), False),
    ):
        if rng.random() < chance:
            parts.append((text if wanted else f"-{text}", [test], wanted))
    if rng.random() < 0.2:
        parts.append(("the", [], False))
    rng.shuffle(parts)
    return (
        " ".join(text for text, _, _ in parts),
        lambda page: all(any(t(page) for t in tests) == wanted for _, tests, wanted in parts),
    )


def urls_of(answer):
    return [result["url"] for result in answer["results"]]


def test_matches_totals_counts_and_pages_equal_a_scan(world):
    sizes = Counter()
    for seed in SEEDS:
        rng = random.Random(seed)
        query, matches = any_query(rng, world)
        found = [url for url, page in world.pages.items() if matches(page)]
        found.sort(key=lambda url: (-world.scores[url], url))
        domains = rng.sample(NAMES, rng.choice([0, 0, 1, 2]))
        shown = [url for url in found if not domains or world.pages[url].domain in domains]
        offset, limit = rng.choice([0, 0, 3, 20]), rng.choice([1, 10, 100])
        sizes[min(len(shown), 11)] += 1
        for server in (world.whole, world.split):
            answer = server.json("/search", q=query, offset=offset, limit=limit, domain=domains)
            assert urls_of(answer) == shown[offset : offset + limit], query
            assert (answer["total"], answer["partial"]) == (len(shown), False), query
            assert answer["counts"] == Counter(world.pages[url].domain for url in found), query
    assert sizes[0] > 5 and sizes[11] > 30


def test_scores_never_rise_however_often_a_word_occurs(world):
    for word in WORDS:
        results = world.split.json("/search", q=word, limit=100)["results"]
        scores = [result["score"] for result in results]
        assert scores == [world.scores[result["url"]] for result in results]
        assert scores == sorted(scores, reverse=True) != []


def test_relevance_and_snippets_are_the_same_in_every_arrangement(world):
    for seed in SEEDS:
        query, matches = any_query(random.Random(seed), world)
        asked = {"q": query, "order": "relevance", "limit": 30, "explain": "true"}
        whole, split = (each.json("/search", **asked) for each in (world.whole, world.split))
        assert whole["total"] == sum(map(matches, world.pages.values())), query
        assert urls_of(whole) == urls_of(split), query
        for one, other in zip(whole["results"], split["results"], strict=True):
            assert one["explanation"] == pytest.approx(other["explanation"], abs=1e-8), query
            assert (one["snippet"], one["matches"]) == (other["snippet"], other["matches"]), query
        sums = [sum(result["explanation"].values()) for result in split["results"]]
        assert sums == pytest.approx(sorted(sums, reverse=True), abs=1e-7), query


@pytest.mark.parametrize("order", ["pagerank", "relevance"])
@pytest.mark.parametrize("query", ["zoolab", "eastward"])
def test_paging_shows_every_result_once(world, order, query):
    everything = world.split.json("/search", q=query, order=order, limit=100)
    pages = [
        world.split.json("/search", q=query, order=order, limit=7, offset=offset)["results"]
        for offset in range(0, everything["total"] + 7, 7)
    ]
    assert [result for each in pages for result in each] == everything["results"] != []


def test_suggestions_are_the_commonest_completions_that_find_something(world):
    having = [page for page in world.pages.values() if word_test("zoolab")[1](page)]
    counts = {word: sum(map(word_test(word)[1], having)) for word in WORDS if word[:2] == "ge"}
    best = sorted((word for word in counts if counts[word]), key=lambda w: (-counts[w], w))
    typed = "zoolab -absent"  # which no word follows
    for server in (world.whole, world.split):
        assert server.json("/suggest", q=f"{typed} Ge")["suggestions"] == [
            f"{typed} {w}" for w in best
        ]
    assert world.split.json("/suggest", q="bio site:s")["suggestions"] == ["bio site:south"]
    assert world.split.json("/suggest", q="east", domain="north")["suggestions"] == []


def test_the_top_list_equals_the_exported_scores(world):
    best = sorted(world.scores, key=lambda url: (-world.scores[url], url))
    assert [each["url"] for each in world.split.json("/top", limit=50, offset=5)["top"]] == best[
        5:55
    ]
