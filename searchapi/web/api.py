"""The JSON API and its OpenAPI document, in which a route's docstring is its description."""

from importlib.metadata import version
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, FastAPI, Request, Response

from searchapi import schema
from searchapi.web.backend import backend_of
from searchapi.web.errors import Problem
from searchapi.web.metrics import MEDIA_TYPE
from searchapi.web.routing import Route, from_query

Json = dict[str, Any]

_ERRORS = {
    400: "A parameter or the query is wrong.",
    404: "There is no such domain, snapshot or page.",
    431: "The URL and headers are too large.",
    503: "Nothing is ranked yet, no worker answers, or the server is overloaded.",
}
_RETRY_AFTER = {"description": "Seconds to wait.", "required": True, "schema": {"type": "integer"}}
_DESCRIPTION = (
    "A read-only JSON API. Every route takes GET and HEAD and needs no key. "
    "A blank parameter counts as absent. A failure is an object with `error` and `detail`."
)
_schemas: Json = {}  # of every body that a route has declared


def _returns(body: type, errors: tuple[int, ...] = (400, 404, 503)) -> Json:
    """A route decorator's arguments that declare its responses. A `str` body is plain text."""
    responses = {200: _response("The answer.", body)}
    responses |= {status: _response(_ERRORS[status], Problem) for status in sorted((*errors, 431))}
    if 503 in responses:
        responses[503]["headers"] = {"Retry-After": _RETRY_AFTER}
    return {"response_class": Response, "responses": responses}


def _response(description: str, body: type) -> Json:
    (schema,), used = msgspec.json.schema_components(
        [body], ref_template="#/components/schemas/{name}"
    )
    _schemas.update(used)
    media_type = "text/plain" if body is str else "application/json"
    return {"description": description, "content": {media_type: {"schema": schema}}}


class DocumentedAPI(FastAPI):
    """Adds to the generated document what FastAPI cannot infer, such as msgspec bodies."""

    def openapi(self) -> Json:
        self.title, self.description = "Quadrank search API", _DESCRIPTION
        self.version = version("quadrank")
        self.servers = [{"url": "."}]  # relative, so that it holds under any path prefix
        document = super().openapi()
        document["components"] = {"schemas": _schemas}
        for path in document["paths"].values():
            path["get"]["responses"].pop("422", None)  # a wrong parameter is a 400 here
            for parameter in path["get"].setdefault("parameters", []):
                parameter["allowEmptyValue"] = not parameter["required"]
                if parameter["schema"].get("default") in ("", []):
                    del parameter["schema"]["default"]
        return document


router = APIRouter(route_class=Route, generate_unique_id_function=lambda route: route.name)

SearchQuery = Annotated[schema.SearchRequest, from_query(schema.SearchRequest)]
SuggestQuery = Annotated[schema.SuggestParameters, from_query(schema.SuggestParameters)]
TopQuery = Annotated[schema.TopParameters, from_query(schema.TopParameters)]
PageTextQuery = Annotated[schema.PageTextParameters, from_query(schema.PageTextParameters)]
ClickQuery = Annotated[schema.ClickParameters, from_query(schema.ClickParameters)]
StatsQuery = Annotated[schema.StatsParameters, from_query(schema.StatsParameters)]


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


@router.get("/search", summary="Search pages", **_returns(schema.SearchResponse))
async def search(request: Request, params: SearchQuery) -> Response:
    """The pages that match a query, all from one snapshot.

    To page through a result while new rankings are published, pass the first answer's `snapshot`.
    """
    backend = backend_of(request)
    backend.log_search(request, params, answer := await backend.search(params))
    return _json(answer)


@router.get("/suggest", summary="Complete a query", **_returns(schema.Suggestions))
async def suggest(request: Request, params: SuggestQuery) -> Response:
    """What was typed, with its last word completed from the index."""
    return _json(await backend_of(request).suggest(params))


@router.get("/page", summary="Read a page", **_returns(schema.PageText))
async def page(request: Request, params: PageTextQuery) -> Response:
    """The indexed text of a page that a search can return. Nothing is fetched from its site."""
    return _json(await backend_of(request).page_text(params))


@router.post("/click", include_in_schema=False)
async def click(request: Request, params: ClickQuery) -> Response:
    await backend_of(request).log_click(params.q, params.url)
    return Response(status_code=204)


@router.get("/top", summary="List the best scores", **_returns(schema.Top))
async def top(request: Request, params: TopQuery) -> Response:
    """Pages and documents in descending PageRank. Ties are ordered by URL."""
    return _json(await backend_of(request).top(params))


@router.get("/stats", summary="Describe a snapshot", **_returns(schema.Stats))
async def stats(request: Request, params: StatsQuery) -> Response:
    """Pages per domain and in total, and how the ranking ended."""
    return _json(backend_of(request).stats(params.snapshot))


@router.get("/healthz", summary="Check liveness", **_returns(schema.Health, errors=()))
async def healthz() -> Response:
    """Succeeds while the server runs, whatever the state of the workers."""
    return _json(schema.Health("ok"))


@router.get("/readyz", summary="Check readiness", **_returns(schema.Readiness, errors=(503,)))
async def readyz(request: Request) -> Response:
    """Succeeds when a snapshot is published and at least one of its indexes can be searched."""
    return _json(backend_of(request).readiness())


@router.get("/metrics", summary="Scrape metrics", **_returns(str, errors=()))
async def metrics(request: Request) -> Response:
    """Requests, workers, the snapshot and its domains, in Prometheus's text format."""
    return Response(backend_of(request).metrics.exposition(), media_type=MEDIA_TYPE)
