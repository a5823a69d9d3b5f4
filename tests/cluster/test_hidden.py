"""What an operator has hidden, and the sites' passwords, stay out of the public's reach."""

import asyncio
import json

import pytest

from searchapi.searcher import Searcher
from tests.support.cli import eventually
from tests.support.webserver import Site
from tests.support.workers import running_workers
from webcore.patterns import HiddenPatterns
from webcore.settings import SearchSettings
from webcore.wire.cluster import Cluster, Endpoints

PAGES = {"/": "amber <a href=/staff/>a</a> <a href=/pay>b</a>", "/staff/": "amber", "/pay": "amber"}


def test_a_hidden_page_stays_hidden_whatever_becomes_of_the_config(quadrank):
    with Site(PAGES) as site:
        quadrank.configure(sites := f'sites = ["{site.url()}"]\n')
        quadrank("run")
    hidden = [site.url("/staff/index.html"), site.url("/pay#grades")]
    with quadrank.serving() as server:
        assert server.json("/search", q="amber")["total"] == 3
        quadrank.configure(config := f"{sites}[search]\nhidden = {json.dumps(hidden)}\n")
        eventually(lambda: server.json("/search", q="amber")["total"] == 1)
        assert [each["url"] for each in server.json("/top")["top"]] == [site.url()]

    quadrank.configure(f"{config}dedline = 3\n")
    assert "dedline" in quadrank("serve", "--port", 0, status=2).stderr
    assert quadrank.json("search", "amber")["total"] == 1
    (quadrank.folder / "quadrank.toml").unlink()
    with quadrank.serving() as server:
        assert server.json("/search", q="amber")["total"] == 1


@pytest.mark.parametrize(
    ("entry", "hides", "spares"),
    [
        ("https://a.edu/staff/jo#cv", "/staff/jo", "/staff/joan"),
        ("https://a.edu/#top", "/", "/staff/"),
        ("/staff/index.html", "/staff/", "/staff/jo"),
        ("a.edu/staff/Default.aspx#top", "/staff/", "/staff/jo"),
        ("/staff/$", "/staff/index.php", "/staff/jo"),
        ("https://www.a.edu:443/index.php?id=3", "/?id=3", "/?id=4"),
        ("https://a.edu/pay?utm_source=mail", "/pay", "/pay?year=1"),
        ("https://a.edu/café/index.html", "/caf%C3%A9/", "/"),
        ("/docs/C#/", "/docs/C%23/intro", "/docs/C/intro"),
        ("/search?", "/search?q=a", "/search"),
    ],
)
def test_an_entry_hides_the_page_that_it_names(entry, hides, spares):
    patterns = HiddenPatterns([entry])
    assert patterns.match(f"https://a.edu{hides}") == entry
    assert patterns.match(f"https://a.edu{spares}") is None


def test_search_is_sent_no_password_and_needs_none(quadrank):
    async def catalogs():
        endpoints = Endpoints(tuple(workers.addresses))
        async with Searcher(endpoints, SearchSettings) as searcher, Cluster(endpoints) as cluster:
            await cluster.survey()
            return repr(searcher._watcher._catalog), repr(cluster.catalog)

    with Site(PAGES) as site, running_workers(quadrank, 1) as workers:
        domain = f'[[domain]]\nroot = "{site.url()}"\nusername = "u"\npassword_env = "WORD"\n'
        quadrank.configure(workers.config([], rest=f'{domain}headers = {{X-Key = "sesame-2"}}'))
        quadrank.environment["WORD"] = "sesame-1"
        quadrank("run")
        of_search, of_coordinator = asyncio.run(catalogs())
        assert "sesame-1" in of_coordinator and "sesame-2" in of_coordinator
        assert "published=1" in of_search and "sesame" not in of_search
        del quadrank.environment["WORD"]
        with quadrank.serving("-c", "quadrank.toml") as server:
            assert server.json("/search", q="amber")["total"] == 3
