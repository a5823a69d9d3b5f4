"""Sends the query log to the workers, which take turns. A search only adds a line to a list."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress

from webcore.errors import QuadrankError
from webcore.query_log import log_day
from webcore.settings import SearchSettings
from webcore.stubs.history_pb2 import AppendQueriesRequest
from webcore.stubs.history_pb2_grpc import QueryLogStub
from webcore.wire.client import Worker

MAX_WAITING = 20_000  # lines that no worker has taken yet; further ones are dropped

_PAUSE_SECONDS = 0.25
_RETRY_SECONDS = 2.0
_CALL_SECONDS = 2.0
_EXPIRY_SECONDS = 3600.0

log = logging.getLogger(__name__)


class QueryLogger:
    """`workers` gives those that are up."""

    def __init__(
        self, workers: Callable[[], list[Worker]], settings: Callable[[], SearchSettings]
    ) -> None:
        self.dropped = 0
        self.is_failing = False
        self._workers, self._settings = workers, settings
        self._waiting: list[bytes] = []
        self._turn = 0
        self._expired: dict[Worker, tuple[float, int]] = {}  # when, and under which `log_days`
        self._closing = asyncio.Event()

    def add(self, line: bytes) -> None:
        if len(self._waiting) < MAX_WAITING:
            self._waiting.append(line)
        else:
            self.dropped += 1

    async def run(self) -> None:
        """Until `close`, after which it sends what is left."""
        while not self._closing.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(_RETRY_SECONDS if self.is_failing else _PAUSE_SECONDS):
                    await self._closing.wait()
            if self._waiting:
                await self._flush()
            if not self._closing.is_set():
                await self._expire()
        if self._waiting:
            await self._flush()
        if lost := self.dropped + len(self._waiting):
            log.warning("the query log lacks some lines", extra={"fields": {"lines": lost}})

    def close(self) -> None:
        self._closing.set()

    async def _flush(self) -> None:
        workers, count = self._workers(), len(self._waiting)
        request = AppendQueriesRequest(day=log_day(), lines=b"".join(self._waiting))
        cause = "no worker answers"
        for _ in workers:
            self._turn += 1
            try:
                await _send(workers[self._turn % len(workers)], request)
            except QuadrankError as error:
                cause = str(error)
            else:
                del self._waiting[:count]
                self.is_failing = False
                return
        if not self.is_failing:
            log.warning("the query log cannot be written", extra={"fields": {"cause": cause}})
        self.is_failing = True

    async def _expire(self) -> None:
        """Old days go even while nothing is logged."""
        days, now = self._settings().log_days, time.monotonic()
        for worker in self._workers():
            last, last_days = self._expired.get(worker, (-math.inf, days))
            if now - last > _EXPIRY_SECONDS or days != last_days:
                self._expired[worker] = now, days
                try:
                    await _send(worker, AppendQueriesRequest(keep_from=log_day(days - 1)))
                except QuadrankError as error:
                    log.warning("old queries stay", extra={"fields": {"cause": str(error)}})


async def _send(worker: Worker, request: AppendQueriesRequest) -> None:
    await worker.call(QueryLogStub(worker.channel).Append, request, _CALL_SECONDS)
