"""Seeded faults at random moments of a run, which must end with the very files of a calm run.

QUADRANK_FAULT_TRIALS chooses the seeds: `300` is 0 to 299, and `100-149` is those fifty.
"""

import os
import random
import shutil
import signal
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256

import psutil
import pytest

from crawler.extraction.pool import CORES
from rankworker.catalog_file import CatalogFile
from rankworker.layout import DataFolder
from tests.support.cli import PATIENCE, Quadrank, eventually
from tests.support.random_web import random_web
from tests.support.webserver import hang_up, status
from tests.support.workers import running_workers
from webcore.tables import UrlTable

pytestmark = pytest.mark.slow

SEEDS_PER_WEB = 25  # which share one calm run
ATTEMPTS = 30  # on a busy machine, most faults during a publication come too late
PHASES = ("crawl", "rank", "publish")
# A shard visits up to its 4 connections' worth of a host's URLs, and extracts 2 more for each core.
IN_FLIGHT_PER_SHARD = 4 + 2 * CORES
PAST_KEEPALIVE_SECONDS = 11


def seeds():
    first, _, last = os.environ.get("QUADRANK_FAULT_TRIALS", str(len(FAULTS))).rpartition("-")
    return range(int(first), int(last) + 1) if first else range(int(last))


def published(folders):
    catalogs = (CatalogFile(DataFolder(folder).catalogs).read() for folder in folders)
    return max(catalogs, key=lambda catalog: catalog.epoch).published


def contents(folders):
    """The published snapshot: its URLs' outcomes, and the bytes of graphs, scores and indexes."""
    found, number = {}, published(folders)
    for path in (p for folder in folders for p in folder.glob(f"shards/*/snapshots/{number}")):
        shard, table = path.parts[-3], UrlTable.open(path)
        found[shard] = list(zip(table.url, table.outcome, table.depth, table.target, strict=True))
        for name in ("graph", "index", "statistics"):
            found[shard, name] = sha256((path / name).read_bytes()).hexdigest()
    return found


class Bench:
    """A web, its calm run, and two workers that were started by hand, which trials reuse."""

    def __init__(self, stack, folder, seed):
        self.web = stack.enter_context(random_web(seed, size=120, pause=0.01))
        self.expected, self.calm = self.web.expected(), Quadrank(folder / "calm")
        self.calm("run", *self.web.roots)
        self.expected.check(self.calm)
        self.contents = contents([self.calm.data])
        self.workers = stack.enter_context(running_workers(Quadrank(folder / "cluster")))


