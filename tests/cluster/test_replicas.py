"""`[cluster] replicas`, with real workers that are killed, frozen and emptied."""

import asyncio
import random
import resource
import shutil
import signal
from contextlib import contextmanager

import pytest
from msgspec import json
from msgspec.structs import replace

from coordinator.session import Coordinator
from tests.support.cli import PATIENCE, Quadrank, eventually
from tests.support.embedding import write_model
from tests.support.live_trial import Trial, seeds
from tests.support.random_web import WORDS, random_web
from tests.support.steady_load import steady_load
from tests.support.webserver import Site
from tests.support.workers import running_workers
from webcore.stubs.custody_pb2 import StoreRequest
from webcore.stubs.custody_pb2_grpc import CustodyStub
from webcore.wire.cluster import Endpoints

slow = pytest.mark.slow


@contextmanager
def cluster(quadrank, count=3, settings="replicas = 2", **web_options):
    with random_web(4, **web_options) as web, running_workers(quadrank, count) as workers:
        quadrank.configure(workers.config(web.roots, settings))
        yield web, workers


def publish_notice(web, text="zebra"):
    """A new page on each site."""
    for site in web.sites:
        site.pages["/notice"] = f"<title>Notice</title><p>{text} amber"
    return [site.url("/notice") for site in web.sites]


def answers(quadrank):
    query = " OR ".join([*WORDS, "zebra"])
    found = quadrank.json("search", query, "--limit", 100, "--order", "relevance")
    return found["snapshot"], found["total"], found["results"]


def empty(workers, n):
    workers.kill(n)
    shutil.rmtree(workers.folders[n])
    workers.start(n)


def files_of(workers, pattern):
    return [path for folder in workers.folders for path in sorted(folder.glob(pattern))]


def test_a_lost_worker_changes_no_answer_and_stops_no_command(quadrank, tmp_path):
    calm = Quadrank(tmp_path / "calm")
    with cluster(quadrank) as (web, workers):
        calm("run", *web.roots)
        quadrank("run")
        status = quadrank.json("status")
        assert [len(set(each)) for each in status["copies"].values()] == [2] * 4
        assert max(len(each["shards"]) for each in status["workers"]) == 3

        workers.kill(0)
        assert answers(quadrank) == answers(calm)
        assert set(quadrank.json("status", status=3)["under_replicated"].values()) == {1}
        urls = publish_notice(web)
        for command in (["refresh", *urls], ["remove", urls[0]], ["run"], ["rollback"]):
            calm(*command)
            quadrank(*command)
            assert answers(quadrank) == answers(calm), command
        status = quadrank.json("status", status=3)
        assert (status["under_replicated"], status["missing"]) == ({}, [])


@slow
def test_no_answer_changes_while_each_worker_in_turn_is_killed_frozen_and_emptied(quadrank):
    with cluster(quadrank) as (web, workers):
        quadrank("run")
        quadrank("refresh", *publish_notice(web))
        web.forget_requests()
        with quadrank.serving() as server, steady_load(server) as load:
            for n in range(3):
                workers.kill(n)
                load.until_under_replicated(True)
                workers.start(n)
                load.until_under_replicated(False)

                workers.processes[n].send_signal(signal.SIGSTOP)
                load.until_under_replicated(True)
                workers.processes[n].send_signal(signal.SIGCONT)
                load.until_under_replicated(False)

                empty(workers, n)
                load.until_under_replicated(True)
                assert quadrank.json("repair")["copied"]
                load.until_under_replicated(False)
        assert not web.requests()


@slow
def test_a_worker_that_returns_has_the_edits_of_one_that_is_lost_by_then(quadrank):
    with cluster(quadrank) as (web, workers):
        quadrank("run")
        for away, then in ((0, 1), (1, 2), (2, 0)):
            workers.kill(away)
            quadrank("refresh", *publish_notice(web, word := f"zebra{away}"))
            workers.kill(then)
            workers.start(away)
            found = quadrank.json("search", word)
            assert (found["total"], found["partial"]) == (3, False)
            workers.start(then)


