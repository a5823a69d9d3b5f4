import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from crawler.extraction.links import MAX_ANCHOR_LENGTH, HrefResolver
from scripts.compare_links import differences
from tests.support.extraction import read_page
from webcore.records import Links
from webcore.urls import canonical

SITE = "http://a.test"
URL = f"{SITE}/d/page.html"


def links(markup, url=URL, **headers):
    return read_page(url, markup.encode(), "text/html; charset=utf-8", **headers).page.links


@pytest.mark.parametrize(
    ("markup", "paths"),
    [
        ("<A HREF=x>x</A><map><area href=/y></map><iframe src=z></iframe>", ["/d/x", "/y", "/d/z"]),
        ("<a name=x>x</a><link href=a><img src=b><form action=c></form><iframe></iframe>", []),
        ("<a href>.</a><a href=''>.</a><a href=#top>.</a><a href=page.html#x>.</a>", []),
        ("<a href=x>x</a><base target=_top><base href=../e/><base href=/f/>", ["/e/x"]),
        ("<base href=/e/><a href=#top>.</a><a href>.</a>", ["/e/"]),
        ("<base href='http://['><a href=x>x</a>", ["/d/x"]),
        ("<base href='file:///C:/site/'><a href=x>x</a><a href=http://a.test/y>y</a>", ["/y"]),
        ("<!-- <a href=x> --><script>'<a href=y>'</script><template><a href=z></template>", []),
        ("<textarea><a href=x></textarea><noscript><a href=y>y</a></noscript>", ["/d/y"]),
        ("<iframe src=x srcdoc=hello></iframe><iframe href=y></iframe>", []),
        ("<svg><a xlink:href=x><text>x</text></a><a href=y /></svg>", ["/d/x", "/d/y"]),
        ("<a href='x?<p>'>x</a>", ["/d/x?%3Cp%3E"]),
        ("<a href='x #y'>x</a><a href='x '>x</a>", ["/d/x%20", "/d/x"]),
        ("</body></html><a href=x>x</a>", ["/d/x"]),
        ("<div hidden><a href=x>x</a></div>", ["/d/x"]),
    ],
)
def test_what_is_a_link(markup, paths):
    assert links(markup).urls == [SITE + path for path in paths]


@pytest.mark.parametrize(
    ("markup", "anchors"),
    [
        ("<a href=x> Our\n <b>G</b>ar&shy;den </a>", ["Our Garden"]),
        ("<a href=x><h2>One</h2><p>two<br>three</p><style>a{}</style></a>", ["One two three"]),
        ("<a href=x> <img alt='The logo'> </a><area href=x alt=Map>", ["The logo", "Map"]),
        ("<a href=x aria-label=Close></a><iframe src=x title=Tour>no</iframe>", ["Close", "Tour"]),
        ("<a href=x>a</a><a href=x#1>a</a><a href=./x>b</a>", ["a", "b"]),
        (f"<a href=x>{'y' * 1000}</a>", ["y" * MAX_ANCHOR_LENGTH]),
    ],
)
def test_anchor_text(markup, anchors):
    assert links(markup) == Links([f"{SITE}/d/x"] * len(anchors), anchors)


def test_a_target_is_unfollowed_unless_some_link_follows_it():
    found = links(
        "<a rel='external NoFollow' href=/a></a><a rel=ugc href=/b></a><a rel=sponsored href=/c>"
        "</a><a rel=nofollower href=/c>c</a>"
    )
    assert found == Links([f"{SITE}/c"], ["c"], [f"{SITE}/a", f"{SITE}/b"])


@pytest.mark.parametrize(
    ("meta", "headers", "noindex", "nofollow"),
    [
        ("<META CONTENT='NOINDEX,NOFOLLOW' NAME=ROBOTS>", [], True, True),
        ("<meta name=robots content=none>", [], True, True),
        ("<meta name=robots content='index nofollow'>", [], False, True),
        ("<meta name=robots content=all><meta name=Quadrank content=noindex>", [], True, False),
        ("<meta name=otherbot content=none><meta name=description content=none>", [], False, False),
        ("<meta name=robots content='max-image-preview: none'>", [], False, False),
        ("", ["noarchive", "NoIndex"], True, False),
        ("", ["otherbot: noindex, nofollow"], False, False),
        ("", ["otherbot: noindex", "nofollow"], False, True),
        ("", ["otherbot: nofollow, quadrank: noindex"], True, False),
        ("", ["unavailable_after: 25 Jun 2010 15:00:00 PST, noindex"], True, False),
        ("", ["unavailable_after: 2030-01-01T10:00:00+01:00, noindex"], True, False),
    ],
)
def test_robots_directives(meta, headers, noindex, nofollow):
    reading = read_page(URL, f"{meta}<a href=/x>x</a>".encode(), robots_tags=headers)
    expected = Links(unfollowed=[f"{SITE}/x"]) if nofollow else Links([f"{SITE}/x"], ["x"])
    assert (reading.noindex, reading.page.links) == (noindex, expected)


def test_remembered_answers_equal_fresh_ones_in_any_thread(monkeypatch):
    monkeypatch.setattr("crawler.extraction.links._CACHED_BYTES", 50_000)
    pieces = ["", " ", "\n", "?", "#", "http:", "ht\ttp:", "https:", "a", "/", ".", "é", "../"]
    bases = [f"{SITE}/d/{name}" for name in ("", "a", "b?c=/d/")] + ["https://a.test/d/a"]
    bases += [f"{SITE}/", f"{SITE}/d//e/f"]

    def check(seed):
        choose = random.Random(seed)
        for _ in range(3000):
            href = "".join(choose.choices(pieces, k=choose.randrange(6)))
            base, encoding = choose.choice(bases), choose.choice(["utf-8", "windows-1252"])
            assert HrefResolver(base, None, encoding).resolve(href) == canonical(
                href, base, encoding
            )

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, range(3)))


def test_the_comparison_script_notices_agreement_and_difference():
    body = b"<a href=x>x</a><a href='../y z' rel=ugc>y</a><template><a href=t>t</a></template>"
    assert differences(URL, body) == (2, [("only the reference: unexplained", "t")])
