"""Every format is read back by another program's reader, and holds the same graph."""

import asyncio
import io
import json

import networkx as nx
import pyarrow.parquet
import pytest

from quadrank.exports.graphs import write_gexf, write_graphml
from quadrank.exports.table import Table
from tests.linkanalysis.conftest import HOSTILE_TITLE


def json_lines(college, *arguments):
    text = college.quadrank("export", *arguments, "--format", "jsonl").stdout
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture(scope="module")
def nodes(college):
    return json_lines(college, "nodes")


@pytest.fixture(scope="module")
def links(college):
    return {(row["source"], row["target"]): row["anchor"] for row in json_lines(college, "links")}


def test_a_link_has_the_words_of_all_its_spellings(college, links):
    sky, library = college.sky.url, college.library.url
    assert links[sky("/"), library("/")] == "Library | Books, maps"
    assert links[library("/"), sky("/")] == "Stars"
    assert links[sky("/"), library("/stacks")] == "link"  # through three redirects


def test_only_csv_guards_against_formulas(college, nodes, links):
    assert HOSTILE_TITLE in {row["title"] for row in nodes}
    assert f"'{HOSTILE_TITLE}" in {row["title"] for row in college.quadrank.table("nodes")}
    rows = college.quadrank.table("links", "--anchors")
    assert {(row["source"], row["target"]): row["anchor"] for row in rows} == {
        ends: "'@home" if text == "@home" else text for ends, text in links.items()
    }


def test_parquet(college, nodes):
    college.quadrank("export", "nodes", "-o", "nodes.PARQUET")
    assert (
        pyarrow.parquet.read_table(college.quadrank.folder / "nodes.PARQUET").to_pylist() == nodes
    )


@pytest.mark.parametrize("kind", ["graphml", "gexf"])
def test_whole_graphs(college, nodes, links, kind):
    text = college.quadrank("export", "graph", "--format", kind).stdout
    graph = getattr(nx, f"read_{kind}")(io.BytesIO(text.encode()))
    assert {(a, b): words for a, b, words in graph.edges(data="anchor")} == links
    assert dict(graph.nodes(data=True)) == {
        row["url"]: {"label": row["url"]}
        | {key: value for key, value in list(row.items())[1:] if value not in (None, "")}
        for row in nodes
    }


def test_the_site_graph(college, nodes):
    college.quadrank("export", "graph", "--by", "domain", "-o", "sites.gexf")
    graph = nx.read_gexf(college.quadrank.folder / "sites.gexf")
    assert {(a, b): (link["weight"], link["anchor"]) for a, b, link in graph.edges(data=True)} == {
        ("sky", "library"): (2, "Library | Books, maps | link"),
        ("library", "sky"): (1, "Stars"),
    }
    ours = [row for row in nodes if row["domain"] == "sky"]
    assert graph.nodes["sky"]["score"] == pytest.approx(sum(row["score"] for row in ours))
    assert graph.nodes["sky"]["documents"] == sum(row["kind"] == "document" for row in ours) == 3


@pytest.mark.parametrize(
    ("write", "read"), [(write_graphml, nx.read_graphml), (write_gexf, nx.read_gexf)]
)
def test_names_that_xml_cannot_hold_stay_distinct(write, read):
    async def parts(*rows):
        yield zip(*rows, strict=True)

    names, file = ["a\x01", "a\x02", '<"&\t>'], io.BytesIO()
    nodes = Table({"url": str}, parts(*zip(names, strict=True)))
    asyncio.run(write(file, nodes, Table({"source": str, "target": str}, parts(names[1:]))))
    graph = read(io.BytesIO(file.getvalue()))
    assert list(graph) == ["a\\x01", "a\\x02", names[2]]
    assert list(graph.edges) == [("a\\x02", names[2])]