@slow
def test_an_edit_that_arrives_after_a_later_one_is_applied(quadrank):
    with cluster(quadrank, 2) as (web, workers):
        quadrank("run")
        site = web.sites[1]
        site.pages |= {"/early": "<p>zebra", "/late": "<p>zebra too"}
        shutil.copytree(workers.folders[1], saved := quadrank.folder / "saved")
        quadrank("refresh", site.url("/early"))
        workers.kill(0, 1)
        workers.folders[0].rename(ahead := quadrank.folder / "ahead")
        for folder in workers.folders:  # as if the first edit had reached only one, and failed
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(saved, folder)
        workers.start(0, 1)
        quadrank("refresh", site.url("/late"))
        workers.kill(0)
        workers.folders[0] = ahead
        workers.start(0)
        quadrank("status")
        for n in range(2):
            workers.kill(n)
            assert quadrank.json("search", "zebra")["total"] == 2
            workers.start(n)


@slow
def test_a_run_restores_damaged_copies_and_fetches_nothing_for_them(quadrank):
    patterns = ["crawls/*/journal.*", "crawls/*/urls", "snapshots/*/index", "snapshots/*/updates"]
    with cluster(quadrank) as (web, workers):
        quadrank("run")
        quadrank("refresh", *publish_notice(web))
        before, rng = answers(quadrank), random.Random(0)
        web.forget_requests()
        for pattern in [*patterns, "edits/*-*", "snapshots/*/graph"]:
            path = rng.choice(files_of(workers, f"shards/*/{pattern}"))
            sound = path.read_bytes()
            if path.name == "graph":
                path.unlink()
            else:
                with path.open("r+b") as file:
                    file.seek(20)
                    file.write(b"damage")
            if "snapshots" in pattern:
                status = quadrank.json("status", status=3)
                assert str(path) in status["damaged"][0] and status["missing"] == []
                assert list(status["under_replicated"].values()) == [1]
            assert answers(quadrank) == before
            quadrank("repair")
            assert path.name == "updates" or path.read_bytes() == sound
        assert answers(quadrank) == before and not web.requests()

        empty(workers, 1)
        assert "every page is fetched" not in quadrank("run", "--only", web.roots[1]).stderr
        assert {url.split("/")[2] for url in web.requests()} == {web.roots[1].split("/")[2]}
        assert quadrank.json("status")["under_replicated"] == {}


def first_shard(quadrank, workers):
    shard, copies = next(iter(quadrank.json("status")["copies"].items()))
    return shard, *map(workers.addresses.index, copies)


def cut_in_half(path):
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content[: len(content) // 2])


@slow
def test_a_sound_copy_that_was_away_mends_the_damaged_ones(quadrank):
    with cluster(quadrank) as (_, workers):
        quadrank("run")
        shard, sound, damaged = first_shard(quadrank, workers)
        cut_in_half(next(workers.folders[damaged].glob(f"shards/{shard}/crawls/*/journal.*")))
        status = quadrank.json("status", status=3)
        assert (status["under_replicated"], status["missing"]) == ({shard: 1}, [])
        workers.kill(sound)
        assert "No copy is sound" in quadrank("repair", status=3).stderr
        workers.start(sound)
        assert "Restored from" in quadrank("repair").stderr
        quadrank("rank")


@slow
def test_every_command_turns_from_a_damaged_copy_to_a_sound_one(quadrank):
    with cluster(quadrank) as (web, workers):
        quadrank("run")
        nodes, fetched = quadrank.table("nodes"), web.expected().fetched
        for name in ("urls", "graph", "index"):
            for path in workers.folders[0].glob(f"shards/*/snapshots/1/{name}"):
                cut_in_half(path)
        assert quadrank.table("nodes") == nodes
        assert quadrank.json("why", nodes[0]["url"])["rank"]
        quadrank("refresh", *publish_notice(web))
        assert quadrank.json("search", "zebra")["total"] == 3
        twins = [
            url for url, each in web.resources.items() if each.kind == "twin" and url in fetched
        ]
        report = quadrank.json("remove", *twins)
        assert twins and all(each["pages"] for each in report["urls"])


@slow
@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="it takes Linux's prlimit")
def test_a_worker_that_cannot_write_stops_no_command(quadrank):
    with cluster(quadrank) as (web, workers):
        quadrank("run")
        quadrank("rank")
        resource.prlimit(workers.processes[0].pid, resource.RLIMIT_FSIZE, (0, 0))
        quadrank("refresh", *publish_notice(web))
        assert "File too large; going on" in quadrank("rollback").stderr
        assert quadrank.json("search", "zebra")["total"] == 3
        assert "File too large; going on" in quadrank("run").stderr
        web.expected().check(quadrank)
        resource.prlimit(workers.processes[1].pid, resource.RLIMIT_FSIZE, (0, 0))
        assert "File too large" in quadrank("rank", status=1).stderr


