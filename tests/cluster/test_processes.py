"""Processes that freeze, die, restart or misbehave while others depend on them."""

import json
import signal
import threading
from contextlib import suppress

import psutil
import pytest

import quadrank as api
from tests.support.cli import eventually
from tests.support.random_web import random_web
from tests.support.webserver import Site
from tests.support.workers import running_workers


def supervisor_of(process):
    (supervisor,) = psutil.Process(process.pid).children()
    return supervisor


def workers_of(supervisor):
    """Its other child is the fork server, which has no TCP socket."""
    found = []
    for child in supervisor.children():
        with suppress(psutil.NoSuchProcess):
            found += [child] if child.net_connections("tcp") else []
    return found


def held_page(reached, released):
    return lambda request: reached.set() or (released.wait(120) and "amber")


def is_whole(server):
    answer = json.loads(server.get("/search", q="amber").text)
    return answer.get("total") and not answer["partial"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_run_ends_though_a_worker_was_killed_while_it_was_frozen(quadrank, seed):
    with random_web(seed, size=400, pause=0.05) as web, running_workers(quadrank) as workers:
        quadrank.configure(workers.config(web.roots))
        with quadrank.start("run") as run:
            eventually(lambda: len(web.requests()) > 10)
            run.send_signal(signal.SIGSTOP)
            workers.kill(seed % 2)
            workers.start(seed % 2)
            run.send_signal(signal.SIGCONT)
            assert run.wait(120) == 0 and "waiting up to" in run.output
        web.expected().check(quadrank)


def test_a_search_stream_that_fails_unexpectedly_is_opened_again(quadrank):
    with (
        quadrank.with_fault("garbled_replies") as garbling,
        running_workers(quadrank, 1) as workers,
        Site({"/": "amber"}) as site,
    ):
        quadrank.configure(workers.config([site.url()]))
        quadrank("run")
        with quadrank.serving() as server:
            assert is_whole(server)
            garbling.touch()
            assert not is_whole(server)
            assert "a worker is lost" in server.process.output
            garbling.unlink()
            eventually(lambda: is_whole(server), 30)


@pytest.mark.slow
def test_a_dead_supervisor_is_replaced_and_a_frozen_one_holds_up_no_exit(quadrank):
    with Site({"/": "amber"}) as site:
        quadrank("run", site.url())
    with quadrank.serving() as server:
        old = supervisor_of(server.process)
        (orphan,) = workers_of(old)
        old.kill()
        server.process.wait_for("is replaced")
        eventually(lambda: is_whole(server))
        assert not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE
        new = supervisor_of(server.process)
        (worker,) = workers_of(new)
        worker.kill()
        eventually(lambda: workers_of(new) not in ([], [worker]) and is_whole(server))
        assert quadrank.json("search", "amber")["total"] == 1  # on the server's workers
        new.suspend()
    assert server.process.returncode == 0 and not new.is_running()


@pytest.mark.slow
def test_a_run_and_an_open_index_outlive_a_restart_of_the_server(quadrank):
    reached, released = threading.Event(), threading.Event()
    with Site({"/": "amber <a href=/a>a</a>", "/a": "basalt"}) as site:
        quadrank("run", site.url())
        site.pages["/a"] = held_page(reached, released)
        with quadrank.serving():
            index, run = api.open(quadrank.data), quadrank.start("run")
            assert reached.wait(120)
        with index, run, quadrank.serving() as server:
            released.set()
            assert run.wait() == 0 and "waiting up to" not in run.output
            assert server.json("/search", q="amber")["total"] == 2
            assert index.search("basalt").total == 1


@pytest.mark.slow
def test_an_abandoned_build_stops_before_its_retry_begins(quadrank):
    pages = {"/": "".join(f"<a href=/{n}>a</a>" for n in range(25)), "*": lambda r: r.path}
    with quadrank.with_fault("slow_indexing") as notes, running_workers(quadrank, 1) as workers:
        with Site(pages) as site:
            quadrank.configure(workers.config([site.url()]))
            notes.touch()
            with quadrank.start("run") as run:
                eventually(lambda: "begin" in notes.read_text())
                run.kill()
        eventually(lambda: not quadrank.json("status")["holder"])
        quadrank("rank")
        assert notes.read_text().split() == ["begin", "end", "begin", "written", "end"]
        assert [path.name for path in workers.folders[0].glob("shards/*/snapshots/*")] == ["2"]


def test_workers_with_folders_of_their_own_share_their_machines_cores(quadrank):
    with quadrank.with_fault("slow_indexing") as notes, running_workers(quadrank) as workers:
        with Site({"/": "a <a href=/a>a</a>", "/a": "b"}) as a, Site({"/": "c"}) as b:
            quadrank.configure(workers.config([a.url(), b.url()]))
            notes.touch()
            quadrank("run")
        assert notes.read_text().split() == ["begin", "written", "end"] * 2
