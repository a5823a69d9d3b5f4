"""The search servers that use a worker: waking them on a change, and waiting until they follow."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple

# A server that has not polled for this long is taken to be gone. It is allowed longer once it
# has been told of a change, since it may be opening a new snapshot.
_IDLE_SECONDS, _BUSY_SECONDS = 5.0, 30.0
_WAIT_SECONDS = 60.0


class _Server(NamedTuple):
    followed: int  # the version that its answers show
    expiry: float


class SearchServers:
    """`version` rises with each change that the worker notices, and a server echoes it."""

    def __init__(self) -> None:
        self.version = time.time_ns()  # so that no echo from before a restart counts
        self._servers: dict[str, _Server] = {}
        self._changed, self._echoed = asyncio.Event(), asyncio.Event()

    def note_change(self) -> None:
        self.version += 1
        self._changed.set()
        self._changed = asyncio.Event()

    def note_poll(self, name: str, followed: int) -> None:
        now = time.monotonic()
        self._servers = {n: each for n, each in self._servers.items() if each.expiry > now}
        seconds = _IDLE_SECONDS if followed == self.version else _BUSY_SECONDS
        self._servers[name] = _Server(followed, now + seconds)
        self._echoed.set()

    def forget(self, name: str) -> None:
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
            behind = (each for each in self._servers.values() if each.followed < version)
            if (expiry := max((each.expiry for each in behind), default=now)) <= now:
                return True
            self._echoed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(expiry, give_up) - now):
                    await self._echoed.wait()
        return False
