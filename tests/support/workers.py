"""Workers that were started by hand, each with a data folder of its own."""

import json
from contextlib import contextmanager

from tests.support.webserver import closed_port


class Workers:
    def __init__(self, quadrank, addresses, options, prefixes):
        self.addresses = addresses
        self.folders = [quadrank.folder / f"worker-{n}" for n in range(len(addresses))]
        self.processes = {}
        self._quadrank, self._options, self._prefixes = quadrank, options, prefixes

    def start(self, *numbers):
        for n in numbers:
            arguments = ("--listen", self.addresses[n], "--data", self.folders[n], *self._options)
            prefix = self._prefixes[n] if self._prefixes else ()
            self.processes[n] = self._quadrank.start("worker", *arguments, prefix=prefix)
        for n in numbers:
            self.processes[n].wait_for("worker listening")

    def kill(self, *numbers):
        for n in numbers:
            self.processes[n].kill()
            self.processes[n].wait()

    def config(self, roots, cluster="", rest="", using=None):
        addresses = [self.addresses[n] for n in using] if using else self.addresses
        listed = f"sites = {json.dumps(roots)}\n[cluster]\nworkers = {json.dumps(addresses)}"
        return f"{listed}\n{cluster}\n{rest}\n"


@contextmanager
def running_workers(quadrank, count=2, options=(), addresses=None, prefixes=None):
    addresses = addresses or [f"127.0.0.1:{closed_port()}" for _ in range(count)]
    workers = Workers(quadrank, addresses, options, prefixes)
    try:
        workers.start(*range(len(addresses)))
        yield workers
    finally:
        workers.kill(*workers.processes)
