"""What surrounds every request: the read-only rule, headers, CORS, failures, metrics, the log.

It is one plain ASGI layer, because each layer costs every search some microseconds.
"""

import logging
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from searchapi.web.problems import Refusal
from searchapi.web.service import Service

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_DEFAULT_HEADERS = (
    (b"content-security-policy", CONTENT_SECURITY_POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"strict-origin"),  # a result's site is not told the query
    (b"cache-control", b"no-cache"),
    (b"vary", b"Origin"),
)

log = logging.getLogger(__name__)


class Envelope:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        method = scope["method"]
        # Routes see HEAD as GET. The server keeps its own scope, and so leaves the body out.
        scope = {**scope, "method": "GET"}
        status = 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = self._completed(message["headers"], scope)
            await send(message)

        try:
            if method not in ("GET", "HEAD"):
                raise Refusal(405, "this API is read-only; use GET or HEAD")
            await self._app(scope, receive, send_with_headers)
        except Exception as error:
            if status:
                raise
            await Refusal.of(error).response()(scope, receive, send_with_headers)
        self._record(scope, status, time.perf_counter() - started)

    def _completed(self, own: list[tuple[bytes, bytes]], scope: Scope) -> list[tuple[bytes, bytes]]:
        headers = dict(_DEFAULT_HEADERS)
        headers.update(own)
        origin = dict(scope["headers"]).get(b"origin")
        if origin is not None:
            allowed = self._service.settings().cors_origins
            if "*" in allowed or origin.decode("latin-1") in allowed:
                headers[b"access-control-allow-origin"] = b"*" if "*" in allowed else origin
                headers[b"access-control-expose-headers"] = b"Retry-After"
        return list(headers.items())

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        route = scope["route"].path if "route" in scope else "other"
        self._service.metrics.observe(route, status, seconds)
        if log.isEnabledFor(logging.DEBUG):
            fields = {"route": route, "status": status, "ms": round(seconds * 1000, 1)}
            log.debug("request", extra={"fields": fields})
