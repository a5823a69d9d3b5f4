"""What servers see of a crawl by real workers that share their hosts."""

from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

import pytest

from tests.support.cli import Quadrank
from tests.support.webserver import Site, delayed, in_turn, plain, redirect, status

RATE, CONNECTIONS, PAGES = 20, 2, 16
FOLDERS = ("/art/", "/bio/", "/law/")
CRAWL_DELAY, RETRY_AFTER = 0.2, 1


def folder(here, neighbours, seconds):
    """Pages that all link to each other, in several spellings, and to those of their neighbours."""
    paths = [here, *(f"{here}{n}" for n in range(PAGES - 1))]
    hrefs = [path + tail for path in paths for tail in ("", "#top", "?utm_source=x")]
    hrefs += [f"{other}{n}" for other in neighbours for n in range(PAGES - 1)]
    links = "".join(f'<a href="{href}">link</a>' for href in [*hrefs, "old", "gone", "a.pdf"])
    pages = {path: delayed(seconds, f"<title>{path}</title>{links}") for path in paths}
    return pages | {f"{here}old": redirect(f"{here}1"), f"{here}gone": status(404)}


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    quadrank = Quadrank(tmp_path_factory.mktemp("polite"))
    with Site() as shared, Site() as split, Site() as slow, Site() as busy:
        for here, seconds in zip(FOLDERS, (0, 0.02, 0.15), strict=True):
            shared.pages |= folder(here, [*FOLDERS, split.url("/"), split.url("/b/")], seconds)
        split.pages = folder("/", [shared.url("/art/")], 0) | folder("/b/", [], 0.15)
        slow.pages = folder("/", [], 0)
        slow.pages["/robots.txt"] = plain(f"User-agent: *\nCrawl-delay: {CRAWL_DELAY}")
        busy.pages = folder("/", [], 0)
        busy.pages["/0"] = in_turn(status(429, {"Retry-After": RETRY_AFTER}), busy.pages["/0"])
        shards = {shared.url(here): 1 for here in FOLDERS}
        shards |= {split.url(): 3, slow.url(): 2, busy.url(): 2}
        quadrank.configure(
            f"[crawl]\nrate = {RATE}\nconnections = {CONNECTIONS}\n"
            + "".join(f'[[domain]]\nroot = "{root}"\nshards = {n}\n' for root, n in shards.items())
        )
        report = quadrank.json("run", "--workers", 3)
    sites = {"shared": shared, "split": split, "slow": slow, "busy": busy}
    return SimpleNamespace(report=report, sites=sites)


def test_every_page_arrives(crawl):
    pages = [domain["pages"] for domain in crawl.report["domains"]]
    assert pages == [PAGES, PAGES, PAGES, 2 * PAGES, PAGES, PAGES]
    assert len({domain["worker"] for domain in crawl.report["domains"][:3]}) > 1


@pytest.mark.parametrize("name", ["shared", "split", "slow", "busy"])
def test_the_limits_hold_for_all_workers_together(crawl, name):
    assert crawl.sites[name].peak_connections <= CONNECTIONS
    assert crawl.sites[name].peak_rate() <= RATE


@pytest.mark.parametrize("name", ["shared", "split", "slow"])
def test_each_url_is_requested_once(crawl, name):
    site = crawl.sites[name]
    assert site.paths[0] == "/robots.txt"
    assert Counter(site.paths) == dict.fromkeys([*site.pages, "/robots.txt"], 1)


def test_crawl_delay_holds_across_shards(crawl):
    times = [request.time for request in crawl.sites["slow"].log]
    assert min(later - earlier for earlier, later in pairwise(times)) >= CRAWL_DELAY


def test_retry_after_pauses_every_shard(crawl):
    log = crawl.sites["busy"].log
    (refused,) = (request.time for request in log if request.status == 429)
    times = sorted(request.time for request in log if request.time >= refused)[:6]
    # A request that was on its way already may arrive within the pause.
    assert max(c - a for a, c in zip(times, times[2:], strict=False)) >= RETRY_AFTER
    assert crawl.sites["busy"].paths.count("/0") == 2
