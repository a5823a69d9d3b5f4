"""Hosts that go down during a crawl, and pages that only look like it."""

import threading
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.support.cli import Quadrank, eventually
from tests.support.webserver import Site, closed_port, hang_up, in_turn, plain, silence, status

SIZE = 41


def pages_of(size=SIZE, path="/{}"):
    inner = {path.format(n): f"<title>Page {n}</title>About topic{n}" for n in range(1, size)}
    return {"/": "".join(f'<a href="{each}">go</a> ' for each in inner), **inner}


def with_outage(answer, seconds, after=8, pages=None):
    """After so many requests, every page gets `answer` for a while. robots.txt is spared."""
    pages, began, served = pages or pages_of(), [], []

    def respond(request):
        served.append(request.path)
        if len(served) > after:
            began.append(time.monotonic())
            if began[-1] < began[0] + seconds:
                return answer
        return pages[request.path]

    return dict.fromkeys(pages, respond)


def configure(quadrank, sites, crawl, **keys):
    tables = (
        f'[[domain]]\nname = "{name}"\nroot = "{site.url()}"\n{keys.get(name, "")}\n'
        for name, site in sites.items()
    )
    quadrank.configure(f"[crawl]\n{crawl}\n" + "".join(tables))


def by_name(report):
    return {domain["name"]: domain for domain in report["domains"]}


@pytest.mark.parametrize("preset", ["classic", "site"])
def test_hosts_that_come_back_lose_no_page(quadrank, preset):
    answers = {"hangs-up": hang_up(), "split": status(502), "500": status(500), "202": status(202)}
    with ExitStack() as stack:
        sites = {name: stack.enter_context(Site(with_outage(a, 3))) for name, a in answers.items()}
        configure(quadrank, sites, "retries = 0", split="shards = 3")
        report = quadrank.json("run", "--preset", preset, "--workers", 2)
    assert [(each["pages"], each["state"]) for each in report["domains"]] == [(SIZE, "fresh")] * 4
    assert len(sites["500"].log) < 2 * SIZE


@pytest.mark.slow
def test_a_closed_port_is_waited_for_and_progress_says_so(quadrank):
    pages, reached = pages_of(), threading.Event()
    site = Site(pages | {"/3": lambda request: reached.set() or silence()})
    with site, quadrank.start("run", site.url(), "--rate", 20) as run:
        assert reached.wait(60)
        site.stop()
        run.wait_for(f"0 failed; waiting for 127.0.0.1:{site.port} to answer again")
        with Site(pages, port=site.port):
            assert run.wait(120) == 0
    assert quadrank.json("report")["pages"] == SIZE


@pytest.fixture(scope="module")
def lasting(tmp_path_factory):
    quadrank = Quadrank(tmp_path_factory.mktemp("lasting"))
    pages = {
        "down": with_outage(hang_up(), 1e9),
        "banned": with_outage(status(429, {"Retry-After": 3600}), 1e9),
        "maintenance": with_outage(status(503, {"Retry-After": 3600}), 1e9),
        "errors": dict.fromkeys(pages_of(), status(500)) | {"/": pages_of()["/"]},
    }
    with ExitStack() as stack:
        sites = {name: stack.enter_context(Site(each)) for name, each in pages.items()}
        configure(quadrank, sites, "retries = 0\noutage_wait = 2\nconnections = 1")
        done = quadrank("run", "--workers", 1, status=3)
    return SimpleNamespace(said=done.stdout, domains=by_name(quadrank.json("report")), sites=sites)


@pytest.mark.parametrize("name", ["down", "banned", "maintenance", "errors"])
@pytest.mark.slow
def test_what_is_left_is_reported_with_exit_3(lasting, name):
    domain = lasting.domains[name]
    assert domain["state"] == "stale"
    assert domain["unfetched"] == domain["outcomes"]["failed"] == SIZE - domain["pages"] > 30
    assert f"{name} is stale: its crawl is incomplete" in lasting.said
    assert f"{name}: {domain['unfetched']} URLs" in lasting.said


def test_a_host_that_was_given_up_is_left_alone(lasting):
    assert [request.status for request in lasting.sites["banned"].log].count(429) == 1
    assert "Retry-After of 3600 s" in lasting.domains["banned"]["notes"][0]
    assert len(lasting.sites["down"].log) < 25


