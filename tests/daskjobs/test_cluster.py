"""A real Dask cluster against one machine. Splits are tiny, so that everything crosses them."""

import gzip
import os
import random
import signal
import socket

import pyarrow
import pytest
from distributed import WorkerPlugin
from pyarrow import parquet

from daskjobs.archives import capture_splits, link_splits
from daskjobs.graph_splits import graph_splits
from daskjobs.reductions import degree_census, filtered_splits, graph_of_sites, level_census
from daskjobs.session import connected
from importers.graphfiles.reading import read_graph
from importers.inputs import find_inputs
from linkanalysis.degrees import DegreeCensus, analyze_degrees
from linkanalysis.levels import LevelCensus, analyze_levels
from linkanalysis.sites import Clustering, site_graph, sites_of
from linkanalysis.templates import filter_links
from tests.support.archives import gzipped, random_archive
from tests.support.cli import Quadrank
from tests.support.graphs import graph_of
from tests.support.reference_data import reference_data
from webcore.errors import QuadrankError
from webcore.messages.importing import Losses

pytestmark = pytest.mark.slow

SPLIT_BYTES = 30_000


@pytest.fixture(scope="module")
def session(cluster):
    with connected(cluster.scheduler_address, lambda line: None) as connection:
        yield connection


def pairs_of(graph):
    return {
        (graph.names[a], graph.names[b]) for a, b in zip(graph.sources, graph.targets, strict=True)
    }


