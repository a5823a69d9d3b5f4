"""SIGKILL at random moments. QUADRANK_FAULT_TRIALS=100 makes it the long version."""

import os
import random
import shutil
import signal
import time
from collections import Counter

import pytest

from tests.support.cli import Quadrank, eventually
from tests.support.random_web import random_web
from tests.support.workers import running_workers

pytestmark = pytest.mark.slow

TRIALS = int(os.environ.get("QUADRANK_FAULT_TRIALS", "6"))
ATTEMPTS = 5
# A shard visits up to its 4 connections' worth of a host's URLs, and reads 2 more.
IN_FLIGHT_PER_SHARD = 6


def await_moment(rng, phase, run, web, workers, snapshot):
    """Each phase is told by its effects, so that the moment does not depend on the machine."""
    if phase == "crawl":
        requests = rng.randrange(1, len(web.expected().fetched))
        eventually(lambda: len(web.requests()) >= requests or run.poll() is not None)
    elif phase == "rank":
        run.wait_for(rng.choice(["Ranking", "round 1:", f"round {rng.randrange(2, 7)}:"]))
    else:
        name = rng.choice(["graph", "index", "statistics"])
        pattern = f"worker-*/shards/*/snapshots/{snapshot}/{name}"
        eventually(lambda: any(workers.folders[0].parent.glob(pattern)))
        time.sleep(rng.random() * 0.03)


@pytest.mark.parametrize("trial", range(TRIALS))
def test_a_rerun_after_kills_ends_as_a_calm_run_does(tmp_path, trial, record_property):
    """A run can finish just before a late kill. That proves nothing, so the trial is repeated."""
    attempts = (Quadrank(tmp_path / str(n)) for n in range(ATTEMPTS))
    assert any(kills_landed(each, trial, record_property) for each in attempts), "no kill landed"


def kills_landed(quadrank, trial, record_property):
    """Checks the outcome either way."""
    rng, phase = random.Random(trial), ("crawl", "rank", "publish")[trial % 3]
    victims = rng.choice([["run"], [0], [1], ["run", 0], ["run", 1], ["run", 0, 1]])
    is_recrawl = rng.random() < 0.3
    with random_web(trial, size=200, pause=0.02) as web, running_workers(quadrank) as workers:
        quadrank.configure(workers.config(web.roots))
        if is_recrawl:
            quadrank("run")
            web.forget_requests()
        with quadrank.start("run") as run:
            await_moment(rng, phase, run, web, workers, snapshot=1 + is_recrawl)
            if "run" in victims:
                run.kill()
            killed = [victim for victim in victims if victim != "run"]
            workers.kill(*killed)
            workers.start(*killed)
            status = run.wait()
        was_done = quadrank.json("status")["snapshot"] not in (None, 1 if is_recrawl else None)
        if "run" in victims and not was_done:
            quadrank("run")
        assert "run" in victims or status == 0, run.output
        web.expected().check(quadrank)

    requests = Counter(web.requests())
    repeats = requests.total() - len(requests)
    record_property("repeated requests", repeats)
    assert set(requests) == web.expected().fetched
    assert repeats <= (IN_FLIGHT_PER_SHARD * len(web.roots) if phase == "crawl" else 0)
    if "run" in victims:
        return status == -signal.SIGKILL and (phase == "publish" or not was_done)
    return "waiting up to" in run.output  # the coordinator noticed the loss


def test_a_copy_of_the_data_folders_is_a_backup(quadrank):
    with random_web(7) as web, running_workers(quadrank) as workers:
        quadrank.configure(workers.config(web.roots))
        quadrank("run")
        for folder in workers.folders:
            shutil.copytree(folder, f"{folder}-backup")
        workers.kill(0, 1)
        for folder, other in zip(workers.folders, reversed(workers.folders), strict=True):
            shutil.rmtree(folder)
            shutil.move(f"{other}-backup", folder)
        shutil.rmtree(quadrank.data)
        workers.start(0, 1)
        web.expected().check(quadrank)
