"""The searcher as the routes use it: with concurrency limits, metrics and HTTP errors."""

import time
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import TypeVar, cast

from ada_url import URL
from fastapi import Request
from msgspec.structs import replace

from searchapi import schema
from searchapi.cost import CostMeter
from searchapi.query_logger import QueryLogger
from searchapi.searcher import Searcher
from searchapi.web.admission import Admission, Ticket
from searchapi.web.errors import HTTPError
from searchapi.web.limiter import MAX_IN_FLIGHT, MIN_LIMIT, ConcurrencyLimiter
from searchapi.web.metrics import Metrics
from webcore.catalog import Manifest
from webcore.errors import QuadrankError
from webcore.query_log import click_line, search_line
from webcore.settings import SearchSettings

Reply = TypeVar("Reply", schema.SearchResponse, schema.Suggestions, schema.Top, schema.PageText)
OfSnapshot = TypeVar("OfSnapshot", schema.SearchRequest, schema.TopParameters)
Parameters = (
    schema.SearchRequest
    | schema.SuggestParameters
    | schema.TopParameters
    | schema.PageTextParameters
)


class Backend:
    def __init__(self, searcher: Searcher, settings: Callable[[], SearchSettings]) -> None:
        self.settings = settings
        self._searcher = searcher
        self._limiters = {work: ConcurrencyLimiter(work, n) for work, n in MAX_IN_FLIGHT.items()}
        self._admission = Admission()
        self.query_logger = QueryLogger(searcher.live_workers, settings)
        self.metrics = Metrics(searcher, list(self._limiters.values()), self.query_logger)
        self._origins: tuple[Manifest | None, tuple[str, ...]] = None, ()

    async def search(self, params: schema.SearchRequest) -> schema.SearchResponse:
        params = self._within_reach(params)
        call = partial(self._searcher.search, params)
        return await self._limited("search", params, call, params.snapshot)

    def log_search(
        self, request: Request, params: schema.SearchRequest, answer: schema.SearchResponse
    ) -> None:
        """Further pages and refinements are no new search, and an incomplete answer no failure."""
        if params.offset or params.is_refined or not self.settings().log:
            return
        found = sum(answer.counts.values()) + len(answer.pinned)
        is_sure = found or not (answer.partial or answer.provisional)
        if is_sure and request.query_params.get("log") != "false":
            self.query_logger.add(search_line(params.query, found))

    async def log_click(self, query: str, url: str) -> None:
        """Anyone can report a click, so it counts only if its page is indexed or pinned."""
        if self.settings().log and query.strip():
            if not self._searcher.is_pinned(url):
                url = (await self.page_text(schema.PageTextParameters(url, schema.MAX_BLOCKS))).url
            self.query_logger.add(click_line(query, url))

    async def page_text(self, params: schema.PageTextParameters) -> schema.PageText:
        call = partial(self._searcher.page_text, params.url, params.offset)
        return await self._limited("page", params, call)

    def allowed_origins(self) -> tuple[str, ...]:
        """Those whose scripts may read the answers."""
        settings = self.settings()
        if not settings.cors_sites:
            return settings.cors_origins
        with suppress(QuadrankError):
            if (manifest := self._searcher.manifest(provisional=True)) is not self._origins[0]:
                self._origins = manifest, site_origins(manifest)
        return settings.cors_origins + self._origins[1]

    async def suggest(self, params: schema.SuggestParameters) -> schema.Suggestions:
        call = partial(self._searcher.suggest, params.q, params.limit, params.domain)
        return await self._limited("suggest", params, call)

    async def top(self, params: schema.TopParameters) -> schema.Top:
        snapshot = self._within_reach(params).snapshot
        call = partial(self._searcher.top, params.limit, params.offset, params.domain, snapshot)
        return await self._limited("top", params, call, snapshot)

    def manifest(self, snapshot: str | None = None, provisional: bool = False) -> Manifest:
        """Raises HTTPError, also for a snapshot that `old_snapshots = false` puts out of reach."""
        try:
            manifest = self._searcher.manifest(snapshot, provisional)
        except QuadrankError as error:
            raise HTTPError.of(error, snapshot is not None) from None
        if not (self.settings().old_snapshots or self._searcher.is_current(manifest.number)):
            raise HTTPError(404, f"snapshot {manifest.number} is not served; leave out `snapshot`")
        return manifest

    def _within_reach(self, params: OfSnapshot) -> OfSnapshot:
        """`params`, with the snapshot that they name checked, and fixed by its number."""
        if params.snapshot is None or self.settings().old_snapshots:
            return params
        number = self.manifest(params.snapshot, provisional=True).number
        return replace(params, snapshot=f"#{number}")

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
        if not self._searcher.has_index():
            raise HTTPError(503, "no index can be read; look at them with: quadrank status")
        return schema.Readiness("ready", manifest.number, bool(missing), missing)

    async def _limited(
        self,
        work: str,
        params: Parameters,
        call: Callable[[CostMeter], Awaitable[Reply]],
        snapshot: str | None = None,
    ) -> Reply:
        limiter, admission, meter = self._limiters[work], self._admission, CostMeter()
        ticket = Ticket(hash(params), _shape(params), self.settings().deadline, meter)
        if not await admission.admit(ticket):
            raise limiter.refusal()
        try:
            position, started = limiter.acquire(), time.monotonic()
            try:
                reply = await call(meter)
            finally:
                limiter.release(position, time.monotonic() - started, ticket.deadline)
        except Exception as error:
            raise HTTPError.of(error, snapshot is not None) from None
        finally:
            admission.release(ticket)
        if not isinstance(reply, schema.PageText) and reply.partial:
            # Load, rather than a lost worker, has cut it short.
            is_crowded = admission.is_contended or (meter.timed_out and position > MIN_LIMIT)
            if (meter.timed_out and ticket.is_costly) or (is_crowded and _is_empty(reply)):
                raise limiter.refusal()
            self.metrics.partial_answers.labels(work).inc()
        return reply


def site_origins(manifest: Manifest) -> tuple[str, ...]:
    """An imported archive's sites are not the organisation's own."""
    domains = manifest.corpus.domains if manifest.corpus.source == "crawl" else ()
    urls = (url for each in domains for url in (each.root, each.moved_to, each.landing) if url)
    return tuple(dict.fromkeys(URL(url).origin for url in urls))


def _shape(params: Parameters) -> Hashable:
    """What a request's cost mostly depends on, as far as that shows without parsing it."""
    match params:
        case schema.SearchRequest(query=text):
            results = params.limit.bit_length(), params.offset.bit_length()
            return _text_shape(text), params.match, params.order, results
        case schema.SuggestParameters(q=text):
            return _text_shape(text), len(text.rpartition(" ")[2]).bit_length()
        case schema.PageTextParameters():
            return "page"
        case _:
            return ((params.limit + params.offset).bit_length(),)


def _text_shape(text: str) -> Hashable:
    return len(text).bit_length(), text.count("*").bit_length(), '"' in text


def _is_empty(reply: schema.SearchResponse | schema.Suggestions | schema.Top) -> bool:
    if isinstance(reply, schema.SearchResponse):
        return not reply.results
    return not (reply.top if isinstance(reply, schema.Top) else reply.suggestions)


def backend_of(request: Request) -> Backend:
    """A plain function, because FastAPI solves each dependency anew for every request."""
    return cast(Backend, request.app.state.backend)
