"""Text that visitors see, though the markup hides it, splits it or puts it elsewhere."""

import random

import pytest

from crawler.extraction import read_page
from crawler.extraction.options import ExtractOptions
from tests.support.browser import CHROMIUM, needs_chromium

URL = "http://a.test/"


def page(markup, *selectors):
    options = ExtractOptions(ignore_selectors=selectors)
    return read_page(URL, b"<meta charset=utf-8>" + markup.encode(), options=options).page


def protected(address, key=0x5A):
    return bytes([key, *(byte ^ key for byte in address.encode())]).hex()


@pytest.mark.parametrize(
    ("markup", "blocks"),
    [
        ("<button aria-controls='p q'>a</button><span id=q hidden>b</span><p id=r hidden>x", "a|b"),
        ("<a href='#caf%C3%A9'>a</a><div id=café hidden>b<p hidden>x</div>", "a|b"),
        ("<button data-bs-target=#p>a</button><div id=p hidden>b</div>", "a|b"),
        ("<div role=tabpanel hidden>a</div><div role=region aria-labelledby=h hidden>b", "a|b"),
        ("<div hidden=UNTIL-FOUND>a</div><a href=#>b</a><div id hidden>x</div>", "a|b"),
        ("<div hidden id=S:0>a</div><div hidden id=S:x>x</div>", "a"),
        ("<div hidden id=S:0>a<template id=B:0></template></div>", "a"),
        (
            "<i class='material-icons md-18'>school</i>Apply<mat-icon>3d_rotation</mat-icon>",
            "Apply",
        ),
        ("a<span class=material-symbols-outlined>\n arrow_forward\n</span>b", "a b"),
        (
            "<i class=icon aria-hidden=true>menu</i>a<i class=icon aria-hidden=true>&#xe88a;</i>",
            "a",
        ),
        ("<p class=material-icons-demo>Two words<p class=icon>word", "Two words|word"),
        ("<ruby>京<rt>きょう</rt>都<rt>と</rt></ruby>大学", "京都大学|きょうと"),
        (
            "<ruby>\n 京 <rp>(</rp><rt>きょう</rt><rp>)</rp>\n 都 <rt>と</rt></ruby>",
            "京都|きょうと",
        ),
        ("<ruby>京<rt>a</ruby><ruby>都<rt>b</ruby>の<ruby>寺<rt>c</ruby>", "京都の寺|ab c"),
        ("<ruby>World Wide <rt>WW</rt>Web</ruby><p hidden><ruby>x<rt>y", "World Wide Web|WW"),
        (f"Mail <span data-cfemail={protected('é@a.test')}>[x]</span>.", "Mail é@a.test."),
        ("<span data-cfemail=zz>a</span> <span data-cfemail=4141>b</span>", "a b"),
    ],
)
def test_blocks(markup, blocks):
    assert page(markup).text.blocks == blocks.split("|")


def test_cloudflare_links_are_addresses_and_no_links():
    code = protected("aid@a.test")
    found = page(
        f'<a href="/cdn-cgi/l/email-protection" data-cfemail="{code}">[email&#160;protected]</a> '
        f'<a href="https://a.test/cdn-cgi/l/email-protection#{code}">Write</a> <a href=/b>b</a>'
    )
    assert found.text.blocks == ["aid@a.test Write b"]
    assert found.links.urls == [f"{URL}b"]


def test_anchor_text_is_without_icons_and_readings():
    found = page(
        "<a href=a><i class=material-icons>home</i>Start</a>"
        "<a href=b class=material-icons aria-label=Find>search</a>"
        "<a href=c><ruby>京<rt>きょう</rt>都<rt>と</rt></ruby></a>"
    )
    assert found.links.anchors == ["Start", "Find", "京都"]


def test_links_count_in_shadow_trees_and_in_what_they_hide():
    found = page(
        "<x-y><template shadowrootmode=open><a href=a>a</a></template><a href=b>b</a></x-y>"
        "<template><a href=c>c</a></template>"
    )
    assert (found.links.urls, found.text.blocks) == ([f"{URL}a", f"{URL}b"], ["a"])


# What React's inline functions do: $RS fills a placeholder, and $RC replaces a fallback.
REACT = """<script>
const byId = id => document.getElementById(id);
function $RS(s, p) { byId(p).replaceWith(...byId(s).childNodes); }
function $RC(b, s) {
  const start = byId(b);
  for (let depth = 1, node; (node = start.nextSibling); node.remove())
    if (node.nodeType == 8 && !(depth += node.data == "/$" ? -1 : 1)) break;
  start.replaceWith(...byId(s).childNodes);
}
</script>"""
AS_IN_CHROMIUM = {
    "<x-a><template shadowrootmode=open><style>p{}</style><h2><slot name=t>x</slot></h2><p>b "
    "<slot></slot> <slot name=u>d</slot></p></template>c<i slot=t>a</i><i slot=v>x</i></x-a>": (
        "a b c d"
    ),
    "<div><template shadowrootmode=closed>a <x-b><template shadowrootmode=open>b <slot name=i>"
    "</slot> d</template><slot slot=i></slot></x-b></template>c</div>": "a b c d",
    "<div><template shadowrootmode=open>a</template><template shadowrootmode=open>x</template>"
    "</div><dl><template shadowrootmode=open>x</template><dt>b</dl>"
    "<div><template shadowrootmode=no>x</template>c</div>": "a b c",
    f"{REACT}<p>a</p><!--$?--><template id=B:0></template>Loading<!--$--><p>x</p><!--/$-->x"
    "<!--/$--><p>e</p><div hidden id=S:0><p>b</p><table><tbody><template id=P:1></template>"
    "</tbody></table><!--$?--><template id=B:a></template>x<!--/$--></div>"
    "<table hidden><tbody id=S:1><tr><td>c</td></tr></tbody></table><div hidden id=S:a>d</div>"
    "<script>$RS('S:1','P:1');$RC('B:0','S:0');$RC('B:a','S:a')</script>": "a b c d e",
}


