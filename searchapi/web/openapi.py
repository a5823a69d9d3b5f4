"""What FastAPI cannot infer for the OpenAPI document: msgspec bodies, and the API's errors."""

from importlib.metadata import version
from typing import Any

import msgspec
from fastapi import FastAPI, Response

from searchapi.web.errors import Problem

Json = dict[str, Any]

_ERRORS = {
    400: "A parameter or the query is wrong.",
    404: "There is no such domain or snapshot.",
    431: "The URL and headers are too large.",
    503: "Nothing is ranked yet, no worker answers, or the server is overloaded.",
}
_RETRY_AFTER = {"description": "Seconds to wait.", "required": True, "schema": {"type": "integer"}}
_DESCRIPTION = (
    "A read-only JSON API. Every route takes GET and HEAD and needs no key. "
    "A blank parameter counts as absent. A failure is an object with `error` and `detail`."
)
_schemas: Json = {}  # of every body that a route has declared


def returns(body: type, errors: tuple[int, ...] = (400, 404, 503)) -> Json:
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
