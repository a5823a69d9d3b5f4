"""Duplicates, errors, login forms and listings, decided from pages with no socket."""

import random
from types import SimpleNamespace

import pytest
from multidict import CIMultiDict

from crawler.classification.duplicates import (
    Fingerprint,
    duplicates_across_sites,
    possible_duplicates,
)
from crawler.classification.profiles import Identity, profile
from crawler.classification.site import classify_site
from crawler.extraction.content import Content, extract
from crawler.extraction.options import ExtractOptions
from crawler.variants import STEPS_PER_CLICK, cost_of_next, known_variant, rearrangements
from tests.support.planted_web import planted_site
from tests.support.webserver import Response
from webcore.settings import Domain
from webcore.urls import is_document

HOST = "http://x.test"
DOMAIN = Domain("x", HOST, deduplicate=True, detect_soft_404=True)


def prose(name, count=40):
    return "<p>" + " ".join(f"{name}{n}" for n in range(count)) + "</p>"


def titled(title, body=""):
    return f"<title>{title}</title><h1>{title}</h1>{body}"


def profile_of(path, answer):
    answer = answer if isinstance(answer, Response) else Response(answer)
    headers = CIMultiDict({"Content-Type": "text/html; charset=utf-8", **answer.headers})
    content = Content(HOST + path, 200, headers, answer.body.encode())
    visit, page = extract(content, ExtractOptions(markup=True))
    identity = Identity(visit.url, visit.markup.canonical, int(path != "/"), path == "/")
    return profile(identity, visit, page)


def classify(pages, probe=None):
    profiles = [profile_of(path, answer) for path, answer in pages.items()]
    probes = [profile_of("/no-such-page", probe)] if probe else []
    verdicts, _ = classify_site(DOMAIN, 0, profiles, probes, {}, {})
    return {each.url.removeprefix(HOST): each for each in verdicts}


def twins(verdicts):
    return {path: v.target.removeprefix(HOST) for path, v in verdicts.items() if v.target}


def set_aside(verdicts):
    return {path for path, v in verdicts.items() if not (v.target or v.omitted or v.is_broken)}


@pytest.mark.parametrize("seed", range(20))
def test_what_was_planted_is_found_in_any_order(seed):
    site = planted_site(seed)
    fallback = site.pages.pop("*")
    pages = [*site.pages.items(), *((p, fallback(SimpleNamespace(path=p))) for p in site.errors)]
    probe = fallback(SimpleNamespace(path="/no-such-page"))
    verdicts = classify(dict(pages), probe)

    assert twins(verdicts) == {c: p for c, p in site.originals.items() if c not in site.unfetched}
    assert {path for path, each in verdicts.items() if each.is_broken} == set(site.errors)
    assert set_aside(verdicts) == set(site.not_content)
    assert {path for path, each in verdicts.items() if each.omitted} == {"/news/"}
    random.Random(seed).shuffle(pages)
    assert classify(dict(pages), probe) == verdicts


def test_canonical_urls_choose_among_copies_unless_they_loop_or_are_broken():
    def naming(target, name):
        return titled(name, f"<link rel=canonical href={target}>{prose(name)}")

    pages = {
        "/a": naming("/a-long", "a"),
        "/a-long": naming("/a-longest", "a"),
        "/a-longest": naming("/a-longest", "a"),
        "/b": naming("/b-long", "b"),
        "/b-long": naming("/b", "b"),
        "/c": naming("/missing", "c"),
        "/d": naming("/a", "d"),
    }
    assert twins(classify(pages)) == {"/a": "/a-longest", "/a-long": "/a-longest", "/b-long": "/b"}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (
            "<table><tr><td>Mon<td>Maths<tr><td>Tue<td>Art",
            "<table><tr><td>Mon<td>Art<tr><td>Tue<td>Maths",
        ),
        ("<p>Autumn 2024", "<p>Spring 2025"),
        ("", "<p>Cancelled"),
        ("<ul class=menu><li>Soup</ul>", "<ul class=menu><li>Salad</ul>"),
        (
            f"<div class=has-breadcrumb>{prose('a', 200)}",
            f"<div class=has-breadcrumb>{prose('b', 200)}",
        ),
        ("<aside>Room 1</aside>", "<aside>Room 2</aside>"),
    ],
)
def test_pages_that_differ_in_their_own_text_stay_apart(first, second):
    common = titled("Course", f"<link rel=canonical href=/course?id=1>{prose('about')}")
    assert not classify({"/course?id=1": common + first, "/course?id=2": common + second})


@pytest.mark.parametrize(
    "body",
    ["<img src={}.jpg>", "<p>Photo<img src=x alt='View of {}'>", "<div id=app>Loading</div>"],
)
def test_pages_without_text_of_their_own_stay_apart(body):
    paths = ("/photo?n=1", "/photo?n=2") if "img" in body else ("/one", "/two")
    assert not classify({path: "<title>Album</title>" + body.format(path[-1]) for path in paths})


