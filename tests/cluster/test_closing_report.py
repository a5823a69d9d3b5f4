"""A worker is lost in the moment between publishing and the report."""

import sys

import pytest

from tests.support.cli import Process
from tests.support.webserver import Site
from tests.support.workers import running_workers

# The real command, which kills a process just before it first calls a method.
KILLING_BEFORE = """
import os, pkgutil, signal, sys
from quadrank.cli.main import main

owner, name, victim = pkgutil.resolve_name(sys.argv.pop(1)), sys.argv.pop(1), sys.argv.pop(1)
method = getattr(owner, name)

def kill_and_call(*arguments):
    setattr(owner, name, method)
    os.kill(int(victim) or os.getpid(), signal.SIGKILL)
    return method(*arguments)

setattr(owner, name, kill_and_call)
main()
"""
REPORT = ("coordinator.reading:SnapshotReader", "top")
RANKING = ("coordinator.ranking.snapshot:Rank", "__call__")
ITSELF = 0


def start_killing(quadrank, moment, victim, *arguments):
    command = [sys.executable, "-c", KILLING_BEFORE, *moment, victim, *arguments]
    return Process(command, quadrank, f"killing-{victim}")


@pytest.mark.parametrize("work", ["run", "resumed run", "import"])
@pytest.mark.slow
def test_the_report_waits_for_the_worker_and_repeats_no_work(quadrank, work):
    (quadrank.folder / "links.txt").write_text("home leaf\n")
    arguments = ("import", "links.txt") if work == "import" else ("run",)
    pages = {"/": "<a href=leaf>on</a>", "/leaf": "the end"}
    with Site(pages) as site, running_workers(quadrank, count=1) as workers:
        quadrank.configure(workers.config([site.url()]))
        if work == "resumed run":
            with start_killing(quadrank, RANKING, ITSELF, "run") as interrupted:
                assert interrupted.wait() < 0
        with start_killing(quadrank, REPORT, workers.processes[0].pid, *arguments) as command:
            workers.processes[0].wait()
            workers.start(0)
            assert command.wait() == 0, command.output
        assert quadrank.json("status")["snapshot"] == 1

    assert command.output.count("0.500000000") == 2  # a dead end gives to all but itself
    assert command.output.count("Crawling:") == (work == "run")
