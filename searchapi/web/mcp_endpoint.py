"""`/mcp`. The SDK takes a second to import, so the first request loads it."""

import asyncio
from importlib import import_module

from starlette.types import ASGIApp, Receive, Scope, Send

from searchapi.web.backend import Backend
from searchapi.web.errors import HTTPError


class McpEndpoint:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._app: asyncio.Future[ASGIApp] | None = None
        self._task: asyncio.Task[None] | None = None
        self._closing = asyncio.Event()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app is None:
            self._app = asyncio.Future()
            self._task = asyncio.create_task(self._run(self._app))
        await (await asyncio.shield(self._app))(scope, receive, send)

    async def close(self) -> None:
        self._closing.set()
        if self._task:
            await self._task

    async def _run(self, ready: asyncio.Future[ASGIApp]) -> None:
        try:
            tools = await asyncio.to_thread(import_module, "searchapi.web.mcp_tools")
            async with tools.running_app(self._backend) as app:
                ready.set_result(app)
                await self._closing.wait()
        except Exception as error:
            if not ready.done():
                ready.set_result(HTTPError.of(error).response())