@pytest.mark.parametrize(("markup", "words"), AS_IN_CHROMIUM.items())
def test_shadow_trees_and_streamed_segments(markup, words):
    assert " ".join(page(markup).text.blocks) == words


@needs_chromium
def test_chromium_shows_the_same_words():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=CHROMIUM).new_page()
        session = tab.context.new_cdp_session(tab)
        for markup, words in AS_IN_CHROMIUM.items():
            tab.goto("about:blank")
            tab.set_content(markup)
            # Unlike innerText, the layout tree includes shadow trees.
            snapshot = session.send("DOMSnapshot.captureSnapshot", {"computedStyles": []})
            texts = [
                snapshot["strings"][n] for n in snapshot["documents"][0]["layout"]["text"] if n >= 0
            ]
            assert " ".join(texts).split() == words.split()


def test_descriptions():
    found = page(
        """<title>Fees</title><meta name=Description content=" What it\ncosts">
        <meta property=og:description content="What it costs"><meta name=keywords content=x>
        <script type="application/ld+json">{"@graph": [
          {"@type": "BreadcrumbList", "itemListElement": [{"name": "x"}]},
          {"@type": "FAQPage", "name": "Fees", "url": "http://x", "keywords": ["due", 3],
           "mainEntity": {"name": "When?\\ud800",
                          "acceptedAnswer": {"text": "<p>In May &amp; June</p>"}}}]}</script>
        <script type="application/ld+json">{broken</script>
        <img alt="The bursar"><img alt=""><img alt=Shown><p>Shown<nav><img alt=x></nav>
        <img hidden alt=x>""",
        "nav",
    )
    assert found.text.descriptions == [
        "What it costs",
        "due",
        "When?",
        "In May & June",
        "The bursar",
    ]


@pytest.mark.parametrize("value", ["[" * 100_000, "null", '{"@graph": 1, "@type": {}}', "9" * 5000])
def test_odd_json_ld_is_passed_over(value):
    assert page(f"<script type=application/ld+json>{value}</script>a").text.blocks == ["a"]


SCRIPT = "<script src=/app.js></script>"
MENU = "<nav>" + "<a href=/x>Study with us</a> " * 30 + "</nav>"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (f"<div id=x></div>{SCRIPT}", True),
        (f"<noscript>You need to enable JavaScript to run this app.</noscript>{SCRIPT}", True),
        (f"<h1>Staff</h1><div>Loading…</div>{SCRIPT}", True),
        (f"{MENU}<main> <div></div> </main>{SCRIPT}", True),
        (f"{MENU}<app-root>Loading...</app-root>{SCRIPT}", True),
        ("<div id=root></div><script type=application/ld+json>{}</script>", False),
        (f"<p>Closed today.{SCRIPT}", False),
        (f"<img src=poster.png>{SCRIPT}", False),
        (f"{MENU}<main><iframe src=/map></iframe></main>{SCRIPT}", False),
        (f"{MENU}<main>Hours</main><noscript>Please enable JavaScript</noscript>{SCRIPT}", False),
        (f"<div hidden id=S:0>Streamed</div>{SCRIPT}", False),
        (f"{SCRIPT}<frameset><frame src=a></frameset>", False),
    ],
)
def test_pages_that_look_empty_without_javascript(markup, expected):
    assert read_page(URL, markup.encode()).needs_scripts is expected


def test_no_mixture_of_these_elements_breaks_extraction():
    opening = (
        "template shadowrootmode=open|template id=B:0|template id=P:1|div hidden id=S:0|slot|x-y|"
        "div hidden id=S:1|table hidden|tbody id=S:1|ruby|rt|i class=material-icons|article|h1|"
        "h2|a name=n|a href=#p|dt id=d|p id=p hidden|time datetime=2020-01-01|li|svg|main|script|"
        f"span data-cfemail={protected('a@b')} class=email|body data-cfemail=5a3b|img alt=a|"
        "html class='entry published'|html data-cfemail=5a3b|b slot=s|slot name=s|frameset|div"
    )
    tags = [f"<{each}>" for each in opening.split("|")]
    tags += [f"</{each.split()[0]}>" for each in opening.split("|")]
    pieces = [*tags, *["<!--/$-->", "<!--$-->", "<?x?>", "a", " ", "京", "long " * 300] * 3]
    choose = random.Random(1)
    for _ in range(1500):
        markup = "".join(choose.choices(pieces, k=25))
        text = page(markup).text
        assert all(each == " ".join(each.split()) and "\0" not in each for each in text.blocks)
        starts = [start for start, _ in text.sections]
        assert starts == sorted(set(starts)) and set(starts) <= set(range(len(text.blocks))), markup
