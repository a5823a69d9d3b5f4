"""Searching a cluster. Each response comes from one snapshot, and names any missing domain."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Self, TypeVar

from searchapi import search, suggesting, top, topics
from searchapi.cost import CostMeter
from searchapi.page_text import page_text
from searchapi.pins import Curation
from searchapi.scatter_gather import ScatterGather
from searchapi.schema import (
    MAX_LIMIT,
    MAX_OFFSET,
    MAX_SUGGESTIONS,
    MAX_TOP,
    PageText,
    SearchRequest,
    SearchResponse,
    Suggestions,
    Top,
)
from searchapi.watcher import ClusterWatcher
from webcore.catalog import Manifest
from webcore.changes import Change
from webcore.errors import UsageError, WorkerLostError
from webcore.messages.search import Hit
from webcore.presets import following
from webcore.settings import SearchSettings
from webcore.wire.client import Worker
from webcore.wire.cluster import Cluster, Endpoints

Reply = TypeVar("Reply")

_MAX_ATTEMPTS = 3


class Searcher:
    """Opens even if workers are down. `settings` is called for every request.

    A `snapshot` is a number or a label; None is the published one. With `is_server`, a command
    that changes anything waits until this searcher shows it. Any other must `catch_up`.
    """

    def __init__(
        self, endpoints: Endpoints, settings: Callable[[], SearchSettings], is_server: bool = False
    ) -> None:
        self._name = secrets.token_hex(8) if is_server else ""
        self._endpoints = endpoints
        self._settings = settings

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            cluster = await stack.enter_async_context(
                Cluster(self._endpoints, without_secrets=True)
            )
            cluster.introduction.server = self._name
            self._watcher = ClusterWatcher(cluster, self._settings)
            stack.push_async_callback(self._watcher.close)
            await self._watcher.refresh()
            stack.push_async_callback(_cancel, asyncio.create_task(self._watcher.watch()))
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def catch_up(self) -> None:
        """Follows every change that was stored before this call."""
        await self._watcher.catch_up()

    async def search(
        self, request: SearchRequest, meter: CostMeter | None = None, draft: Change | None = None
    ) -> SearchResponse:
        """With a `draft`, the answer is what it would be after that change."""
        _check("limit", request.limit, 1, MAX_LIMIT)
        _check("offset", request.offset, 0, MAX_OFFSET)
        curation = Curation([*self.changes(), draft]) if draft else self._watcher.curation
        return await self._scatter(
            request.snapshot,
            lambda each: search.search(each, request, self._watcher.model, curation),
            meter,
            curation,
        )

    async def hits(self, request: SearchRequest, limit: int) -> list[Hit]:
        """The first `limit` results, without snippets. Needs every worker."""

        async def work(scatter: ScatterGather) -> list[Hit]:
            found = await search.hits(scatter, request, self._watcher.model, limit)
            if scatter.lost and not scatter.outdated:
                raise WorkerLostError(f"no worker answered for {', '.join(scatter.missing)}")
            return found

        return await self._scatter(request.snapshot, work)

    async def page_text(self, url: str, offset: int, meter: CostMeter | None = None) -> PageText:
        return await self._scatter(None, lambda each: page_text(each, url, offset), meter)

    async def suggest(
        self, query: str, limit: int, domains: tuple[str, ...] = (), meter: CostMeter | None = None
    ) -> Suggestions:
        _check("limit", limit, 1, MAX_SUGGESTIONS)

        async def work(scatter: ScatterGather) -> Suggestions:
            completed = await suggesting.suggestions(scatter, query, limit, domains)
            return Suggestions(
                query,
                scatter.served.number,
                bool(scatter.lost),
                completed,
                provisional=scatter.served.manifest.is_provisional,
            )

        return await self._scatter(None, work, meter)

    async def top(
        self,
        limit: int,
        offset: int = 0,
        domains: tuple[str, ...] = (),
        snapshot: str | None = None,
        meter: CostMeter | None = None,
    ) -> Top:
        _check("limit", limit, 1, MAX_TOP)
        _check("offset", offset, 0, MAX_OFFSET)
        self.manifest(snapshot)  # the provisional snapshot has no ranking
        return await self._scatter(
            snapshot, lambda each: top.top(each, limit, offset, domains), meter
        )

    async def distinctive_terms(
        self, groups: list[list[str]], count: int = 5, snapshot: str | None = None
    ) -> list[list[str]]:
        """For each group of URLs, up to `count` terms that set it apart. Needs every worker."""
        return await self._scatter(
            snapshot, lambda each: topics.distinctive_terms(each, groups, count)
        )

    def settings(self) -> SearchSettings:
        """The settings in force: the caller's, under the data's preset if they name none."""
        return following(self._settings(), self._watcher.preset)

    def is_pinned(self, url: str) -> bool:
        settings = (curation := self._watcher.curation).applied_to(self.settings())
        return any(pin.url == url for pin in settings.pins) and curation.allows(url, settings)

    def changes(self) -> tuple[Change, ...]:
        return self._watcher.curation.changes

    def manifest(self, snapshot: str | None = None, provisional: bool = False) -> Manifest:
        """With `provisional`, that of an unfinished first crawl will do."""
        return self._watcher.manifest(snapshot, provisional)

    def is_current(self, number: int) -> bool:
        """Whether a snapshot is published, or was until a few minutes ago."""
        return self._watcher.is_current(number)

    def missing(self) -> list[str]:
        """The domains of the published snapshot that an answer would now lack."""
        served = self._watcher.published()
        return served.names_in(served.unavailable())

    def copies(self) -> tuple[int, dict[str, int]]:
        """The copies that each shard should have, and those of the published snapshot's shards."""
        shards = self._watcher.published().shards
        counts = {each.name: sum(r.is_whole for r in each.replicas) for each in shards}
        return self._watcher.replicas, counts

    def has_index(self) -> bool:
        """Whether any shard of the published snapshot can be searched."""
        return any(shard.is_available for shard in self._watcher.published().shards)

    def problems(self) -> list[str]:
        """Why workers and indexes do not answer. These name addresses and files."""
        streams, snapshots = self._watcher.streams.values(), self._watcher.snapshots.values()
        replicas = (r for each in snapshots for shard in each.shards for r in shard.replicas)
        broken = [each.problem for each in replicas if each.broken_since]
        return [str(stream.failure) for stream in streams if stream.failure] + broken

    def model_problem(self) -> str:
        """Why the latest query that was to be searched by meaning was not, if so."""
        return self._watcher.model.problem

    def live_workers(self) -> list[Worker]:
        return [worker for worker, stream in self._watcher.streams.items() if stream.up]

    def workers_up(self) -> dict[str, bool]:
        return {worker.address: stream.up for worker, stream in self._watcher.streams.items()}

    async def _scatter(
        self,
        snapshot: str | None,
        work: Callable[[ScatterGather], Awaitable[Reply]],
        meter: CostMeter | None = None,
        curation: Curation | None = None,
    ) -> Reply:
        """Runs `work`, and again if its snapshot was replaced and deleted meanwhile."""
        attempts = 0
        while True:
            asked = time.monotonic()
            served = await self._watcher.served(snapshot)
            began = time.monotonic()
            if meter:  # opening a snapshot is no part of the deadline, and a retry has its own
                meter.started = began if attempts else meter.started + began - asked
            settings = (curation or self._watcher.curation).applied_to(self.settings())
            scatter = ScatterGather(served, settings, meter, may_restart=not attempts)
            self._watcher.slots.requests += 1
            try:
                reply = await work(scatter)
            finally:
                self._watcher.slots.requests -= 1
                scatter.meter.own_seconds += time.monotonic() - began - scatter.waited
            attempts += 1
            if scatter.lost and served.manifest.is_provisional:  # it is deleted once replaced
                await self._watcher.catch_up()
                scatter.outdated |= await self._watcher.served(snapshot) is not served
            if not scatter.outdated or attempts == _MAX_ATTEMPTS:
                return reply
            if attempts > 1 or self._watcher.replicas == 1:  # a poll would wait for a frozen worker
                await self._watcher.refresh()


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])


def _check(name: str, value: int, least: int, most: int) -> None:
    if not least <= value <= most:
        raise UsageError(f"{name} must be a whole number from {least} to {most}")
