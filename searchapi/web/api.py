"""The routes for programs.

They read their own parameters and encode their own answers, which is several times cheaper than
having FastAPI do it. `operation` derives the schema from the same declarations.
"""

import msgspec
from fastapi import APIRouter, Request, Response

from searchapi.schema import SearchRequest, SearchResponse, Suggestions, Top
from searchapi.web import metrics
from searchapi.web.openapi import operation
from searchapi.web.parameters import (
    SearchParameters,
    StatsParameters,
    SuggestParameters,
    TopParameters,
    read,
)
from searchapi.web.service import service_of
from searchapi.web.status import Health, Readiness, Stats, stats_of

_FAILURES = (400, 404, 503)

router = APIRouter()


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


@router.get("/search", **operation("Search pages", SearchResponse, SearchParameters, _FAILURES))
async def search(request: Request) -> Response:
    """The pages that match a query, all from one snapshot.

    To page through a result while new rankings are published, pass the first answer's `snapshot`.
    """
    asked = read(request, SearchParameters)
    question = SearchRequest(
        query=asked.q,
        order=asked.order,
        limit=asked.limit,
        offset=asked.offset,
        domains=asked.domain,
        explain=asked.explain,
        snapshot=asked.snapshot or None,
    )
    return _json(await service_of(request).search(question))


@router.get("/suggest", **operation("Complete a query", Suggestions, SuggestParameters, _FAILURES))
async def suggest(request: Request) -> Response:
    """What was typed, with its last word completed from the index."""
    asked = read(request, SuggestParameters)
    return _json(await service_of(request).suggest(asked.q, asked.limit, asked.domain))


@router.get("/top", **operation("List the best scores", Top, TopParameters, _FAILURES))
async def top(request: Request) -> Response:
    """Pages and documents in descending PageRank. Ties are ordered by URL."""
    asked = read(request, TopParameters)
    service = service_of(request)
    return _json(await service.top(asked.limit, asked.offset, asked.domain, asked.snapshot or None))


@router.get("/stats", **operation("Describe a snapshot", Stats, StatsParameters, _FAILURES))
async def stats(request: Request) -> Response:
    """Pages per domain and in total, and how the ranking ended."""
    asked = read(request, StatsParameters)
    return _json(stats_of(service_of(request).manifest(asked.snapshot or None)))


@router.get("/healthz", **operation("Check liveness", Health))
async def healthz() -> Response:
    """Succeeds while the server runs, whatever the state of the workers."""
    return _json(Health("ok"))


@router.get("/readyz", **operation("Check readiness", Readiness, failures=(503,)))
async def readyz(request: Request) -> Response:
    """Succeeds when a snapshot is published and at least one worker answers."""
    return _json(service_of(request).readiness())


@router.get("/metrics", name="metrics", **operation("Scrape metrics", str))
async def scrape(request: Request) -> Response:
    """Requests, workers, the snapshot and its domains, in Prometheus's text format."""
    return Response(service_of(request).metrics.exposition(), media_type=metrics.MEDIA_TYPE)
