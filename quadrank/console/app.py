"""The console's FastAPI application."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from quadrank.console import account, history, overview, page, searches, sites
from quadrank.console.guard import ForgedFormError, Guard, require_csrf_token
from quadrank.console.responses import FILES, error_page, services_of
from quadrank.console.services import Services
from quadrank.console.sessions import Sessions
from searchapi.web.assets import logo_response
from searchapi.web.errors import HTTPError
from searchapi.web.middleware import DEFAULT_HEADERS, CommonMiddleware
from webcore.errors import QuadrankError

_HEADERS = DEFAULT_HEADERS | {b"cache-control": b"no-store", b"referrer-policy": b"same-origin"}
_EXPECTED = (
    QuadrankError,
    OSError,
    HTTPError,
    HTTPException,
    RequestValidationError,
    ForgedFormError,
)


def create_app(services: Services) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        redirect_slashes=False,
    )
    for kind in (*_EXPECTED, Exception):
        app.add_exception_handler(kind, error_page)
    app.state.services, app.state.sessions = services, Sessions(services.accounts)
    app.add_api_route("/static/{name}", _static)
    app.add_api_route("/logo", _logo)
    app.include_router(account.sign_in_router)
    for screen in (overview, searches, page, sites, history, account):
        app.include_router(screen.router, dependencies=[Depends(require_csrf_token)])
    app.add_middleware(Guard, app.state.sessions)
    app.add_middleware(CommonMiddleware, None, _HEADERS)
    return app


async def _static(request: Request, name: str) -> Response:
    return FILES.response(request, services_of(request).searcher.settings(), name)


async def _logo(request: Request) -> Response:
    return logo_response(request, services_of(request).searcher.settings())
