import asyncio
import csv
import random
from collections import Counter
from types import SimpleNamespace

import pytest

from coordinator.importing import Import
from coordinator.session import Coordinator
from importers.archives.reading import FileRange, records_of
from importers.inputs import find_inputs
from quadrank.cli.progress import PlainLines
from tests.support.archives import answer, gzipped, moved, page, warc
from tests.support.pagerank import scores_by_name
from tests.support.random_web import random_web
from tests.support.reference_data import reference_data
from tests.support.webserver import Response, Site, head
from tests.support.workers import running_workers
from webcore.batches import link_batches
from webcore.messages.importing import LinkBatch
from webcore.settings import Settings
from webcore.wire.cluster import Endpoints


def snapshot_of(quadrank, *options):
    nodes = {node["url"]: node for node in quadrank.table("nodes", *options)}
    return nodes, {(link["source"], link["target"]) for link in quadrank.table("links", *options)}


def distance(nodes, scores):
    assert nodes.keys() == scores.keys()
    return sum(abs(float(nodes[url]["score"]) - score) for url, score in scores.items())


def edge_list(quadrank, links):
    with (quadrank.folder / "links.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("source", "target"), *links])
    return "links.csv"


@pytest.mark.parametrize("shards", [1, 4])
def test_an_edge_list_is_ranked_with_its_names_as_they_are(quadrank, shards):
    rng = random.Random(shards)
    starts = [f"{s}h{n}.example/" for n in range(9) for s in ("http://", "HTTPS://www.", "")]
    hosts = [[f"{start}{end}" for end in ("", "index.html", "a.pdf", "é#x")] for start in starts]
    hosts.append(["ann", "bob", "007", "a, b"])
    links = [(rng.choice(host), rng.choice(host)) for host in hosts for _ in range(9)]
    links += [(rng.choice(rng.choice(hosts)), rng.choice(rng.choice(hosts))) for _ in range(30)]
    links.append(("alone", "alone"))
    names = {name for link in links for name in link}

    options = ("--shards", shards, "--workers", 2, "--damping", 0.8, "--label", "2004")
    report = quadrank.json("import", edge_list(quadrank, links), *options)

    nodes, found = snapshot_of(quadrank, "--snapshot", "2004")
    assert found == {(a, b) for a, b in links if a != b}
    assert distance(nodes, scores_by_name(names, links, 0.8)) < 1e-9
    pages = {domain["name"]: domain["pages"] for domain in report["domains"]}
    assert pages == Counter(node["domain"] for node in nodes.values())
    assert pages.keys() == {"(no host)", *(f"h{n}.example" for n in range(9))}
    assert (report["published"], report["skipped"]) == (True, 0)
    assert not quadrank.json("why", "ann")["indexed"]


@pytest.mark.slow
def test_hosts_past_the_limit_are_pooled_but_stay_sites(quadrank):
    links = [(f"http://h{n}.example/", f"http://h{n + 1}.example/") for n in range(10_049)]
    report = quadrank.json("import", edge_list(quadrank, links), "--shards", 2, "--workers", 1)
    *named, pooled = report["domains"]
    assert (len(named), pooled["name"], pooled["pages"]) == (9_999, "(other hosts)", 51)
    [level] = quadrank.json("analyze", "levels")["levels"]
    assert level["without_navigation"]["mean_in_degree"] == 10_049 / 10_050


def test_an_archive_of_a_web_gives_what_crawling_it_must(quadrank):
    with random_web(seed=5) as web:
        expected, records = web.expected(), []
        for url in sorted(expected.fetched):
            site = next(site for site in web.sites if url.startswith(site.url()))
            serve = site.pages.get(url.removeprefix(site.url("")))
            reply = serve(None) if serve else Response(status=404)
            reply = reply if isinstance(reply, Response) else Response(reply)
            headers, body = reply.parts()
            records.append(warc(url, head(reply.status, headers) + body))
    (quadrank.folder / "1.warc.gz").write_bytes(gzipped(records[::2]))
    (quadrank.folder / "2.warc").write_bytes(b"".join(records[1::2]))

    with running_workers(quadrank) as workers:
        quadrank.configure(f"[cluster]\nworkers = {workers.addresses}")
        quadrank("import", "*.warc*", "--shards", 3)
        nodes, links = snapshot_of(quadrank)
        results = quadrank.json("search", "amber", "--limit", 100)["results"]
    assert links == expected.links
    assert distance(nodes, expected.scores) < 1e-9
    assert {result["url"] for result in results} == expected.matches("amber")


def test_only_linked_documents_are_nodes_and_damage_is_reported(quadrank):
    image = answer("GIF89a", headers={"Content-Type": "image/gif"})
    records = [
        warc("http://a.example/", page("http://old.example/", "/new", "http://far.example/x.pdf")),
        warc("http://old.example/", moved("http://b.example/paper")),
        warc("http://b.example/", page()),
        warc("http://b.example/paper", answer("%PDF-1.4")),
        warc("http://a.example/thumbnail", moved("http://b.example/logo")),
        warc("http://b.example/logo", image),
    ]
    cut = gzipped([*records, warc("http://a.example/new", page())])[:-20]
    (quadrank.folder / "cut.warc.gz").write_bytes(cut)

    done = quadrank("import", "cut.warc.gz", "--shards", 5, "--workers", 1, status=3)

    assert f"cut.warc.gz, byte {len(gzipped(records))}: the file is cut short" in done.stderr
    assert {row["url"]: row["outcome"] for row in quadrank.table("urls")} == {
        "http://a.example/": "page",
        "http://a.example/new": "unvisited",
        "http://a.example/thumbnail": "redirect",
        "http://b.example/": "page",
        "http://b.example/logo": "excluded",
        "http://b.example/paper": "document",
        "http://far.example/x.pdf": "out-of-scope",
        "http://old.example/": "redirect",
    }


def test_an_import_starts_over_when_a_worker_dies(quadrank):
    links = [(str(n), str(n * n % 23)) for n in range(23)]
    readings = []

    def batches(shards):
        readings.append(shards)
        yield from link_batches([LinkBatch.of(*zip(*links[:9], strict=True))], shards)
        if len(readings) == 1:
            workers.kill(1)
            workers.start(1)
        yield from link_batches([LinkBatch.of(*zip(*links[9:], strict=True))], shards)

    with running_workers(quadrank) as workers:
        job = Import(SimpleNamespace(archives=False, batches=batches), 2, Settings(), PlainLines())
        coordinator = Coordinator(Endpoints(tuple(workers.addresses)), "test", 120, job.emit)
        manifest = asyncio.run(coordinator.run(job))
    assert len(readings) > 1
    assert (manifest.pages, manifest.links) == (23, sum(a != b for a, b in links))


def test_only_publish_replaces_a_crawl(quadrank):
    file = edge_list(quadrank, [("a", "b")])
    with Site({"/": "<title>Home</title>crawled"}) as site:
        quadrank("run", site.url())
    assert not quadrank.json("import", file)["published"]
    assert quadrank.json("search", "crawled")["total"] == 1
    assert quadrank.json("import", file, "--publish")["published"]
    assert quadrank.json("import", file)["published"]
    assert quadrank.json("rank")["pages"] == 1


def test_what_cannot_be_imported_gets_one_line_and_changes_nothing(quadrank):
    (quadrank.folder / "a.warc").write_bytes(warc("http://a.example/", answer("", 404)))
    (quadrank.folder / "b.txt").write_text("only\nnames\n")
    for files, status, cause in [
        (["missing*.warc"], 2, "there is no file missing*.warc"),
        (["a.warc", "b.txt"], 2, "either archives or graph files"),
        (["a.warc"], 1, "not one HTML page"),
        (["b.txt"], 1, "b.txt: its lines are not pairs of names"),
    ]:
        assert cause in quadrank("import", *files, status=status).stderr.splitlines()[-1]
    assert not list(quadrank.data.glob("shards/*"))


@pytest.mark.parametrize(
    ("name", "nodes", "links"),
    [
        ("hollins.tsv", 6012, 23875),
        ("polblogs.tsv", 1224, 19022),
        ("celegansneural.gml", 297, 2345),
    ],
)
def test_known_graphs(quadrank, name, nodes, links):
    report = quadrank.json("import", reference_data(f"graphs/{name}"), "--top", 3)
    assert (report["pages"], report["links"], report["ranking"]["converged"]) == (
        nodes,
        links,
        True,
    )
    if name == "hollins.tsv":
        best = [round(node["score"], 9) for node in report["top"]]
        assert best == [0.019879409, 0.009287928, 0.008610678]


@pytest.mark.parametrize("name", ["example.warc.gz", "example.arc.gz"])
@pytest.mark.slow
def test_known_archives(quadrank, name):
    path = reference_data(f"archives/{name}")
    records = records_of(FileRange(0, *find_inputs([str(path)])), lambda *damage: pytest.fail())
    assert sum(record.field("type") == "response" for record in records) == 299
    assert quadrank.json("import", path)["pages"] == 92
    # Two of the toolkit's pages send the browser on at once, which makes them redirects.
    urls = quadrank.table("urls")
    html = [u["url"] for u in urls if u["status"] == "200" and u["outcome"] in ("page", "redirect")]
    hosts = Counter(url.split("/")[2].removeprefix("www.") for url in html)
    assert hosts == {"archive.org": 91, "deadlists.com": 2, "hideout.com.br": 1}