@pytest.mark.parametrize(
    ("page", "is_broken"),
    [
        (titled("Page not found | College"), True),
        (titled("404", "<p>Try the search."), True),
        (titled("Seite nicht gefunden", "<p>Bitte nutzen Sie die Suche."), True),
        (titled("Erreur 404 : page introuvable"), True),
        (titled("ページが見つかりません"), True),
        ("<title>College</title><p>The requested page could not be found.", True),
        (titled("404 Not Found", prose("explanation", 60)), False),
        (titled("What to do about a 404", "<p>Clear the cache."), False),
        (titled("Room 404", "<p>Seats twelve."), False),
        (titled("Lost and not found", "<p>Ask at the desk."), False),
        (titled("Help", "<p>If the page you want cannot be found, search." + prose("w")), False),
    ],
)
def test_soft_404s_by_their_wording(page, is_broken):
    verdicts = classify({"/": titled("Home"), "/page": page})
    assert [each.is_broken for each in verdicts.values()] == [True] * is_broken


def test_counters_pagers_and_the_template_of_print_views_are_no_own_text():
    pages, expected = {}, {}
    for name in ("fees", "visit", "apply"):
        text = titled(name, prose(name))
        pages[f"/{name}"] = f"{text}<p>Hits: 17<p>« prev 1 2 3 next »"
        pages[f"/{name}.php"] = f"{text}<p>Hits: 18<p>« prev 1 ... 3 4 next »"
        pages[f"/{name}?tmpl=component"] = f"{text}<p>This copy may be out of date"
        expected |= {f"/{name}.php": f"/{name}", f"/{name}?tmpl=component": f"/{name}"}
    others = {f"/other{n}": titled(f"Other {n}", prose(f"o{n}x")) for n in range(6)}
    printers = {f"/it?printer={n}": titled("IT", f"{prose('it')}<p>Printer {n}") for n in "ab"}
    assert twins(classify(pages | others | printers)) == expected


def test_a_site_that_answers_everything_with_its_home_page_keeps_it():
    home = titled("Home", prose("home"))
    assert twins(classify({"/": home, "/typo": home}, probe=home)) == {"/typo": "/"}


def test_a_login_box_does_not_make_a_login_page():
    form = "<form>User <input> Password <input type=password></form>"
    pages = {
        "/portal": titled("Sign in", f"<p>Use your campus account.{form}"),
        "/hours": titled("Hours", f"<p>Open daily.{form}"),
        "/map": titled("Map", f"<img src=map.png><aside>{form}</aside>"),
        "/login-help": titled("How to log in", prose("step", 80) + form),
        "/aspx": f"<form>{titled('Fees', prose('fee'))}<input type=password></form>",
    }
    assert set_aside(classify(pages)) == {"/portal"}


def test_archives_are_set_aside_but_not_content_at_such_addresses():
    posts = {f"/post{n}": titled(f"The story of {n}", prose(f"p{n}x")) for n in range(4)}
    items = "".join(f"<h2><a href=/post{n}>The story of {n}</a></h2><p>By Ann" for n in range(4))
    dated = "".join(f"<li>3 May 2024 <a href=/post{n}>The story of {n}</a>" for n in range(4))
    archives = {
        "/taxonomy/term/7": titled("Grants", items),
        "/tags/awards/": titled("Awards", dated),
        "/blog?start=10": titled("Blog", items),
        "/files/": "<title>Index of /files/</title><pre><a href=a.pdf>a.pdf</a> 1K</pre>",
        "/iis/": "<title>x.test - /iis/</title><pre><a href=b.pdf>b.pdf</a></pre>",
    }
    content = {
        "/": titled("Home", f"<nav><a href=/category/news/>News</a></nav>{prose('home')}"),
        "/category/news/": titled("News", items),
        "/seminars/2019/05/": titled("May", "<table><tr><td>3 May<td>Knots<tr><td>9 May<td>Primes"),
        "/places/hall": "<body class=path-taxonomy>" + titled("Hall", prose("hall", 20)),
        "/essay?page=2": titled("Essay", prose("essay", 90)),
        "/tag/rfid": titled("RFID tags", prose("rfid", 200) + items),
        "/data/": "<title>Index of /data/</title><a href=c.zip>c.zip</a>" + prose("readme"),
    }
    assert set_aside(classify(posts | archives | content)) == set(archives)


