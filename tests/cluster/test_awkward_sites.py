"""One run over sites that bounce, hide pages in sitemaps, never end, or want a password."""

import gzip
from base64 import b64encode
from contextlib import ExitStack
from datetime import date, timedelta
from types import SimpleNamespace

import pytest

from tests.support.cli import Quadrank
from tests.support.webserver import Site, other_loopback, plain, raw, redirect, status

TRAP_LIMIT, CAP = 20, 7
ROOMS = [f"/room{n}" for n in range(12)]
LOGIN = "Basic " + b64encode(b"ann:sesame").decode()


def links(*hrefs):
    return "<p>" + "".join(f'<a href="{href}">{href}</a> ' for href in hrefs)


def behind_cookie(name, page, setter):
    return lambda request: page if name in request.headers.get("cookie", "") else redirect(setter)


def bouncing():
    return {
        "/": behind_cookie("door", links("/inner", "/loop", "/chain/0", *ROOMS), "/door"),
        **{room: behind_cookie("door", f"<p>{room}", "/door") for room in ROOMS},
        "/door": redirect("/", headers={"Set-Cookie": "door=1"}),
        "/inner": behind_cookie("hall", links("/beyond"), "/hall"),
        "/hall": redirect("/inner", headers={"Set-Cookie": "hall=1"}),
        "/beyond": "<p>Beyond",
        "/loop": redirect("/pool"),
        "/pool": redirect("/loop"),
        **{f"/chain/{n}": redirect(f"/chain/{n + 1}") for n in range(40)},
    }


def mapped(site, stranger):
    index = f"<sitemapindex><sitemap><loc>{site.url('/a.xml.gz')}</loc></sitemap></sitemapindex>"
    listed = [site.url("/orphan"), site.url("/private"), stranger.url("/listed")]
    urlset = "".join(f"<url><loc>{url}</loc></url>" for url in listed)
    robots = "User-agent: *\nDisallow: /private\nSitemap: /index.xml\nSitemap: /missing.xml"
    return {
        "/robots.txt": plain(robots),
        "/index.xml": plain(f"Warning: junk\n<?xml version='1.0'?>{index}"),
        "/a.xml.gz": plain(gzip.compress(f"<urlset>{urlset}</urlset>".encode())),
        "/": links("/sloppy"),
        "/sloppy": raw(b"HTTP/1.1 200 OK\r\nA stray line\r\n\r\n<html><p>Sloppy"),
        "/orphan": links("/child"),
        "/child": "<p>Child",
    }


def endless_page(request):
    path = request.path
    if path.startswith("/calendar?date="):
        day = date.fromisoformat(path.partition("=")[2])
        return links(*(f"?date={day + timedelta(step)}" for step in (-1, 1)))
    if path.startswith("/shop"):
        start = path + ("&" if "?" in path else "?")
        facets = [name for name in ("colour", "size", "make", "age") if name not in path]
        return links(*(f"{start}{name}={value}" for name in facets for value in "ab"))
    if path.startswith("/deep/"):
        return links("more/") + path
    if path.startswith("/article?id="):
        return f"<p>{path}"
    articles = (f"/article?id={n}" for n in range(3 * TRAP_LIMIT))
    return links("/calendar?date=2024-05-12", "/shop", "/deep/", *articles)


def with_login(page):
    return lambda request: page if request.headers.get("authorization") == LOGIN else status(401)


