import random
import shutil
import subprocess
import sys

import msgspec
import pytest

from crawler.extraction import is_html, limits
from tests.support.extraction import read_page
from webcore.urls import canonical

URL = "http://a.test/"


def numbered(pattern, count):
    return "".join(pattern.replace("#", str(number)) for number in range(count))


COSTLY = {
    "links": (lambda: "<a href=x>x</a>" * (limits.MAX_LINKS + 1), "100,000 links"),
    "long base": (lambda: f"<base href=/{'x' * 10**6}/>", "base URL is longer"),
    "long links": (
        lambda: f"<base href=/{'x' * 9999}/>" + numbered("<a href=#>", 9999),
        "links hold",
    ),
    "tags": (lambda: "<p>x" * 2_000_000, "1,000,000 tags"),
    "tags in XHTML": (lambda: "<?xml ?>" + "<br/>" * 3_000_000, "1,000,000 tags"),
    "form feeds": (lambda: "ab\f" * 5_000_000, "1,000,000 blocks"),
    "links in links": (lambda: "<a href=x><object>" * 900 + "x" * 10**6, "links hold"),
}
LONG_VALUES = [
    "<a href=x>",
    "<title>",
    '<a href="?',
    '<a href=x rel="',
    '<meta name=robots content="',
]

UNDER_A_MEMORY_CAP = """
import pathlib, resource, sys
from crawler.extraction import LimitExceeded, read_page

pages = int(pathlib.Path("/proc/self/statm").read_text().split()[0])
cap = pages * resource.getpagesize() + (300 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for name in sys.argv[1:]:
    try:
        read_page("http://a.test/", pathlib.Path(name).read_bytes())
        print("read")
    except LimitExceeded as limit:
        print(limit)
"""


@pytest.fixture
def read_capped(tmp_path):
    if sys.platform != "linux":
        pytest.skip("the memory cap needs Linux")

    def read(pages):
        for number, page in enumerate(pages):
            (tmp_path / f"{number:03}").write_text(page)
        command = [sys.executable, "-c", UNDER_A_MEMORY_CAP, *sorted(tmp_path.iterdir())]
        done = subprocess.run(command, capture_output=True, text=True)
        shutil.rmtree(tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return read


def test_costly_pages_are_refused_under_a_memory_cap(read_capped):
    reasons = read_capped(make() for make, _ in COSTLY.values())
    for (name, (_, expected)), reason in zip(COSTLY.items(), reasons, strict=True):
        assert expected in reason, name


def test_millions_of_words_are_read_under_a_memory_cap(read_capped):
    pages = (start + "ab " * 5_000_000 + '">' for start in LONG_VALUES)
    assert read_capped(pages) == ["read"] * len(LONG_VALUES)


def test_the_most_links_are_read_under_a_memory_cap(read_capped):
    assert read_capped([numbered("<a href=p#>#</a>", limits.MAX_LINKS)]) == ["read"]


def test_a_long_block_keeps_its_words_whole():
    words = [f"w{number}" for number in range(100_000)]
    body = " \n".join(words) + " " * 500_000 + "end<p>next"
    assert read_page(URL, body.encode()).page.text.blocks == [" ".join([*words, "end"]), "next"]


@pytest.mark.parametrize(
    ("start", "repeated", "count"),
    [
        ("", "<div>x", 10_000),
        ("", "<p><font size=2>x", 3000),
        ("<ul>", "<li><a href=y>x", 12_000),
        ("<table>", "<tr><td><font face=Arial><b>x", 12_000),
        ("<dl>", "<dt><dd><p>x<br>", 12_000),
        ("<select>", "<option>x", 12_000),
        ("", "<svg><title/><path/></svg><p>x</p>", 12_000),
        ("", "<script>'<div>'</script><!--<div>--><p>x", 12_000),
    ],
)
def test_large_and_sloppy_pages_are_read(start, repeated, count):
    assert read_page(URL, (start + repeated * count).encode()).page.text.blocks == ["x"] * count


FRAGMENTS = [
    *(f"<{slash}{name}>" for slash in ("", "/") for name in ("a", "b", "p", "h1", "table", "td")),
    *(f"<{name}>" for name in ("svg", "title", "script", "noscript", "template", "frameset", "br")),
    *("<a href=", "<base href=", "<iframe src=", "<meta charset=", "<p hidden>", "<body onload="),
    *("<meta http-equiv=refresh content=", "0;url=", "<!--", "-->", "<![CDATA[", "]]>", "<?xml "),
    *("location=", "location.replace(", "setTimeout(", "function f()", "f()", "=>", "if", "return"),
    *("utf-16", "iso-2022-jp", "iso-2022-kr", "x-user-defined", "&#xD800;", "\\ud800", "</script>"),
    *"<>/\\\"'`(){}[];,.=#?%& \n\f\0é1",
]


def arbitrary_bodies(seed):
    choose = random.Random(seed)
    for _ in range(1500):
        parts = [part.encode() for part in choose.choices(FRAGMENTS, k=choose.randrange(40))]
        parts.insert(choose.randrange(len(parts) + 1), choose.randbytes(choose.choice([0, 3, 40])))
        start = choose.choice([b"", b"", b"\xff\xfe", b"<script>location='/a';"])
        yield start + b"".join(parts)


@pytest.mark.parametrize("content_type", ["", "text/html", "application/xhtml+xml"])
def test_any_bytes_give_a_well_formed_reading(content_type):
    for body in arbitrary_bodies(content_type):
        is_html(content_type, body)
        page = read_page(URL, body, content_type, body.decode(errors="surrogateescape")).page
        links, text = page.links, page.text
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(page), type=type(page)) == page
        assert len(set(zip(links.urls, links.anchors, strict=True))) == len(links.urls)
        assert all(canonical(url) == url for url in links.urls)
        assert all(block and block == " ".join(block.split()) for block in text.blocks), body
        assert set(text.headings) <= set(range(len(text.blocks)))


@pytest.mark.parametrize(
    "unit", ["<", "<!--", "<a ", '<b x="', "(", "/[", "'\\", "location=", "<?"]
)
def test_long_runs_of_unfinished_syntax_end(unit):
    for start in ("<?xml ?>", "<script>location='/a';"):
        reading = read_page(URL, (start + unit * 40_000).encode())
        assert set(reading.page.links.urls) <= {f"{URL}a"}
