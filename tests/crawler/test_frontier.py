"""Whatever the order of answers and offers, shards end with the depths of a breadth-first walk."""

import random
from collections import deque

import pytest

from crawler.frontier import Frontier
from crawler.traps import Traps
from webcore.plan import Plan, Router
from webcore.records import Links, Outcome, Visit
from webcore.settings import CrawlSettings, Domain

ROOTS = ["http://a.test/", "http://b.test/"]
CRAWL = CrawlSettings(depth=3)


def walk(links, redirects):
    depths, queue = {}, deque((root, 0) for root in ROOTS)
    while queue:
        url, depth = queue.popleft()
        if url not in depths and depth <= CRAWL.depth:
            depths[url] = depth
            if url in redirects:
                queue.appendleft((redirects[url], depth))
            else:
                queue.extend((target, depth + 1) for target in links[url])
    return depths


@pytest.mark.parametrize("seed", range(40))
def test_timing_changes_nothing(seed):
    rng = random.Random(seed)
    urls = ROOTS + [f"{rng.choice(ROOTS)}{n}" for n in range(60)]
    links = {url: rng.sample(urls, rng.randrange(1, 5)) for url in urls}
    redirects = {url: rng.choice(urls) for url in rng.sample(urls, 10)}
    router = Router(Plan((Domain("a", ROOTS[0], shards=2), Domain("b", ROOTS[1])), CRAWL))
    frontiers = [Frontier(router, shard, CRAWL, Traps(0)) for shard in range(3)]
    pending, visited = [(router.shard(root), root, (0, 0)) for root in ROOTS], []

    while pending:
        shard, url, offer = pending.pop(rng.choice([-1, rng.randrange(len(pending))]))
        frontier = frontiers[shard]
        if offer:
            frontier.add(url, *offer)
        elif url in redirects:
            frontier.record(Visit(url, Outcome.REDIRECT, target=redirects[url]), None)
        else:
            frontier.record(Visit(url, Outcome.PAGE), Links(links[url], [""] * len(links[url])))
        visited += [] if offer else [url]
        pending += [(shard, frontier.urls[number], None) for number in frontier.take_ready()]
        pending += [(o.shard, o.url, (o.depth, o.hops)) for o in frontier.take_discovered()]

    owners = {url: frontiers[router.shard(url)] for url in visited}
    depths = {url: owner.depth(owner.numbers[url]) for url, owner in owners.items()}
    assert depths == walk(links, redirects) and len(visited) == len(depths)
