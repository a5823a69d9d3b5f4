"""The life of the server: connect to the workers, run uvicorn, drain, disconnect."""

import gc
import logging
import socket
import threading
from collections.abc import Callable

import uvicorn

from searchapi.searcher import Searcher
from searchapi.web.app import create_app
from searchapi.web.connection import BoundedConnection
from searchapi.web.server import BACKLOG
from webcore.settings import SearchSettings
from webcore.wire.cluster import Endpoints

DRAIN_SECONDS = 5
# Longer than a proxy's usual minute, so that the proxy is the one to close an idle connection.
KEEP_ALIVE_SECONDS = 75

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    def __init__(
        self, config: uvicorn.Config, on_ready: Callable[[], None], stopping: threading.Event
    ) -> None:
        super().__init__(config)
        self._on_ready = on_ready
        self._stopping = stopping

    async def main_loop(self) -> None:
        if self._stopping.is_set():
            return  # the signal came before uvicorn listened for it
        gc.freeze()  # spares every later collection the walk over all imported modules
        self._on_ready()
        await super().main_loop()


async def run(
    listener: socket.socket,
    endpoints: Endpoints,
    settings: Callable[[], SearchSettings],
    on_ready: Callable[[], None],
    stopping: threading.Event,
) -> None:
    host, port = listener.getsockname()[:2]
    async with Searcher(endpoints, settings) as searcher:
        config = uvicorn.Config(
            create_app(searcher, settings),
            http=BoundedConnection,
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
        log.info("search is starting", extra={"fields": {"host": host, "port": port}})
        await _Server(config, on_ready, stopping).serve([listener])
    log.info("search has stopped")
