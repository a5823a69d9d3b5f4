"""What surrounds every request: the read-only rule, headers, CORS, failures and metrics.

It is one plain ASGI layer, because each layer costs every search some microseconds.
"""

import time
from collections.abc import Awaitable, Callable, Mapping

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from searchapi.web import cors
from searchapi.web.problems import Refusal
from searchapi.web.service import Service

Route = Callable[[Request], Awaitable[Response]]

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_DEFAULT_HEADERS = {
    b"content-security-policy": CONTENT_SECURITY_POLICY.encode(),
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"strict-origin",  # a result's site is not told the query
    b"cache-control": b"no-cache",
    b"vary": b"Origin",
}


class Envelope:
    """`shortcuts` are busy routes of `app`, called directly: its dispatch costs more than they."""

    def __init__(self, app: ASGIApp, service: Service, shortcuts: Mapping[str, Route]) -> None:
        self._app = app
        self._service = service
        self._shortcuts = shortcuts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        method, shortcut = scope["method"], self._shortcuts.get(scope["path"])
        # Routes see HEAD as GET. The server keeps its own scope, and so leaves the body out.
        scope = {**scope, "method": "GET", "service": self._service}
        headers, status = _DEFAULT_HEADERS, 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = (headers | dict(message["headers"])).items()
            await send(message)

        try:
            asked = dict(scope["headers"])
            if b"origin" in asked:
                headers = headers | cors.permission(asked, self._service.settings().cors_origins)
            answer = self._app
            if method not in ("GET", "HEAD"):
                if not (method == "OPTIONS" and cors.is_preflight(asked)):
                    raise Refusal(405, "this API is read-only; use GET or HEAD")
                answer = cors.preflight_answer()
            elif shortcut:
                answer = await shortcut(Request(scope))
            await answer(scope, receive, send_with_headers)
        except Exception as error:
            if not status:  # otherwise the application has logged it and answered
                await Refusal.of(error).response()(scope, receive, send_with_headers)
        route = scope["path"] if shortcut else getattr(scope.get("route"), "path", "other")
        self._service.metrics.observe(route, status, time.perf_counter() - started)
