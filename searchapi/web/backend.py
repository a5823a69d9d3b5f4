"""The searcher as the routes use it: with concurrency limits, metrics and HTTP errors."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar, cast

from fastapi import Request
from msgspec.structs import replace

from searchapi import schema
from searchapi.searcher import Searcher
from searchapi.web.errors import HTTPError
from searchapi.web.limiter import MAX_IN_FLIGHT, ConcurrencyLimiter
from searchapi.web.metrics import Metrics
from webcore.catalog import Manifest
from webcore.errors import QuadrankError
from webcore.settings import SearchSettings

Reply = TypeVar("Reply", schema.SearchResponse, schema.Suggestions, schema.Top)
OfSnapshot = TypeVar("OfSnapshot", schema.SearchRequest, schema.TopParameters)


class Backend:
    def __init__(self, searcher: Searcher, settings: Callable[[], SearchSettings]) -> None:
        self.settings = settings
        self._searcher = searcher
        self._limiters = {work: ConcurrencyLimiter(work, n) for work, n in MAX_IN_FLIGHT.items()}
        self.metrics = Metrics(searcher, list(self._limiters.values()))

    async def search(self, params: schema.SearchRequest) -> schema.SearchResponse:
        params = self._within_reach(params)
        call = partial(self._searcher.search, params)
        return await self._limited("search", call, params.snapshot)

    async def suggest(self, params: schema.SuggestParameters) -> schema.Suggestions:
        call = partial(self._searcher.suggest, params.q, params.limit, params.domain)
        return await self._limited("suggest", call)

    async def top(self, params: schema.TopParameters) -> schema.Top:
        snapshot = self._within_reach(params).snapshot
        call = partial(self._searcher.top, params.limit, params.offset, params.domain, snapshot)
        return await self._limited("top", call, snapshot)

    def manifest(self, snapshot: str | None = None) -> Manifest:
        """Raises HTTPError, also for a snapshot that `old_snapshots = false` puts out of reach."""
        try:
            manifest = self._searcher.manifest(snapshot)
        except QuadrankError as error:
            raise HTTPError.of(error, snapshot is not None) from None
        if not (self.settings().old_snapshots or self._searcher.is_current(manifest.number)):
            raise HTTPError(404, f"snapshot {manifest.number} is not served; leave out `snapshot`")
        return manifest

    def _within_reach(self, params: OfSnapshot) -> OfSnapshot:
        """`params`, with the snapshot that they name checked, and fixed by its number."""
        if params.snapshot is None or self.settings().old_snapshots:
            return params
        return replace(params, snapshot=f"#{self.manifest(params.snapshot).number}")

    def stats(self, snapshot: str | None) -> schema.Stats:
        """The public part of a manifest, which has no worker's address and no failure note."""
        manifest = self.manifest(snapshot)
        aliases: dict[str, str] = {}

        def alias(addresses: str) -> str:
            each = filter(None, map(str.strip, addresses.split(",")))
            return ",".join(aliases.setdefault(one, f"worker-{len(aliases) + 1}") for one in each)

        return schema.Stats(
            snapshot=manifest.number,
            label=manifest.label,
            created=manifest.created,
            pages=manifest.pages,
            documents=manifest.documents,
            links=manifest.links,
            cross_links=manifest.cross_links,
            domains=[
                schema.DomainStats(
                    d.name, d.root, d.pages, d.documents, alias(d.worker), d.state, d.crawled
                )
                for d in manifest.corpus.domains
            ],
            ranking=manifest.ranking,
        )

    def readiness(self) -> schema.Readiness:
        """Ready means that a search would find something, if only in some of the domains."""
        manifest = self.manifest()
        missing = self._searcher.missing()
        if missing and not any(self._searcher.workers_up().values()):
            raise HTTPError(503, "no worker answers; look at them with: quadrank status")
        return schema.Readiness("ready", manifest.number, bool(missing), missing)

    async def _limited(
        self, work: str, call: Callable[[], Awaitable[Reply]], snapshot: str | None = None
    ) -> Reply:
        limiter = self._limiters[work]
        position, started = limiter.acquire(), time.monotonic()
        try:
            reply = await call()
        except Exception as error:
            raise HTTPError.of(error, snapshot is not None) from None
        finally:
            limiter.release(position, time.monotonic() - started, self.settings().deadline)
        if reply.partial:
            self.metrics.partial_answers.labels(work).inc()
        return reply


def backend_of(request: Request) -> Backend:
    """A plain function, because FastAPI solves each dependency anew for every request."""
    return cast(Backend, request.app.state.backend)
