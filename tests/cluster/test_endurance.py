"""Repeated runs of 100 domains with 256 descriptors. QUADRANK_REPEATED_RUNS=200 is the long one."""

import json
import os
import re
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median

import psutil
import pytest

from tests.support.cli import Server, eventually
from tests.support.webserver import Site, closed_port
from webcore.files import allow_many_open_files

RUNS = int(os.environ.get("QUADRANK_REPEATED_RUNS", "10"))
DOMAINS = 100
WARM_UP = 4  # runs, until as many snapshots are kept as ever will be
GROWTH = {"descriptors": 1.05, "mapped files": 1.05, "memory": 1.15, "disk": 1.05}
LIMITED = ("sh", "-c", 'ulimit -n 256 && exec "$@"', "sh")  # the soft and the hard limit

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(120 * RUNS),
    pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc"),
]


class Campus:
    """Every page changes in every run. A run is held at its roots, and measured just there."""

    def __init__(self, stack):
        self.version, self.waiting, self._gate = 0, [], threading.Event()
        pages = {"/": self._root, "/news": lambda _: f"<p>Edition e{self.version:04}"}
        self.sites = [stack.enter_context(Site(pages)) for _ in range(DOMAINS)]
        stack.callback(self.let_through)

    def _root(self, request):
        gate = self._gate
        self.waiting.append(request)
        gate.wait()
        return f"<a href=/news>News {self.version:04}</a> <a href={self.sites[0].url()}>Main</a>"

    def let_through(self):
        self.version += 1
        gate, self._gate, self.waiting = self._gate, threading.Event(), []
        gate.set()


def processes_of(run):
    root = psutil.Process(run.pid)
    return root, *root.children(recursive=True)


def usage(run, data):
    """Of all its processes together. Also the deleted files that they hold."""
    totals, deleted = dict.fromkeys(GROWTH, 0), []
    for process in processes_of(run):
        with suppress(psutil.Error, OSError):
            folder = Path(f"/proc/{process.pid}")
            opened = [str(link.readlink()) for link in (folder / "fd").iterdir()]
            mapped = [
                each for each in (folder / "maps").read_text().split("\n") if str(data) in each
            ]
            deleted += [
                each for each in opened + mapped if str(data) in each and "(deleted)" in each
            ]
            totals["descriptors"] += len(opened)
            totals["mapped files"] += len(mapped)
            # A process's share of the libraries' pages changes as other programs come and go.
            anonymous = re.search(r"Pss_Anon: *(\d+)", (folder / "smaps_rollup").read_text())
            totals["memory"] += int(anonymous[1]) << 10 if anonymous else 0
    totals["disk"] = sum({(s := p.stat()).st_ino: s.st_size for p in data.rglob("*")}.values())
    return totals, deleted


@pytest.mark.parametrize("serves", [True, False], ids=["serving", "plain"])
def test_repeated_runs_hold_descriptors_memory_and_disk_level(quadrank, serves):
    allow_many_open_files()
    with ExitStack() as stack:
        campus, port, samples = Campus(stack), closed_port(), []
        roots = json.dumps([site.url() for site in campus.sites])
        quadrank.configure(f"sites = {roots}\n[crawl]\ntimeout = 600\n[search]\ndeadline = 30")
        options = ("--serve", "--port", port) * serves
        run = stack.enter_context(quadrank.start("run", "--every", "1s", *options, prefix=LIMITED))
        server = Server(f"http://127.0.0.1:{port}", run)
        eventually(lambda: len(campus.waiting) == DOMAINS or "quadrank:" in run.output)
        at_rest = len(processes_of(run))
        for finished in range(RUNS + 1):
            eventually(lambda: len(campus.waiting) == DOMAINS or "quadrank:" in run.output)
            assert "quadrank:" not in run.output, run.output[-2000:]
            assert run.output.count(f": {2 * DOMAINS} pages, ") == finished
            if serves and finished:
                assert server.json("/search", q=f"e{finished:04}")["total"] == DOMAINS
                assert not server.json("/top")["partial"]
            # Extraction processes outlast a quick run by some seconds.
            eventually(lambda: len(processes_of(run)) <= at_rest)
            totals, deleted = usage(run, quadrank.data)
            print(f"after {finished} runs: {totals}")
            assert not deleted
            samples.append(totals)
            campus.let_through()
    assert "Traceback" not in run.output and "Unclosed" not in run.output
    settled = samples[WARM_UP:]
    third = max(len(settled) // 3, 1)
    for name, growth in GROWTH.items():
        early, late = (
            median(s[name] for s in some) for some in (settled[:third], settled[-third:])
        )
        assert early or name == "mapped files"
        assert late <= early * growth, f"{name} grew from {early} to {late}"
