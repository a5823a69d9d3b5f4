"""HTTP errors: each exception becomes a status and one line that is safe to show in public."""

import logging
from typing import Annotated, Literal, Self

import msgspec
from fastapi.exceptions import RequestValidationError
from msgspec import Struct
from starlette.responses import Response

from searchapi.schema import doc
from webcore.errors import (
    NoSnapshotError,
    QuadrankError,
    UnknownDomainError,
    UnknownPageError,
    UsageError,
)
from webcore.plaintext import printable

Code = Literal[
    "bad_request",
    "not_found",
    "method_not_allowed",
    "too_large",
    "not_ready",
    "overloaded",
    "unavailable",
    "internal",
]
_CODES: dict[int, Code] = {
    400: "bad_request",
    404: "not_found",
    405: "method_not_allowed",
    431: "too_large",
    500: "internal",
    503: "unavailable",
}
_HEADERS = {405: {"Allow": "GET, HEAD"}, 503: {"Retry-After": "1"}}

log = logging.getLogger(__name__)


class Problem(Struct, frozen=True):
    error: Annotated[Code, doc("The kind of failure, for programs.")]
    detail: Annotated[str, doc("The cause and what to do, for people.")]


class HTTPError(Exception):
    def __init__(self, status: int, detail: str, code: Code | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.headers = _HEADERS.get(status)
        self.problem = Problem(code or _CODES[status], printable(detail))

    @classmethod
    def of(cls, error: Exception, snapshot_named: bool = False) -> Self:
        """Messages that may name a worker or a file go to the log instead of the visitor."""
        if isinstance(error, cls):
            return error
        if isinstance(error, RequestValidationError):
            first = error.errors()[0]
            name = first["loc"][-1]
            if first["type"] == "missing":
                example = "https://www.example.edu/" if name == "url" else "library"
                return cls(400, f"{name} is empty; say what to look for, as in ?{name}={example}")
            return cls(400, f"{name} {first['msg'].removeprefix('Value error, ')}")
        if isinstance(error, UsageError):
            is_unknown = isinstance(error, UnknownDomainError | UnknownPageError)
            return cls(404 if is_unknown else 400, str(error))
        if isinstance(error, NoSnapshotError):
            return cls(404, str(error)) if snapshot_named else cls(503, str(error), "not_ready")
        if isinstance(error, QuadrankError):
            log.warning("the index did not answer", extra={"fields": {"cause": str(error)}})
            return cls(503, "the index did not answer; try again in a moment")
        log.error("a request failed", exc_info=error)
        return cls(500, "the request failed unexpectedly; the server's log has the cause")

    def response(self) -> Response:
        body = msgspec.json.encode(self.problem)
        return Response(body, self.status, self.headers, "application/json")
