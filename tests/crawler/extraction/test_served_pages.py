"""Ordinary pages of many ages, served on loopback and read by the crawler's own visitor."""

import pytest

from tests.support.visiting import visit_each, visit_one
from tests.support.webserver import Response, Site, redirect
from webcore.records import Outcome


def served(body, content_type="text/html", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response(body, headers=headers, content_type=content_type)


@pytest.fixture(scope="module")
def running_site():
    with Site() as site:
        yield site


@pytest.fixture
def site(running_site):
    running_site.pages.clear()
    return running_site


@pytest.mark.parametrize(
    ("answer", "requested"),
    [
        ("<base href=sub/><a href=x>x</a>", "/sub/x"),
        ("<a href=' \\a\\b\n c.html '>x</a>", "/a/b%20c.html"),
        ("<a href=/c%23%2C?q=a%26b>x</a>", "/c%23%2C?q=a%26b"),
        ("<a href='/x?a=1&copy=1&amp;b'>x</a>", "/x?a=1&copy=1&b"),
        ("<a href=/é?q=é>x</a>", "/%C3%A9?q=%C3%A9"),
        (b"<meta charset=latin1><a href=/\xe9?q=\xe9>x</a>", "/%C3%A9?q=%E9"),
        ("<a href=/x.jsp;jsessionid=A1?b=2>x</a>", "/x.jsp?b=2"),
        ("<frameset><frame src=menu.html></frameset>", "/menu.html"),
        ("<p onclick=\"location='/x'\">x", "/x"),
        ("<noscript><meta http-equiv=refresh content='0;url=/x'></noscript>", "/x"),
        ("<meta http-equiv=refresh content='60;url=/x'>", "/x"),
    ],
)
def test_a_link_is_requested_as_a_browser_would(site, answer, requested):
    site.pages.update({"/": answer, requested: "Arrived"})
    visit, page = visit_one(site)
    assert visit.outcome is Outcome.PAGE
    [(_, linked)] = visit_each(site, *page.links.urls)
    assert (site.paths[-1], linked.text.blocks) == (requested, ["Arrived"])


def test_a_document_is_never_requested(site):
    site.pages["/"] = "<a href=/Guide.PDF?x=1>Guide</a>"
    [(visit, _)] = visit_each(site, *visit_one(site)[1].links.urls)
    assert visit.outcome is Outcome.DOCUMENT
    assert "/Guide.PDF?x=1" not in site.paths


@pytest.mark.parametrize(
    ("answer", "blocks"),
    [
        (served("\ufeff<meta charset=koi8-r>é", "text/html; charset=latin1"), ["é"]),
        (served("<meta charset=koi8-r>é", "text/html; charset=utf-8"), ["é"]),
        (served(b"\x93a\x94 \x80", "text/html; charset=ISO-8859-1"), ["“a” €"]),
        ("<meta charset=EUC-KR>한국어".encode("euc-kr"), ["한국어"]),
        ("crème 日本", ["crème 日本"]),
        (served(b"a\xffb \xc3\xa9", "text/html; charset=utf-8"), ["a\ufffdb é"]),
        ("<?xml version='1.0' encoding='koi8-r'?><p>да".encode("koi8-r"), ["да"]),
        (served("<html><script src='a'/><p>é</p></html>", "application/xhtml+xml"), ["é"]),
        (served("<html><p>a", None), ["a"]),
        (served("<!doctype html><p>a", "text/plain"), ["a"]),
        ("<ul><li>a</li><li>b</li></ul><b>G</b>arden", ["a", "b", "Garden"]),
        ("a<script>x</script><style>x</style><template>x</template>", ["a"]),
        ("in&shy;ter\xadnal", ["internal"]),
        ("<font><div>" * 900 + "a", ["a"]),
        ("<html><body><p>a</p></body></html>b", ["a", "b"]),
        ("<ul class=menu><li>x</ul>a", ["a"]),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_text_is_what_a_reader_sees(site, answer, blocks):
    site.pages["/"] = answer
    assert visit_one(site, domain={"ignore_selectors": (".menu",)})[1].text.blocks == blocks


@pytest.mark.parametrize(
    ("answer", "target"),
    [
        ("<META CONTENT='0; URL=/x' HTTP-EQUIV=Refresh>", "/x"),
        (served("Moved", Refresh="3; url=/caf\xe9"), "/caf%E9"),
        ("<script>window.location = '/x'</script>", "/x"),
        ("<body onload=\"setTimeout('location.replace(\\'/x\\')', 2000)\">", "/x"),
        (redirect(b"/caf\xe9"), "/caf%E9"),
    ],
)
def test_redirects(site, answer, target):
    site.pages["/"] = answer
    visit, _ = visit_one(site)
    assert (visit.outcome, visit.target) == (Outcome.REDIRECT, site.url(target))


@pytest.mark.parametrize(
    "answer",
    [
        "<meta name=robots content='noindex, nofollow'><a href=/x>x</a>",
        served("<a href=/x>x</a>", X_Robots_Tag="noindex, nofollow"),
    ],
)
def test_robots_directives(site, answer):
    site.pages["/"] = answer
    visit, page = visit_one(site)
    assert (visit.noindex, page.links.urls, page.links.unfollowed) == (True, [], [site.url("/x")])


@pytest.mark.parametrize("length", [5_000, 1_000_000])
def test_a_link_that_is_too_long_is_refused_alone(site, length):
    site.pages.update({"/": f"<a href=/{'y' * length}>y</a><a href=/x>x</a>", "/x": "Fine"})
    long, fine = (visit for visit, _ in visit_each(site, *visit_one(site)[1].links.urls))
    assert [long.outcome, fine.outcome] == ["refused", "page"]
    assert "4,096 characters" in long.reason


def test_what_cannot_be_read_has_its_own_outcome(site, monkeypatch):
    monkeypatch.setattr("crawler.extraction.content.PAGE_SECONDS", 0.3)
    site.pages.update({"/pdf": b"%PDF-1.4\n", "/deep": "<div>" * 50_000, "/": "Fine"})
    pdf, deep, fine = (visit for visit, _ in visit_each(site, "/pdf", "/deep", "/"))
    assert [pdf.outcome, deep.outcome, fine.outcome] == ["document", "refused", "page"]
    assert "took longer than the limit" in deep.reason
