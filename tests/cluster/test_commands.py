"""Wrong calls get one line, and no command leaves a process behind."""

import os
import pty
import re
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support.cli import COMMAND, eventually
from tests.support.random_web import random_web
from tests.support.webserver import Site, closed_port, silence
from webcore.config import load_config
from webcore.scope import Scopes


@pytest.mark.parametrize(
    ("call", "status", "said"),
    [
        ("run", 2, "give root URLs"),
        ("run ftp://a.test/", 2, "ftp://a.test/"),
        ("run http://[oops/", 2, "http://[oops/"),
        ("run a.test --depth -1", 2, "depth"),
        ("run a.test --depth deep", 2, "--depth"),
        ("run a.test --damping nan", 2, "damping"),
        ("run a.test --rounds 26", 2, "25"),
        ("run a.test --every often", 2, "--every"),
        ("run a.test --resolve a.test", 2, "HOST:PORT:ADDRESS"),
        ("run a.test --dept 2", 2, "--depth"),
        ("run -c missing.toml", 2, "missing.toml"),
        ("run --sites missing.csv", 2, "missing.csv"),
        ("rnu", 2, "run"),
        ("rank", 1, "quadrank run"),
        ("report", 1, "quadrank run"),
        ("search word", 1, "quadrank run"),
        ("worker --listen 7070x", 2, "127.0.0.1:7070"),
        ("worker --listen 0.0.0.0:0 --data w", 2, "needs a secret"),
        ("worker --tls-ca ca.pem", 2, "go together"),
    ],
)
def test_a_wrong_call_gets_one_line(quadrank, call, status, said):
    done = quadrank(*call.split(), status=status)
    assert len(done.stderr.splitlines()) == 1 and said in done.stderr
    assert not done.stdout and not quadrank.data.exists()


def test_a_port_in_use_is_named_before_any_work(quadrank):
    with socket.create_server(("127.0.0.1", 0)) as taken, Site({"/": "hello"}) as site:
        port = taken.getsockname()[1]
        calls = (
            ["run", site.url(), "--serve", "--port", port],
            ["worker", "--listen", f"127.0.0.1:{port}"],
        )
        for call in calls:
            (line,) = quadrank(*call, status=1).stderr.splitlines()
            assert "in use" in line and str(port) in line
    assert not site.log


def test_one_failed_domain_does_not_stop_the_others(quadrank):
    quadrank.configure("[crawl]\nretries = 0\n")
    silent = f"http://127.0.0.1:{closed_port()}/"
    with Site({"/": "hello"}) as site:
        report = quadrank.json("run", silent, f" {site.url().removeprefix('http://')} ", status=3)
    assert [(d["pages"], d["state"]) for d in report["domains"]] == [(0, "failed"), (1, "fresh")]
    assert "refused" in report["domains"][0]["notes"][0]


def descendants(pid):
    table = (each.info for each in psutil.process_iter(["pid", "ppid", "status"]))
    parents = {row["pid"]: row["ppid"] for row in table if row["status"] != psutil.STATUS_ZOMBIE}
    family = {pid}
    for _ in range(4):
        family |= {child for child, parent in parents.items() if parent in family}
    return family & parents.keys()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_a_stopped_run_leaves_no_worker_and_resumes(quadrank, stop):
    with random_web(11) as web:
        pages, last = web.sites[1].pages, web.sites[1].pages["/"]
        pages["/"] = silence()
        with quadrank.start("run", *web.roots, "--depth", 4) as run:
            eventually(lambda: set(web.roots) <= set(web.requests()))
            family = descendants(run.pid)
            rival = quadrank("crawl", status=1).stderr
            run.send_signal(stop)
            run.wait()
        pages["/"] = last
        assert f"is held by `quadrank run` (process {run.pid} " in rival
        # The command, the supervisor and the workers, and any extraction processes.
        assert len(family) >= 2 + len(web.roots) and "Traceback" not in run.output
        eventually(lambda: not any(map(descendants, family)))
        quadrank("run")
    web.expected(4).check(quadrank)


def test_the_demo_and_its_live_progress(quadrank):
    master, terminal = pty.openpty()
    demo = subprocess.Popen(
        [*COMMAND, "demo", "--no-serve"],
        cwd=quadrank.folder,
        env=quadrank.environment | {"TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=terminal,
        text=True,
    )
    os.close(terminal)
    shown = b""
    with os.fdopen(master, "rb", 0) as screen, pytest.raises((OSError, EOFError)):
        while chunk := screen.read(4096):
            shown += chunk
        raise EOFError
    report = demo.communicate()[0]
    assert demo.returncode == 0 and b"\x1b[" in shown and b"Waiting" in shown
    assert "2 toggling scores resolved" in report and re.search(r"(?m)^250  0\.\d+  http", report)
    assert len(quadrank.json("report")["domains"]) == 8
    assert quadrank.json("search", "quantum")["total"]


def test_the_scopes_of_the_example():
    domains = load_config(Path(__file__).parents[2] / "examples/colostate.toml").domains
    scopes = Scopes(domains)
    assert [scopes.owner(domain.root) for domain in domains] == list(range(8))
    assert scopes.owner("https://cs.colostate.edu/~someone/") == 3
    assert scopes.owner("http://www.colostate.edu/Depts/Psychology/staff") == 6
    assert scopes.owner("http://www.colostate.edu/Depts/PsychologyClub/") is None
