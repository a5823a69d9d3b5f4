"""Extraction jobs: their messages, the loop that runs them under limits, and their failures.

Jobs travel in batches, since waking a process costs as much as reading a small page. A batch is
pickled. Its answer is MessagePack, since its sender parses hostile input.
"""

import gc
import os
import pickle
import resource
import signal
import socket
import struct
import sys
from collections.abc import Sequence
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
ANSWER_LENGTH = struct.Struct("<I")

_HEAD_LENGTH = struct.Struct("<I")
_READ_BUFFER = 256 << 10
_YOUNG_OBJECTS = 50_000  # before a collection within a batch; a page makes many, and no cycles
_WALL_CLOCK_FACTOR = 20  # limits are in CPU time; this one ends a process that is stuck without any
_MAX_GROWTH = 128 << 20  # a process that has used more is replaced, which returns the memory
_ATTEMPTS_TO_START = 3  # a fork server that is dying can still take the second request
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024

Extracted = tuple[Visit, PackedPage | None]


class Answer(NamedTuple):
    results: list[Extracted]
    cpu_seconds: float  # that the process has used so far
    is_last: bool  # the process takes no more jobs


decode_answer = msgpack.Decoder(Answer).decode
_decode_options = msgpack.Decoder(ExtractOptions).decode


class Job:
    def __init__(self, content: Content, options: ExtractOptions) -> None:
        self.content, self.options = content, options
        self.is_retry, self._lost_servers = False, 0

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
        self._lost_servers += code is None
        if not self.is_retry or (code is None and self._lost_servers < _ATTEMPTS_TO_START):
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


def message(batch: Sequence[Job]) -> list[bytes]:
    """The parts to send to an extraction process."""
    heads, bodies = [], []
    for job in batch:
        url, status, headers, body = job.content
        options, seconds = msgpack.encode(job.options), seconds_for(job.content, job.options)
        heads.append((url, status, list(headers.items()), options, seconds, len(body)))
        bodies.append(body)
    head = pickle.dumps(heads)
    return [_HEAD_LENGTH.pack(len(head)) + head, *bodies]


def serve_jobs(connection: socket.socket) -> None:
    """An extraction process's whole life. The timers' signals kill it even inside native code."""
    _limit_this_process()
    gc.set_threshold(_YOUNG_OBJECTS)
    first_peak, spent = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, False
    with connection.makefile("rb", _READ_BUFFER) as batches:
        while length := batches.read(_HEAD_LENGTH.size):
            heads = pickle.loads(batches.read(*_HEAD_LENGTH.unpack(length)))
            bodies = [batches.read(head[-1]) for head in heads]
            if spent:
                continue
            results = []
            for (url, status, headers, options, seconds, _), body in zip(
                heads, bodies, strict=True
            ):
                _set_timers(seconds)
                content = Content(url, status, CIMultiDict(headers), body)
                results.append(_run(content, _decode_options(options)))
            _set_timers(0)
            usage = resource.getrusage(resource.RUSAGE_SELF)
            spent = (usage.ru_maxrss - first_peak) * _RSS_UNIT > _MAX_GROWTH
            answer = msgpack.encode(Answer(results, usage.ru_utime + usage.ru_stime, spent))
            connection.sendall(ANSWER_LENGTH.pack(len(answer)) + answer)
            gc.collect(1)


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


def _limit_this_process() -> None:
    timers = (signal.SIGPROF, signal.SIGALRM)
    for number in timers:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, timers)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        with suppress(OSError):  # a new job then does not interrupt the worker that has sent it
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    with suppress(OSError):  # without /proc, the fork server watches the memory
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        inherited, ceiling = resource.getrlimit(resource.RLIMIT_AS)
        if inherited == resource.RLIM_INFINITY or inherited > mapped + MAX_MEMORY:
            resource.setrlimit(resource.RLIMIT_AS, (mapped + MAX_MEMORY, ceiling))
        Path("/proc/self/oom_score_adj").write_text("1000")  # to be killed before any worker
