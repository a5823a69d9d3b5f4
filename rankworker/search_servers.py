"""The search servers that use a worker: waking them on a change, and waiting until they follow."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple

_SILENT_SECONDS = 5.0  # after which a server that has no stream open is taken to be gone
_WAIT_SECONDS = 60.0


class _Server(NamedTuple):
    followed: int  # the version that its answers show
    polled: float


class SearchServers:
    """`version` rises with each change that the worker notices, and a server echoes it."""

    def __init__(self) -> None:
        self.version = time.time_ns()  # so that no echo from before a restart counts
        self._servers: dict[str, _Server] = {}
        self._streams: list[str] = []  # keepalive ends that of a frozen server
        self._changed, self._echoed = asyncio.Event(), asyncio.Event()

    def note_change(self) -> None:
        self.version += 1
        self._changed.set()
        self._changed = asyncio.Event()

    def note_poll(self, name: str, followed: int) -> None:
        now = time.monotonic()
        self._servers = {n: each for n, each in self._servers.items() if self._expiry(n) > now}
        self._servers[name] = _Server(followed, now)
        self._echoed.set()

    def stream_opened(self, name: str) -> None:
        self._streams.append(name)

    def stream_ended(self, name: str) -> None:
        self._streams.remove(name)
        if name not in self._streams:
            self._servers.pop(name, None)
        self._echoed.set()

    async def versions(self) -> AsyncIterator[int]:
        """The version now, and again whenever it has risen."""
        while True:
            changed = self._changed
            yield self.version
            await changed.wait()

    async def until_followed(self) -> bool:
        """Waits for the echo of the present version or a later one. False if it gives up."""
        version, give_up = self.version, time.monotonic() + _WAIT_SECONDS
        while (now := time.monotonic()) < give_up:
            behind = (name for name, each in self._servers.items() if each.followed < version)
            if (expiry := max(map(self._expiry, behind), default=now)) <= now:
                return True
            self._echoed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(expiry, give_up) - now):
                    await self._echoed.wait()
        return False

    def _expiry(self, name: str) -> float:
        return math.inf if name in self._streams else self._servers[name].polled + _SILENT_SECONDS
