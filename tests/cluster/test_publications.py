"""Search under steady load, while snapshots are published."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.cli import eventually
from tests.support.webserver import Site
from tests.support.workers import running_workers

pytestmark = pytest.mark.slow

PUBLICATIONS = 10


def test_no_answer_fails_or_mixes_snapshots(quadrank):
    """Edition n of every site has n + 1 pages, each with n as its title."""

    def publish(served):
        for site in sites:
            links = "".join(f" <a href=/{n}>on</a>" for n in range(served))
            site.pages["*"] = lambda request, links=links: (
                f"<title>{served}</title>news {request.path}{links}"
            )
        assert quadrank.json("run")["snapshot"] == served

    def keep_asking(order):
        seen = []
        while not finished.wait(0.02):
            answer = server.json("/search", q="news", limit=100, order=order)
            served = answer["snapshot"]
            assert not answer["partial"] and answer["total"] == 3 * (served + 1)
            assert [each["title"] for each in answer["results"]] == [str(served)] * answer["total"]
            seen.append(served)
        return seen

    finished = threading.Event()
    with ExitStack() as stack:
        sites = [stack.enter_context(Site({"/robots.txt": None})) for _ in range(3)]
        workers = stack.enter_context(running_workers(quadrank, 3))
        roots = [site.url() for site in sites]
        quadrank.configure(workers.config(roots, "keep_snapshots = 1", "[search]\ndeadline = 30"))
        publish(1)
        server = stack.enter_context(quadrank.serving())
        askers = stack.enter_context(ThreadPoolExecutor(4)).map(
            keep_asking, ["pagerank", "relevance"] * 2
        )
        stack.callback(finished.set)
        for served in range(2, PUBLICATIONS + 2):
            publish(served)
        eventually(lambda: server.json("/search", q="news")["snapshot"] == served)
    for seen in askers:
        assert seen == sorted(seen) and len(set(seen)) > PUBLICATIONS // 2
