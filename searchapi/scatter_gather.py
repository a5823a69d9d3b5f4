"""Scatter-gather for one request: it asks the shards of one snapshot, under one deadline."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from searchapi.cost import CostMeter
from searchapi.snapshot import ServedShard, ServedSnapshot
from searchapi.stream import SearchStream
from webcore.errors import QuadrankError, UsageError, WorkerLostError
from webcore.messages.search import (
    Candidates,
    FetchResult,
    PageCounts,
    QueryResult,
    ShardFailure,
    ShardRequest,
    Task,
)
from webcore.query.parser import ParsedQuery, parse
from webcore.settings import SearchSettings

Expected = TypeVar("Expected", QueryResult, FetchResult, Candidates, PageCounts)

# One round trip may use this share of the time left, so a silent worker starves no later step.
_SHARE_OF_TIME_LEFT = 0.7

log = logging.getLogger(__name__)


class ScatterGather:
    def __init__(
        self, served: ServedSnapshot, settings: SearchSettings, meter: CostMeter | None = None
    ) -> None:
        self.meter = meter or CostMeter()
        self.waited = 0.0  # the seconds that were not spent on this request
        self.served = served
        self.settings = settings
        self.lost = served.unavailable()  # shards that fail during the request are added
        self.outdated = False  # some worker has deleted the snapshot
        self._end = self.meter.started + settings.deadline

    @property
    def missing(self) -> list[str]:
        return self.served.names_in(self.lost) if self.lost else []

    def timeout(self) -> float:
        """The seconds that the next round trip may take."""
        return max(self._end - time.monotonic(), 0.0) * _SHARE_OF_TIME_LEFT

    @contextmanager
    def paused(self) -> Iterator[None]:
        """The time spent inside does not count against the workers."""
        began = time.monotonic()
        yield
        self._end += (seconds := time.monotonic() - began)
        self.waited += seconds

    def parse(self, text: str) -> ParsedQuery:
        return parse(text, self.served.stop, self.settings.synonyms, self.served.domain_names)

    def request(self, shards: list[ServedShard], task: Task) -> ShardRequest:
        return ShardRequest(
            self.served.number, [each.name for each in shards], self.settings.hidden, task
        )

    async def ask(
        self,
        shards: Iterable[ServedShard],
        task: Task | Callable[[list[ServedShard]], Task],
        expected: type[Expected],
    ) -> dict[ServedShard, Expected]:
        """The results that arrive in time. `task` may be a function of one worker's shards."""
        by_stream: dict[SearchStream, list[ServedShard]] = {}
        for shard in shards:
            if shard.stream and shard not in self.lost:
                by_stream.setdefault(shard.stream, []).append(shard)
        if not by_stream:
            return {}
        replies = [
            stream.ask(self.request(some, task(some) if callable(task) else task), self.meter)
            for stream, some in by_stream.items()
        ]
        began = time.monotonic()
        _, late = await asyncio.wait(replies, timeout=self.timeout())
        self.waited += time.monotonic() - began
        self.meter.timed_out |= bool(late)
        answers = {}
        for (stream, some), reply in zip(by_stream.items(), replies, strict=True):
            if not reply.done() or isinstance(results := reply.result(), QuadrankError):
                stream.withdraw(reply)
                self.lost.update(some)
                continue
            for shard, result in zip(some, results, strict=True):
                if isinstance(result, expected):
                    answers[shard] = result
                elif isinstance(result, ShardFailure):
                    self._record_failure(shard, result)
        return answers

    def require_whole(self) -> None:
        if self.lost:
            raise WorkerLostError(
                f"no worker answers for {', '.join(self.missing)}; look with: quadrank status"
            )

    def _record_failure(self, shard: ServedShard, failure: ShardFailure) -> None:
        if failure.refused:
            raise UsageError(failure.message)
        self.lost.add(shard)
        if failure.gone:
            self.outdated = True
            return
        log.warning("a shard failed", extra={"fields": {"cause": failure.message}})
        if failure.damaged:  # the watcher tries to open it again
            shard.summary, shard.broken_since, shard.problem = (
                None,
                time.monotonic(),
                failure.message,
            )
