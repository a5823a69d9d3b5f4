import gzip

import brotli
import pytest

from importers.archives.reading import read_archives
from importers.inputs import find_inputs
from tests.support.archives import HTML, answer, arc, gzipped, moved, page, revisit, warc
from webcore.messages.importing import Losses

URL = "http://a.example/dir/page"
BODY = b"<html><title>Title</title><a href=next>on</a>"


@pytest.fixture
def counting(tmp_path):
    """Of some files of records: the capture that counts for each URL, and the damage."""

    def read(*files):
        for number, records in enumerate(files):
            (tmp_path / f"{number}.warc.gz").write_bytes(gzipped(records))
        losses = Losses()
        captures = read_archives(find_inputs([str(tmp_path)]), losses)
        kept = {c.visit.url: c for c in sorted(captures, key=lambda capture: capture.precedence)}
        return kept, losses.listed()

    return read


def chunked(data):
    return b"3\r\n%s\r\n%x\r\n%s\r\n0\r\n\r\n" % (data[:3], len(data) - 3, data[3:])


@pytest.mark.parametrize(
    ("headers", "payload"),
    [
        ({"Content-Encoding": "gzip"}, gzip.compress(BODY)),
        ({"Content-Encoding": "br"}, brotli.compress(BODY)),
        ({"Transfer-Encoding": "Chunked"}, chunked(BODY)),
        (
            {"Transfer-Encoding": "chunked", "Content-Encoding": "gzip"},
            chunked(gzip.compress(BODY)),
        ),
        ({"Transfer-Encoding": "chunked", "Content-Encoding": "gzip"}, BODY),
    ],
    ids=["gzip", "br", "chunked", "both", "stored decoded"],
)
def test_encodings_are_undone_also_for_a_revisit(counting, headers, payload):
    original = warc(URL, answer(payload, headers=HTML | headers))
    kept, damage = counting([original, revisit("http://b.example/", original)])
    assert not damage
    assert kept[URL].page.links.urls == ["http://a.example/dir/next"]
    assert kept["http://b.example/"].page.links.urls == ["http://b.example/next"]
    assert kept["http://b.example/"].visit.digest == kept[URL].visit.digest


@pytest.mark.parametrize(
    ("block", "outcome"),
    [
        (answer(BODY, 404), "broken"),
        (answer(BODY, 503), "failed"),
        (answer("", 302), "broken"),
        (moved("/there"), "redirect"),
        (answer("<meta http-equiv=refresh content='0;url=/there'>"), "redirect"),
        (answer(b"%PDF-1.4"), "document"),
        (answer(gzip.compress(BODY)[:-9], headers=HTML | {"Content-Encoding": "gzip"}), "failed"),
        (b"HTTP/1.1 100 Continue\r\n\r\n" + answer(BODY), "page"),
        (b"HTTP/1.0 200\nContent-type: text/html\nX: \xff\n\n" + BODY, "page"),
        (BODY, "page"),
    ],
)
def test_outcomes(counting, block, outcome):
    kept, damage = counting([arc(URL, block)])
    assert (kept[URL].visit.outcome, damage) == (outcome, [])


def test_urls_and_headers_are_read_as_in_a_crawl(counting):
    headers = {"Content-Type": "text/html; charset=koi8-r", "X-Robots-Tag": "noindex"}
    block = answer("<title>мир</title>".encode("koi8-r"), headers=headers)
    kept, _ = counting([warc("HTTP://A.example:80/%7ea?utm_source=x", block), arc("dns:a", b"1")])
    [(url, capture)] = kept.items()
    assert (url, capture.page.text.title, capture.visit.noindex) == (
        "http://a.example/~a",
        "мир",
        True,
    )


def test_the_latest_answer_counts_but_not_a_failure_or_a_bounce(counting):
    records = [
        warc(URL, page(text="new"), "2002-01-01T00:00:00.5Z"),
        warc(URL, page(text="old"), "2002-01-01T00:00:00Z"),
        warc(URL, answer("", 500), "2003-01-01T00:00:00Z"),
        warc(URL + "?utm_source=x", moved(URL), "2004-01-01T00:00:00Z"),
    ]
    assert counting(records)[0][URL].page.text.blocks == ["new"]
    gone = warc(URL, answer("", 410), "2005-01-01T00:00:00Z")
    assert counting([gone, *records])[0][URL].visit.status == 410


@pytest.mark.parametrize("block", [answer(), b"", answer("", 304)], ids=["200", "bare", "304"])
def test_a_revisit_brings_back_an_original_from_a_later_file(counting, block):
    original = warc(URL, page(text="first"), "2001-01-01T00:00:00Z")
    between = warc(URL, page(text="second"), "2002-01-01T00:00:00Z")
    kept, damage = counting([revisit(URL, original, block)], [between, original])
    assert (kept[URL].page.text.blocks, damage) == (["first"], [])


def test_a_revisit_of_what_was_not_modified(counting):
    profile = "http://netpreserve.org/warc/1.1/revisits/server-not-modified"
    records = [
        warc(URL, page(text="first"), "2001-01-01T00:00:00Z"),
        warc(URL, answer("", 404), "2002-01-01T00:00:00Z"),
        warc(URL, answer("", 304), "2003-01-01T00:00:00Z", "revisit", Profile=profile),
    ]
    assert counting(records)[0][URL].page.text.blocks == ["first"]


def test_a_revisit_without_its_original_is_no_empty_page(counting):
    first = warc("http://a.example/", page())
    kept, [damage] = counting([first, revisit(URL, warc(URL, page(text="elsewhere")))])
    assert kept[URL].visit.outcome == "failed"
    assert damage.byte == len(gzipped([first]))


def test_a_page_that_the_archiver_cut_is_read_and_marked(counting):
    capture = counting([warc(URL, answer(BODY), Truncated="length")])[0][URL]
    assert capture.page.links.urls
    assert "only its beginning" in capture.visit.reason
