import gzip
import io

import networkx as nx
import pyarrow as pa
import pytest
from pyarrow import parquet

WRITERS = [nx.write_gml, nx.write_graphml]


def written(graph, write):
    write(graph, out := io.BytesIO())
    return out.getvalue()


def named_graph(directed):
    graph = nx.gnm_random_graph(30, 35, seed=1, directed=directed)
    graph.add_node(30)
    return nx.relabel_nodes(graph, lambda n: f'http://a.example/{n}?é=[1]&copy="2" #x')


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("write", WRITERS)
def test_what_networkx_writes(read, write, directed):
    graph = named_graph(directed)
    expected = set(graph), set(graph.to_directed().edges), []
    assert read(written(graph, write)) == expected
    assert read(gzip.compress(written(graph, write))) == expected


@pytest.mark.parametrize("write", WRITERS)
def test_a_cut_never_passes(read, write):
    graph = named_graph(True)
    data = written(graph, write)
    for size in range(400, len(data) - 2, 97):
        _, links, damage = read(data[:size])
        assert damage, size
        assert links <= set(graph.edges)


def test_labels_name_nodes_only_if_they_tell_them_apart(read):
    gml = 'graph [ directed 1 node [ id 1 label "a" graphics [ id 9 ] ] node [ id 2 label "%s" ]\n'
    gml += "edge [ source 1 target 2 ] ]"
    assert read(gml % "b")[1] == {("a", "b")}
    assert read(gml % "a")[1] == {("1", "2")}


def test_graphml_with_serial_ids_and_a_broken_edge(read):
    text = """<graphml><key id="k" for="node" attr.name="name"/><graph edgedefault="undirected">
    <node id="n0"><data key="k">ann</data></node><node id="n1"><data key="k">bob</data></node>
    <edge source="n0" target="n1" directed="true"/>
    <edge source="n0"/></graph></graphml>"""
    assert read(text)[1:] == ({("ann", "bob")}, [(4, "an edge lacks an end")])


def test_parquet(read):
    table = pa.table({"anchor": ["x", "y", "z"], "target": [2, None, 3], "source": [1, 2, 2]})
    data = written(table, parquet.write_table)
    assert read(data)[1:] == ({("1", "2"), ("2", "3")}, [(2, "the row lacks a name")])
    assert "cut short" in read(data[:-20])[2][0][1]


@pytest.mark.parametrize("delimiter", [";", ","])
def test_gephis_matrix(read, delimiter):
    content = ";A;B b;C;D\nA;0;1.0;2;0\nB b;0;0;0;0\nC;0.5;0.0;0;0\nD;0;0;0;0\n"
    links = {("A", "B b"), ("A", "C"), ("C", "A")}
    assert read(content.replace(";", delimiter)) == ({"A", "B b", "C", "D"}, links, [])


def test_gephis_gml_with_unquoted_ids_and_edges_of_both_kinds(read):
    names = ["Jean Valjean", "http://a.example/?x[]=1#top", "3 Musketeers"]
    nodes = "".join(f'  node\n  [\n    id {name}\n    label "{name}"\n  ]\n' for name in names)
    edges = "".join(
        f"  edge\n  [\n    id {n}\n    source {names[n]}\n    target {names[2]}\n"
        f"    directed {n}\n  ]\n"
        for n in range(2)
    )
    links = {(names[0], names[2]), (names[2], names[0]), (names[1], names[2])}
    for directed in (0, 1):
        content = f"graph\n[\n  Creator Gephi\n  directed {directed}\n{nodes}{edges}]\n"
        assert read(content) == (set(names), links, [])


@pytest.mark.parametrize("content", ["a,b,see the graph [PDF]\n", "a,b,graph [ 1 ]\n"])
def test_a_table_that_mentions_a_graph_is_no_gml(read, content):
    assert read(f"source,target,text\n{content}") == ({"a", "b"}, {("a", "b")}, [])
