"""A first crawl is searchable while it runs."""

import json
import threading
from contextlib import contextmanager

import pytest

from tests.support.cli import Server, eventually
from tests.support.webserver import Site, plain, status

TWIN = "<title>Twin</title>amber twice"
PAGES = {
    "/near": "<title>Near</title>amber <a href=/far>on</a>",
    "/far": "<title>Far</title>amber basalt",
    "/twin/": TWIN,
    "/twin/index.html": TWIN,
    "/noindex": '<meta name="robots" content="noindex">amber',
    "/hidden": "amber hidden",
    "/notes.txt": plain("amber in a file"),
}


@pytest.fixture
def site():
    """Its crawl cannot end until both gates are open."""

    def behind(gate, page):
        return lambda request: gate.wait() and page

    with Site() as site:
        site.gates = first, last = threading.Event(), threading.Event()
        paths = [path for path in PAGES if path != "/far"] + ["/late", "/last"]
        site.pages = PAGES | {
            "/": "<title>Home</title>amber " + "".join(f"<a href={p}>go</a>" for p in paths),
            "/late": behind(first, "amber cobalt"),
            "/last": behind(last, "amber zircon"),
        }
        yield site
        for gate in site.gates:
            gate.set()


def configure(quadrank, site, more=""):
    quadrank.configure(
        f'sites = ["{site.url()}"]\n[search]\nhidden = ["/hidden"]\ndeadline = 30\n'
        f"old_snapshots = false\n[crawl]\ntimeout = 600\ndocuments = true\n{more}"
    )


@contextmanager
def first_run(quadrank):
    with quadrank.start("run", "--serve", "--port", 0) as process:
        yield Server(process.wait_for(r"Provisional results.* at (\S+)/")[1], process)


def found(server, site, query="amber"):
    if (response := server.get("/search", q=query)).status != 200:
        return []
    return [r["url"].removeprefix(site.url("")) for r in json.loads(response.text)["results"]]


def until_fetched(server, site):
    eventually(lambda: {"/far", "/notes.txt"} <= set(found(server, site)))
    eventually(lambda: len(found(server, site)) >= 5)


def test_pages_are_found_as_they_are_fetched_until_the_ranking_takes_over(quadrank, site):
    configure(quadrank, site)
    with first_run(quadrank) as server:
        until_fetched(server, site)
        home, near, notes, twin, far = found(server, site)
        assert (home, near, notes, far) == ("/", "/near", "/notes.txt", "/far") and "twin" in twin
        answer = server.json("/search", q="basal", match="forgiving", snapshot=0)
        assert (answer["provisional"], answer["snapshot"], answer["partial"]) == (True, 0, False)
        suggested = server.json("/suggest", q="bas")
        assert (suggested["provisional"], suggested["suggestions"]) == (True, ["basalt"])
        eventually(lambda: "8 pages so far, with 2 more waiting" in server.get("/", q="amber").text)
        assert "Results are provisional" in server.get("/").text
        for route in ("/readyz", "/top", "/stats", "/ranking"):
            response = server.get(route)
            assert response.status == 503 and "has been ranked yet" in response.text
        assert "Search is at" not in server.process.output

        for gate in site.gates:
            gate.set()
        while server.get("/readyz").status != 200:
            assert len(found(server, site)) >= 5  # there is no gap between the two snapshots
        answer = server.json("/search", q="amber")
        assert (answer["provisional"], answer["snapshot"], answer["total"]) == (False, 1, 7)
        assert "provisional" not in server.get("/", q="amber").text
        server.process.wait_for("Search is at")
        assert [path.name for path in quadrank.data.glob("shards/*/snapshots/*")] == ["1"]
    assert server.process.returncode == 0


@pytest.mark.slow
def test_a_removed_page_stays_out_when_it_turns_out_to_be_a_twin(quadrank, site):
    text = f"<link rel=canonical href={site.url('/late')}><title>Minutes</title>" + "zebra " * 50
    site.pages |= {"/far": text, "/late": lambda _: site.gates[0].wait() and text}
    configure(quadrank, site, "deduplicate = true")
    with first_run(quadrank) as server:
        eventually(lambda: found(server, site, "zebra") == ["/far"])
        quadrank("remove", site.url("/far"))
        for gate in site.gates:
            gate.set()
        server.process.wait_for("Search is at")
        assert server.json("/search", q="zebra")["total"] == 0
        quadrank("remove", "--undo", site.url("/far"))
        assert found(server, site, "zebra") == ["/late"]


@pytest.mark.slow
def test_they_survive_a_kill_but_not_other_settings(quadrank, site):
    configure(quadrank, site)
    with first_run(quadrank) as server:
        until_fetched(server, site)
        server.process.kill()
    assert quadrank.json("search", "amber")["total"] == 5
    assert "the first run has not finished" in quadrank("why", site.url(), status=1).stderr
    configure(quadrank, site, 'every = "30d"')
    with first_run(quadrank) as server:
        assert len(found(server, site)) == 5
        site.gates[0].set()
        eventually(lambda: found(server, site, "cobalt"))
        assert len(found(server, site)) == 6 and site.paths.count("/near") == 1
        quadrank("remove", site.url("/near"))
        assert "/near" not in found(server, site)
    assert server.process.returncode == 130
    configure(quadrank, site, 'exclude = ["/far"]')
    with first_run(quadrank) as server:
        eventually(lambda: "/late" in (now := found(server, site)) and "/far" not in now)
        assert "/near" not in found(server, site)


@pytest.mark.slow
def test_a_first_run_that_fails_ends_the_server_and_leaves_nothing(quadrank):
    with Site({"/": status(404)}) as site:
        failure = quadrank("run", site.url(), "--serve", "--port", 0, status=1)
    assert "no page could be crawled" in failure.stderr
    assert not list(quadrank.data.glob("shards/*/snapshots/*"))
    assert "start with: quadrank run" in quadrank("search", "amber", status=1).stderr


@pytest.mark.slow
def test_a_page_that_is_removed_meanwhile_stays_out(quadrank, site):
    configure(quadrank, site)
    with first_run(quadrank) as server:
        until_fetched(server, site)
        removal = quadrank.json("remove", site.url("/near/"))
        assert (removal["urls"][0]["pages"], removal["problems"]) == ([site.url("/near")], [])
        assert "/near" not in found(server, site)
        for gate in site.gates:
            gate.set()
        eventually(lambda: server.json("/search", q="amber")["snapshot"] == 1)
        assert {"/near", "/far"} & set(found(server, site)) == {"/far"}
