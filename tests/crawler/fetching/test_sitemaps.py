import asyncio
import gzip
import random

import pytest

from crawler.sitemaps import parse_sitemap
from tests.support.visiting import lone_visitor
from tests.support.webserver import Site, plain, redirect, status

HERE = "http://uni.test/sitemap.xml"
A, B = "http://uni.test/a", "http://uni.test/b?x=1&y=2"
NAMESPACE = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'


def urlset(*urls):
    entries = "".join(f"<url><loc>{url}</loc><lastmod>2020</lastmod></url>" for url in urls)
    return f"<urlset {NAMESPACE}>{entries}</urlset>"


def index(*urls):
    entries = "".join(f"<sitemap><loc>{url}</loc></sitemap>" for url in urls)
    return f"<sitemapindex {NAMESPACE}>{entries}</sitemapindex>"


ESCAPED = B.replace("&", "&amp;")
XML = "<?xml version='1.0' encoding='UTF-8'?>\n" + urlset(A, ESCAPED)
FORMS = {
    "xml": XML,
    "gzip": gzip.compress(XML.encode()),
    "utf-16": XML.encode("utf-16"),
    "junk first": "\ufeff\n<br><b>Warning</b>: a < b in sitemap.php\n" + XML,
    "bare ampersand": urlset(A, B),
    "cdata and spaces": urlset(f"\n   {A}\n", f"<![CDATA[{B}]]>"),
    "relative": urlset("/a#top", "b?x=1&#38;y=2&utm_source=map", "mailto:a@b.test", ""),
    "prefixed": XML.replace("<loc", "<s:loc").replace("</loc", "</s:loc"),
    "images": XML.replace("<lastmod>", "<i:image><i:loc>/i.png</i:loc></i:image><lastmod>"),
    "bad bytes": XML.encode().replace(b"2020", b"\xff\x01 & 3"),
    "text": f"\ufeff{A}\r\n\r\nnot a URL\r\n  {B} \r\n",
    "rss": f"<rss><channel><link>/</link><item><link>{A}</link></item>"
    f"<item><link>{B}</link></item></channel></rss>",
    "atom": f'<feed><entry><link href="{A}"/><link rel="edit" href="/e"/></entry>'
    f'<entry><link rel="alternate" href="{ESCAPED}"/></entry></feed>',
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_pages(form):
    body = FORMS[form]
    sitemap = parse_sitemap(HERE, body if isinstance(body, bytes) else body.encode())
    assert (sitemap.pages, sitemap.sitemaps, sitemap.problem) == ([A, B], [], "")


@pytest.mark.parametrize(
    "text",
    [
        XML.removesuffix("</urlset>") + "<url><loc>http://uni.te",
        XML.replace("2020", "a < b"),
        XML.replace("2020", "<br>"),
    ],
    ids=range(3),
)
def test_broken_xml_is_reported_and_read_as_far_as_can_be(text):
    sitemap = parse_sitemap(HERE, text.encode())
    assert sitemap.pages == [A, B]
    assert "not well-formed" in sitemap.problem


def test_a_declared_encoding_is_used():
    body = ('<?xml version="1.0" encoding="ISO-8859-1"?>' + urlset("/é")).encode("latin-1")
    assert parse_sitemap(HERE, body).pages == ["http://uni.test/%C3%A9"]


def test_entities_are_not_expanded(tmp_path):
    (tmp_path / "file").write_text("contents")
    doctype = f'<!DOCTYPE urlset [<!ENTITY a "aaa"><!ENTITY f SYSTEM "{tmp_path.as_uri()}/file">]>'
    sitemap = parse_sitemap(HERE, (doctype + urlset("/&a;", "/&f;")).encode())
    assert sitemap.pages == ["http://uni.test/&a;", "http://uni.test/&f;"]


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        (b"<html><p>Not found\nhttp://uni.test/", "it is not a sitemap"),
        (b"", "it is not a sitemap"),
        (gzip.compress(XML.encode())[:-4], "ends in the middle of its gzip stream"),
        (b"<urlset>" + b"<a>" * 10_000, "nest deeper than 100"),
        (urlset(*range(9)).encode(), "only the first 5 addresses"),
    ],
    ids=range(5),
)
def test_problems_are_named(body, problem, monkeypatch):
    monkeypatch.setattr("crawler.sitemaps.MAX_SITEMAP_URLS", 5)
    assert problem in parse_sitemap(HERE, body).problem


