"""Sitemaps and feeds order a crawl, and hide nothing from it."""

import pytest

from tests.support.webserver import Site, plain, redirect

OLD = [f"/old{n}" for n in range(30)]
ANNOUNCEMENT = '<link rel="alternate" type="application/rss+xml" href="{}">'


def sitemap(dates):
    entries = (f"<url><loc>{path}</loc><lastmod>{d}</lastmod></url>" for path, d in dates.items())
    return plain(f"<urlset>{''.join(entries)}</urlset>", "application/xml")


def feed(*urls):
    items = "".join(f"<item><link>{url}</link></item>" for url in urls)
    return plain(f'<rss version="2.0"><channel>{items}</channel></rss>', "application/rss+xml")


def website(*feeds):
    home = "".join(map(ANNOUNCEMENT.format, feeds)) + "".join(f"<a href={p}>x</a>" for p in OLD)
    dates = dict.fromkeys(OLD, "2020-01-01")
    return {"/": home, "/sitemap.xml": sitemap(dates)} | {p: f"<p>Page {p}" for p in OLD}, dates


def configure(quadrank, site, more=""):
    quadrank.configure(
        f'sites = ["{site.url()}"]\n[crawl]\nsitemaps = true\nconnections = 1\n{more}'
    )


def pages(report, site):
    return {node["url"].removeprefix(site.url("")) for node in report["top"]}


def test_new_and_changed_pages_come_first_and_a_false_date_hides_nothing(quadrank):
    with Site() as site, Site() as stranger:
        site.pages, dates = website("/feed", "/private/feed", "/moved", stranger.url("/feed"))
        site.pages |= {
            "/robots.txt": plain("User-agent: *\nDisallow: /private"),
            "/feed": feed("/old0"),
            "/moved": redirect(stranger.url("/feed")),
        }
        configure(quadrank, site)
        quadrank("run")
        site.pages |= {
            "/sitemap.xml": sitemap(dates | {"/old29": "2024-02-02", "/listed": "2024-01-01"}),
            "/feed": feed("/announced", "/private/page", stranger.url("/page"), "/old0"),
            "/announced": "<p>Announced",
            "/listed": "<p>Listed",
            "/old20": "<title>Changed in secret</title>",
        }
        site.log.clear()
        report = quadrank.json("run")
    fetched = [path for path in site.paths if path in {*OLD, "/announced", "/listed"}]
    assert fetched[:3] == ["/announced", "/old29", "/listed"] and len(fetched) == len(OLD) + 2
    assert pages(report, site) == {"/", "/announced", "/listed", *OLD}
    assert "Changed in secret" in [node["title"] for node in report["top"]]
    assert not stranger.log and not [path for path in site.paths if "private" in path]
    assert report["domains"][0]["notes"] == []


@pytest.mark.slow
@pytest.mark.parametrize("shards", [1, 2])
def test_a_page_cap_takes_the_new_pages_and_keeps_them(quadrank, shards):
    with Site() as site:
        site.pages, dates = website("/feed")
        site.pages["/feed"] = feed()
        table = f'max_pages = 12\n[[domain]]\nroot = "{site.url()}"\nshards = {shards}'
        configure(quadrank, site, table)
        quadrank("run")
        site.pages |= {
            "/sitemap.xml": sitemap(dates | {"/old29": "2024-02-02", "/listed": "2024-01-01"}),
            "/feed": feed("/announced"),
            "/announced": "<p>Announced",
            "/listed": "<p>Listed",
        }
        for _ in range(2):
            found = pages(quadrank.json("run"), site)
            assert len(found) == 12 and found >= {"/", "/announced", "/listed", "/old29"}


@pytest.mark.slow
def test_a_missing_sitemap_is_noted_only_if_there_was_one_and_a_kept_domain_keeps_its_feed(
    quadrank,
):
    with Site({"/": ANNOUNCEMENT.format("/feed"), "*": "<p>Any"}) as site, Site({"/": "b"}) as bare:
        site.pages |= {"/feed": feed("/announced"), "/sitemap.xml": sitemap({"/listed": "2020"})}
        site.pages["/listed"] = "<p>Listed"
        quadrank.configure(f'sites = ["{site.url()}", "{bare.url()}"]\n[crawl]\nsitemaps = true')
        first = quadrank.json("run")
        assert [domain["notes"] for domain in first["domains"]] == [[], []]
        assert pages(first, site) >= {"/announced", "/listed"}
        assert quadrank.json("run", "--only", bare.url())["top"] == first["top"]
        del site.pages["/feed"], site.pages["/sitemap.xml"], site.pages["*"]
        site.pages["/announced"] = "<p>Any"
        last = quadrank.json("run")
    assert last["top"] == first["top"]
    assert sorted(last["domains"][0]["notes"]) == [
        f"feed {site.url('/feed')}: HTTP 404 Not Found",
        f"sitemap {site.url('/sitemap.xml')}: HTTP 404 Not Found",
    ]
