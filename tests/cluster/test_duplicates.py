"""`deduplicate`, `detect_soft_404` and `follow_pagination`, through real workers."""

import pytest

from rankworker.crawling.classifying import PROBE_NAME
from tests.support.cli import eventually
from tests.support.pagerank import textbook
from tests.support.planted_web import planted_site
from tests.support.webserver import Response, Site, in_turn, redirect, silence

pytestmark = pytest.mark.slow


def configure(quadrank, *sites, shards=1, crawl=""):
    domains = (
        f'[[domain]]\nname = "site{n}"\nroot = "{site.url()}"\nshards = {shards}\n'
        for n, site in enumerate(sites)
    )
    quadrank.configure(f'preset = "site"\n[crawl]\nsitemaps = false\n{crawl}\n{"".join(domains)}')


def state(quadrank):
    urls = {r["url"]: (r["outcome"], r["target"], r["reason"]) for r in quadrank.table("urls")}
    scores = {row["url"]: float(row["score"]) for row in quadrank.table("nodes")}
    return urls, scores, sorted((r["source"], r["target"]) for r in quadrank.table("links"))


def found(quadrank, *query):
    answer = quadrank.json("search", *query, "--limit", 100)
    return [each["url"] for each in answer["results"]]


def test_planted_pages_are_found_however_the_crawl_is_run(quadrank):
    planted = planted_site(2)
    with Site(planted.pages) as site, Site({"/": "<p>Another site"}) as other:
        configure(quadrank, site, other)
        report = quadrank.json("run")
        urls, scores, links = state(quadrank)
        assert not set(site.paths) & set(planted.unfetched)

        def check_again(*options):
            site.log.clear()
            quadrank("run", *options)
            again = state(quadrank)
            assert (again[0], again[2]) == (urls, links)
            assert again[1] == pytest.approx(scores, abs=1e-9)

        check_again()
        assert {request.status for request in site.log if request.path != "/robots.txt"} == {304}
        configure(quadrank, site, other, shards=3)
        check_again("--workers", 2)
        check_again("--only", "site1")
        assert not site.log

    twins = {url: target for url, (outcome, target, _) in urls.items() if outcome == "twin"}
    assert twins == {site.url(copy): site.url(path) for copy, path in planted.originals.items()}
    assert {urls[site.url(path)][0] for path in planted.errors} == {"broken"}
    assert [report["domains"][0][key] for key in ("soft_404s", "not_content")] == [2, 4]
    number = {url: n for n, url in enumerate(scores)}
    expected = textbook(len(scores), [(number[a], number[b]) for a, b in links], 0.85, 200)
    assert list(scores.values()) == pytest.approx(expected, abs=1e-7)

    results = {site.url(path) for path in (*planted.articles, "/", "/news/")}
    assert set(found(quadrank, "college")) == results
    listed = next(b for a, b in links if a == site.url("/news/") and "story" in b)
    title = planted.articles[listed.removeprefix(site.url(""))]
    assert listed in found(quadrank, title) and site.url("/news/") not in found(quadrank, title)

    copy, original = min(twins.items())
    why = quadrank.json("why", copy)
    assert why["reason"] and why["leads_to"]["url"] == original and why["leads_to"]["indexed"]
    why = quadrank.json("why", site.url("/tag/one/"))
    assert not why["indexed"] and why["score"] and "archive" in why["reason"]
    audit = next(d for d in quadrank.json("audit")["domains"] if d["name"] == "site0")
    assert {each["url"] for each in audit["not_content"]} == set(map(site.url, planted.not_content))
    assert {each["url"] for each in audit["broken_links"]} == set(map(site.url, planted.errors))
    fetched = {site.url(path) for path in planted.originals if path not in planted.unfetched}
    assert {url for group in audit["duplicate_pages"] for url in group[1:]} == fetched


def test_copies_on_two_sites_pool_their_links(quadrank):
    story = "<h1>Comet</h1><p>" + " ".join(f"word{n}" for n in range(30))
    with Site() as a, Site() as b:
        a.pages = {"/": "<a href=/comet>to it</a>", "/comet": f"<title>A</title>{story}"}
        b.pages = {
            "/": "<a href=/n>shooting star</a>",
            "/n": f"<title>B</title><link rel=canonical href={a.url('/comet')}>{story}"
            "<nav><a href=/more>More</a></nav>",
            "/more": "<p>More",
        }
        configure(quadrank, a, b)
        quadrank("run")
    comet = a.url("/comet")
    assert found(quadrank, "word7") == [comet]
    assert set(state(quadrank)[2]) == {(a.url(), comet), (b.url(), comet), (comet, b.url("/more"))}