@slow
def test_a_worker_that_has_missed_a_crawl_is_not_asked_to_refresh(quadrank):
    with cluster(quadrank) as (web, workers):
        quadrank("run", "--preset", "site")
        workers.kill(0)
        quadrank("crawl")
        workers.start(0)
        quadrank("refresh", *publish_notice(web))
        assert quadrank.json("search", "zebra")["total"]


@slow
def test_a_copy_that_a_rollback_restores_is_searched_by_meaning(quadrank):
    write_model(quadrank.folder / "model")
    search = '[search]\nmatch = "forgiving"\nsemantic = "./model"'
    site = Site({"/": "<title>Residence halls</title><p>Rooms and halls for students"})
    with site, running_workers(quadrank, 3) as workers:
        quadrank.configure(workers.config([site.url()], "replicas = 2", search))
        quadrank("run")
        quadrank("rank")
        _, emptied, other = first_shard(quadrank, workers)
        empty(workers, emptied)
        quadrank("rollback")
        workers.kill(other)
        assert quadrank.json("search", "dorms", "--order", "relevance")["total"] == 1


@slow
def test_one_worker_under_two_names_is_refused(quadrank):
    with running_workers(quadrank, 1) as workers:
        workers.addresses.append(workers.addresses[0].replace("127.0.0.1", "localhost"))
        quadrank.configure(workers.config(["http://127.0.0.1:1/"], "replicas = 2"))
        assert "are one worker" in quadrank("run", status=2).stderr


@slow
def test_only_files_that_changed_are_copied(quadrank):
    def distinct(pattern):
        return len({path.stat().st_ino for path in files_of(workers, f"shards/*/{pattern}")})

    with cluster(quadrank) as (_, workers):
        quadrank("run")
        assert quadrank.json("repair")["copied"] == 0
        quadrank("run")
        assert len(files_of(workers, "shards/*/snapshots/*/index")) == 16
        assert distinct("snapshots/*/index") == distinct("crawls/*/journal.1") == 8
        assert not files_of(workers, "shards/*/incoming")


@slow
@pytest.mark.parametrize("moment", ["fetching", "round 1:", "Indexing"])
@pytest.mark.parametrize("is_first", [True, False])
def test_a_run_goes_on_without_a_worker_that_it_loses(quadrank, moment, is_first):
    with cluster(quadrank, size=150, pause=0.03) as (web, workers):
        if not is_first:
            quadrank("run")
            web.forget_requests()
        with quadrank.start("run") as run:
            if moment == "fetching":
                eventually(lambda: len(web.requests()) > 20)
            else:
                run.wait_for(moment)
            workers.kill(0)
            assert run.wait(PATIENCE) == 0, run.output
        web.expected().check(quadrank)
        workers.start(0)
        quadrank("rank")
        assert all(each["shards"] for each in quadrank.json("status")["workers"])
        workers.kill(1)
        web.expected().check(quadrank)


