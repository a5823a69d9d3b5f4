"""The limits as a server's own log shows them, with one visitor and with several."""

import asyncio
import time
from collections import Counter
from contextlib import AsyncExitStack
from itertools import pairwise

import pytest

from crawler.fetch import Fetcher
from crawler.visitor import Visitor
from tests.support.visiting import Referee, asynchronous, lone_visitor, visit_each, visit_one
from tests.support.webserver import (
    Site,
    closed_port,
    delayed,
    hang_up,
    in_turn,
    plain,
    silence,
    status,
)
from webcore.records import HostLease, Outcome
from webcore.settings import CrawlSettings, Domain


async def crawl_folders(site, folders, pages, hosts=("127.0.0.1",), **settings):
    """One visitor per folder, each with six visits under way. Returns visits and referee."""
    referee, visits = Referee(), []

    async def work(visitor, urls):
        for url in urls:
            visits.append((await visitor.visit(url))[0])

    async with AsyncExitStack() as stack, asyncio.TaskGroup() as tasks:
        for folder in folders:
            root = f"http://{hosts[0]}:{site.port}/{folder}/"
            visitor = await stack.enter_async_context(referee.visitor(root, **settings))
            origins = (f"http://{hosts[n // 5 % len(hosts)]}:{site.port}" for n in range(pages))
            urls = iter([f"{origin}/{folder}/{n}" for n, origin in enumerate(origins)])
            for _ in range(6):
                tasks.create_task(work(visitor, urls))
    return visits, referee


@pytest.fixture
def short_turns(monkeypatch):
    monkeypatch.setattr("crawler.hosts.FAIR_TURN", 0.1)


@asynchronous
async def test_folders_of_one_host_share_its_limits_and_its_robots_txt(short_turns):
    robots = plain("User-agent: *\nDisallow: /b/3$")
    with Site({"*": delayed(0.02, "<p>Hello"), "/robots.txt": robots}) as site:
        visits, referee = await crawl_folders(site, "abc", 20, rate=25, connections=3)
    assert Counter(visit.outcome for visit in visits) == {Outcome.PAGE: 59, Outcome.BLOCKED: 1}
    assert len(site.paths) == len(set(site.paths)) == 60
    assert site.peak_rate() <= 25
    assert site.peak_connections <= 3
    assert len(referee.grants) > 3


@asynchronous
async def test_connections_are_counted_across_the_spellings_of_a_host(short_turns):
    with Site({"*": delayed(0.02, "<p>Hello")}) as site:
        hosts = ("uni.test", "www.uni.test")
        resolve = (f"*:{site.port}:127.0.0.1",)
        visits, _ = await crawl_folders(site, "ab", 40, hosts, resolve=resolve, connections=2)
    assert [visit.outcome for visit in visits] == [Outcome.PAGE] * 80
    assert site.peak_connections == 2
    asked = Counter((request.headers["host"], request.path) for request in site.log)
    assert (len(asked), max(asked.values())) == (82, 1)


@asynchronous
async def test_crawl_delay_holds_across_visitors(short_turns):
    with Site({"*": "<p>Hello", "/robots.txt": plain("User-agent: *\nCrawl-delay: 0.1")}) as site:
        await crawl_folders(site, "ab", 4)
    assert len(site.log) == 9
    assert min(late.time - early.time for early, late in pairwise(site.log)) >= 0.1


@asynchronous
async def test_retry_after_pauses_every_visitor_of_the_host(short_turns):
    busy = in_turn(status(503, {"Retry-After": "0.5"}), "<p>Now")
    with Site({"*": "<p>Hello", "/a/0": busy}) as site:
        visits, _ = await crawl_folders(site, "ab", 2, connections=1)
    assert [visit.outcome for visit in visits] == [Outcome.PAGE] * 4
    refused = [request.status for request in site.log].index(503)
    assert site.log[refused + 1].time - site.log[refused].time >= 0.5


@pytest.mark.parametrize(
    ("host", "rate", "spacing"),
    [
        ("uni.test", None, 0.2),
        ("uni.test", 0, 0),
        ("127.0.0.1:8000", None, 0),
        ("[::1]", None, 0),
        ("localhost:81", None, 0),
        ("staging.test", None, 0),
        ("staging.test:81", None, 0.2),
        ("127.0.0.1", 2, 0.5),
    ],
)
@asynchronous
async def test_the_default_rate_spares_loopback(host, rate, spacing):
    crawl = CrawlSettings(rate=rate, resolve=("www.staging.test:443:127.0.0.1",))
    pacer = Fetcher(crawl, Domain("site", f"http://{host}/"), [], print).host(host).pacer
    pacer.start(0)
    assert pacer.wait(0) == spacing


