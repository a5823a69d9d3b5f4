"""The date and the language of an HTML page."""

import json

import pytest
from multidict import CIMultiDict

from crawler.extraction import read_page

DAY = "2024-03-05"
NOW = "Mon, 03 Jun 2024 12:00:00 GMT"
CHANGED = "Tue, 05 Mar 2024 10:00:00 GMT"  # 0x65e6ed20 seconds after 1970
TIME = f"<time datetime={DAY}>5 March</time>"
POSTED = f"<time class=published datetime={DAY}>5 March</time>"
OTHER = "<time class=published datetime=2023-01-01>New Year</time>"


def text(markup, path="/news/prize", **headers):
    sent = CIMultiDict({"Date": NOW} | {k.replace("_", "-"): v for k, v in headers.items()})
    return read_page(
        f"http://a.test{path}", f"{markup}<title>Prize</title>".encode(), sent
    ).page.text


def ld(*items):
    return f"<script type=application/ld+json>{json.dumps({'@graph': items})}</script>"


def item(kind, **properties):
    return {"@type": kind, **properties}


@pytest.mark.parametrize(
    "markup",
    [
        ld(item("NewsArticle", datePublished=DAY, dateModified="2024-05-01")),
        ld(item("WebPage", datePublished="2015-01-01", dateModified=DAY)),
        ld(item("WebPage", mainEntity=item(["Thing", "schema:BlogPosting"], datePublished=DAY))),
        f"<meta property=article:published_time content={DAY}T10:00:00Z>",
        f"<meta property=article:modified_time content={DAY}>",
        f"<meta name=DC.date content={DAY}>",
        f"<meta property=article:published_time content=2024-03-06T02:00:00Z>{POSTED}",
        f"<div class=hentry><h2>Prize</h2><abbr class=published title={DAY}>x</abbr></div>",
        f"<meta itemprop=datePublished content={DAY}>",
        f"<article><h1>Prize</h1>{TIME}<p>Apply by <time>2024-04-01</time></article>",
        f"<main><h1>Prize</h1><p>{TIME}</p></main>",
        f"<p>Posted on {TIME}",
        f"<article class='post tag-events'><h1>Prize</h1><p class=byline>Ann, {TIME}</article>",
        f"<div class=content-sidebar-wrap><main><article><h1>Prize</h1>{POSTED}</article></main>",
        f"<article><h1>Prize</h1>{POSTED}<article>{OTHER}</article></article><aside>{OTHER}</aside>",
        f"<article><h1>Prize</h1>{POSTED}</article><div id=comments>{OTHER}</div>",
        f"<p>Text<footer><b>Last updated:</b> {TIME}</footer>",
        "<body class=single-post><h2>Prize</h2><p>March 5, 2024<p>Text",
        "<h1>Prize</h1><p>Published on March 5, 2024 by Ann",
        "<p>Text<p>This page was last edited on 5 March 2024, at 10:00.",
    ],
)
def test_the_pages_own_date(markup):
    assert text(markup).date == DAY


@pytest.mark.parametrize(
    "markup",
    [
        "<footer>© 2024 <time>2024</time></footer>",
        f"<p>The deadline was {TIME}.",
        f"<article><h1>Prize</h1><p>It was founded on {TIME}.</article>",
        f"<article><h1>Prize</h1></article><aside>{POSTED}</aside>",
        f"<article><h1>Prize</h1><div class=comment-meta>{POSTED}</div></article>",
        f"<article><h1>Prize</h1><ol class=commentlist><li><article>{POSTED}</article></article>",
        f"<div class=sidebar><div><article><h3>Other</h3>{POSTED}</article></div></div>",
        f"<h1>News</h1><article><h2><a href=/a>A</a></h2>{POSTED}</article>",
        f"<h1>News</h1><article><h2>A</h2>{POSTED}</article><article><h2>B</h2></article>",
        f"<h1>News</h1><div>{POSTED}</div><div>{OTHER}</div>",
        f"<h1>News</h1><ul><li><a href=/a>A</a> {POSTED}</ul>",
        f"<article class=event><h1>Prize</h1>{TIME}</article>",
        f"<div class=hentry><abbr class='published dtstart' title={DAY}>x</abbr></div>",
        f"<article><h1>Prize</h1>{TIME}</article>" + ld(item("Event", startDate=DAY)),
        "<article><h1>Prize</h1><time datetime=2024-09-01>Soon</time></article>",
        ld(item("Article", datePublished=DAY), item("Article", datePublished="2023-01-01")),
        ld(item("Article", datePublished=DAY, url="/other")),
        ld(item("CollectionPage", dateModified=DAY)),
        f"<body class='archive date'><meta property=article:published_time content={DAY}>",
        "<meta property=og:updated_time content=2024-06-03T05:59:59-06:00>",
        "<h1>Prize</h1><p>March 5, 2024<p>The ceremony starts at noon.",
        "<body class=single-post><h1>Prize</h1><p>Text<h2>Other news</h2><p>March 5, 2024",
        "<p>Last modified June 3, 2024, at 05:00 AM",
        "<p>Last updated: 03/05/2024",
    ],
)
def test_other_dates_are_not_the_pages(markup):
    assert text(markup).date == ""


@pytest.mark.parametrize(
    ("path", "date"),
    [
        ("/2024/03/05/prize/", DAY),
        ("/news/2024-03-05-prize.html", DAY),
        ("/2024/03/05/", ""),
        ("/2024/03/05/page/2/", ""),
        ("/2024/03/prize/", ""),
        ("/events/2024/03/05/concert", ""),
    ],
)
def test_a_date_in_the_path(path, date):
    assert text("", path).date == date


@pytest.mark.parametrize(
    ("path", "headers", "date"),
    [
        ("/a/", {"ETag": 'W/"65e6ed20-1f4"'}, DAY),
        ("/a/", {"ETag": f'"1f4-{0x65E6ED20 * 10**6 + 5:x}-gzip"'}, DAY),
        ("/a.html", {}, DAY),
        ("/a/", {"ETag": '"1709632800"'}, ""),
        ("/a.php", {}, ""),
        ("/a.html?id=1", {}, ""),
        ("/a.html", {"X_Powered_By": "PHP"}, ""),
        ("/a.html", {"Date": "Tue, 05 Mar 2024 10:20:00 GMT"}, ""),
    ],
)
def test_last_modified_counts_only_for_a_static_file(path, headers, date):
    assert text("", path, Last_Modified=CHANGED, **headers).date == date
    cached = "<meta name=generator content='WordPress 6'>"
    assert text(cached, path, Last_Modified=CHANGED, **headers).date == ""


@pytest.mark.parametrize(
    ("markup", "header", "language"),
    [
        ("<html lang=de-AT><meta http-equiv=Content-Language content=fr>", "en", "de"),
        ("<html xml:lang=de>", "en", "de"),
        ("<html lang=en><body lang=cy>", "", "cy"),
        ("<html lang=''><meta http-equiv=Content-Language content=fr>", "en", "fr"),
        ("<meta name=DC.language content=spa>", "", "es"),
        ("<meta property=og:locale content=pt_BR>", "", "pt"),
        ("<p lang=la>", "en-GB", "en"),
        ("<p lang=la>", "en, cy", ""),
    ],
)
def test_language(markup, header, language):
    assert text(markup, Content_Language=header).language == language
