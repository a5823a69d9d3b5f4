"""What each kind of answer becomes."""

import asyncio
import gzip
import random
import select
import zlib

import brotli
import msgspec
import pytest
import zstandard

from tests.support.visiting import asynchronous, lone_visitor, visit_each, visit_one
from tests.support.webserver import (
    Misbehaviour,
    Response,
    Site,
    cut_body,
    endless,
    hang_up,
    head,
    plain,
    raw,
    redirect,
    silence,
    slow_drip,
)
from webcore.records import Outcome

HTML = b"<!doctype html><title>Garden</title><p>Roses <a href=/more>more</a>"


def encoded(body, coding):
    return Response(body, headers={"Content-Encoding": coding})


def answer_to(response, **settings):
    with Site({"/": response}) as site:
        return visit_one(site, **settings)


def test_a_page_is_read_and_equal_bodies_have_equal_digests():
    pages = {"/": HTML, "/same": encoded(gzip.compress(HTML), "gzip"), "/other": HTML + b"!"}
    with Site(pages) as site:
        (visit, page), (same, _), (other, _) = visit_each(site, *pages)
    assert (visit.outcome, visit.status, visit.reason) == (Outcome.PAGE, 200, "")
    assert (page.text.title, page.links.urls) == ("Garden", [site.url("/more")])
    assert visit.digest == same.digest != other.digest
    assert site.paths == ["/robots.txt", *pages]
    assert site.connections == 1
    assert site.log[1].headers["user-agent"] == "Quadrank/0.1"


@pytest.mark.parametrize("path", ["/a%2Cb?x=%2C%26", "/a%23b", "/caf%E9?q=a+b%20c", "/a|b?x=[1]"])
def test_urls_are_requested_as_written(path):
    with Site({path: HTML}) as site:
        assert visit_one(site, path)[0].outcome is Outcome.PAGE


@pytest.mark.parametrize("declared", [None, "", "text/plain", "application/octet-stream", "html"])
def test_html_is_a_page_whatever_its_content_type(declared):
    assert answer_to(plain(HTML, declared))[1].text.title == "Garden"


@pytest.mark.parametrize("declared", [None, "text/html", "application/pdf"])
def test_a_pdf_is_a_document_whatever_its_content_type(declared):
    visit, page = answer_to(plain(b"%PDF-1.7\n" + bytes(range(256)), declared))
    assert (visit.outcome, visit.status, page) == (Outcome.DOCUMENT, 200, None)


def test_the_body_of_a_document_is_abandoned():
    with Site({"/film": endless(bytes(4096), "video/mp4", pause=0.01), "/": HTML}) as site:
        (film, _), (home, _) = visit_each(site, "/film", "/", connections=1)
    assert (film.outcome, film.reason) == (Outcome.DOCUMENT, "not HTML (video/mp4)")
    assert home.outcome is Outcome.PAGE
    assert site.peak_connections == 1


def test_a_known_ending_is_never_requested():
    with Site() as site:
        assert visit_one(site, "/Guide.PDF?x=1")[0].outcome is Outcome.DOCUMENT
    assert site.paths == ["/robots.txt"]


COMPRESSED = [
    ("gzip", gzip.compress(HTML)),
    ("X-GZIP", gzip.compress(HTML)),
    ("deflate", zlib.compress(HTML)),
    ("deflate", zlib.compress(HTML, wbits=-15)),
    ("br", brotli.compress(HTML)),
    ("zstd", zstandard.compress(HTML)),
    ("gzip, br", brotli.compress(gzip.compress(HTML))),
]
CODINGS = [coding for coding, _ in COMPRESSED]


@pytest.mark.parametrize(("coding", "body"), COMPRESSED, ids=CODINGS)
def test_every_offered_coding_is_decoded(coding, body):
    assert answer_to(encoded(body, coding))[1].text.blocks == ["Roses more"]


