"""Serves the sample campus over HTTP, from a background thread."""

import asyncio
import errno
import socket
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from aiohttp import web

from quadrank.demo.campus import build_campus, domains_at, origins_of, ports_from
from quadrank.demo.website import HOST_COUNT, Resource
from webcore.errors import QuadrankError
from webcore.plaintext import printable
from webcore.settings import Domain

_LOOPBACK_OF_WILDCARD = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}
_NOT_FOUND = Resource(b"<!doctype html><title>Not found</title><h1>There is no such page</h1>", 404)
_SHUTDOWN_SECONDS = 1.0


@contextmanager
def serving(
    host: str = "127.0.0.1", first_port: int = 0, advertised_host: str | None = None
) -> Iterator[tuple[Domain, ...]]:
    """Serves the campus on HOST_COUNT ports of `host`, and yields its departments.

    The ports are consecutive, or any free ones if `first_port` is 0. Roots and links name
    `advertised_host`, if others know this machine by another name than `host`.
    """
    with ExitStack() as stack:
        wanted = ports_from(first_port) if first_port else [0] * HOST_COUNT
        listeners = [stack.enter_context(_listen(host, port)) for port in wanted]
        origins = origins_of(
            advertised_host or _LOOPBACK_OF_WILDCARD.get(host, host),
            [listener.getsockname()[1] for listener in listeners],
        )
        loop = stack.enter_context(_background_loop())
        starting = _start(listeners, build_campus(origins))
        runners = asyncio.run_coroutine_threadsafe(starting, loop).result()
        try:
            yield domains_at(origins)
        finally:
            asyncio.run_coroutine_threadsafe(_stop(runners), loop).result()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            cause = f"it is in use; stop what uses it, or choose {HOST_COUNT} other ports"
        elif error.errno == errno.EACCES:
            cause = "permission denied; choose ports above 1023"
        else:
            cause = "the address is not available; choose one of this machine, such as 127.0.0.1"
        raise QuadrankError(
            f"cannot serve the sample campus on port {port} of {printable(host)}: {cause}"
        ) from error


@contextmanager
def _background_loop() -> Iterator[asyncio.AbstractEventLoop]:
    with closing(asyncio.new_event_loop()) as loop:
        thread = threading.Thread(target=loop.run_forever, name="sample-campus", daemon=True)
        thread.start()
        try:
            yield loop
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


async def _start(
    listeners: Sequence[socket.socket], hosts: Sequence[Mapping[str, Resource]]
) -> list[web.ServerRunner]:
    runners = []
    for listener, resources in zip(listeners, hosts, strict=True):
        server = web.Server(partial(_answer, resources), access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=_SHUTDOWN_SECONDS)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        runners.append(runner)
    return runners


async def _stop(runners: Sequence[web.ServerRunner]) -> None:
    await asyncio.gather(*(runner.cleanup() for runner in runners))


async def _answer(resources: Mapping[str, Resource], request: web.BaseRequest) -> web.Response:
    if request.method not in ("GET", "HEAD"):
        return web.Response(status=405, headers={"Allow": "GET, HEAD"})
    if request.path not in resources and f"{request.path}/" in resources:
        return web.Response(status=301, headers={"Location": f"{request.path}/"})
    resource = resources.get(request.path, _NOT_FOUND)
    headers = dict(resource.headers)
    if resource.status == 200:
        tag = f"{zlib.crc32(resource.body):08x}"
        headers["ETag"] = f'"{tag}"'
        if any(known.value in (tag, "*") for known in request.if_none_match or ()):
            return web.Response(status=304, headers=headers)
    headers["Content-Type"] = resource.content_type
    return web.Response(body=resource.body, status=resource.status, headers=headers)