@pytest.fixture(scope="module")
def bench_for(tmp_path_factory):
    benches = {}

    def bench_for(seed):
        if (number := seed // SEEDS_PER_WEB) not in benches:
            stack.close()
            benches[number] = Bench(stack, tmp_path_factory.mktemp("bench"), number)
        return benches[number]

    with ExitStack() as stack:
        yield bench_for


class Trial:
    """One run. Each fault is a method, and returns a test of whether it has struck that run."""

    def __init__(self, bench, quadrank, rng, is_local):
        self.bench, self.quadrank, self.rng, self.is_local = bench, quadrank, rng, is_local
        self.web, self.workers = bench.web, bench.workers
        self.folders = [quadrank.data] if is_local else self.workers.folders
        self.before = int(rng.random() < 0.3)  # the snapshot that a recrawl starts from
        self.failed_requests = []
        for folder in self.folders:
            self._reset(folder)
        self.web.forget_requests()
        quadrank.configure(self.workers.config(self.web.roots) if not is_local else "")
        self.command = ("run", *self.web.roots, "--workers", 2) if is_local else ("run",)

    def _reset(self, folder):
        for path in folder.glob("catalog*"):
            path.unlink()
        shutil.rmtree(folder / "shards", ignore_errors=True)
        if self.before:
            shards = sorted((self.bench.calm.data / "shards").iterdir())
            for shard in shards[self.folders.index(folder) :: len(self.folders)]:
                shutil.copytree(shard, folder / "shards" / shard.name)
            for path in self.bench.calm.data.glob("catalog*"):
                shutil.copy(path, folder)

    def await_moment(self, phase):
        """Each phase is told by its effects, so that the moment does not depend on the machine."""
        rng, run = self.rng, self.run
        if phase == "crawl":
            requests = rng.randrange(1, len(self.bench.expected.fetched))
            eventually(lambda: len(self.web.requests()) >= requests or run.poll() is not None)
        elif phase == "rank":
            run.wait_for(rng.choice(["Ranking", "round 1:", f"round {rng.randrange(2, 7)}:"]))
        else:
            name = rng.choice(["graph", "index", "statistics"])
            pattern = f"shards/*/snapshots/{self.before + 1}/{name}"
            eventually(lambda: any(any(folder.glob(pattern)) for folder in self.folders))

    def kill_the_coordinator(self):
        self.run.kill()
        if not self.is_local:
            self._kill(self.rng.choice([[], [0], [1], [0, 1]]))
        return lambda: self.run.returncode == -signal.SIGKILL and not self._has_reported()

    def kill_workers(self):
        self._kill(self.rng.choice([[0], [1], [0, 1]]))
        return self._noticed_a_loss

    def kill_the_supervisor(self):
        self._supervisor().kill()
        return lambda: "is replaced" in self.run.output and self._noticed_a_loss()

    def freeze_the_coordinator(self):
        return self._freeze(psutil.Process(self.run.pid))

    def freeze_a_worker(self):
        return self._freeze(self._worker(self.rng.randrange(2)))

    def freeze_the_coordinator_and_kill_a_worker(self):
        with frozen(psutil.Process(self.run.pid)):
            self._kill([self.rng.randrange(2)])
            time.sleep(self.rng.random())
        return self._noticed_a_loss

    def freeze_the_supervisor_and_kill_a_worker(self):
        with frozen(self._supervisor()):
            self._kill([self.rng.randrange(2)])
            time.sleep(self.rng.random())
        return self._noticed_a_loss

    def take_a_site_down(self):
        site = self.rng.choice(self.web.sites)
        failure = self.rng.choice([hang_up(), status(503), status(502)])
        pages, site.pages = site.pages, {"*": lambda r: self.failed_requests.append(r) or failure}
        time.sleep(self.rng.uniform(0.5, 4))
        site.pages = pages
        return lambda: bool(self.failed_requests)

    def _freeze(self, process):
        """Now and then for so long that the other side gives the connection up."""
        is_long = self.rng.random() < 0.1
        with frozen(process):
            time.sleep(PAST_KEEPALIVE_SECONDS if is_long else self.rng.uniform(0.2, 1.5))
            held_it_up = self.run.poll() is None and not self._has_reported()
        return lambda: held_it_up

    def _kill(self, numbers):
        if self.is_local:
            for worker in [self._worker(number) for number in numbers]:
                worker.kill()
        else:
            self.workers.kill(*numbers)
            self.workers.start(*numbers)

    def _supervisor(self):
        return psutil.Process(self.run.pid).children()[0]

    def _worker(self, number):
        if self.is_local:
            children = self._supervisor().children()  # the fork server has no TCP socket
            return [each for each in children if each.net_connections("tcp")][number]
        return psutil.Process(self.workers.processes[number].pid)

    def _noticed_a_loss(self):
        return "waiting up to" in self.run.output

    def _has_reported(self):
        return "PageRank" in self.run.output

    def landed(self, fault, phase):
        """Checks the outcome either way."""
        with self.quadrank.start(*self.command) as self.run:
            self.await_moment(phase)
            try:
                struck = fault(self)
            except (psutil.NoSuchProcess, IndexError):  # the run had ended
                struck = bool
            exit_status = self.run.wait(PATIENCE)
        if exit_status == -signal.SIGKILL and fault is Trial.kill_the_coordinator:
            if published(self.folders) == self.before:
                self.quadrank(*self.command)
        else:
            assert exit_status == 0, self.run.output
        assert "Traceback" not in self.run.output and "Unclosed" not in self.run.output
        assert published(self.folders) > self.before
        assert contents(self.folders) == self.bench.contents

        requests = Counter(self.web.requests())
        assert set(requests) == self.bench.expected.fetched
        allowed = IN_FLIGHT_PER_SHARD * len(self.web.roots) if phase == "crawl" else 0
        assert requests.total() - len(requests) <= allowed + len(self.failed_requests)
        return struck()


@contextmanager
def frozen(process):
    process.suspend()
    try:
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            process.resume()


FAULTS = [
    Trial.kill_the_coordinator,
    Trial.kill_workers,
    Trial.kill_the_supervisor,
    Trial.freeze_the_coordinator,
    Trial.freeze_a_worker,
    Trial.freeze_the_coordinator_and_kill_a_worker,
    Trial.freeze_the_supervisor_and_kill_a_worker,
    Trial.take_a_site_down,
]


def fault_of(seed):
    return FAULTS[seed % len(FAULTS)]


@pytest.mark.parametrize("seed", seeds(), ids=lambda seed: f"{seed}-{fault_of(seed).__name__}")
def test_a_run_with_a_fault_ends_as_a_calm_run_does(bench_for, tmp_path, seed):
    """A run can finish just before a late fault. That proves nothing, so the trial is repeated."""
    rng, fault = random.Random(seed), fault_of(seed)
    phase = "crawl" if fault is Trial.take_a_site_down else PHASES[seed % len(PHASES)]
    is_local = "supervisor" in fault.__name__ or rng.random() < 0.3
    trials = (
        Trial(bench_for(seed), Quadrank(tmp_path / str(n)), rng, is_local) for n in range(ATTEMPTS)
    )
    assert any(trial.landed(fault, phase) for trial in trials), "the fault never landed"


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
