"""Search by meaning through the real commands and workers."""

import asyncio
import subprocess
import sys

import pytest

from coordinator.embedding import Embedding
from coordinator.events import EmbeddingFinished, WorkerLost
from tests.support.cli import eventually
from tests.support.embedding import write_model
from tests.support.webserver import Site
from tests.support.workers import running_workers
from webcore.config import load_config
from webcore.errors import WorkerLostError
from webcore.wire.cluster import Endpoints
from webcore.wire.protocol import read_secret

SEMANTIC = '[search]\nmatch = "forgiving"\nsemantic = "./model"\n'


@pytest.fixture
def site():
    pages = {
        "/": "<title>Welcome</title><a href=/a>one</a> <a href=/b>two</a>",
        "/a": "<title>Residence halls</title>Shared rooms.",
        "/b": "<title>Parking</title>Buy permits.",
    }
    with Site(pages) as site:
        yield site


def titles(answer):
    return [each["title"] for each in answer["results"]]


@pytest.mark.slow
def test_a_missing_model_is_one_line_and_a_recrawl_embeds_what_changed(quadrank, site):
    quadrank.configure(SEMANTIC)
    assert quadrank("run", site.url()).stderr.count("model does not exist") == 1
    found = quadrank("search", "parking", "--order", "relevance")
    assert "1. Parking" in found.stdout and found.stderr.count("by words alone") == 1
    write_model(quadrank.folder / "model")
    assert "newly embedded: 3" in quadrank("rank").stderr
    site.pages["/b"] = "<title>Dining</title>Buy meals."
    assert "newly embedded: 1" in quadrank("run").stderr
    assert titles(quadrank.json("search", "food", "--order", "relevance")) == ["Dining"]


@pytest.mark.slow
def test_refreshed_pages_are_found_by_meaning_after_a_rollback_too(quadrank, site):
    quadrank.configure(SEMANTIC)
    write_model(quadrank.folder / "model")
    quadrank("run", site.url())
    quadrank("rank")
    site.pages["/b"] = "<title>Dining</title>Buy meals."
    with quadrank.serving() as server:
        for command in (("refresh", site.url("/b")), ("rollback",)):
            quadrank(*command)
            assert titles(server.json("/search", q="food", order="relevance")) == ["Dining"]


def test_a_server_takes_up_the_vectors_of_a_cluster_when_they_come(quadrank, site):
    write_model(quadrank.folder / "model")
    with Site({"/": "<title>Annexe</title>Rooms"}) as other, running_workers(quadrank) as workers:
        quadrank.configure(workers.config([site.url(), other.url()], rest=SEMANTIC + "deadline=30"))
        with quadrank.serving("--serve", command="run") as server:
            server.process.wait_for("newly embedded: 4")
            found = eventually(lambda: titles(server.json("/search", q="dorms", order="relevance")))
    assert sorted(found) == ["Annexe", "Residence halls"]


@pytest.mark.slow
def test_a_first_run_serves_while_it_embeds(quadrank, site):
    write_model(quadrank.folder / "model")
    quadrank.configure(SEMANTIC)
    with quadrank.serving("--serve", site.url(), command="run") as server:
        found = eventually(lambda: titles(server.json("/search", q="dorms", order="relevance")))
        assert found == ["Residence halls"]
        assert "Embedding" not in server.process.output.partition("Search is at")[0]


@pytest.mark.slow
def test_a_lost_worker_is_waited_for_and_then_an_error(quadrank, site):
    def embed(patience, on_event):
        asyncio.run(Embedding(1, model, on_event).run(endpoints, patience))

    def restart(event):
        events.append(event)
        if isinstance(event, WorkerLost):
            workers.start(0)

    model, events = write_model(quadrank.folder / "model"), []
    with running_workers(quadrank, 1) as workers:
        quadrank.configure(workers.config([site.url()]))
        quadrank("run")
        cluster = load_config(quadrank.folder / "quadrank.toml").cluster
        endpoints = Endpoints(cluster.workers, read_secret(cluster.credentials.secret_file))
        workers.kill(0)
        with pytest.raises(WorkerLostError, match="by words, not by meaning"):
            embed(0, events.append)
        embed(240, restart)
    assert events[-1] == EmbeddingFinished(3)


@pytest.mark.slow
def test_an_import_with_no_text(quadrank):
    write_model(quadrank.folder / "model")
    quadrank.configure(SEMANTIC)
    (quadrank.folder / "links.csv").write_text("from,to\na,b\nb,c\n")
    assert "Search by meaning is ready" in quadrank("import", "links.csv").stderr
    assert quadrank.json("search", "dorms", "--order", "relevance")["total"] == 0


def test_the_extra_is_imported_only_on_use_and_named_when_missing():
    program = """
import sys, rankworker.server, searchapi.searcher
assert not {"onnxruntime", "tokenizers", "huggingface_hub"} & set(sys.modules)
sys.modules["onnxruntime"] = None
from webcore.embedding import ModelFiles
ModelFiles("org/name")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.rstrip().endswith('pip install ".[semantic]"')
