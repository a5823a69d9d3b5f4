"""Extraction jobs: their messages, the loop that runs them under limits, and their failures.

A job is pickled. Its result is MessagePack, since its sender parses hostile input.
"""

import pickle
import resource
import signal
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import msgpack
from multidict import CIMultiDict

from crawler.extraction.content import Content, extract, seconds_for, unread
from crawler.extraction.limits import MAX_MEMORY
from crawler.extraction.options import ExtractOptions
from webcore.errors import QuadrankError
from webcore.packing import PackedPage
from webcore.plaintext import printable
from webcore.records import Outcome, Visit

OUT_OF_MEMORY = 12  # an exit code
RESULT_LENGTH = struct.Struct("<I")

_JOB_LENGTHS = struct.Struct("<II")
_WALL_CLOCK_FACTOR = 20  # limits are in CPU time; this one ends a process that is stuck without any
_MAX_GROWTH = 128 << 20  # a process that has used more is replaced, which returns the memory
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024

Extracted = tuple[Visit, PackedPage | None]


class JobResult(NamedTuple):
    visit: Visit
    page: PackedPage | None
    is_last: bool  # the process takes no more jobs


decode_result = msgpack.Decoder(JobResult).decode


class Job:
    def __init__(self, content: Content, options: ExtractOptions) -> None:
        self.content, self.options = content, options
        self.is_retry = False

    def message(self) -> tuple[bytes, bytes]:
        url, status, headers, body = self.content
        seconds = seconds_for(self.content, self.options)
        head = pickle.dumps((url, status, list(headers.items()), self.options, seconds))
        return _JOB_LENGTHS.pack(len(head), len(body)) + head, body

    def after_exit(self, code: int | None, was_alone: bool = True) -> Extracted | None:
        """The result of a job whose process has ended, or None to run it again in another.

        A crash may come from outside, or from what an earlier job left behind.
        """
        if code in (-signal.SIGPROF, -signal.SIGALRM):
            seconds = seconds_for(self.content, self.options)
            return self._failed(Outcome.REFUSED, f"took longer than the limit of {seconds:g} s")
        # Native code aborts when it cannot allocate.
        if code in (OUT_OF_MEMORY, -signal.SIGABRT) and was_alone:
            return self._failed(Outcome.REFUSED, "needed more memory than the limit allows")
        if not self.is_retry:
            self.is_retry = True
            return None
        if code is None:
            raise QuadrankError(
                "cannot start a process to read pages; the machine may be short of memory or at "
                "its limit of processes"
            )
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return self._failed(Outcome.FAILED, f"crashed the process ({cause})")

    def _failed(self, outcome: Outcome, what: str) -> Extracted:
        return unread(self.content, self.options, outcome, f"reading it {what}"), None


def serve_jobs(connection: socket.socket) -> None:
    """An extraction process's whole life. The timers' signals kill it even inside native code."""
    _limit_this_process()
    first_peak, spent = _peak_memory(), False
    with connection.makefile("rb") as jobs:
        while lengths := jobs.read(_JOB_LENGTHS.size):
            head, body = map(jobs.read, _JOB_LENGTHS.unpack(lengths))
            if spent:
                continue
            url, status, headers, options, seconds = pickle.loads(head)
            _set_timers(seconds)
            visit, page = _run(Content(url, status, CIMultiDict(headers), body), options)
            _set_timers(0)
            spent = _peak_memory() - first_peak > _MAX_GROWTH
            result = msgpack.encode(JobResult(visit, page, spent))
            connection.sendall(RESULT_LENGTH.pack(len(result)) + result)


def _run(content: Content, options: ExtractOptions) -> Extracted:
    try:
        visit, page = extract(content, options)
        return visit, PackedPage.of(page) if page else None
    except MemoryError:
        raise
    except Exception as error:
        detail = printable(f"{type(error).__name__}: {error}"[:200])
        return unread(content, options, Outcome.FAILED, f"reading it failed ({detail})"), None


def _set_timers(seconds: float) -> None:
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, seconds * _WALL_CLOCK_FACTOR)


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT


def _limit_this_process() -> None:
    timers = (signal.SIGPROF, signal.SIGALRM)
    for number in timers:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, timers)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):  # without /proc, the fork server watches the memory
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        inherited, ceiling = resource.getrlimit(resource.RLIMIT_AS)
        if inherited == resource.RLIM_INFINITY or inherited > mapped + MAX_MEMORY:
            resource.setrlimit(resource.RLIMIT_AS, (mapped + MAX_MEMORY, ceiling))
        Path("/proc/self/oom_score_adj").write_text("1000")  # to be killed before any worker
