"""The audit of a site with planted faults, each beside a look-alike that is sound."""

import csv
import io
from types import SimpleNamespace

import pytest
from lxml import html

from tests.linkanalysis.conftest import page, sitemap
from tests.support.cli import Quadrank
from tests.support.webserver import (
    Response,
    Site,
    closed_port,
    other_loopback,
    plain,
    redirect,
    status,
)

IMAGE = plain("GIF89a", "image/gif")
REQUESTS = "--check-external", "--check-resources"


def canonical(title, url):
    return f'<link rel="canonical" href="{url}">{page(title, "/")}'


def faulty_site(site, other, outside):
    sound = "/guide#fees", "/guide#caf%C3%A9", "/guide#old-style", "/guide#top", "/guide#tab=2"
    sound += "/guide#fees:~:text=x", "/guide#item-7", "/old-guide#fees", "/form.pdf#page=2", "#"
    menu = "".join(f'<li id="item-{n}"><a href="/">Item {n}</a></li>' for n in range(20))
    pages = "/media", "/away", "/c-gone", "/c-unlinked", "/c-one", "/c-two", "/c-sound"
    return {
        "/": page(
            "Home",
            ("/gone", "Old <b>catalogue</b>"),
            ("/guide#parking", "Parking"),
            ("/old-guide#bus", "Buses"),
            ("#nowhere", "Skip"),
            ("/secret", "Secret"),
            ("/private/", "Private"),
            *sound,
            *pages,
        )
        + '<a href="#dialog" data-toggle="modal">Open</a><a rel="nofollow" href="/quiet">Quiet</a>',
        "/guide": page("Guide", "/", "#fees")
        + f'<h2 id="fees">Fees</h2><p id="café"><a name="old-style"></a><ul>{menu}</ul>'
        + '<!-- <h2 id="parking"> -->',
        "/old-guide": redirect("/guide", 301),
        "/secret": '<meta name="robots" content="noindex">' + page("Secret", "/"),
        "/media": page("Media", "/")
        + '<img src="/ok.gif" srcset="/ok.gif 1x, /big.gif 2x" alt="Map"><img src="/soft.png">'
        + '<script src="/app.js"></script><link rel="stylesheet" href="/site.css">'
        + f'<img src="data:image/gif,x"><img src="{other.url("/cdn.gif")}">'
        + '<img src="/private/a.gif"><!-- <img src="/commented.gif"> -->',
        "/ok.gif": IMAGE,
        "/soft.png": "<title>Not found</title>",
        "/away": page("Away", "/", *outside)
        + f'<a rel="nofollow" href="{other.url("/retired")}">Retired</a>'
        + '<a rel="nofollow" href="/unasked">Unasked</a>',
        "/via": redirect(other.url("/moved-away")),
        "/c-gone": canonical("One", "/gone"),
        "/c-unlinked": canonical("Two", "/never"),
        "/c-one": canonical("Three", "/c-two"),
        "/c-two": canonical("Four", "/c-one"),
        "/c-sound": canonical("Five", "/c-sound"),
        "/quiet": '<meta name="robots" content="nofollow">' + page("Quiet", "/"),
        "/island": page("Island", "/reef"),
        "/reef": page("Reef", "/island"),
        "/robots.txt": plain("User-agent: *\nDisallow: /private/"),
        "/sitemap.xml": sitemap(*map(site.url, ("/guide", "/quiet", "/island", "/withdrawn"))),
    }


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    quadrank = Quadrank(tmp_path_factory.mktemp("audit"))
    with Site() as site, Site() as other, Site({"*": "x"}, address=other_loopback()) as guarded:
        other.pages.update(
            {
                "/fine": "fine",
                "/no-head": lambda r: status(405) if r.method == "HEAD" else Response("fine"),
                "/retired": status(410),
                "/bots": status(403),
                "/odd": Response("", status=999),
                "/robots.txt": plain("User-agent: *\nDisallow: /closed"),
            }
        )
        dead = f"http://127.0.0.1:{closed_port()}/"
        paths = "/fine", "/no-head", "/lost", "/bots", "/odd", "/closed"
        outside = [*((other.url(p), p[1:]) for p in paths), "/via", dead, guarded.url()]
        site.pages.update(faulty_site(site, other, outside))
        quadrank.configure(
            f'[crawl]\nretries = 0\n[[domain]]\nname = "site"\nroot = "{site.url()}"\n'
            'sitemaps = true\nshards = 2\nheaders = { X-Key = "secret" }\n'
        )
        quadrank("run", "--workers", 1)
        yield SimpleNamespace(quadrank=quadrank, site=site, other=other, guarded=guarded, dead=dead)


