"""On PYTHONPATH, gives a process the fault that $FAULT names, while the file $FAULT_SWITCH exists.

These are faults that no input is known to cause. `Quadrank.with_fault` sets them up.
"""

import os
import time
from pathlib import Path

SWITCH = Path(os.environ["FAULT_SWITCH"])


def _while_on(owner, name, faulty):
    real = getattr(owner, name)

    def either(*arguments):
        return faulty(real, *arguments) if SWITCH.exists() else real(*arguments)

    setattr(owner, name, either)


def _note(word):
    with SWITCH.open("a") as file:
        file.write(f"{word}\n")


def garbled_replies():
    from rankworker.services import searching

    _while_on(searching, "encode", lambda *_: b"garbled")


def crashing_runs():
    from coordinator.ranking import snapshot

    _while_on(snapshot, "route_anchors", lambda *_: 1 / 0)


def slow_indexing():
    """On a machine of one core. Each page takes 0.2 s, and the switch notes each index."""
    from rankworker.index import IndexBuild

    def write(real, build, *rest):
        _note("begin")
        try:
            for page in build._pages:
                page.text()
                time.sleep(0.2)
            written = real(build, *rest)
            _note("written")
            return written
        finally:
            _note("end")

    os.cpu_count = lambda: 1
    _while_on(IndexBuild, "write", write)


def slow_queries():
    """A request that has the word `costly` takes 90 ms, as it may on a large index."""
    from rankworker.services import searching

    def execute(real, index, shard, request):
        if "costly" in repr(request.task):
            time.sleep(0.09)
        return real(index, shard, request)

    _while_on(searching, "execute", execute)


globals()[os.environ["FAULT"]]()
