"""Security headers, request metrics and CORS.

These are pure ASGI classes, because `BaseHTTPMiddleware` starts a task for every request.
"""

import time
from collections.abc import Callable
from functools import lru_cache

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from searchapi.web.metrics import Metrics

DEFAULT_HEADERS = {
    b"content-security-policy": (
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        b"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"strict-origin",  # a result's site is not told the query
    b"cache-control": b"no-cache",
}


class CommonMiddleware:
    """Serves HEAD as GET, adds the default headers, and counts and times each request."""

    def __init__(
        self, app: ASGIApp, metrics: Metrics | None, headers: dict[bytes, bytes] = DEFAULT_HEADERS
    ) -> None:
        self._app, self._metrics, self._headers = app, metrics, headers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 500
        if scope["method"] == "HEAD":
            scope = {**scope, "method": "GET"}  # uvicorn keeps its own scope, and omits the body

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, own = message["status"], dict(message["headers"])
                defaults = [each for each in self._headers.items() if each[0] not in own]
                message["headers"] = [*defaults, *message["headers"]]
            await send(message)

        await self._app(scope, receive, send_with_headers)
        if self._metrics:
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.observe(route, status, time.perf_counter() - started)


class _CORSMiddleware(CORSMiddleware):
    def preflight_response(self, request_headers: Headers) -> Response:
        """Keeps the API's 204, where Starlette sends 200 or 400. Browsers go by the headers."""
        headers = super().preflight_response(request_headers).headers.items()
        return Response(None, 204, {k: v for k, v in headers if not k.startswith("content-")})


def cors_middleware(app: ASGIApp, origins: Callable[[], tuple[str, ...]]) -> ASGIApp:
    """Starlette's CORS middleware, made anew when the list of origins changes."""

    @lru_cache(maxsize=1)
    def allowing(allowed: tuple[str, ...]) -> ASGIApp:
        return _CORSMiddleware(
            app, allowed, ["GET", "HEAD"], ["*"], expose_headers=["Retry-After"], max_age=7200
        )

    return lambda scope, receive, send: allowing(origins())(scope, receive, send)