def test_arbitrary_bytes_never_raise():
    rng = random.Random(5)
    forms = [form if isinstance(form, bytes) else form.encode() for form in FORMS.values()]
    parts = [b"<", b">", b"&", b"&#0;", b"&#xD800;", b"<![CDATA[", b"<!--", b"</url>", b"\0", b":"]
    parts += [b"<?xml encoding='replacement'", b"<?xml encoding='x-user-defined'", b"\xed\xa0\x80"]
    found = 0
    for _ in range(4000):
        body = bytearray(rng.choice(forms))
        for _ in range(rng.randrange(1, 5)):
            at = rng.randrange(len(body))
            body[at : at + rng.randrange(4)] = rng.choice([*parts, rng.randbytes(5)])
        pages = parse_sitemap(HERE, bytes(body)).pages
        assert all(url.isascii() and url.startswith("http") for url in pages)
        found += len(pages)
    assert found > 1000


def walk(site):
    async def run():
        async with lone_visitor(site.url()) as visitor:
            listing = await visitor.sitemaps(site.url(""))
            return list(listing.pages), listing.problems

    return asyncio.run(run())


def test_sitemaps_are_found_through_robots_txt_indexes_and_redirects():
    with Site() as site:
        site.pages = {
            "/robots.txt": plain("Sitemap: /index.xml\nUser-agent: *\nDisallow: /secret"),
            "/index.xml": index("/1.xml.gz", "/old", "/index.xml", "/gone", "/2.txt", "/secret"),
            "/1.xml.gz": plain(gzip.compress(urlset("/a", "/b").encode()), "application/gzip"),
            "/old": redirect("/2.txt"),
            "/2.txt": plain(f"{site.url('/b')}\n{site.url('/c')}"),
        }
        urls, problems = walk(site)
    assert urls == [site.url(path) for path in ("/a", "/b", "/c")]
    assert problems == [
        f"sitemap {site.url('/gone')}: HTTP 404 Not Found",
        f'sitemap {site.url("/secret")}: robots.txt says "Disallow: /secret"',
    ]
    assert len(site.paths) == len(set(site.paths))


def test_the_usual_place_is_tried_when_none_is_listed():
    with Site({"/sitemap.xml": urlset("/a")}) as site:
        assert walk(site) == ([site.url("/a")], [])


@pytest.mark.parametrize(
    ("pages", "problem"),
    [
        ({"*": lambda request: index(f"{request.path}x")}, "past the limit of 30 files"),
        ({"/sitemap.xml": redirect("/sitemap.xml")}, "redirects more than 20 times"),
        ({"/robots.txt": status(500)}, "robots.txt could not be read"),
    ],
)
def test_a_walk_that_leads_nowhere_ends(pages, problem, monkeypatch):
    monkeypatch.setattr("crawler.sitemaps.MAX_SITEMAPS", 30)
    with Site(pages) as site:
        urls, (line,) = walk(site)
    assert urls == []
    assert problem in line


@pytest.mark.parametrize(
    "pages",
    [
        {},
        {"/sitemap.xml": status(403)},
        {"/sitemap.xml": redirect("/"), "/": "<!doctype html><p>Welcome"},
        {"/robots.txt": plain("User-agent: *\nDisallow: /*.xml")},
    ],
    ids=range(4),
)
def test_having_no_sitemap_is_no_problem(pages):
    with Site(pages) as site:
        assert walk(site) == ([], [])


def test_a_lastmod_belongs_to_its_own_entry_in_either_order():
    body = (
        "<urlset><url><lastmod> 2021-03-04 </lastmod><loc>/a</loc></url><url><loc>/b</loc></url>"
        "<url><loc>mailto:a@b.test</loc><lastmod>1999</lastmod></url>"
        "<url><loc>/c</loc><lastmod>2022-01-01T10:00:00+01:00</lastmod></url></urlset>"
    )
    dates = parse_sitemap(HERE, body.encode()).dates
    assert dates == {A: "2021-03-04", "http://uni.test/c": "2022-01-01T10:00:00+01:00"}
