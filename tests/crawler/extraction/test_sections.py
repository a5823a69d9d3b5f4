import random

import pytest

from crawler.extraction import read_page

FILL = f"<p>{'word ' * 450}</p>"


def text(markup):
    return read_page("http://a.test/", b"<meta charset=utf-8>" + markup.encode()).page.text


def fragment_of_match(markup):
    found = text(markup)
    position = next(n for n, block in enumerate(found.blocks) if "match" in block)
    return ["", *(fragment for start, fragment in found.sections if start <= position)][-1]


@pytest.mark.parametrize(
    ("markup", "fragment"),
    [
        ("<h2 id=a>A</h2><p>match", "a"),
        ("<h2 id=a>match</h2>", "a"),
        ("<h2><span class=mw-headline id=a>A</span></h2>match", "a"),
        ("<h2><a name=a href=#top>A</a></h2>match", "a"),
        ("<section id=a>\n<span id=b></span><header><h2>A</h2></header>match</section>", "a"),
        ("<div id=x>text<h2>A</h2>match</div>", ""),
        ("<span id=a></span>\n<h2>A</h2>match", "a"),
        ("<p><a name=a></a></p><h2>A</h2>match", "a"),
        ("<a name=a><h2>A</h2></a>match", "a"),
        ("<p><a name=a></a><b>A</b> match", "a"),
        ("<p>match <a name=x></a>more<p>next", ""),
        ("<dl><dt id=x>X<dd>x<dt id=os.path>A<dd>match</dl>", "os.path"),
        ("<h2 id=a>A</h2><h3 id=x>X</h3><h3>Y</h3>match", "a"),
        ("<h2 id=x>X</h2><h2>Y</h2>match", ""),
        ("<h2 id=x>X</h2><h2 id=y>Y</h2><h2 id=x>Z</h2>match", ""),
        ("<h2 id=a>A</h2><div hidden><h2 id=x>X</h2></div>match", "a"),
        ("<h2 id='Café #1 100%\"'>A</h2>match", "Caf%C3%A9%20%231%20100%25%22"),
        ("<x-y><template shadowrootmode=open><h2 id=x>X</h2>match</template></x-y>", ""),
    ],
)
def test_the_fragment_of_a_deep_match(markup, fragment):
    assert fragment_of_match(f"<h1 id=top>T</h1>{FILL}{markup}") == fragment


def test_a_short_page_and_the_first_screen_have_no_fragment():
    assert text("<h1>T</h1><h2 id=a>A</h2>match").sections == []
    assert fragment_of_match(f"<h1>T</h1><h2 id=a>A</h2>match{FILL}") == ""
    assert fragment_of_match(f"<nav>{FILL}</nav><h1>T</h1><h2 id=a>A</h2>match{FILL}") == ""
    post = f"<title>Post | Site</title><h1>Site</h1>{FILL}<h2 id=a>Post</h2>match{FILL}"
    assert fragment_of_match(post) == ""


def test_anchors_change_no_block():
    choose = random.Random(1)
    pieces = ["a", " b ", "<p>", "</p>", "<h2>", "</h2>", ";", "<br>", "@", "@"]
    for _ in range(300):
        markup = FILL + "".join(choose.choices(pieces, k=12))
        plain, anchored = (text(markup.replace("@", each)) for each in ("", "<a name=n></a>"))
        assert (anchored.blocks, anchored.headings) == (plain.blocks, plain.headings), markup
