import bz2
import csv
import gzip
import io
import lzma
import random

import pytest

from importers.graphfiles.blocks import read_blocks

GRAPHS = {
    "urls": [
        ("http://a.example/", "http://B.example/x,y;z?q=1#top"),
        ("http://a.example/", "https://a.example/é"),
        ("https://a.example/é", "http://a.example/"),
    ],
    "words": [("ann", "bob"), ("bob", "zoë"), ("zoë", "ann"), ("NA", "ann")],
    "numbers": [("1", "2"), ("2", "007"), ("007", "7")],
}


def table(rows, delimiter=",", **options):
    csv.writer(out := io.StringIO(), delimiter=delimiter, **options).writerows(rows)
    return out.getvalue()


HEADER = ("Source", "Target")
FORMS = {
    "tabs": lambda links: table(links, "\t", lineterminator="\n"),
    "commas": table,
    "bars": lambda links: table(links, "|"),
    "spaces": lambda links: "".join(f"  {a}   {b} \n" for a, b in links),
    "padded": lambda links: "".join(f'"{a}" , "{b}"\n' for a, b in links),
    "no last line end": lambda links: table(links).rstrip(),
    "old mac": lambda links: table([HEADER, *links], lineterminator="\r"),
    "comments": lambda links: '# a "graph"\n% of links\n' + table(links, "\t") + "# the end\n",
    "networkx": lambda links: "".join(f"{a} {b} {{'w': 1, 'x': 2}}\n" for a, b in links),
    "weights": lambda links: table([(*link, "0,5") for link in links], ";"),
    "swapped": lambda links: table([("n", "to_url", "from_url"), *((1, b, a) for a, b in links)]),
    "row numbers": lambda links: table([("#", *HEADER), *((1, *link) for link in links)]),
    "pandas": lambda links: table([("", 0, 1), *((n, *link) for n, link in enumerate(links))]),
    "joined": lambda links: table([HEADER, *links]) + "\ufeff" + table([HEADER, *links]),
    "notes": lambda links: table([(*HEADER, "note"), *((*x, 'two\n"lines"') for x in links)]),
    "title": lambda links: "The links of the year 2004\n\n" + table(links, " "),
    "spreadsheet": lambda links: (
        "\ufeffsep=;\r\n"
        + table(
            [("Links, 2004", "", ""), ("", "", ""), ("", *HEADER)]
            + [row for link in links for row in (("", *link), ("", "", ""))],
            ";",
            quoting=csv.QUOTE_ALL,
        )
    ),
    "utf-16": lambda links: table([HEADER, *links], "\t").encode("utf-16"),
    "windows-1252": lambda links: table(links).encode("windows-1252"),
    "gzip": lambda links: gzip.compress(table(links).encode()),
    "bzip2": lambda links: bz2.compress(table(links).encode()),
    "xz": lambda links: lzma.compress(table(links).encode()),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("graph", GRAPHS)
def test_every_form_gives_the_same_graph(read, graph, form):
    links = GRAPHS[graph]
    assert read(FORMS[form](links)) == ({name for link in links for name in link}, set(links), [])


@pytest.mark.parametrize("graph", ["urls", "numbers"])
def test_an_unknown_header_is_known_by_being_unlike_the_names(read, graph):
    assert read(table([("Seite", "Verweis"), *GRAPHS[graph]]))[1] == set(GRAPHS[graph])


def test_columns_can_be_named(read):
    text = "year,teacher,pupil\n1,ann,bob\n2,bob,cy\n"
    assert read(text, "Pupil,teacher")[1] == {("bob", "ann"), ("cy", "bob")}
    assert read("1,ann,bob\n2,bob,cy\n", "2,3")[1] == {("ann", "bob"), ("bob", "cy")}
    assert read(text, "a,b")[2] == [(0, "it has no header with 'a' and 'b'")]


@pytest.mark.parametrize(
    "links",
    [[("walk", "from"), ("from", "to"), ("to", "walk")], [("node1", "node2"), ("node3", "node4")]],
)
def test_a_link_that_looks_like_a_header_is_a_link(read, links):
    assert read(table(links))[1] == set(links)


def test_addresses_with_unquoted_commas(read):
    links = [(f"http://a.example/{n}", "http://a.example/") for n in range(3)]
    links.append(("http://a.example/1,2", "http://a.example/x,y,3"))
    assert read("".join(f"{a},{b}\n" for a, b in links))[1:] == (set(links), [])


def test_bad_lines_are_located_and_the_rest_is_read(read):
    _, links, damage = read('a,b\nb,c\nlonely\n\n,d\n"open,e\nc,d\nd,e,f\ne,a\n')
    assert links == {("a", "b"), ("b", "c"), ("c", "d"), ("e", "a")}
    assert [line for line, _ in damage] == [3, 5, 6, 8]


def test_a_cut_gzip_file_keeps_its_whole_lines_and_says_where_it_ends(read):
    rng = random.Random(1)
    links = [(f"{rng.random():.9f}", f"{rng.random():.9f}") for _ in range(5000)]
    _, found, [(line, reason)] = read(gzip.compress(table(links).encode())[:30_000])
    assert (found, reason) == (set(links[: line - 1]), "the file is cut short")
    assert 1000 < line < 5000


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("", "no links"),
        ("# nothing\n", "no links"),
        ("one\ntwo\nthree\n", "not pairs"),
        (b"PK\x03\x04\0\0", "save it as CSV"),
        (bytes(range(256)) * 9, "nor text"),
        ("*Vertices 3\n1 a\n", "Pajek"),
        ('{"source": "a", "target": "b"}\n', "JSON"),
        ("<!DOCTYPE html><html><p>Not found</p></html>", "not GraphML"),
        ("a b" * 2_000_000, "over the limit"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_what_is_no_edge_list(read, content, reason):
    nodes, _, [(_, said)] = read(content)
    assert not nodes
    assert reason in said


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_blocks_end_with_rows_and_know_their_lines(end):
    rows = [(n, n + 1, f"two{end}lines" * (n % 3 == 0)) for n in range(2000)]
    data = table(rows, lineterminator=end).encode()
    blocks = list(read_blocks(io.BytesIO(data), 600))
    assert len(blocks) > 20
    assert b"".join(block.data for block in blocks) == data
    line = 1
    for block in blocks:
        assert (block.line, block.data.count(b'"') % 2) == (line, 0)
        line += block.text().count("\n")