@pytest.mark.parametrize(
    ("path", "is_variant"),
    [
        ("/w/index.php?title=VPN&oldid=3", True),
        ("/doku.php?id=vpn&do=revisions", True),
        ("/it/vpn?rev=1700000000", True),
        ("/pages/viewpreviousversions.action?pageId=7", True),
        ("/wiki/Spezial:Linkliste/VPN", True),
        ("/files/?C=N&O=D", True),
        ("/w/index.php?title=VPN", False),
        ("/index.php?action=history", False),
        ("/spec?version=2", False),
        ("/files/?C=M;O=A;F=1", True),
        ("/wiki/File:Plan.pdf?oldid=3", True),
        ("/people/?N=Adams", False),
        ("/directory/?S=A", False),
        ("/wiki/download/attachments/7/handbook.pdf?version=1&api=v2", False),
        ("/files/handbook.pdf?rev=1700000000", False),
        ("/wiki/Special:AllPages/V", False),
    ],
)
def test_variants_of_well_known_systems(path, is_variant):
    assert bool(known_variant(HOST + path)) == is_variant


@pytest.mark.parametrize(
    ("here", "there", "cost"),
    [
        ("/l?page=2", "/l?page=3", 0),
        ("/l?start=5000", "/l?start=5020", 0),
        ("/l?page=1000", "/l?page=1001", STEPS_PER_CLICK),
        ("/l?after=abc", "/l?after=xyz", 1),
        ("/events/2024-12/", "/events/2025-01/", STEPS_PER_CLICK),
    ],
)
def test_no_chain_of_next_links_is_free_for_ever(here, there, cost):
    assert cost_of_next(HOST + here, HOST + there) == cost


def test_a_page_about_a_file_is_left_for_the_response_to_decide():
    pages = ["/wiki/Datei:Plan.jpg", "/wiki/%D0%A4%D0%B0:a.png", "/repo/-/blob/main/notes.txt"]
    files = ["/images/Plan.jpg", "/shots/at-10:30.png"]
    assert [p for p in pages + files if is_document(HOST + p, unless_about_file=True)] == files
    assert all(is_document(HOST + path) for path in pages)


def test_the_routes_of_an_application_are_neither_soft_404s_nor_copies():
    shell = (
        "<title>Directory</title><p>Staff directory<div id=root></div><script src=a.js></script>"
    )
    pages = {"/": titled("Home", prose("home")), "/staff/ann": shell, "/staff/bo": shell}
    assert not classify(pages, probe=shell)


def test_a_page_that_speaks_of_loading_is_compared_with_other_domains():
    page = profile_of("/dock", titled("Deliveries", "<p>Use the loading dock." + prose("w", 60)))
    assert len(classify_site(DOMAIN, 0, [page], [], {}, {})[1]) == 1


def test_an_address_must_speak_of_logging_in_with_whole_words():
    content = ["/cataloging", "/design-in-practice", "/blog-intro", "/assign-online"]
    logins = ["/login.php", "/userlogin", "/sign-in/", "/LogOnForm.aspx"]
    form = "<form><input type=password></form>"
    pages = {p: titled(f"Page {n}", prose(f"p{n}x") + form) for n, p in enumerate(content + logins)}
    assert set_aside(classify(pages)) == set(logins)


def test_a_profile_and_a_table_of_short_entries_are_no_archives():
    papers = {f"/p{n}": titled(f"On the theory of knot {n}", prose(f"p{n}x")) for n in range(20)}
    items = "".join(f"<li><a href=/p{n}>On the theory of knot {n}</a>" for n in range(20))
    rows = "".join(f"<tr><td>Dr Name{n}<td>Room {n}" for n in range(20))
    pages = {
        "/authors/ann/": titled("Ann Lee", prose("biography", 30) + items),
        "/staff/page/2/": "<body class='archive paged'>"
        + titled("Staff", f"<table>{rows}</table>"),
        "/authors/bo/": titled("Bo Ek", items),
        "/tag/knots/": titled("Knots", prose("introduction", 30) + items),
    }
    assert set_aside(classify(papers | pages)) == {"/authors/bo/", "/tag/knots/"}


@pytest.mark.parametrize(
    ("shape", "numbers", "are_days"),
    [
        ("/calendar?date=2024-05-{:02}", range(1, 32), True),
        ("/course/schedule?week={}", range(1, 31), False),
        ("/events?y={}", range(1950, 2000), False),
    ],
)
def test_only_the_days_of_a_month_are_passed_over(shape, numbers, are_days):
    urls = [HOST + shape.format(n) for n in numbers]
    assert bool(rearrangements(urls[0], urls[1:])) == are_days


def test_other_domains_need_only_the_possible_duplicates():
    urls = [
        f"{s}://{host}.test/{n}" for s in ("http", "https") for host in "abc" for n in range(10)
    ]
    for seed in range(50):
        rng = random.Random(seed)
        pages = [
            Fingerprint(Identity(url, rng.choice(urls)), ord(url[-8]), rng.randrange(40), 0)
            for url in rng.sample(urls, 45)
        ]
        few = possible_duplicates(pages.__iter__)
        assert len(few) < len(pages)
        assert duplicates_across_sites(few) == duplicates_across_sites(pages) != []