def test_dead_sites_and_bad_pages_are_not_waited_for(quadrank):
    """With `outage_wait` at a day, any wait would never end."""
    dead = f"localhost:{closed_port()}"
    with Site(pages_of(6)) as one, Site(pages_of(9)) as many:
        one.pages["/1"] = status(500)
        many.pages |= {"/1": status(502), "/2": hang_up(), "/3": status(503, {"Retry-After": 900})}
        many.pages["/"] += f'<a href="http://{dead}/">dead</a>'
        scope = f'scope = ["127.0.0.1:{many.port}", "{dead}"]'
        configure(quadrank, {"one": one, "many": many}, "outage_wait = 86400", many=scope)
        report = quadrank.json("run")
        assert [(d["pages"], d["state"]) for d in report["domains"]] == [(5, "fresh"), (6, "fresh")]
        assert (one.paths.count("/1"), len(one.paths)) == (3, 9)
    said = quadrank("run", status=3).stderr
    assert "one: 0 fetched, 0 waiting, 6 failed" in said


@pytest.mark.slow
@pytest.mark.parametrize("path", ["/robots.txt", "/9"])
def test_a_long_retry_after_is_waited_out(quadrank, path):
    with Site(pages_of()) as site:
        site.pages[path] = in_turn(status(429, {"Retry-After": 121}), site.pages.get(path))
        done = quadrank("run", site.url())
    assert quadrank.json("report")["pages"] == SIZE
    assert f"waiting for 127.0.0.1:{site.port}" in done.stderr
    (refused,) = (request.time for request in site.log if request.status == 429)
    assert not any(refused + 5 < request.time < refused + 121 for request in site.log)


@pytest.mark.parametrize("path", ["/index.php?id={}", "/{}"])
def test_the_shards_of_a_domain_share_its_page_cap(quadrank, path):
    with Site(pages_of(100, path)) as site:
        configure(quadrank, {"split": site}, "", split="shards = 4\nmax_pages = 40")
        (domain,) = quadrank.json("run", "--workers", 1)["domains"]
    assert (domain["pages"], domain["outcomes"]["capped"], len(site.log)) == (40, 60, 41)


@pytest.mark.slow
def test_only_after_an_interrupted_crawl_sees_its_domain_as_it_is_now(quadrank):
    with Site(pages_of(4)) as a, Site(pages_of(4) | {"/3": silence()}) as b:
        configure(quadrank, {"a": a, "b": b}, "")
        with quadrank.start("run") as run:
            eventually(lambda: "/3" in b.paths)
            run.wait_for("a: 4 fetched")
        a.pages, b.pages = pages_of(5), pages_of(4)
        assert [each["pages"] for each in quadrank.json("run", "--only", "a")["domains"]] == [5, 4]
    assert b.paths.count("/1") == 1


STALL_BEFORE_CLOSING = """
import sys, time
if "rankworker.supervisor" in sys.orig_argv:
    from crawler.fetch import Fetcher
    Fetcher.close = lambda self, close=Fetcher.close: print("stalled", file=sys.stderr) or (
        time.sleep(0.05) or close(self)
    )
"""


def test_a_worker_that_stalls_at_the_end_of_a_crawl_closes_its_http_sessions(quadrank, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(STALL_BEFORE_CLOSING)
    quadrank.environment["PYTHONPATH"] = str(tmp_path)
    with ExitStack() as stack:
        roots = [stack.enter_context(Site(pages_of(6))).url() for _ in range(8)]
        said = quadrank("crawl", *roots, "--workers", 2).stderr
    assert "stalled" in said and "Unclosed" not in said


def test_a_sitemap_that_an_outage_hid_is_read_afterwards(quadrank):
    with Site() as site:
        pages = pages_of(5) | {"/orphan": "<p>Alone", "/sitemap.xml": plain(site.url("/orphan"))}
        site.pages = with_outage(status(503), 2, after=1, pages=pages)
        configure(quadrank, {"site": site}, "retries = 0\nsitemaps = true")
        (domain,) = quadrank.json("run")["domains"]
    assert (domain["pages"], domain["notes"]) == (6, [])
