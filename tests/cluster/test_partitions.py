"""Workers in network namespaces of their own, and a cable that is pulled."""

import os
import shutil
import signal
import subprocess

import pytest

from tests.support.cli import eventually
from tests.support.random_web import random_web
from tests.support.workers import running_workers

pytestmark = pytest.mark.slow

# From the range for tests of networks (RFC 2544); each process has its own part.
NET = f"198.{18 + os.getpid() % 2}.{os.getpid() // 2 % 256}"
SPACES = [f"qr{os.getpid()}-{n}" for n in range(2)]


def ip(command, check=True):
    return subprocess.run(["ip", *command.split()], check=check, capture_output=True).returncode


@pytest.fixture
def namespaces():
    """Namespace n is at NET.(4n + 2), and this machine at NET.(4n + 1)."""
    if not shutil.which("ip") or ip(f"netns add {SPACES[0]}", check=False):
        pytest.skip("network namespaces need root on Linux, and iproute2")
    try:
        ip(f"netns add {SPACES[1]}")
        for n, space in enumerate(SPACES):
            ip(f"link add {space} type veth peer name eth0 netns {space}")
            ip(f"addr add {NET}.{4 * n + 1}/30 dev {space}")
            ip(f"link set {space} up")
            ip(f"-n {space} addr add {NET}.{4 * n + 2}/30 dev eth0")
            ip(f"-n {space} link set eth0 up")
            ip(f"-n {space} route add {NET}.0/24 via {NET}.{4 * n + 1}")
        yield
    finally:
        for space in SPACES:
            ip(f"link del {space}", check=False)
            ip(f"netns del {space}", check=False)


def test_partitions_in_mid_crawl_and_in_mid_round_heal(quadrank, namespaces):
    """The cut is in the worker's namespace, so packets vanish and nobody is told."""

    def partition(space, losses):
        ip(f"-n {space} rule add blackhole priority 1")
        run.send_signal(signal.SIGCONT)
        eventually(lambda: run.output.count("does not answer") == losses or run.poll() is not None)
        ip(f"-n {space} rule del priority 1")

    quadrank("secret", "secret")
    placing = {
        "options": ["--secret-file", "secret"],
        "addresses": [f"{NET}.2:7070", f"{NET}.6:7070"],
        "prefixes": [["ip", "netns", "exec", space] for space in SPACES],
    }
    with (
        random_web(8, size=200, pause=0.05, address=f"{NET}.1") as web,
        running_workers(quadrank, **placing) as workers,
    ):
        slow_rounds = "[crawl]\nrate = 0\n[rank]\nsweeps = 1000"
        quadrank.configure(workers.config(web.roots, 'secret_file = "secret"', slow_rounds))
        with quadrank.start("run") as run:
            eventually(lambda: len(web.requests()) > 20)
            run.send_signal(signal.SIGSTOP)  # so that the phase cannot end before the cut
            assert "Ranking" not in run.output
            partition(SPACES[0], losses=1)
            run.wait_for("round 1:")
            run.send_signal(signal.SIGSTOP)
            assert "Indexing" not in run.output
            partition(SPACES[1], losses=2)
            assert run.wait() == 0, run.output
        assert run.output.count("does not answer") == 2
        web.expected().check(quadrank)
