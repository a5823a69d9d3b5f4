"""Workers in network namespaces of their own, and a cable that is pulled."""

import signal
from contextlib import contextmanager

import pytest

from tests.support.cli import PATIENCE, eventually
from tests.support.namespaces import HOST, namespaces
from tests.support.random_web import random_web
from tests.support.steady_load import steady_load
from tests.support.workers import running_workers

pytestmark = pytest.mark.slow

SLOW_ROUNDS = "[crawl]\nrate = 0\n[rank]\nsweeps = 1000"


@contextmanager
def cluster_in_namespaces(quadrank, count, settings="", rest=SLOW_ROUNDS, **web_options):
    quadrank("secret", "secret")
    with (
        namespaces(count) as spaces,
        random_web(8, address=HOST, **web_options) as web,
        running_workers(
            quadrank,
            options=["--secret-file", "secret"],
            addresses=spaces.addresses,
            prefixes=spaces.prefixes,
        ) as workers,
    ):
        quadrank.configure(workers.config(web.roots, f'secret_file = "secret"\n{settings}', rest))
        yield spaces, web, workers


def test_partitions_in_mid_crawl_and_in_mid_round_heal(quadrank):
    def partition(n, losses):
        spaces.cut(n)
        run.send_signal(signal.SIGCONT)
        eventually(lambda: run.output.count("does not answer") == losses or run.poll() is not None)
        spaces.heal(n)

    with cluster_in_namespaces(quadrank, 2, size=200, pause=0.05) as (spaces, web, _):
        with quadrank.start("run") as run:
            eventually(lambda: len(web.requests()) > 20)
            run.send_signal(signal.SIGSTOP)  # so that the phase cannot end before the cut
            assert "Ranking" not in run.output
            partition(0, losses=1)
            run.wait_for("round 1:")
            run.send_signal(signal.SIGSTOP)
            assert "Indexing" not in run.output
            partition(1, losses=2)
            assert run.wait() == 0, run.output
        assert run.output.count("does not answer") == 2
        web.expected().check(quadrank)


def test_no_answer_changes_while_each_worker_in_turn_is_cut_off(quadrank):
    with cluster_in_namespaces(quadrank, 3, "replicas = 2") as (spaces, _, _):
        quadrank("run")
        with quadrank.serving() as server, steady_load(server) as load:
            for n in range(3):
                spaces.cut(n)
                load.until_under_replicated(True)
                spaces.heal(n)
                load.until_under_replicated(False)


def test_only_the_side_with_the_majority_publishes(quadrank):
    def beside_first_worker(*arguments):
        return quadrank.start(*arguments, prefix=spaces.prefixes[0])

    def labels():
        return [each["label"] for each in quadrank.json("snapshots")["snapshots"]]

    settings = "replicas = 2\npatience = 5\nkeep_snapshots = 9"
    with cluster_in_namespaces(quadrank, 3, settings, size=200) as (spaces, web, workers):
        quadrank("run", "--label", "calm")
        with beside_first_worker("rank", "--label", "minority") as minority:
            minority.wait_for("round 1:")
            minority.send_signal(signal.SIGSTOP)
            assert "Indexing" not in minority.output
            spaces.cut(0)
            minority.send_signal(signal.SIGCONT)
            eventually(lambda: quadrank("rank", "--label", "majority", status=None).returncode == 0)
            assert minority.wait(PATIENCE) == 1 and "2 of the 3 workers" in minority.output
        for command, status in (
            (["rollback", "calm"], 1),
            (["refresh", web.roots[0]], 3),
            (["remove", web.roots[1]], 1),
        ):
            with beside_first_worker(*command) as attempt:
                assert attempt.wait(PATIENCE) == status, attempt.output
                assert "of the" in attempt.output

        spaces.heal(0)
        assert labels() == ["calm", "majority"]
        assert quadrank.json("why", web.roots[1])["removed"]  # a removal holds wherever it is
        published = quadrank.json("repair")["status"]["snapshot"]
        for n in range(3):  # each has the catalog itself
            quadrank.configure(workers.config(web.roots, 'secret_file = "secret"', using=[n]))
            assert quadrank.json("status", status=None)["snapshot"] == published
            assert labels() == ["calm", "majority"]
