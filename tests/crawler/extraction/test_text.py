import random

import pytest
from bs4 import BeautifulSoup

from crawler.extraction import check_selector
from tests.support.extraction import read_page
from webcore.errors import UsageError
from webcore.records import Text


def text(markup, content_type="text/html", **options):
    return read_page("http://a.test/", markup.encode(), content_type, **options).page.text


@pytest.mark.parametrize(
    ("markup", "blocks"),
    [
        ("", []),
        ("a<DIV\nclass=x>b</DIV>c<hr/>d<blockquote>e</blockquote>f", [*"abcdef"]),
        ("<table><tr><td>a<td>b<tr><th>c</table>d<select><option>e<option>f</select>", [*"abcdef"]),
        ("<p>a\n\n b&nbsp;c</p><pre>d\n  e</pre>", ["a b c", "d e"]),
        ("a<br>b<img src=x>c<button>d</button><button>e</button>", ["a b c d e"]),
        ("a<wbr>b<!-- c -->d<p-x>e</p-x><param>f<h7>g</h7>", ["abdefg"]),
        ("<p>&shy;<p> &#8288; <p>a", ["a"]),
        ("<p title='<p>x'>a &lt;p&gt; b < c", ["a <p> b < c"]),
        ("a<iframe><b>x</b></iframe><noembed>x</noembed><datalist><option>x</datalist>", ["a"]),
        ("<svg><title>x</title><desc>x</desc><text>a</text><text>b</text></svg>", ["a b"]),
        ("<math><mi>a</mi><annotation>x</annotation></math>", ["a"]),
        ("<p hidden>x<p hidden=until-found>a<noscript><p>b</noscript>", ["a", "b"]),
        ("<body hidden>a", ["a"]),
        ("a\0+b&#0;", ["a+b\ufffd"]),
        ("<frameset><frame src=a><noframes><p>x</noframes></frameset>", []),
    ],
)
def test_blocks(markup, blocks):
    assert text(markup) == Text("", blocks)


def test_title_and_headings():
    markup = "<title> A &amp;\n <p>B</title><h1>-One<br>two</h1>+x<h2><p>y<p>z</h3><h3></h3>end"
    assert text(markup) == Text("A & <p>B", ["-One two", "+x", "y", "z", "end"], [0, 2, 3])


def test_the_title_is_the_first_outside_svg():
    assert text("<svg><title>x</title></svg><title>A</title><title>x</title>") == Text("A")


def test_selectors_leave_out_text_but_not_links():
    body = b"<title>T</title>a<nav><h2 class=m>x</h2><a href=/b>menu</a></nav>b<h2 class=m>x</h2>c"
    page = read_page("http://a.test/", body, ignore_selectors=["nav, .m", "nav a", "h2"]).page
    assert page.text == Text("T", ["a", "b", "c"])
    assert page.links.anchors == ["menu"]
    assert text("<title>T</title>x", ignore_selectors=["*"]) == Text("T")


@pytest.mark.parametrize("selector", ["", "nav >", "..a", "a:nonsense", "\ud800"])
def test_a_bad_selector_is_refused(selector):
    check_selector("nav > ul.menu, #side, [role=navigation]")
    with pytest.raises(UsageError, match="is not a CSS selector"):
        check_selector(selector)


def test_xhtml_follows_the_syntax_of_xml():
    markup = """<?xml version="1.0"?><?style a="b>c"?>
        <!DOCTYPE html [<!ENTITY e "x"> <!ENTITY f SYSTEM "file:///etc/passwd">]>
        <html xmlns="http://www.w3.org/1999/xhtml" xmlns:h="http://www.w3.org/1999/xhtml">
        <title/><script src="a"/><script>//<![CDATA[\n a<b \n//]]></script><textarea/>
        <h:h1>a&nbsp;b<br/>c</h:h1><h2/><![CDATA[<p>&amp;]]><p>&f;<b>unclosed</p></html>"""
    expected = Text("", ["a b c", "<p>&amp;", "&f;unclosed"], [0])
    assert text(markup, "application/xhtml+xml") == text(markup, "") == expected
    assert text("<script src='a'/><p>swallowed, as in a browser").blocks == []


def random_markup(choose, depth=0):
    if depth > 4 or choose.random() < 0.3:
        return choose.choice(["ab", " c ", "d\ne", "é", "&amp;", "<!--<p>-->"])
    name = choose.choice(["div", "SECTION", "blockquote", "span", "em", "x-y"])
    inner = "".join(random_markup(choose, depth + 1) for _ in range(choose.randrange(4)))
    attribute = choose.choice(["", " id=a", ' title="<div>"'])
    return f"<{name}{attribute}>{inner}</{name}>"


def test_blocks_equal_those_of_a_walk_over_another_parsers_tree():
    choose = random.Random(1)
    for _ in range(200):
        markup = f"<div>{random_markup(choose)}{random_markup(choose)}</div>"
        soup = BeautifulSoup(markup, "lxml")
        for block in soup.find_all(["div", "section", "blockquote"]):
            block.insert_before("|")
            block.insert_after("|")
        expected = [" ".join(part.split()) for part in soup.get_text().split("|") if part.strip()]
        assert text(markup).blocks == expected, markup
