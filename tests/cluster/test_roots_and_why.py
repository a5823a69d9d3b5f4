"""One crawl of awkward roots, and what `why` and `export urls` say of every kind of URL."""

import json
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import trustme

from tests.support.cli import Quadrank
from tests.support.webserver import Response, Site, certificate_for, plain, redirect, status

HOME = """<title>Home</title><a href=/a>a</a> <a href=/old>b</a> <a href=/index.html>c</a>
<a href=/secret/x>d</a> <a href=/shy>e</a> <a href=http://elsewhere.test/>f</a> <a href=/gone>g</a>
<a href=/fails>h</a> <a href=/ad rel=sponsored>i</a> <a href=/Guide.PDF?x=1>j</a>
<a href=/data>k</a> <a href=/print/1>l</a> <a href=/loop>m</a> <a href=/away>n</a>"""
OUTCOMES = {
    "/": ("page", ""),
    "/old": ("redirect", "301"),
    "/index.html": ("twin", ""),
    "/a/b/c": ("too-deep", "the limit is 2"),
    "/secret/x": ("blocked", "Disallow: /secret/"),
    "/shy": ("page", "noindex"),
    "/gone": ("broken", "404"),
    "/fails": ("failed", "500"),
    "/ad": ("nofollow", "nofollow"),
    "/Guide.PDF?x=1": ("document", ""),
    "/data": ("document", "application/json"),
    "/print/1": ("excluded", "/print/"),
    "/loop": ("redirect", "loop"),
}


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    quadrank, authority = Quadrank(tmp_path_factory.mktemp("why")), trustme.CA()
    with ExitStack() as stack:
        main, old, others, outside = (stack.enter_context(Site()) for _ in range(4))
        new = Site(tls=certificate_for(authority, "new.test"), host="new.test")
        stack.enter_context(new).pages |= {"/": "<a href=/x>x</a>", "/x": "moved along"}
        main.pages |= {
            "/robots.txt": plain("User-agent: *\nDisallow: /secret/"),
            "/": HOME,
            "/index.html": HOME,
            "/a": f"<a href=/a/b>deeper</a> <a href={old.url('/x')}>before the move</a>",
            "/a/b": "<title>\x1b[2JDeep</title><a href=/a/b/c>deepest</a>",
            "/old": redirect("/a", 301),
            "/shy": "<meta name=robots content=noindex>shy",
            "/fails": status(500),
            "/data": Response("{}", content_type="application/json"),
            "/loop": redirect("/loop2"),
            "/loop2": redirect("/loop"),
            "/away": redirect(outside.url("/lured")),
        }
        old.pages["*"] = lambda request: redirect(new.url(request.path), 301)
        outside.pages["*"] = "<title>Sign in</title>"
        others.pages |= {
            "/": "the university",
            "/merged/": redirect(main.url()),
            "/closed/": redirect("/"),
            "/staff/": redirect(outside.url("/cas/login")),
        }
        folders = (others.url(path) for path in ("/merged/", "/closed/", "/staff/"))
        roots = [main.url(), old.url(), *folders]
        authority.cert_pem.write_to_path(quadrank.folder / "ca.pem")
        quadrank.configure('[crawl]\nretries = 0\nexclude = ["/print/"]\nca_file = "ca.pem"\n')
        resolve = ("--resolve", f"new.test:{new.port}:127.0.0.1")
        done = quadrank("run", *roots, *resolve, "--depth", 2, "--workers", 2, "--json", status=3)
    return SimpleNamespace(
        quadrank=quadrank,
        said=done.stderr,
        domains=json.loads(done.stdout)["domains"],
        main=main,
        new=new,
        outside=outside,
    )


def test_a_root_that_moved_takes_its_domain_along(crawl):
    assert f"has moved to {crawl.new.url()}" in crawl.said
    assert (crawl.domains[1]["pages"], crawl.domains[1]["moved_to"]) == (2, crawl.new.url())
    link = {"source": crawl.main.url("/a"), "target": crawl.new.url("/x")}
    assert link in crawl.quadrank.table("links")


def test_a_root_that_lands_in_the_wrong_place_fails_with_the_reason(crawl):
    reasons = ("the root of", "its host's home page", "the login page")
    for domain, reason in zip(crawl.domains[2:], reasons, strict=True):
        assert domain["state"] == "failed" and reason in domain["notes"][0]


def test_only_a_roots_redirect_leaves_the_scopes(crawl):
    assert crawl.outside.paths == ["/robots.txt", "/cas/login"]


def test_every_url_has_one_outcome(crawl):
    rows = crawl.quadrank.table("urls")
    found = {row["url"]: row for row in rows}
    assert len(found) == len(rows)
    for path, (outcome, reason) in OUTCOMES.items():
        row = found[crawl.main.url(path)]
        assert row["outcome"] == outcome and reason in row["reason"], row
    assert found["http://elsewhere.test/"]["outcome"] == "out-of-scope"


def test_why_an_indexed_page_is_there(crawl):
    urls = [crawl.main.url(path) for path in ("/", "/a", "/a/b")]
    found, top = crawl.quadrank.json("why", urls[2]), crawl.quadrank.json("report")["top"]
    assert (found["indexed"], found["depth"], found["path"]) == (True, 2, urls)
    assert (top[found["rank"] - 1]["url"], top[found["rank"] - 1]["score"]) == (
        urls[2],
        found["score"],
    )
    assert [link["url"] for link in found["in_links"]] == [urls[1]]
    shown = crawl.quadrank("why", f"{urls[2].removeprefix('http://')}#part").stdout
    assert "Indexed" in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("/old", "A redirect to"),
        ("/index.html", "A twin of"),
        ("/secret/x", "Disallow: /secret/"),
        ("/shy", "noindex"),
        ("/a/b/c", "Too deep"),
        ("/a/", "links to another"),
        ("/orphan", "Never linked"),
    ],
)
def test_why_any_other_is_not(crawl, path, said):
    assert said in crawl.quadrank("why", crawl.main.url(path)).stdout


def test_roots_that_wander_and_stay_their_domains(quadrank):
    quadrank.configure("[crawl]\nretries = 0\n")
    with Site() as host, Site() as gate, Site({"/": "steady"}) as steady:
        gate.pages["/consent"] = redirect(host.url("/art/home/"))
        host.pages |= {
            "/art/": redirect(gate.url("/consent")),
            "/physics/": redirect("/cas/physics/index.html"),
            "/cas/physics/index.html": "<a href=staff.html>in</a> <a href=/sport/>out</a>",
            "*": "a page",
        }
        report = quadrank.json("run", host.url("/art/"), host.url("/physics/"), steady.url())
    assert [domain["pages"] for domain in report["domains"]] == [1, 2, 1]
    assert [domain["pages"] for domain in quadrank.json("run", status=3)["domains"]] == [1, 2, 1]
