"""Analyse a generated crawl on Dask workers that each have less memory than the input's size.

Usage, as root on Linux: python -m benchmarks.archives [--pages 500000 5000000]
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.link_dump import LinkDump
from benchmarks.measuring import MEGA, QUADRANK, measure, running

WORKERS = 2
MEMORY_LIMIT = 1000  # MB for each worker, which Dask ends at 95% of that
ANALYSES = {"degrees": (), "levels": (), "curvature": ("--by", "host")}

_NET = "198.18.0"  # for tests of networks (RFC 2544); it exists only inside the namespaces
_SCHEDULER = f"tcp://{_NET}.1:8786"
_DASK = (sys.executable, "-m", "dask")


def ip(command, check=True):
    subprocess.run(["ip", *command.split()], check=check)


@contextmanager
def namespaces():
    """Command prefixes: one for the scheduler and the command, then one for each worker."""
    hub, *spokes = names = [f"quadrank-dask-{os.getpid()}-{n}" for n in range(WORKERS + 1)]
    with ExitStack() as stack:
        for name in names:
            ip(f"netns add {name}")
            stack.callback(ip, f"netns del {name}", check=False)
            ip(f"-n {name} link set lo up")
        ip(f"-n {hub} link add eth0 type bridge")
        for n, name in enumerate(spokes):
            ip(f"-n {hub} link add port{n} type veth peer name eth0 netns {name}")
            ip(f"-n {hub} link set port{n} master eth0 up")
        for n, name in enumerate(names, 1):
            ip(f"-n {name} addr add {_NET}.{n}/24 dev eth0")
            ip(f"-n {name} link set eth0 up")
        yield [("ip", "netns", "exec", name) for name in names]


@contextmanager
def cluster(scratch):
    """The prefix for commands, the scheduler, and the nannies, whose children are the workers."""
    with namespaces() as (hub, *spokes), ExitStack() as stack:
        command = (*hub, *_DASK, "scheduler", "--host", f"{_NET}.1", "--no-dashboard")
        scheduler, _ = stack.enter_context(running(*command, ready="Scheduler at"))
        nannies = []
        for n, prefix in enumerate(spokes):
            command = (*prefix, *_DASK, "worker", _SCHEDULER, "--nthreads", 1, "--no-dashboard")
            command += ("--memory-limit", f"{MEMORY_LIMIT}MB", "--interface", "eth0")
            command += ("--local-directory", scratch / f"worker-{n}")
            nannies.append(stack.enter_context(running(*command, ready="Registered to"))[0])
        yield hub, scheduler, nannies


def workers_of(nannies):
    children = (child for nanny in nannies for child in nanny.children())
    return [child for child in children if "spawn_main" in " ".join(child.cmdline())]


def take_peak(process):
    """The kernel's high-water mark of its resident memory, in MB, which then starts afresh."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / MEGA


def cpu_of(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def run(scratch, pages):
    dump, path = LinkDump(pages), scratch / "links.tsv"
    dump.write(path)
    size = path.stat().st_size / MEGA
    print(f"\n{pages:,} pages, {len(dump.sources):,} links, {size:,.0f} MB of URL pairs")
    print(
        f"{'':<12}{'Seconds':>9}{'CPU s':>9}{'Worker MB':>11}{'Scheduler MB':>14}{'Command MB':>12}"
    )
    with cluster(scratch) as (hub, scheduler, nannies):
        workers, costs, work = workers_of(nannies), {}, {}

        def analyze(name):
            options = (*ANALYSES[name], "--scheduler", _SCHEDULER, "--json")
            return measure(*hub, *QUADRANK, "analyze", name, path, *options)

        for name in ANALYSES:
            before = cpu_of([scheduler, *workers])
            costs[name] = cost = analyze(name)
            assert workers_of(nannies) == workers, "a worker went past its limit, and was ended"
            getattr(dump, f"check_{name}")(json.loads(cost.output))
            work[name] = cpu_of([scheduler, *workers]) - before
            cpu = cost.cpu_seconds + work[name]
            print(
                f"{name:<12}{cost.seconds:>9.1f}{cpu:>9.1f}{max(map(take_peak, workers)):>11.0f}"
                f"{take_peak(scheduler):>14.0f}{cost.own_memory:>12.0f}",
                flush=True,
            )

        with killing(workers[0], cpu_of(workers[:1]) + work["degrees"] / WORKERS / 4):
            cost = analyze("degrees")
        assert workers_of(nannies) != workers, "the job ended before the worker was killed"
        assert cost.output == costs["degrees"].output
        print(f"degrees again, with a worker killed: {cost.seconds:.1f} s, and the same output")


@contextmanager
def killing(worker, cpu_seconds):
    """Kill it when it has used this much time in all, so that it dies in the middle of work."""
    ended = threading.Event()

    def watch():
        while not ended.wait(0.05):
            if cpu_of([worker]) >= cpu_seconds:
                worker.kill()
                return

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.archives", description=__doc__)
    parser.add_argument("--pages", type=int, nargs="+", default=[500_000, 5_000_000])
    options = parser.parse_args()
    if os.geteuid():
        parser.error("network namespaces need root")
    for count in options.pages:
        with tempfile.TemporaryDirectory() as folder:
            run(Path(folder), count)
