"""Feeds, and the order that dates give to listed pages."""

import pytest

from crawler.extraction.feeds import parse_feed
from crawler.recency import by_recency, changed_since, latest
from tests.support.visiting import asynchronous, lone_visitor
from tests.support.webserver import Site, plain, redirect

HERE = "http://uni.test/news/feed"
EXPECTED = {"http://uni.test/news/a?x=1&y=2": "2024-05-06T08:00:00Z", "http://uni.test/b": ""}
RSS = (
    '<rss version="2.0"><channel><link>/home</link><item><title>Café</title>'
    "<link>a?x=1&amp;y=2&amp;utm_source=rss</link>"
    "<pubDate>Mon, 06 May 2024 10:00:00 +0200</pubDate>"
    '</item><item><guid>http://uni.test/b</guid></item><item><guid isPermaLink="false">7</guid>'
    "</item></channel></rss>"
)
FORMS = {
    "rss": RSS.encode(),
    "utf-16": f'<?xml version="1.0" encoding="utf-16"?>{RSS}'.encode("utf-16"),
    "junk first, and cut": f"Warning: oops\n{RSS[:-30]}".encode(),
    "atom": b'<feed xmlns="http://www.w3.org/2005/Atom"><entry><link rel="edit" href="/e"/>'
    b'<link href="a?x=1&amp;y=2"/><published>2020-01-01T00:00:00Z</published>'
    b'<updated>2024-05-06T08:00:00Z</updated></entry><entry><link href="/b#top"/></entry>'
    b"<entry><id>tag:uni.test,2024:7</id></entry></feed>",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_feed_gives_the_same_pages(form):
    links = parse_feed(HERE, FORMS[form])
    assert dict(zip(links.urls, links.anchors, strict=True)) == EXPECTED


@asynchronous
async def test_a_feed_that_cannot_be_read_is_named_and_fails_alone(monkeypatch):
    monkeypatch.setattr("crawler.extraction.content.FEED_SECONDS", 0.5)
    cases = {
        "/slow": (plain("\n" * 1_000_000 + RSS), "reading it took longer than the limit of 0.5 s"),
        "/large": (plain(RSS + " " * (4 << 20)), "it is larger than the limit of 4 MiB"),
        "/page": ("<p>Hello", "it is not an RSS or Atom feed"),
        "/loop": (redirect("/loop"), "it redirects more than 20 times"),
    }
    with Site({path: page for path, (page, _) in cases.items()}) as site:
        async with lone_visitor(site.url()) as visitor:
            for path, (_, problem) in cases.items():
                listing = await visitor.feed(site.url(path), lambda url: True)
                assert listing.problems == [f"feed {site.url(path)}: {problem}"]
                monkeypatch.undo()


def test_a_feed_cannot_make_the_parser_read_a_file(tmp_path):
    (file := tmp_path / "feed").write_text(RSS)
    (secret := tmp_path / "secret").write_text("hidden")
    assert parse_feed(HERE, bytes(file)) is None
    doctype = f'<!DOCTYPE rss [<!ENTITY f SYSTEM "{secret.as_uri()}">]>'
    body = f"{doctype}<rss><channel><item><link>/&f;</link></item></channel></rss>"
    assert "hidden" not in str(parse_feed(HERE, body.encode()))


def test_dates_of_any_precision_sort_latest_first_and_nonsense_last():
    pages = {
        "junk": "yesterday",
        "year": "2023",
        "zone": "2023-06-01T23:00:00-05:00",
        "none": "",
        "day": "2023-06-02",
        "month": "2023-05",
    }
    assert list(by_recency(pages, {})) == ["zone", "day", "month", "year", "junk", "none"]


def test_changes_move_to_the_front_and_stay_there():
    old = {"a": "2024", "b": "2023", "gone": "2022", "c": "2021"}
    now = {"c": "2020", "new": "", "b": "2023", "a": "2024"}
    ordered = by_recency(now, old)
    assert list(ordered) == ["c", "new", "a", "b"] == list(by_recency(now, ordered))
    assert changed_since(ordered, old) == ["c", "new"]
    assert changed_since(ordered, ordered) == changed_since(ordered, {}) == []
    assert changed_since(ordered, dict.fromkeys(old, "")) == ["new"]


def test_a_date_that_every_page_has_sets_none_apart():
    pages = dict.fromkeys("abc", "2024-01-01")
    assert (latest(pages, is_feed=False), latest(pages, is_feed=True)) == ([], ["a", "b", "c"])