@pytest.mark.parametrize(("coding", "body"), COMPRESSED, ids=CODINGS)
def test_a_cut_compressed_stream_is_not_half_a_page(coding, body):
    visit, page = answer_to(encoded(body[:-3], coding))
    assert (visit.outcome, page) == (Outcome.FAILED, None)
    assert "ends in the middle" in visit.reason


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (cut_body(), "the body was cut short"),
        (raw(head(200, {"Transfer-Encoding": "chunked"}) + b"5\r\n<p>Hi\r\n"), "cut short"),
        (encoded(b"\xff" * 50, "gzip"), "the body is not valid gzip"),
        (hang_up(), "the server closed the connection without an answer"),
        (raw(b"SSH-2.0-OpenSSH\x1b[2J\r\n"), "the answer is not valid HTTP"),
        (slow_drip(), "timed out: the body was still incomplete after 1 s"),
        (silence(), "timed out: no answer within 1 s"),
        (Response(status=304), "HTTP 304 to a request that had no condition"),
    ],
)
def test_misbehaviour_fails_with_its_reason(response, reason):
    visit, page = answer_to(response, timeout=1 if "timed out" in reason else 30, retries=0)
    assert (visit.outcome, page) == (Outcome.FAILED, None)
    assert reason in visit.reason
    assert visit.reason.isprintable()


@pytest.mark.parametrize(
    "answer",
    [
        b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n",
        b"HTTP/1.1 200\nContent-Type: text/html\n\n",
        b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nX-Folded: a\r\n b\r\nServer: caf\xe9\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Type: image/gif\r\nContent-Type: text/html\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Encoding: UTF-8\r\n\r\n",
    ],
)
def test_old_and_odd_servers_are_understood(answer):
    assert answer_to(raw(answer + HTML))[1].text.title == "Garden"


LENGTH = b"Content-Length: %d\r\n" % len(HTML)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(HTML), HTML)
SLOPPY = {
    "longer than declared": LENGTH + b"\r\n" + HTML + b"Generated in 0.1 s",
    "length twice": LENGTH + LENGTH + b"\r\n" + HTML,
    "length and chunks": LENGTH + CHUNKED,
    "length in words": b"Content-Length: unknown\r\n\r\n" + HTML,
    "stray line": b"Use of uninitialized value at index.cgi line 3\r\n\r\n" + HTML,
    "odd names": b"Cache Control: none\r\nExpires : 0\r\nX-Nul: \0\r\n\r\n" + HTML,
}


@pytest.mark.parametrize("fault", SLOPPY)
def test_faults_that_browsers_forgive_are_mended(fault):
    assert answer_to(raw(b"HTTP/1.1 200 OK\r\n" + SLOPPY[fault]))[1].text.blocks == ["Roses more"]


def test_a_server_that_is_always_sloppy_is_soon_asked_only_once():
    paths = [f"/{n}" for n in range(20)]
    with Site(dict.fromkeys(paths, raw(b"HTTP/1.1 200 OK\r\n" + SLOPPY["odd names"]))) as site:
        assert {visit.outcome for visit, _ in visit_each(site, *paths)} == {Outcome.PAGE}
    assert site.paths == ["/robots.txt", *sorted(paths[:3] * 2), *paths[3:]]


@asynchronous
async def test_a_server_that_drops_kept_connections_loses_no_page():
    def answer_once(connection, stopping):
        connection.sendall(head(200, {"Content-Length": len(HTML)}) + HTML)
        select.select([connection], [], [])

    with Site({"*": Misbehaviour(answer_once)}) as site:
        async with lone_visitor(site.url(), retries=1) as visitor:
            results = await asyncio.gather(*(visitor.visit(site.url(f"/{n}")) for n in range(60)))
    assert {visit.reason for visit, _ in results} == {""}
    assert site.peak_connections <= 4


@pytest.mark.parametrize("rest", [LENGTH + b"\r\n<p>Cut", b"Content-Length: 9\r\n\r\n" + HTML])
def test_mending_does_not_guess_at_a_length(rest):
    assert answer_to(raw(b"HTTP/1.1 200 OK\r\n" + LENGTH + rest))[0].outcome is Outcome.FAILED


def test_long_and_numerous_headers_are_read():
    headers = {f"X-{n}": "1" for n in range(300)} | {"Content-Security-Policy": "x" * 100_000}
    assert answer_to(Response(HTML, headers=headers))[0].outcome is Outcome.PAGE