def urls(findings):
    return {each["url"] for each in findings}


def test_what_needs_no_request(world):
    url, asked = world.site.url, len(world.site.log) + len(world.other.log)
    (found,) = world.quadrank.json("audit")["domains"]
    assert len(world.site.log) + len(world.other.log) == asked

    def held(key):
        return {each["url"]: (each["pages"], each["texts"]) for each in found[key]}

    home = [url("/")]
    assert held("broken_links") == {
        url("/gone"): (home, ["Old catalogue"]),
        url("/withdrawn"): ([], []),
    }
    assert held("missing_fragments") == {
        url("/guide#parking"): (home, ["Parking"]),
        url("/old-guide#bus"): (home, ["Buses"]),
        url("/#nowhere"): (home, ["Skip"]),
    }
    assert held("noindex_links") == {url("/secret"): (home, ["Secret"])}
    assert held("blocked_links") == {url("/private/"): (home, ["Private"])}
    assert urls(found["redirected_links"]) == {url("/old-guide"), url("/via")}
    assert urls(found["broken_canonicals"]) == {url("/gone"), url("/c-one"), url("/c-two")}
    assert "1 canonical URL not checked" in found["partly_checked"]["broken_canonicals"]
    assert found["sitemap_orphans"] == [url("/island"), url("/reef")]
    assert "1 nofollow link not checked" in found["partly_checked"]["broken_links"]
    assert found["dead_ends"] == []
    assert found["broken_external"] is found["missing_resources"] is None
    assert "--check-external" in found["not_checked"]["broken_external"]
    assert world.quadrank("audit").stdout.splitlines()[1].count("not checked") == 2


def test_resources_are_checked_on_the_owners_hosts_only(world):
    url, asked = world.site.url, len(world.other.log)
    (found,) = world.quadrank.json("audit", "--check-resources")["domains"]
    assert {each["url"]: each["reason"].split(":")[0] for each in found["missing_resources"]} == {
        url("/big.gif"): "image",
        url("/soft.png"): "image",
        url("/app.js"): "script",
        url("/site.css"): "style",
    }
    assert all(each["pages"] == [url("/media")] for each in found["missing_resources"])
    assert url("/never") in urls(found["broken_canonicals"])
    assert urls(found["unverified"]) == {url("/private/a.gif")}
    assert "2 files not checked" in found["partly_checked"]["missing_resources"]
    assert len(world.other.log) == asked and "/private/a.gif" not in world.site.paths


def test_other_sites_are_asked_as_a_guest_would(world):
    other = world.other.url
    (found,) = world.quadrank.json("audit", *REQUESTS)["domains"]
    assert {each["url"]: (each["lasting"], each["texts"]) for each in found["broken_external"]} == {
        other("/lost"): (True, ["lost"]),
        other("/retired"): (True, ["Retired"]),
        world.site.url("/via"): (True, ["link"]),
        world.dead: (False, ["link"]),
    }
    assert world.site.url("/unasked") in urls(found["broken_links"])
    refusing = [each for each in found["unverified"] if "refuses robots" in each["reason"]]
    assert urls(refusing) == {other("/bots"), other("/odd"), other("/closed")}
    assert world.guarded.url() in urls(found["unverified"]) and not world.guarded.log
    assert other("/cdn.gif") in urls(found["missing_resources"])
    assert "/closed" not in world.other.paths and world.other.peak_connections <= 2
    assert not any("x-key" in each.headers for each in world.other.log)


