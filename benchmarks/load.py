"""HTTP load on kept-alive connections, cheap enough to share a machine with its server."""

import asyncio
import itertools
import re
import time
from typing import NamedTuple

import numpy as np
import uvloop

_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


class Load(NamedTuple):
    rate: float  # answers a second
    median: float  # milliseconds
    p99: float


def apply(port, paths, seconds, connections=8, offered=None):
    """As fast as the answers come, or at the `offered` rate.

    Then a request's time counts from when it was due, so that a stall cannot hide.
    """
    requests = [f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode() for path in paths]
    turns, times = itertools.count(), []

    async def ask_in_turn(began):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (now := time.perf_counter()) < began + seconds:
            turn = next(turns)
            due = began + turn / offered if offered else now
            if due > now:
                await asyncio.sleep(due - now)
            writer.write(requests[turn % len(requests)])
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(_LENGTH.search(head)[1]))
            if not head.startswith(b"HTTP/1.1 200") or b'"partial":true' in body:
                raise RuntimeError(f"{paths[turn % len(paths)]}: {head[:12]} {body[:300]}")
            times.append(time.perf_counter() - due)
        writer.close()

    async def ask_all():
        began = time.perf_counter()
        await asyncio.gather(*(ask_in_turn(began) for _ in range(connections)))
        return time.perf_counter() - began

    elapsed = uvloop.run(ask_all())
    return Load(len(times) / elapsed, *(1000 * np.percentile(times, [50, 99])))
