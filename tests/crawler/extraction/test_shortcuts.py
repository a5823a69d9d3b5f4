"""The shortcuts of extraction change no result: each is compared with the long way."""

import random

import pytest
from multidict import CIMultiDict

from crawler.extraction import LimitExceeded, menus, page, read_page, tags
from crawler.extraction.options import ExtractOptions

URL = "http://a.test/d/self"
HEADERS = CIMultiDict({"Content-Type": "text/html; charset=utf-8"})
EVERYTHING = ExtractOptions(markup=True, pagination=True, feeds=True)

CONTEXTS = [
    *("<ul>", "</ul>", "<ol class=menu>", "<nav>", "</nav>", "<footer>", "<aside>", "<main>"),
    *("<article>", "<div hidden>", "<div hidden id=x>", "</div>", "<h2>", "</h2>", "<h1>Top</h1>"),
    *("<p>words ", "<li>", "</li>", "<b>", "<a href=/open>", "<a name=here>", "<dt id=term>"),
    *("<table>", "<td>", "</table>", "<!--", "-->", "<script>", "</script>", "<template>"),
    *("</template>", "<textarea>", "</textarea>", "<select>", "</select>", "<svg>", "<noscript>"),
    *("<img alt='", "'>", "<BR>", "<DIV/>", "<base href=/e/>", "<time>2020-01-02</time>"),
    "<p>" + "long text " * 120,
]
ATTRIBUTES = [
    *(' class="item"', " class='a b'", ' id="i7"', ' title="t"', ' target="_blank"', " hidden"),
    *(' class="menu"', ' ID="footer"', ' class="x BreadCrumbs"', ' class="next page-numbers"'),
    *(' rel="nofollow"', ' rel="next"', ' class="published"', ' class="material-icons"'),
    *(' hreflang="fr"', " onclick=\"location='/moved'\"", ' role="main"', ' class="hentry"'),
]
HREFS = ["a", "../b", "/c#d", "self", "#x", "?q=1&amp;r", "x&copy=1", "mailto:a@b", " é ", "//e/"]
TEXTS = [
    *("Home", "\n two  words ", "", "R&amp;D", "A &#038; B", "&lt;p&gt;", "a&#12;b", "so\xadft"),
    *("<span>in<b>line</b></span>", "<b>open", "<img alt=Logo>", "é\xa0", "2021-03-04", "w" * 250),
    *("&am<b></b>p;", "&nbsp;", "&notit;"),
]


def random_page(rng):
    def attributes():
        return rng.choice(ATTRIBUTES[: rng.choice([5, 5, None])]) if rng.random() < 0.3 else ""

    def item():
        space, quote = rng.choice(["", "\n  "]), rng.choice("\"'")
        link = f"<a{attributes()} href={quote}{rng.choice(HREFS)}{quote}{attributes()}>"
        return f"{space}<li{attributes()}>{space}{link}{rng.choice(TEXTS)}</a>{space}</li>"

    parts = []
    for _ in range(rng.randrange(1, 5)):
        parts += rng.choices(CONTEXTS, k=rng.randrange(5))
        parts += [item() for _ in range(rng.randrange(12))]
    return "".join(parts).encode()


def test_pages_read_the_same_without_shortcuts(monkeypatch):
    rng = random.Random(0)
    bodies = [random_page(rng) for _ in range(600)]
    monkeypatch.setattr(menus, "_MIN_ITEMS", 1)
    assert sum(bool(menus.condense(body)[1]) for body in bodies) > 300
    quick = [read_page(URL, body, HEADERS, EVERYTHING) for body in bodies]

    monkeypatch.setattr(page, "condense", lambda source: (source, []))
    monkeypatch.setattr(tags, "SMALL_PAGE", 0)
    monkeypatch.setattr(tags.Tags, "mentions", lambda self, clue: True)
    monkeypatch.setattr(tags.Tags, "selector", lambda self, clues: ",".join(clues))
    for body, found in zip(bodies, quick, strict=True):
        assert found == read_page(URL, body, HEADERS, EVERYTHING), body


def test_the_items_of_a_menu_count_towards_the_limit_of_links(monkeypatch):
    monkeypatch.setattr("crawler.extraction.links.MAX_LINKS", 20)
    items = [b'<li><a href="/%d">item</a></li>' % number for number in range(21)]
    assert len(read_page(URL, b"".join(items[:20])).page.links.urls) == 20
    with pytest.raises(LimitExceeded):
        read_page(URL, b"".join(items))


def test_a_selector_of_the_config_can_pick_one_item_of_a_menu():
    body = b"".join(b'<li id="i%d"><a href="/">item %d</a></li>' % (n, n) for n in range(20))
    found = read_page(URL, body, options=ExtractOptions(ignore_selectors=("#i7",)))
    assert found.page.text.blocks == [f"item {n}" for n in range(20) if n != 7]


def test_a_relative_link_of_the_root_folder_is_not_reused_in_another():
    for folder in ("/", "/d/"):
        links = read_page(f"http://b.test{folder}page", b"<a href=x>x</a>").page.links
        assert links.urls == [f"http://b.test{folder}x"]