def test_the_export_has_every_link(world):
    url, rows = world.site.url, world.quadrank.table("all-links")
    listed = {(r["source"], r["target"], r["anchor"], r["rel"], r["outcome"]) for r in rows}
    assert listed > {
        (url("/"), url("/gone"), "Old catalogue", "", "broken"),
        (url("/"), url("/quiet"), "Quiet", "nofollow", "page"),
        (url("/away"), world.other.url("/retired"), "Retired", "nofollow", "out-of-scope"),
    }
    assert {r["leads_to"] for r in rows if r["target"] == url("/old-guide")} == {url("/guide")}
    counted = {(r["source"], r["leads_to"] or r["target"]) for r in rows if not r["rel"]}
    assert counted > {(r["source"], r["target"]) for r in world.quadrank.table("links")}


def test_a_link_from_a_nofollow_page_would_change_nothing(world):
    found = world.quadrank.json("what-if", "--add", *map(world.site.url, ("/quiet", "/guide")))
    assert "marked nofollow" in found["notes"][0]
    assert all(p["score_after"] == pytest.approx(p["score_before"]) for p in found["pages"])


def test_a_merged_copy_is_not_judged_by_the_ids_of_its_page(quadrank):
    text = "<title>Fees</title><p{}>" + "Tuition is due in the first week of each term. " * 5
    with Site({"/": page("Home", "/fees", "/copy#due", "/fees#due")}) as site:
        site.pages["/fees"] = text.format("")
        site.pages["/copy"] = '<link rel="canonical" href="/fees">' + text.format(' id="due"')
        quadrank("run", site.url(), "--preset", "site")
    (found,) = quadrank.json("audit")["domains"]
    assert found["duplicate_pages"] and urls(found["missing_fragments"]) == {site.url("/fees#due")}


def test_an_edge_list_allows_few_checks(quadrank):
    (quadrank.folder / "edges.tsv").write_text("a\tb\nb\tc\n")
    quadrank("import", "edges.tsv")
    (found,) = quadrank.json("audit")["domains"]
    assert found["dead_ends"] == ["c"]
    assert {"broken_links", "missing_titles", "sitemap_orphans"} < found["not_checked"].keys()
    assert quadrank("audit").stdout.splitlines()[1].count("not checked") == 6
    assert "imported" in quadrank("audit", "--check-external", status=2).stderr


def test_a_departments_report_has_what_is_new_and_fixed_and_not_what_is_dismissed(quadrank):
    with Site() as site, Site() as neighbour:
        neighbour.pages["/"] = page("Neighbour", "/theirs")
        site.pages["/"] = page("Home", "/mended", "/meant", "/stays")
        quadrank.configure(
            f'[[domain]]\nname = "ours"\nroot = "{site.url()}"\n'
            f'[[domain]]\nname = "next"\nroot = "{neighbour.url()}"\n'
        )
        quadrank("run", "--workers", 1)
        quadrank("dismiss", "broken-link", site.url("/meant"))
        site.pages["/"] = page("Home", "/meant", "/stays", ("/fresh", "&lt;b&gt;=New"))
        quadrank("run", "--workers", 1)
    quadrank("report", "--html", "ours.html", "--domain", "ours")
    report = html.parse(quadrank.folder / "ours.html").getroot()

    def under(heading):
        return report.xpath(f"//h3[.='{heading}']/following-sibling::ul[1]/li/a/@href")

    assert (under("New"), under("Fixed")) == ([site.url("/fresh")], [site.url("/mended")])
    first = report.xpath("//section[@id='first']//li/a/@href")
    assert first == [site.url("/fresh"), site.url("/stays")]
    assert "<b>=New" in report.text_content() and "1 finding dismissed" in report.text_content()
    assert not {site.url("/meant"), neighbour.url("/theirs")} & set(report.xpath("//@href"))

    def listed():
        sheet = quadrank("audit", "--domain", "ours", "--csv", "-").stdout
        return {r["url"]: r for r in csv.DictReader(io.StringIO(sheet)) if r["wasted"]}

    assert listed().keys() == {site.url("/fresh"), site.url("/stays")}
    assert listed()[site.url("/fresh")]["link_text"] == "<b>=New"
    assert urls(quadrank.json("dismiss", "--list")["dismissed"]) == {site.url("/meant")}
    quadrank("dismiss", "broken link", site.url("/meant"), "--undo")
    assert site.url("/meant") in listed()
