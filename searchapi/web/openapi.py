"""The OpenAPI document, derived from the structs that the routes really read and write."""

from importlib.metadata import version
from typing import Any

import msgspec
from fastapi import FastAPI, Response
from fastapi.openapi.utils import get_openapi
from msgspec import Struct

from searchapi.schema import SearchResponse, Suggestions, Top
from searchapi.web.glossary import meaning
from searchapi.web.parameters import Parameter, parameters_of
from searchapi.web.problems import Problem
from searchapi.web.status import Health, Readiness, Stats

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"
_BODIES = (SearchResponse, Suggestions, Top, Stats, Health, Readiness, Problem)
_FAILURES = {
    400: "A parameter or the query is wrong.",
    404: "There is no such domain or snapshot.",
    431: "The URL and headers are too large.",
    503: "Nothing is ranked yet, no worker answers, or the server is overloaded.",
}
_DESCRIPTION = (
    "A read-only JSON API. Every route takes GET and HEAD and needs no key. "
    "A blank parameter counts as absent. A failure is an object with `error` and `detail`."
)


def operation(
    summary: str, body: type, parameters: type[Struct] | None = None, failures: tuple[int, ...] = ()
) -> Json:
    """The arguments with which a route declares itself. A `str` body is plain text."""
    responses = {200: {"description": "The answer.", "content": _content(body)}}
    responses |= {status: _failure(status) for status in sorted((*failures, 431))}
    declared = [_parameter(each) for each in parameters_of(parameters)] if parameters else []
    return {
        "summary": summary,
        "response_class": Response,
        "responses": responses,
        "generate_unique_id_function": lambda route: route.name,
        "openapi_extra": {"parameters": declared},
    }


def document(app: FastAPI) -> Json:
    described = get_openapi(
        title="Quadrank search API",
        version=version("quadrank"),
        description=_DESCRIPTION,
        routes=app.routes,
        servers=[{"url": "."}],  # relative, so that it holds under any path prefix
    )
    _, schemas = msgspec.json.schema_components(_BODIES, ref_template=_REFERENCE)
    for name, schema in schemas.items():
        for key, field in schema["properties"].items():
            field["description"] = meaning(name, key)
    return described | {"components": {"schemas": schemas}}


def _content(body: type) -> Json:
    if body is str:
        return {"text/plain": {"schema": {"type": "string"}}}
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(name=body.__name__)}}}


def _failure(status: int) -> Json:
    failure: Json = {"description": _FAILURES[status], "content": _content(Problem)}
    if status == 503:
        wait = {"description": "Seconds to wait.", "required": True, "schema": {"type": "integer"}}
        failure["headers"] = {"Retry-After": wait}
    return failure


def _parameter(parameter: Parameter) -> Json:
    schema = dict(parameter.schema)
    if schema.get("default") in ("", (), []):
        del schema["default"]
    if "enum" in schema:
        schema["type"] = "string"
    return {
        "name": parameter.name,
        "in": "query",
        "required": parameter.required,
        "allowEmptyValue": not parameter.required,
        "description": schema.pop("description"),
        "schema": schema,
    }
