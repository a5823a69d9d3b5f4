"""Time, memory and disk of a command and of all the processes that it starts."""

import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

QUADRANK = (sys.executable, "-m", "quadrank.cli")
# An installed program has its bytecode, so a checkout may write its own.
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
MEGA = 1e6
_SAMPLE_SECONDS = 0.5


@dataclass
class Cost:
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    memory: float = 0.0  # MB: the peak of all processes' PSS together
    own_memory: float = 0.0  # MB: the peak RSS of the first process alone
    output: str = ""


def versions(options):
    """The command of each Quadrank to be measured, by name: those of `--against`, then this one."""
    return {str(path): (path.absolute(),) for path in options.against} | {"Quadrank": QUADRANK}


def measure(*command, statuses=(0,)):
    cost, ended = Cost(), threading.Event()
    began, cpu_before = time.perf_counter(), _children_cpu()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(list(map(str, command)), env=ENVIRONMENT, **pipes) as process:
        watcher = threading.Thread(target=_watch, args=(process, cost, ended))
        watcher.start()
        try:
            cost.output, errors = process.communicate()
            cost.seconds = time.perf_counter() - began
        finally:
            ended.set()
            watcher.join()
    if process.returncode not in statuses:
        sys.exit(f"{command[:4]} failed: {errors[-2000:]}")
    cost.cpu_seconds = _children_cpu() - cpu_before
    return cost


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _watch(process, cost, ended):
    while not ended.wait(_SAMPLE_SECONDS):
        with suppress(psutil.Error):
            cost.own_memory = max(cost.own_memory, process.memory_info().rss / MEGA)
            cost.memory = max(cost.memory, memory_of(process))


def memory_of(process):
    family = [process, *process.children(recursive=True)]
    return sum(each.memory_full_info().pss for each in family) / MEGA


def disk_use(folder):
    """In MB. A file with two names counts once."""
    stats = (path.stat() for path in folder.rglob("*"))
    return sum({stat.st_ino: stat.st_blocks * 512 for stat in stats}.values()) / MEGA


@contextmanager
def running(*command, ready):
    """A server, with what the pattern `ready` matched in its output."""
    with tempfile.NamedTemporaryFile("r") as log:
        with open(log.name, "w") as sink:  # noqa: PTH123
            process = psutil.Popen(
                list(map(str, command)), env=ENVIRONMENT, stdout=sink, stderr=sink
            )
        try:
            said = ""
            while not (found := re.search(ready, said)):
                if process.poll() is not None:
                    sys.exit(f"{command[:4]} failed: {said}{log.read()}")
                time.sleep(0.05)
                said += log.read()
            yield process, found
        finally:
            process.terminate()
            process.wait()


def show(name, values, unit="", peer=None):
    """The median and the range; with `peer`, also the ratio of its median to this one."""
    middle = statistics.median(values)
    spread = f" ({min(values):,.4g} to {max(values):,.4g}, {len(values)} runs)" * (len(values) > 1)
    ratio = f"; ratio {statistics.median(peer) / middle:.2f}" if peer else ""
    print(f"{name:<52}{middle:>10,.4g} {unit}{spread}{ratio}", flush=True)
