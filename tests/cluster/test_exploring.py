from contextlib import ExitStack

import pytest

from tests.support.webserver import Site, other_loopback


def links(*urls):
    return "<p>" + "".join(f'<a href="{url}">go</a>' for url in urls)


@pytest.fixture
def sites():
    with ExitStack() as stack:
        anchor, friend, shared, far = (stack.enter_context(Site()) for _ in range(4))
        private = stack.enter_context(Site({"/": "intranet"}, address=other_loopback()))
        anchor.pages |= {
            "/": links("/friends", friend.url("/about"), "/third", "/fourth", "/fifth"),
            "/friends": links(friend.url("/about"), shared.url("/~ann/"), private.url()),
            "*": "a page",
        }
        friend.pages |= {"/about": links("/", anchor.url(), far.url()), "/": links("/deep")}
        shared.pages |= {"/~ann/": links("/~bob/", anchor.url("/late")), "*": "someone else"}
        far.pages["/"] = "far away"
        yield anchor, friend, shared, far, private


def test_it_goes_out_ring_by_ring_within_its_caps(quadrank, sites):
    anchor, friend, shared, far, private = sites
    options = ("explore", anchor.url(), "--depth", 1, "--max-links", 3, "--workers", 2)

    assert "leaves out 2 linked sites" in quadrank(*options, "--max-sites", 2).stderr
    assert set(friend.paths) == {"/robots.txt", "/about", "/"} and not shared.log
    assert set(anchor.paths) == {"/robots.txt", "/", "/friends", "/third"}

    report = quadrank.json(*options, "--radius", 2, status=3)
    pages = {domain["root"]: domain["pages"] for domain in report["domains"]}
    assert pages[far.url()] == pages[shared.url("/~ann/")] == 1
    assert "/late" in anchor.paths and "/~bob/" not in shared.paths
    assert pages[private.url()] == 0 and not private.connections


def test_it_never_replaces_ones_own_sites(quadrank, sites):
    quadrank("crawl", sites[3].url())
    assert "--data" in quadrank("explore", sites[0].url(), status=2).stderr
