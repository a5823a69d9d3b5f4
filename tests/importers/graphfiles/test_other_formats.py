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
