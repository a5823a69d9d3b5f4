"""The checks that come before every route of the console: origin, size and session."""

import secrets
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from quadrank.console.sessions import Sessions
from quadrank.jobs.actor import acting_as

MAX_FORM_BYTES = 64 * 1024

_WITHOUT_SESSION = ("/sign-in", "/logo")  # and the styles
_CROSS_ORIGIN = (
    "The console takes no request from another site. "
    "If it is behind a proxy, that must send the header X-Forwarded-Host."
)
_READING = ("GET", "HEAD")


class ForgedFormError(Exception):
    pass


class Guard:
    def __init__(self, app: ASGIApp, sessions: Sessions) -> None:
        self._app, self._sessions = app, sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        session = self._sessions.find(request.cookies.get(cookie_name(request), ""))
        request.state.session = session
        with acting_as(session.account.user if session else ""):
            await (_refusal(request, session is not None) or self._app)(scope, receive, send)


def cookie_name(request: Request) -> str:
    """Browsers share cookies between the ports of a host."""
    return f"quadrank-console-{request.scope['server'][1]}"


def _refusal(request: Request, is_signed_in: bool) -> Response | None:
    path, headers = request.scope["path"], request.headers
    if _is_cross_origin(request):
        return PlainTextResponse(_CROSS_ORIGIN, 403)
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_FORM_BYTES:
        return PlainTextResponse(f"A form may have up to {MAX_FORM_BYTES:,} bytes.", 413)
    if is_signed_in or path in _WITHOUT_SESSION or path.startswith("/static/"):
        return None
    target = "../" * (request.scope["raw_path"].count(b"/") - 1) + "sign-in"
    if request.method not in _READING:
        return RedirectResponse(f"{target}?unsaved=1", 303)
    wanted = f"{path[1:]}?{request.scope['query_string'].decode(errors='replace')}".rstrip("?")
    return RedirectResponse(f"{target}?{urlencode({'next': wanted})}" if wanted else target, 303)


def _is_cross_origin(request: Request) -> bool:
    """A link from elsewhere may open a page. Only HTTPS and loopback get Sec-Fetch-Site."""
    headers = request.headers
    if (site := headers.get("sec-fetch-site")) in ("same-site", "cross-site"):
        return request.method not in _READING or headers.get("sec-fetch-dest") != "document"
    if site == "same-origin" or "origin" not in headers:
        return False
    hosts = (
        headers.get(name, "").partition(",")[0].strip() for name in ("host", "x-forwarded-host")
    )
    return headers["origin"].partition("://")[2] not in filter(None, hosts)


async def require_csrf_token(request: Request) -> None:
    if request.method not in _READING:
        given = str((await request.form()).get("csrf", ""))
        if not secrets.compare_digest(given.encode(), request.state.session.csrf_token.encode()):
            raise ForgedFormError
