"""Puts the application together."""

from collections.abc import Callable
from functools import cache

from fastapi import FastAPI, Request, Response
from starlette.types import ASGIApp

from searchapi.searcher import Searcher
from searchapi.web import api, assets, openapi, pages
from searchapi.web.envelope import Envelope
from searchapi.web.problems import Refusal
from searchapi.web.service import Service
from webcore.settings import SearchSettings


def create_app(searcher: Searcher, settings: Callable[[], SearchSettings]) -> ASGIApp:
    app = FastAPI(
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,  # its redirect would lose a proxy's path prefix
        exception_handlers={404: _no_such_route, Refusal: _failure, Exception: _failure},
    )
    for routes in (api, pages, assets):
        app.include_router(routes.router)
    app.openapi = cache(lambda: openapi.document(app))  # type: ignore[method-assign]
    shortcuts = {"/search": api.search, "/suggest": api.suggest}
    return Envelope(app, Service(searcher, settings), shortcuts)


async def _no_such_route(request: Request, error: Exception) -> Response:
    return Refusal(404, "there is no such route; /docs lists them").response()


async def _failure(request: Request, error: Exception) -> Response:
    return Refusal.of(error).response()
