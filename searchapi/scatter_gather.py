"""One request's dealings with the shards: one snapshot, one deadline, and who failed to answer."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from searchapi.snapshot import ServedShard, ServedSnapshot
from searchapi.stream import SearchStream
from webcore.errors import QuadrankError, UsageError, WorkerLostError
from webcore.messages.search import (
    Candidates,
    FetchResult,
    QueryResult,
    ShardFailure,
    ShardRequest,
    Task,
)
from webcore.query.parser import ParsedQuery, parse
from webcore.settings import SearchSettings

Expected = TypeVar("Expected", QueryResult, FetchResult, Candidates)

# An exchange may use this share of the time left, so that one silent worker starves no later step.
_SHARE_OF_TIME_LEFT = 0.7

log = logging.getLogger(__name__)


class ScatterGather:
    def __init__(self, served: ServedSnapshot, settings: SearchSettings) -> None:
        self.served = served
        self.settings = settings
        self.lost = served.silent()  # and those that fail later
        self.outdated = False  # some worker has deleted the snapshot
        self._end = time.monotonic() + settings.deadline

    @property
    def missing(self) -> list[str]:
        return self.served.names_in(self.lost) if self.lost else []

    def patience(self) -> float:
        """The seconds that the next exchange may take."""
        return max(self._end - time.monotonic(), 0.0) * _SHARE_OF_TIME_LEFT

    def parse(self, text: str) -> ParsedQuery:
        return parse(text, self.served.stop, self.settings.synonyms, self.served.domain_names)

    def call(self, shards: list[ServedShard], task: Task) -> ShardRequest:
        return ShardRequest(
            self.served.number, [each.name for each in shards], self.settings.hidden, task
        )

    async def ask(
        self,
        shards: Iterable[ServedShard],
        task: Task | Callable[[list[ServedShard]], Task],
        expected: type[Expected],
    ) -> dict[ServedShard, Expected]:
        """What the shards answer in time. `task` may depend on which of them a worker holds."""
        held: dict[SearchStream, list[ServedShard]] = {}
        for shard in shards:
            if shard.line and shard not in self.lost:
                held.setdefault(shard.line, []).append(shard)
        if not held:
            return {}
        replies = [
            line.ask(self.call(some, task(some) if callable(task) else task))
            for line, some in held.items()
        ]
        await asyncio.wait(replies, timeout=self.patience())
        answers = {}
        for (line, some), reply in zip(held.items(), replies, strict=True):
            if not reply.done() or isinstance(outcomes := reply.result(), QuadrankError):
                line.withdraw(reply)
                self.lost.update(some)
                continue
            for shard, outcome in zip(some, outcomes, strict=True):
                if isinstance(outcome, expected):
                    answers[shard] = outcome
                elif isinstance(outcome, ShardFailure):
                    self._note(shard, outcome)
        return answers

    def require_whole(self) -> None:
        if self.lost:
            raise WorkerLostError(
                f"no worker answers for {', '.join(self.missing)}; look with: quadrank status"
            )

    def _note(self, shard: ServedShard, failure: ShardFailure) -> None:
        if failure.refused:
            raise UsageError(failure.message)
        self.lost.add(shard)
        if failure.gone:
            self.outdated = True
        else:
            log.warning("a shard failed", extra={"fields": {"cause": failure.message}})