@asynchronous
async def test_nothing_is_sent_without_the_lease():
    with Site({"*": "<p>Hello"}) as site:
        wanted, host = [], f"127.0.0.1:{site.port}"
        domain = Domain("site", site.url())
        async with Visitor(CrawlSettings(), domain, [site.url()], bool, wanted.append) as visitor:
            lease = HostLease(host)
            for turn in (1, 2):
                before = len(site.log)
                visits = asyncio.gather(*(visitor.visit(site.url(f"/{turn}{n}")) for n in "ab"))
                await asyncio.sleep(0.05)
                assert (wanted, len(site.log)) == ([host] * turn, before)
                visitor.grant(lease)
                visitor.grant(lease)
                await visits
                await visitor.release(host)
                lease = await visitor.release(host)
    assert sorted(site.paths) == ["/1a", "/1b", "/2a", "/2b", "/robots.txt"]


@asynchronous
async def test_cancelled_visits_give_back_their_connection():
    with Site({"/slow": silence(), "/": "<p>Hello"}) as site:
        async with lone_visitor(site.url(), connections=1) as visitor:
            stuck = [asyncio.create_task(visitor.visit(site.url("/slow"))) for _ in range(3)]
            while "/slow" not in site.paths:
                await asyncio.sleep(0.01)
            for task in stuck:
                task.cancel()
            assert (await visitor.visit(site.url()))[0].outcome is Outcome.PAGE
    assert (site.paths, site.peak_connections) == (["/robots.txt", "/slow", "/"], 1)


class TestPatience:
    @pytest.mark.parametrize("trouble", [status(500), status(429), hang_up()])
    def test_passing_trouble_is_retried(self, trouble, monkeypatch):
        monkeypatch.setattr("crawler.download.DEFAULT_PAUSE", 0.01)
        with Site({"/": in_turn(trouble, trouble, "<p>At last")}) as site:
            assert visit_one(site)[0].outcome is Outcome.PAGE

    def test_every_try_is_one_that_was_paced(self):
        with Site({"/": hang_up()}) as site:
            visit_one(site, retries=1)
        assert site.paths.count("/") == 2

    def test_a_host_whose_bare_503s_pass_is_slowed_by_them(self, monkeypatch):
        monkeypatch.setattr("crawler.fetch.DEFAULT_PAUSE", 0.3)
        with Site({path: in_turn(status(503), "<p>Hello") for path in ("/a", "/b")}) as site:
            assert {visit.outcome for visit, _ in visit_each(site, "/a", "/b")} == {Outcome.PAGE}
        assert site.log[-1].time - site.log[-2].time >= 0.3

    @pytest.mark.parametrize("code", [500, 503])
    @asynchronous
    async def test_a_url_that_always_fails_does_not_slow_its_host(self, code):
        with Site({"/": status(code)}) as site:
            async with lone_visitor(site.url()) as visitor:
                await visitor.visit(site.url())
                pacer = visitor.fetcher.host(f"127.0.0.1:{site.port}").pacer
                state = pacer.state(time.monotonic())
        assert (state.pause, state.slowdown) == (0, 0)

    @pytest.mark.parametrize(("code", "others"), [(429, Outcome.FAILED), (503, Outcome.PAGE)])
    def test_an_absurd_retry_after_is_reported(self, code, others, monkeypatch):
        monkeypatch.setattr("crawler.fetch.DEFAULT_PAUSE", 0.01)
        with Site({"/": status(code, {"Retry-After": "86400"}), "/other": "<p>Hi"}) as site:
            (visit, _), (other, _) = visit_each(site, "/", "/other")
        assert "Retry-After of 86400 s" in visit.reason
        assert (visit.outcome, other.outcome, site.paths.count("/")) == (Outcome.FAILED, others, 1)

    @asynchronous
    async def test_a_closed_port_is_named(self):
        port = closed_port()
        async with lone_visitor(f"http://127.0.0.1:{port}/") as visitor:
            visit, _ = await visitor.visit(f"http://127.0.0.1:{port}/")
        assert visit.outcome is Outcome.FAILED
        assert visit.reason == f"the connection to 127.0.0.1:{port} was refused"

    @asynchronous
    async def test_a_host_that_is_down_is_left_alone_and_later_tried_again(self, monkeypatch):
        monkeypatch.setattr("crawler.fetch.OUTAGE", 0.5)
        with Site({"*": "<p>Hello"}) as site:
            async with lone_visitor(site.url()) as visitor:
                await visitor.visit(site.url())
                site.pages["*"] = hang_up()
                visits = [(await visitor.visit(site.url(f"/{n}")))[0] for n in range(200)]
                assert len(site.log) < 30
                site.pages["*"] = "<p>Back"
                await asyncio.sleep(0.55)
                assert (await visitor.visit(site.url()))[0].outcome is Outcome.PAGE
        assert {visit.outcome for visit in visits} == {Outcome.FAILED}
        assert visits[-1].reason.startswith("the host is unavailable: the server closed")

    @pytest.mark.parametrize("retries", [0, 2])
    def test_a_run_of_bad_urls_does_not_condemn_their_host(self, retries):
        bad = {f"/{n}": hang_up() for n in range(20)}
        with Site({**bad, "/good": "<p>Hello"}) as site:
            assert visit_each(site, *bad, "/good", retries=retries)[-1][0].outcome is Outcome.PAGE