@slow
def test_a_catalog_that_reached_only_a_minority_gives_way(quadrank):
    async def store_on_first_worker(session):
        worker, catalog = session.cluster.workers[0], session.catalog
        ahead = replace(catalog, epoch=catalog.epoch + 50, published=1)
        request = StoreRequest(lease=session.lease, catalog=json.encode(ahead))
        await worker.call(CustodyStub(worker.channel).Store, request)

    with cluster(quadrank) as (_, workers):
        quadrank("run")
        coordinator = Coordinator(Endpoints(tuple(workers.addresses)), "test", 60, print)
        asyncio.run(coordinator.run(store_on_first_worker))
        workers.kill(0)
        assert quadrank.json("rank")["snapshot"] == 2
        workers.start(0)
        assert quadrank.json("status", status=None)["snapshot"] == 2


@slow
def test_nothing_is_published_without_a_majority_or_without_a_copy_of_each_shard(quadrank):
    with cluster(quadrank, 5, "replicas = 2\npatience = 0") as (_, workers):
        quadrank("run")
        copies = next(iter(quadrank.json("status")["copies"].values()))
        holders = [workers.addresses.index(each) for each in copies]
        workers.kill(*holders)
        assert "has a copy of shard" in quadrank("rank", status=1).stderr
        assert quadrank.json("search", "amber", status=None)["partial"]
        empty(workers, min(set(range(5)) - set(holders)))  # it is up, but has no say
        assert "3 of the 5 workers must be up" in quadrank("rank", status=1).stderr


@slow
def test_the_number_of_copies_can_be_changed(quadrank):
    with cluster(quadrank, settings="") as (web, workers):
        quadrank("run")
        assert "no copies to restore" in quadrank("repair", status=2).stderr
        before = answers(quadrank)
        for replicas in (3, 2, 1):
            quadrank.configure(workers.config(web.roots, f"replicas = {replicas}"))
            status = quadrank.json("repair")["status"]
            assert [len(each) for each in status["copies"].values()] == [replicas] * 4
            assert answers(quadrank) == before


@slow
def test_an_import_has_copies_too(quadrank):
    edges = (f"http://a{n % 7}.example/{n}\thttp://a{n % 5}.example/{n // 2}\n" for n in range(60))
    (quadrank.folder / "edges.tsv").write_text("".join(edges))
    with running_workers(quadrank, 3) as workers:
        quadrank.configure(workers.config([], "replicas = 2"))
        quadrank("import", "edges.tsv")
        nodes = quadrank.table("nodes")
        workers.kill(2)
        assert quadrank.table("nodes") == nodes


@pytest.mark.parametrize(
    ("settings", "cause"),
    [("workers = ['127.0.0.1:1']", "has only 1 worker;"), ("", "share one data folder")],
)
def test_more_copies_than_workers_are_refused(quadrank, settings, cause):
    quadrank.configure(f"sites = ['http://127.0.0.1:1/']\n[cluster]\nreplicas = 2\n{settings}")
    assert cause in quadrank("run", status=2).stderr


@slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("seed", seeds("1"))
def test_every_answer_is_that_of_a_plain_scan_while_workers_come_and_go(quadrank, seed):
    with Site() as a, Site() as b, running_workers(quadrank, 3) as workers:
        listed = f"[cluster]\nreplicas = 2\nworkers = {workers.addresses}\n"
        trial, away = Trial(quadrank, [a, b], seed, listed), None
        trial.step_run()
        with quadrank.serving() as trial.server:
            for step in trial.steps(without="step_kill_workers"):
                if away is None:
                    workers.kill(away := trial.rng.randrange(3))
                elif trial.rng.random() < 0.5:
                    if is_emptied := trial.rng.random() < 0.3:
                        shutil.rmtree(workers.folders[away])
                    workers.start(away)
                    if is_emptied or quadrank("status", status=None).returncode:
                        quadrank("repair")
                    eventually(lambda: "workers_up 3.0" in trial.server.get("/metrics").text)
                    away = None
                print(step, away)
                getattr(trial, step)()
                trial.check()
