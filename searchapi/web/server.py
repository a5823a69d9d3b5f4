"""The FastAPI application, and running it under uvicorn until a signal stops it."""

import asyncio
import gc
import logging
import signal
import socket
from collections.abc import Callable

import uvicorn
import uvloop
from fastapi import FastAPI, Request, Response

from searchapi.searcher import Searcher
from searchapi.web import api, assets, pages
from searchapi.web.backend import Backend
from searchapi.web.connection import LimitedHttpProtocol
from searchapi.web.errors import HTTPError
from searchapi.web.listener import BACKLOG
from searchapi.web.mcp_endpoint import McpEndpoint
from searchapi.web.middleware import CommonMiddleware, cors_middleware
from webcore.files import allow_many_open_files
from webcore.settings import SearchSettings
from webcore.wire.cluster import Endpoints

DRAIN_SECONDS = 5
# Longer than a proxy's usual minute, so that the proxy is the one to close an idle connection.
KEEP_ALIVE_SECONDS = 75

log = logging.getLogger(__name__)


def create_app(searcher: Searcher, settings: Callable[[], SearchSettings]) -> FastAPI:
    app = api.DocumentedAPI(
        routes=[*api.router.routes, *pages.router.routes, *assets.router.routes],
        docs_url=None,  # FastAPI's pages load scripts from other hosts, so /docs is our own
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # queries are not logged
        redirect_slashes=False,  # its redirect would lose a proxy's path prefix
        exception_handlers={404: _no_route, 405: _no_route},
    )
    app.state.backend = backend = Backend(searcher, settings)
    app.state.mcp = McpEndpoint(backend)
    app.add_route("/mcp", app.state.mcp, include_in_schema=False)
    app.add_middleware(cors_middleware, backend.allowed_origins)
    app.add_middleware(CommonMiddleware, backend.metrics)
    return app


async def _no_route(request: Request, error: Exception) -> Response:
    if request.method != "GET":
        return HTTPError(405, "this API is read-only; use GET or HEAD").response()
    return pages.not_found(request, HTTPError(404, "there is no such route; /docs lists them"))


def http_server(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http=LimitedHttpProtocol,
        ws="none",
        lifespan="off",
        backlog=BACKLOG,
        log_config=None,
        log_level=logging.ERROR,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    return uvicorn.Server(config)


def serve(
    listener: socket.socket,
    endpoints: Endpoints,
    settings: Callable[[], SearchSettings],
    on_ready: Callable[[Callable[[], None]], None],
) -> None:
    """Blocks the main thread. On SIGTERM or SIGINT, finishes the requests in hand and returns.

    `on_ready` is given a function that does the same.
    """
    allow_many_open_files()
    searcher = Searcher(endpoints, settings, is_server=True)
    app = create_app(searcher, searcher.settings)
    server, logger = http_server(app), app.state.backend.query_logger

    def stop(*_: object) -> None:
        server.should_exit = True

    async def run() -> None:
        host, port = listener.getsockname()[:2]
        async with searcher:
            log.info("search is starting", extra={"fields": {"host": host, "port": port}})
            if not server.should_exit:
                gc.freeze()  # spares every later collection the walk over all imported modules
                on_ready(stop)
                logging_queries = asyncio.create_task(logger.run())
                await server.serve([listener])
                logger.close()
                await asyncio.gather(logging_queries, app.state.mcp.close())
        log.info("search has stopped")

    # These catch a signal before uvicorn starts, and the one that it raises again after shutdown.
    previous = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        uvloop.run(run())
    finally:
        listener.close()
        for number, handler in previous.items():
            signal.signal(number, handler)