@pytest.mark.parametrize(
    ("code", "outcome", "requests"),
    [(code, Outcome.BROKEN, 1) for code in (204, 300, 400, 401, 403, 404, 410, 451)]
    + [(code, Outcome.FAILED, 3) for code in (408, 500, 502, 503, 999)],
)
def test_statuses(code, outcome, requests):
    with Site({"/": Response(status=code)}) as site:
        visit, _ = visit_one(site)
    assert (visit.outcome, visit.status, site.paths.count("/")) == (outcome, code, requests)
    assert visit.reason.startswith(f"HTTP {code}")


def test_x_robots_tag_is_obeyed():
    visit, page = answer_to(Response(HTML, headers={"X-Robots-Tag": "quadrank: noindex, nofollow"}))
    assert visit.noindex
    assert (page.links.urls, len(page.links.unfollowed)) == ([], 1)


def test_arbitrary_header_bytes_leave_storable_visits_and_spoil_no_other():
    rng = random.Random(1)
    names = ["ETag", "Last-Modified", "Content-Type", "Refresh", "Set-Cookie", "X-Robots-Tag"]
    names += ["Location", "Content-Encoding", "Date"]
    parts = ["a=", "0;url=", "\xff", "\x80", "\x01", "\x7f", '"', ";", ",", " ", "//[", "%", "="]
    parts += ["b", "\\", "; Max-Age=" + "9" * 400, "; Expires=", "; Domain=", "gzip", "http://"]
    pages = {"/fine": HTML}
    for number in range(300):
        headers = {name: "".join(rng.choices(parts, k=4)) for name in rng.sample(names, 3)}
        pages[f"/{number}"] = Response(HTML, rng.choice([200, 302, 404]), headers)
    with Site(pages) as site:
        paths = [path for number in range(300) for path in (f"/{number}", "/fine")]
        results = visit_each(site, *paths, retries=0)
    assert msgspec.msgpack.encode(results)
    assert {visit.reason for visit, _ in results[1::2]} == {""}


class TestConditionalRequests:
    @pytest.mark.parametrize(
        "page",
        [HTML, Response(HTML, etag=False, headers={"Last-Modified": "Mon, 01 Jan 2001 00:00 GMT"})],
    )
    @asynchronous
    async def test_an_unchanged_page_is_its_previous_visit(self, page):
        with Site({"/": page}) as site:
            async with lone_visitor(site.url()) as visitor:
                first, _ = await visitor.visit(site.url())
                kept = msgspec.structs.replace(first, kept=True, reason="HTTP 500")
                expected = msgspec.structs.replace(first, status=304), None
                assert await visitor.visit(site.url(), first) == expected
                assert await visitor.visit(site.url(), kept) == expected
                site.pages["/"] = "<title>New</title>"
                assert (await visitor.visit(site.url(), first))[1].text.title == "New"

    @asynchronous
    async def test_a_304_that_has_a_body_still_counts(self):
        with Site({"/": HTML}) as site:
            async with lone_visitor(site.url()) as visitor:
                first, _ = await visitor.visit(site.url())
                site.pages["/"] = Response(HTML, 304)
                assert (await visitor.visit(site.url(), first))[0].status == 304

    @asynchronous
    async def test_a_robots_header_can_come_and_go_while_the_file_stays(self):
        with Site() as site:
            async with lone_visitor(site.url()) as visitor:
                visit = None
                for headers in ({}, {"X-Robots-Tag": "noindex"}, {}):
                    site.pages["/"] = Response(HTML, headers=headers)
                    visit, _ = await visitor.visit(site.url(), visit)
                    assert visit.noindex == bool(headers)

    @asynchronous
    async def test_the_fingerprint_follows_what_affects_reading(self):
        with Site({"/": "<nav>Menu</nav><p>Text", "/old": redirect("/")}) as site:
            menuless = lone_visitor(site.url(), domain={"ignore_selectors": ("nav",)})
            async with menuless:
                visit, page = await menuless.visit(site.url())
                moved, _ = await menuless.visit(site.url("/old"))
        assert page.text.blocks == ["Text"]
        assert (
            visit.fingerprint
            == moved.fingerprint
            == menuless.fingerprint
            != lone_visitor(site.url()).fingerprint
        )
        assert lone_visitor(site.url(), rate=1).fingerprint == lone_visitor(site.url()).fingerprint
