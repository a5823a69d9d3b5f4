"""Domains with an `every` of their own."""

import time

import pytest

from tests.support.cli import eventually
from tests.support.webserver import Site, status


@pytest.fixture
def sites():
    with Site({"/": "amber"}) as news, Site({"/": "basalt"}) as rest:
        yield news, rest


def configure(quadrank, sites, news, rest="30d"):
    quadrank.configure(
        f'[crawl]\nevery = "{rest}"\nretries = 0\n'
        f'[[domain]]\nname = "news"\nroot = "{sites[0].url()}"\nevery = "{news}"\n'
        f'[[domain]]\nname = "rest"\nroot = "{sites[1].url()}"\n'
    )


def visits(sites):
    return [site.paths.count("/") for site in sites]


@pytest.mark.slow
def test_a_server_fetches_each_domain_when_it_is_due_and_a_restart_changes_nothing(quadrank, sites):
    configure(quadrank, sites, "1s")
    with quadrank.serving("--serve", "--workers", 1, command="run") as server:
        sites[0].pages["/"] = "latecomer"
        eventually(lambda: server.json("/search", q="latecomer")["total"])
        assert server.json("/search", q="basalt")["total"] == 1
        configure(quadrank, sites, "1h")
        server.process.wait_for("No domain is due; the next is news")
    before = visits(sites)
    assert before[0] >= 2 and before[1] == 1
    with quadrank.start("run", "--every", "1s", "--workers", 1) as series:
        series.wait_for("The next run starts")
        assert visits(sites) == before
        configure(quadrank, sites, "1h", rest="1s")  # it is noticed without a restart
        eventually(lambda: visits(sites)[1] > 1)
    assert visits(sites)[0] == before[0] and series.returncode == 0


@pytest.mark.slow
def test_cron_fetches_what_is_due_and_a_plain_run_all(quadrank, sites):
    def run(*options, status=0):
        report = quadrank.json("run", "--workers", 1, *options, status=status)
        return report["snapshot"], [d["state"] for d in report["domains"]], visits(sites)

    configure(quadrank, sites, "1h")
    assert run("--due") == run("--due") == (1, ["fresh", "fresh"], [1, 1])
    assert run() == (2, ["fresh", "fresh"], [2, 2])
    configure(quadrank, sites, "1s")
    time.sleep(1)  # a run can take less than that
    sites[0].pages["/"] = status(500)
    assert run("--due", status=3) == (3, ["stale", "kept"], [3, 2])
    configure(quadrank, sites, "1h")
    assert run("--due") == (3, ["stale", "kept"], [3, 2])  # its retry is minutes away


@pytest.mark.slow
def test_a_new_interval_does_not_stop_a_run_from_resuming(quadrank, sites):
    configure(quadrank, sites, "1h")
    with quadrank.with_fault("crashing_runs") as crashing:
        crashing.touch()
        with quadrank.start("run", "--workers", 1) as run:
            assert run.wait() == 1
    configure(quadrank, sites, "2h")
    assert "whose crawl had finished" in quadrank("run", "--due", "--workers", 1).stderr
    assert visits(sites) == [1, 1] and quadrank.json("search", "amber")["total"] == 1
