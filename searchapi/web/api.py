"""The JSON API. A route's docstring is its description in the OpenAPI document."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Request, Response

from searchapi import schema
from searchapi.web.backend import backend_of
from searchapi.web.metrics import MEDIA_TYPE
from searchapi.web.openapi import returns
from searchapi.web.routing import Route, from_query

router = APIRouter(route_class=Route, generate_unique_id_function=lambda route: route.name)

SearchQuery = Annotated[schema.SearchRequest, from_query(schema.SearchRequest)]
SuggestQuery = Annotated[schema.SuggestParameters, from_query(schema.SuggestParameters)]
TopQuery = Annotated[schema.TopParameters, from_query(schema.TopParameters)]
StatsQuery = Annotated[schema.StatsParameters, from_query(schema.StatsParameters)]


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


@router.get("/search", summary="Search pages", **returns(schema.SearchResponse))
async def search(request: Request, params: SearchQuery) -> Response:
    """The pages that match a query, all from one snapshot.

    To page through a result while new rankings are published, pass the first answer's `snapshot`.
    """
    return _json(await backend_of(request).search(params))


@router.get("/suggest", summary="Complete a query", **returns(schema.Suggestions))
async def suggest(request: Request, params: SuggestQuery) -> Response:
    """What was typed, with its last word completed from the index."""
    return _json(await backend_of(request).suggest(params))


@router.get("/top", summary="List the best scores", **returns(schema.Top))
async def top(request: Request, params: TopQuery) -> Response:
    """Pages and documents in descending PageRank. Ties are ordered by URL."""
    return _json(await backend_of(request).top(params))


@router.get("/stats", summary="Describe a snapshot", **returns(schema.Stats))
async def stats(request: Request, params: StatsQuery) -> Response:
    """Pages per domain and in total, and how the ranking ended."""
    return _json(backend_of(request).stats(params.snapshot))


@router.get("/healthz", summary="Check liveness", **returns(schema.Health, errors=()))
async def healthz() -> Response:
    """Succeeds while the server runs, whatever the state of the workers."""
    return _json(schema.Health("ok"))


@router.get("/readyz", summary="Check readiness", **returns(schema.Readiness, errors=(503,)))
async def readyz(request: Request) -> Response:
    """Succeeds when a snapshot is published and at least one worker answers."""
    return _json(backend_of(request).readiness())


@router.get("/metrics", summary="Scrape metrics", **returns(str, errors=()))
async def metrics(request: Request) -> Response:
    """Requests, workers, the snapshot and its domains, in Prometheus's text format."""
    return Response(backend_of(request).metrics.exposition(), media_type=MEDIA_TYPE)