def test_a_crawl_that_is_stopped_while_it_classifies_is_resumed(quadrank):
    planted, probe = planted_site(3, size=10), f"/{PROBE_NAME}"
    planted.pages[probe] = in_turn(silence(), planted.pages["*"])
    with Site(planted.pages) as site:
        configure(quadrank, site, shards=2)
        with quadrank.start("run"):
            eventually(lambda: probe in site.paths)
        site.log.clear()
        quadrank("run")
    urls = state(quadrank)[0]
    assert set(site.paths) <= {"/robots.txt", probe}
    assert {u for u in urls if urls[u][0] == "twin"} == set(map(site.url, planted.originals))
    assert {u for u in urls if urls[u][0] == "broken"} == set(map(site.url, planted.errors))


def test_an_error_page_behind_a_redirect_is_broken(quadrank):
    pages = {
        "/": "<a href=/gone>a</a> <a href=/short>b</a>",
        "/short": "<p>Hoppla, a short page",
        "/Error.aspx": "<p>Hoppla",
        "*": redirect("/Error.aspx"),
    }
    with Site(pages) as site:
        configure(quadrank, site)
        report = quadrank.json("run")
    assert {each["url"] for each in report["top"]} == {site.url(), site.url("/short")}
    assert report["domains"][0]["soft_404s"] == 1


def test_a_mirror_is_not_taken_for_a_site_that_lost_its_pages(quadrank):
    pages = {f"/{n}": "<p>" + " ".join(f"w{n}x{m}" for m in range(20)) for n in range(6)}
    pages["/"] = "".join(f"<a href={path}>page</a>" for path in pages)
    with Site(pages) as one, Site(pages) as two:
        original, mirror = sorted((one, two), key=Site.url)
        configure(quadrank, mirror)
        quadrank("run")
        configure(quadrank, mirror, original)
        domains = quadrank.json("run")["domains"]
    assert [(d["state"], d["pages"]) for d in domains] == [("fresh", 1), ("fresh", 7)]


def test_reach_and_what_the_depth_leaves_out(quadrank):
    pages = {
        f"/list?page={n}": f'<p>Part {n} <a rel=next href="?page={n + 1}">next</a>'
        for n in range(1, 120)
    }
    pages["/"] = (
        "<link rel=alternate hreflang=de href=/de/><a href=/list?page=1>list</a>"
        "<a href=/wiki/File:Map.jpg>map</a> <a href=/map.jpg>image</a>"
    )
    pages["/de/"] = Response("<p>Willkommen", headers={"Link": "</de/zwei>; rel=next"})
    pages["/de/zwei"] = "<p>Zwei"
    pages["/wiki/File:Map.jpg"] = "<p>Surveyed in spring <a href=/deep>deep</a>"
    with Site(pages) as site:
        output = quadrank("run", site.url(), "--depth", 1).stdout
        assert "the depth of 1 left out 1 URL" in output
        assert site.paths == ["/robots.txt", "/", "/list?page=1"]
        configure(quadrank, site, shards=2, crawl="depth = 1")
        assert "the depth of 1 left out 1 URL" in quadrank("run", "--data", "other").stdout
    assert set(pages) <= set(site.paths) and not {"/deep", "/map.jpg"} & set(site.paths)
    assert found(quadrank, "surveyed", "--data", "other") == [site.url("/wiki/File:Map.jpg")]
    path = quadrank.json("why", site.url("/list?page=3"), "--data", "other")["path"]
    assert path == [site.url(), *(site.url(f"/list?page={n}") for n in (1, 2, 3))]


def test_endless_views_cost_few_fetches(quadrank):
    def month(request):
        year, number, *day = map(int, request.path.strip("/").split("/")[1].split("-"))
        following = f"{year + number // 12}-{number % 12 + 1:02}"
        days = (f"<a href=/calendar/{year}-{number:02}-{d:02}/>{d}</a>" for d in range(1, 29))
        return (
            f"<h1>{year} {number} {day}</h1><a rel=next href=/calendar/{following}/>on</a>"
            + "".join(days)
        )

    def answer(request):
        if request.path.startswith("/calendar/"):
            return month(request)
        if request.path.startswith("/staff"):
            orders = (f"?sort=c{n}&dir={way}" for n in range(9) for way in ("asc", "desc"))
            return "<h1>Staff</h1>" + "".join(f'<a href="{each}">sort</a>' for each in orders)
        return None

    with Site({"/": "<a href=/calendar/2025-01/>a</a><a href=/staff>b</a>", "*": answer}) as site:
        configure(quadrank, site)
        quadrank("run")
    assert sum(path.startswith("/calendar/") for path in site.paths) == 10
    assert [path for path in site.paths if path.startswith("/staff")] == ["/staff"]
    assert quadrank.json("why", site.url("/staff?sort=c1&dir=asc"))["target"] == site.url("/staff")