def half_private(public, inner):
    cookie = {"Set-Cookie": "staff=1; Path=/"}
    return {
        "/staff/": with_login(links("pay", "away", "next-door", "/open/", public.url("/linked"))),
        "/staff/pay": with_login("<p>Pay"),
        "/staff/away": redirect(public.url("/redirected"), headers=cookie),
        "/staff/next-door": redirect("/open/redirected", headers=cookie),
        "/open/": links("/staff/linked"),
        "/open/redirected": "<p>Open",
        "/staff/linked": with_login("<p>Linked from outside"),
        "/moved/": redirect(inner.url("/")),
    }


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    quadrank = Quadrank(tmp_path_factory.mktemp("awkward"))
    with ExitStack() as stack:
        names = ("bouncing", "mapped", "endless", "capped", "shared", "public", "stranger")
        sites = {name: stack.enter_context(Site(host=f"{name}.test")) for name in names}
        s = SimpleNamespace(**sites, inner=stack.enter_context(Site(address=other_loopback())))
        s.bouncing.pages = bouncing()
        s.mapped.pages = mapped(s.mapped, s.stranger)
        s.endless.pages = {"*": endless_page, "/robots.txt": status(404)}
        s.capped.pages = {"/": links(*range(30)), **{f"/{n}": f"<p>{n}" for n in range(30)}}
        s.shared.pages = half_private(s.public, s.inner)
        s.public.pages = {"*": lambda request: f"<p>{request.path}"}
        domains = {
            "bouncing": (s.bouncing.url(), "shards = 4"),
            "mapped": (s.mapped.url(), "sitemaps = true"),
            "endless": (s.endless.url(), ""),
            "capped": (s.capped.url(), f"max_pages = {CAP}"),
            "staff": (
                s.shared.url("/staff/"),
                'username = "ann"\npassword = "sesame"\nheaders = { X-Key = "sesame" }',
            ),
            "open": (s.shared.url("/open/"), ""),
            "moved": (s.shared.url("/moved/"), ""),
            "public": (s.public.url(), ""),
        }
        quadrank.configure(
            f"[crawl]\ndepth = 100\ntrap_limit = {TRAP_LIMIT}\n"
            + "".join(
                f'[[domain]]\nname = "{name}"\nroot = "{root}"\n{keys}\n'
                for name, (root, keys) in domains.items()
            )
        )
        resolve = [f"--resolve={site.host}:{site.port}:{site.address}" for site in sites.values()]
        s.done = quadrank("run", "--workers", 2, *resolve, status=3)
    s.report = " ".join(quadrank("report").stdout.split())
    s.urls = {row["url"]: row for row in quadrank.table("urls")}
    return s


def outcomes(run, site, *paths):
    return [run.urls[site.url(path)]["outcome"] for path in paths]


def test_cookie_bounces_arrive(run):
    assert outcomes(run, run.bouncing, "/", "/inner", "/beyond") == ["page"] * 3


def test_all_shards_of_a_domain_have_its_cookies(run):
    assert set(outcomes(run, run.bouncing, *ROOMS)) == {"page"}


def test_loops_and_long_chains_end_with_a_reason(run):
    assert "loop" in run.urls[run.bouncing.url("/loop")]["reason"]
    assert "more than 20 redirects" in run.urls[run.bouncing.url("/chain/21")]["reason"]
    assert run.bouncing.paths.count("/loop") == 1
    assert "/chain/21" not in run.bouncing.paths


def test_sitemaps_enter_at_depth_1_within_scope_and_robots_txt(run):
    assert [run.urls[run.mapped.url(path)]["depth"] for path in ("/orphan", "/child")] == ["1", "2"]
    assert outcomes(run, run.mapped, "/orphan", "/child", "/private") == ["page", "page", "blocked"]
    assert run.stranger.log == []
    assert f"sitemap {run.mapped.url('/missing.xml')}: HTTP 404" in run.report


def test_sitemaps_are_opt_in(run):
    assert "/sitemap.xml" not in run.public.paths


def test_a_sloppy_answer_is_mended(run):
    assert outcomes(run, run.mapped, "/sloppy") == ["page"]


@pytest.mark.parametrize(
    "pattern",
    [
        "calendar: {host}/calendar?date={{date}}",
        "combinations of parameters: {host}/shop?...",
        "repeating path: {host}/deep/more/more/...",
    ],
)
def test_the_report_names_each_trap(run, pattern):
    assert pattern.format(host=f"endless.test:{run.endless.port}") in run.report


def test_traps_end_and_the_rest_of_their_site_is_whole(run):
    assert sum(path.startswith("/calendar") for path in run.endless.paths) == TRAP_LIMIT
    articles = [f"/article?id={n}" for n in range(3 * TRAP_LIMIT)]
    assert set(outcomes(run, run.endless, *articles)) == {"page"}


def test_a_page_cap_says_so(run):
    assert len(run.capped.log) == CAP + 1  # and robots.txt
    assert outcomes(run, run.capped, *run.capped.pages).count("capped") == 31 - CAP
    assert f"the cap of {CAP} pages cut the crawl" in run.report


def test_credentials_reach_their_domain_and_no_other(run):
    assert outcomes(run, run.shared, "/staff/", "/staff/pay", "/staff/linked") == ["page"] * 3
    others = [r for r in run.shared.log + run.public.log if not r.path.startswith("/staff/")]
    assert {"/open/redirected", "/redirected", "/linked"} <= {request.path for request in others}
    assert not any({"authorization", "x-key", "cookie"} & r.headers.keys() for r in others)
    assert "sesame" not in run.done.stdout + run.done.stderr + run.report + str(run.urls)


def test_a_root_cannot_redirect_to_another_private_address(run):
    assert run.inner.connections == 0
    assert f"{run.inner.address} is a loopback address; add it to allow_networks" in run.report
