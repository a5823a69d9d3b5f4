"""One server's life: before any ranking, under overload, without its worker, and at its end."""

import json
import signal
import socket
from contextlib import ExitStack
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from searchapi.web.limiter import MAX_IN_FLIGHT
from tests.support.cli import Quadrank, eventually
from tests.support.webserver import Site
from tests.support.workers import running_workers
from webcore.files import allow_many_open_files


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """`unranked` holds what the server answered before the first ranking."""
    quadrank = Quadrank(tmp_path_factory.mktemp("operation"))
    with Site({"/": "<p>Campus"}) as site, running_workers(quadrank, 1) as workers:
        quadrank.configure(workers.config([site.url()], rest="[search]\ndeadline = 60"))
        with quadrank.serving("-c", "quadrank.toml") as server:
            paths = ("/search?q=campus", "/suggest?q=c", "/top", "/stats", "/readyz")
            paths += ("/", "/ranking", "/healthz", "/metrics", "/docs")
            unranked = {path: server.get(path) for path in paths}
            quadrank("run", "-c", "quadrank.toml")
            eventually(lambda: server.get("/readyz").status == 200)
            yield SimpleNamespace(
                quadrank=quadrank, server=server, workers=workers, unranked=unranked
            )


def hold_searches(stack, server, worker, count):
    """Connections whose searches wait for a frozen worker."""
    allow_many_open_files()
    worker.send_signal(signal.SIGSTOP)
    stack.callback(worker.send_signal, signal.SIGCONT)
    waiting = [HTTPConnection(urlsplit(server.url).netloc, timeout=60) for _ in range(count)]
    for each in waiting:
        stack.callback(each.close)
        each.request("GET", "/search?q=campus")
    eventually(lambda: f'in_flight{{work="search"}} {count}.0' in server.get("/metrics").text)
    return waiting


def test_before_any_ranking_the_server_says_what_to_do(cluster):
    for path, response in cluster.unranked.items():
        if path in ("/healthz", "/metrics", "/docs"):
            assert response.status == 200
        else:
            assert (response.status, response.headers["Retry-After"]) == (503, "1")
            assert "quadrank run" in response.text
    assert json.loads(cluster.unranked["/readyz"].text)["error"] == "not_ready"
    assert cluster.server.json("/search", q="campus")["total"] == 1


def test_a_port_in_use_is_one_line(cluster):
    port = urlsplit(cluster.server.url).port
    (line,) = cluster.quadrank("serve", "--port", port, status=1).stderr.splitlines()
    assert f"port {port}" in line and "--port" in line


def test_overload_is_refused_while_those_admitted_are_answered(cluster):
    server, worker = cluster.server, cluster.workers.processes[0]
    with ExitStack() as stack:
        waiting = hold_searches(stack, server, worker, MAX_IN_FLIGHT["search"])
        refusal = server.get("/search?q=campus")
        assert (refusal.status, refusal.headers["Retry-After"]) == (503, "1")
        assert json.loads(refusal.text)["error"] == "overloaded"
        assert "very busy" in server.get("/?q=campus").text
        assert server.get("/healthz").status == server.get("/readyz").status == 200
        worker.send_signal(signal.SIGCONT)
        assert {json.load(each.getresponse())["total"] for each in waiting} == {1}
    assert server.json("/search", q="campus")["total"] == 1
    assert 'overload_refusals_total{work="search"} 2.0' in server.get("/metrics").text


def test_without_its_worker_the_page_says_what_is_missing(cluster):
    server = cluster.server
    cluster.workers.kill(0)
    try:
        eventually(lambda: server.get("/readyz").status == 503)
        assert server.get("/healthz").status == 200
        for path in ("/?q=campus", "/ranking"):
            assert "Some results may be missing" in server.get(path).text
        assert "Try fewer words" not in server.get("/?q=campus").text
        assert "quadrank_workers_up 0.0" in server.get("/metrics").text
    finally:
        cluster.workers.start(0)
    eventually(lambda: not server.json("/search", q="campus")["partial"])


def test_sigterm_closes_the_port_and_finishes_the_requests_in_hand(cluster):
    worker = cluster.workers.processes[0]
    with cluster.quadrank.serving() as server, ExitStack() as stack:
        (waiting,) = hold_searches(stack, server, worker, 1)
        address = urlsplit(server.url)
        server.process.terminate()

        def port_is_closed():
            with socket.socket() as probe:
                return probe.connect_ex((address.hostname, address.port))

        eventually(port_is_closed)
        worker.send_signal(signal.SIGCONT)
        assert json.load(waiting.getresponse())["total"] == 1
        assert server.process.wait(60) == 0
        assert "Traceback" not in server.process.output
