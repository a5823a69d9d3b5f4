"""The searcher as the routes use it: admitted, counted, and failing only with a Refusal."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from starlette.requests import Request

from searchapi.schema import SearchRequest, SearchResponse, Suggestions, Top
from searchapi.searcher import Searcher
from searchapi.web.admission import MAX_SEARCHES, MAX_SUGGESTS, MAX_TOPS, Admission
from searchapi.web.metrics import Metrics
from searchapi.web.problems import Refusal
from searchapi.web.status import Readiness
from webcore.catalog import Manifest
from webcore.errors import QuadrankError
from webcore.settings import SearchSettings

Reply = TypeVar("Reply", SearchResponse, Suggestions, Top)


class Service:
    def __init__(self, searcher: Searcher, settings: Callable[[], SearchSettings]) -> None:
        self.settings = settings
        self._searcher = searcher
        # Each kind of work has its own allowance, so that none can crowd out the searches.
        self._searches = Admission("search", MAX_SEARCHES)
        self._suggests = Admission("suggest", MAX_SUGGESTS)
        self._tops = Admission("top", MAX_TOPS)
        self.metrics = Metrics(searcher, [self._searches, self._suggests, self._tops])

    async def search(self, question: SearchRequest) -> SearchResponse:
        ask = partial(self._searcher.search, question)
        return await self._answer(self._searches, ask, question.snapshot)

    async def suggest(self, query: str, limit: int, domains: tuple[str, ...]) -> Suggestions:
        ask = partial(self._searcher.suggest, query, limit, domains)
        return await self._answer(self._suggests, ask)

    async def top(
        self, limit: int, offset: int, domains: tuple[str, ...], snapshot: str | None = None
    ) -> Top:
        ask = partial(self._searcher.top, limit, offset, domains, snapshot)
        return await self._answer(self._tops, ask, snapshot)

    def manifest(self, snapshot: str | None = None) -> Manifest:
        try:
            return self._searcher.manifest(snapshot)
        except QuadrankError as error:
            raise Refusal.of(error, snapshot is not None) from None

    def readiness(self) -> Readiness:
        """Ready means that a search would find something, if only in some of the domains."""
        manifest = self.manifest()
        missing = self._searcher.missing()
        if missing and not any(self._searcher.workers_up().values()):
            raise Refusal(503, "no worker answers; look at them with: quadrank status")
        return Readiness("ready", manifest.number, bool(missing), missing)

    async def _answer(
        self, admission: Admission, ask: Callable[[], Awaitable[Reply]], snapshot: str | None = None
    ) -> Reply:
        place, started = admission.enter(), time.monotonic()
        try:
            reply = await ask()
        except Exception as error:
            raise Refusal.of(error, snapshot is not None) from None
        finally:
            admission.leave(place, time.monotonic() - started, self.settings().deadline)
        if reply.partial:
            self.metrics.partial_answers.labels(admission.work).inc()
        return reply


def service_of(request: Request) -> Service:
    """Cheaper by far than a FastAPI dependency, which is solved anew for every request."""
    service: Service = request.scope["service"]
    return service
