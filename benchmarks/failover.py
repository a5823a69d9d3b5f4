"""Search at a steady rate on three workers with two copies of each shard, while one is lost.

A worker is cut off only as root, with iproute2; it then has a network namespace of its own.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import threading
from collections import defaultdict
from contextlib import ExitStack, contextmanager, nullcontext

from benchmarks import load, manuals
from benchmarks.measuring import QUADRANK, disk_use, measure, running, show
from benchmarks.search import pages_in, paths_of, queries_for, serving

OFFERED, SECONDS, FAULT_AT = 100, 6, 1.0
_SPACE = f"qrb{os.getpid()}"
_HOST, _GUEST = "198.18.255.1", "198.18.255.2"  # from the range for tests of networks


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


@contextmanager
def namespace():
    ip(f"netns add {_SPACE}")
    try:
        ip(f"link add {_SPACE} up type veth peer name eth0 netns {_SPACE}")
        ip(f"addr add {_HOST}/30 dev {_SPACE}")
        ip(f"-n {_SPACE} addr add {_GUEST}/30 dev eth0")
        ip(f"-n {_SPACE} link set eth0 up")
        yield
    finally:
        ip(f"netns del {_SPACE}")


class Worker(ExitStack):
    def __init__(self, folder, secret):
        super().__init__()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        self.folder, self._secret = folder, secret

    def start(self, prefix=()):
        self.close()
        options = ("--listen", self.address, "--data", self.folder, "--secret-file", self._secret)
        started = running(*prefix, *QUADRANK, "worker", *options, ready="worker listening")
        self.process, _ = self.enter_context(started)


def configure(scratch, name, roots, workers, replicas):
    addresses = json.dumps([each.address for each in workers])
    (path := scratch / f"{name}.toml").write_text(
        f"sites = {json.dumps(roots)}\n[cluster]\nworkers = {addresses}\n"
        f'secret_file = "secret"\nreplicas = {replicas}\n'
    )
    return "-c", path, "--data", scratch / "coordinator"


def main(scratch, options):
    measure(*QUADRANK, "secret", scratch / "secret")
    can_cut = os.geteuid() == 0 and shutil.which("ip")
    with ExitStack() as stack:
        workers = [Worker(scratch / f"w{n}", scratch / "secret") for n in range(3)]
        stack.enter_context(namespace() if can_cut else nullcontext())
        for worker in workers:
            stack.enter_context(worker)
        seconds, disk = defaultdict(list), {}
        with manuals.served(scratch) as roots:
            for replicas in (1, 2) * options.repeats:
                for worker in workers:
                    worker.close()
                    shutil.rmtree(worker.folder, ignore_errors=True)
                    worker.start()
                where = configure(scratch, "cluster", roots, workers, replicas)
                seconds[replicas].append(measure(*QUADRANK, "run", *where).seconds)
                disk[replicas] = sum(disk_use(each.folder) for each in workers)
        show("A run with one copy", seconds[1], "s")
        show("  with two", seconds[2], "s", seconds[1])
        show("Disk with two", [disk[2]], "MB", [disk[1]])

        prefix = ("ip", "netns", "exec", _SPACE) if can_cut else ()
        victim = workers[0]
        victim.address = f"{_GUEST}:7070" if can_cut else victim.address
        victim.start(prefix)
        where = configure(scratch, "cluster", roots, workers, 2)
        paths = paths_of("/search", queries_for(list(pages_in(victim.folder)), options.queries))

        def restart_empty():
            victim.close()
            shutil.rmtree(victim.folder)
            victim.start(prefix)

        def repair():
            measure(*QUADRANK, "repair", *where)

        faults = {
            "No fault": (bool, bool),
            "Killed": (lambda: victim.process.kill(), lambda: victim.start(prefix)),
            "Frozen": (
                lambda: victim.process.send_signal(signal.SIGSTOP),
                lambda: victim.process.send_signal(signal.SIGCONT),
            ),
            "Back with an empty disk": (restart_empty, bool),
            "Being repaired": (repair, bool),
        }
        if can_cut:
            faults["Cut off"] = (
                lambda: ip(f"-n {_SPACE} rule add blackhole priority 1"),
                lambda: ip(f"-n {_SPACE} rule del priority 1"),
            )
        loads = defaultdict(list)
        with serving(scratch / "coordinator", *where[:2]) as (_, port):
            for name, (begin, end) in list(faults.items()) * options.repeats:
                load.apply(port, paths, 4)  # while the last fault heals
                (timer := threading.Timer(FAULT_AT, begin)).start()
                loads[name].append(load.apply(port, paths, SECONDS, 32, OFFERED))
                timer.join()
                end()
    calm = [each.p99 for each in loads["No fault"]]
    for name, found in loads.items():
        show(f"{name}: p99 at {OFFERED} a second", [each.p99 for each in found], "ms", calm)