@pytest.fixture(scope="module")
def edge_lists(tmp_path_factory):
    """Overlapping files, one cut short, with what one machine reads of them."""
    rng, folder = random.Random(1), tmp_path_factory.mktemp("lists")
    sites = [[f"http://s{s}.example/{'d/' * (n % 4)}{n}" for n in range(40)] for s in range(12)]
    links = [(page, site[n]) for site in sites for page in site for n in range(2)]
    links += [(page, menu) for site in sites for page in site[20:32] for menu in site[20:27]]
    links += [(page, sites[0][25 + n]) for page in sites[1][:12] for n in range(8)]
    links += [(rng.choice(rng.choice(sites)), rng.choice(rng.choice(sites))) for _ in range(1500)]
    rng.shuffle(links)
    lines = [f"{source}\t{target}\n" for source, target in links]
    (folder / "a.tsv").write_text("".join(["from\tto\n", *lines[:1000], "bad\n", "alone\talone\n"]))
    (folder / "b.tsv.gz").write_bytes(gzip.compress("".join(lines[900:]).encode()))
    (folder / "c.tsv.gz").write_bytes(gzip.compress("".join(lines[:900]).encode())[:-500])
    files, losses = find_inputs([str(folder)]), Losses()
    for file in files:
        list(read_graph(file, None, losses))
    assert losses.count == 2
    return files, graph_of(links, nodes=["alone"]), losses.listed()


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    """Damaged archives, and the command line that has imported them on one machine."""
    quadrank, records = Quadrank(tmp_path_factory.mktemp("archives")), random_archive(seed=2)
    first = bytearray(gzipped(records[::2]))
    first[len(first) // 2] ^= 0xFF
    (quadrank.folder / "1.warc.gz").write_bytes(first)
    (quadrank.folder / "2.warc.gz").write_bytes(gzipped(records[1::2])[:-30])
    return quadrank, quadrank.json("import", "*.gz", "--shards", 3, "--workers", 1, status=3)


def degrees_of(graph):
    return analyze_degrees(DegreeCensus.of(graph.names, graph.in_degrees, graph.out_degrees, 9))


def test_edge_lists(session, edge_lists):
    files, graph, damage = edge_lists
    links = graph_splits(session, files, None, SPLIT_BYTES)
    assert len(links.splits) > len(files)
    assert analyze_degrees(degree_census(links, 9, (), ())) == degrees_of(graph)
    assert links.losses.listed() == damage
    assert analyze_levels(level_census(links)) == analyze_levels(LevelCensus.of_graph(graph))
    hosts = site_graph(graph, sites_of(graph, Clustering.HOST))[0]
    assert pairs_of(graph_of_sites(links, Clustering.HOST)) == pairs_of(hosts)


@pytest.mark.parametrize(("templates", "navigation"), [(False, True), (True, False)])
def test_leaving_links_out(session, edge_lists, templates, navigation):
    files, graph, damage = edge_lists
    links = filtered_splits(graph_splits(session, files, None, SPLIT_BYTES), templates, navigation)
    found, expected = (
        graph_of_sites(links, Clustering.NONE),
        filter_links(graph, templates, navigation),
    )
    assert pairs_of(found) == pairs_of(expected) < pairs_of(graph)
    assert (set(found.names), links.losses.listed()) == (set(graph.names), damage)


class Killer(WorkerPlugin):
    """Once, kills the worker that has just finished its second task with this name."""

    def __init__(self, prefix, mark):
        self.prefix, self.mark, self.seen = prefix, mark, 0

    def transition(self, key, start, finish, **details):
        self.seen += finish == "memory" and start == "executing" and self.prefix in str(key)
        if self.seen == 2 and not self.mark.exists():
            self.mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("during", ["shuffle-transfer", "degrees"])
def test_a_killed_worker_changes_nothing(cluster, session, edge_lists, tmp_path, during):
    files, graph, damage = edge_lists
    links = graph_splits(session, files, None, SPLIT_BYTES)
    with cluster.get_client() as client:
        client.wait_for_workers(2)
        client.register_plugin(Killer(during, tmp_path / "killed"), name="killer")
    assert analyze_degrees(degree_census(links, 9, (), ())) == degrees_of(graph)
    assert (tmp_path / "killed").exists()
    assert (links.losses.count, links.losses.listed()) == (2, damage)


def test_archives_give_the_graph_of_an_import_though_a_worker_is_killed(cluster, session, archives):
    quadrank, report = archives
    with cluster.get_client() as client:
        client.register_plugin(Killer("resolve_hop", quadrank.folder / "killed"), name="killer")
    captures = capture_splits(session, find_inputs([str(quadrank.folder)]), 3 * SPLIT_BYTES)
    assert len(captures.splits) > 4
    graph = graph_of_sites(links := link_splits(captures), Clustering.NONE)
    assert (quadrank.folder / "killed").exists()
    assert sorted(graph.names) == sorted(node["url"] for node in quadrank.table("nodes"))
    assert pairs_of(graph) == {(link["source"], link["target"]) for link in quadrank.table("links")}
    assert report["documents"] > 10
    places = [(damage["byte"], damage["reason"]) for damage in report["damage"]]
    assert [(damage.byte, damage.reason) for damage in links.losses.listed()] == places


def test_an_import_through_dask(cluster, archives):
    quadrank, alone = archives
    options = ("--scheduler", cluster.scheduler_address, "--shards", 3, "--workers", 1)
    report = quadrank.json("import", "*.gz", *options, "--data", "other", status=3)
    for key in ("pages", "documents", "links", "top", "damage"):
        assert report[key] == alone[key]
    assert quadrank.json("search", "ann", "--data", "other") == quadrank.json("search", "ann")


def comparable(found):
    """Files have neither scores nor an index."""
    for level in found.get("levels", ()):
        del level["mean_score"]
    for group in found.get("groups", ()):
        del group["terms"]
    return {key: found[key] for key in found.keys() - {"snapshot", "skipped", "damage"}}


def test_the_command_clusters_and_anchors_as_on_one_machine(cluster, archives):
    quadrank, alone = archives
    command = ("analyze", "curvature", "--anchor", "http://host1.example/~ann/page")
    found = quadrank.json(*command, "*.gz", "--scheduler", cluster.scheduler_address, status=3)
    assert found["damage"] == alone["damage"]
    assert comparable(found) == comparable(quadrank.json(*command))


@pytest.mark.parametrize(
    "name",
    [
        "graphs/hollins.tsv",
        "graphs/polblogs.tsv",
        "archives/example.warc.gz",
        "archives/example.arc.gz",
    ],
)
def test_known_data(cluster, quadrank, name):
    path = reference_data(name)
    quadrank("import", path)
    on_dask = ("--scheduler", cluster.scheduler_address)
    expected = {}
    for analysis in ("degrees", "levels", "curvature"):
        expected[analysis] = comparable(quadrank.json("analyze", analysis))
        assert comparable(quadrank.json("analyze", analysis, path, *on_dask)) == expected[analysis]
    if name.endswith(".warc.gz"):
        for table in ("nodes", "links"):
            quadrank("export", table, "--format", "parquet", "-o", f"{table}.parquet")
        found = quadrank.json("analyze", "degrees", "*.parquet", *on_dask)
        assert comparable(found) == expected["degrees"]


def test_parquet_is_divided_between_row_groups(session, edge_lists, tmp_path):
    graph = edge_lists[1]
    sources, targets = zip(*sorted(pairs_of(graph)), ("alone", "alone"), ("", "x"), strict=True)
    table = pyarrow.table({"source": sources, "target": targets})
    parquet.write_table(table, tmp_path / "links.parquet", row_group_size=1000)
    links = graph_splits(session, find_inputs([str(tmp_path)]), None, SPLIT_BYTES)
    assert len(links.splits) > 2
    assert analyze_degrees(degree_census(links, 9, (), ())) == degrees_of(graph)
    assert [damage.line for damage in links.losses.listed()] == [len(sources)]


def test_a_file_that_the_workers_do_not_see(session, tmp_path):
    (tmp_path / "a.tsv").write_text("a\tb\n")
    files = find_inputs([str(tmp_path)])
    (tmp_path / "a.tsv").unlink()
    with pytest.raises(QuadrankError, match="same path everywhere"):
        graph_splits(session, files, None)


def test_wrong_calls_and_a_scheduler_that_is_not_there(quadrank):
    (quadrank.folder / "a.tsv").write_text("a\tb\n")
    command = ("analyze", "degrees", "a.tsv")
    assert "--scheduler local" in quadrank(*command, status=2).stderr
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        done = quadrank(*command, "--scheduler", address, status=1)
    assert f"no Dask scheduler answers at {address}" in done.stderr

    (quadrank.folder / "sitecustomize.py").write_text("import sys; sys.modules['dask'] = None")
    quadrank.environment["PYTHONPATH"] = str(quadrank.folder)
    assert 'pip install ".[dask]"' in quadrank(*command, "--scheduler", "local", status=2).stderr
