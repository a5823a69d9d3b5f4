"""The interceptor of every call: it checks secret and protocol, and maps errors to statuses."""

import hmac
import inspect
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import grpc

from webcore.errors import QuadrankError, StorageError
from webcore.wire.protocol import (
    EARLIER_PROTOCOLS,
    PROTOCOL_KEY,
    PROTOCOL_VERSION,
    SECRET_KEY,
    status_of,
)

_log = logging.getLogger("quadrank.worker")
_SEARCHING = "/quadrank.v1.Searching/"
_HEALTH = "/grpc.health.v1.Health/"
_KINDS = ("unary_unary", "unary_stream", "stream_unary", "stream_stream")

Context = grpc.aio.ServicerContext[Any, Any]


class AuthInterceptor(grpc.aio.ServerInterceptor):
    """Health checks pass without a secret, so that an orchestrator needs none."""

    def __init__(self, secret: str) -> None:
        self._authorization = f"Bearer {secret}".encode() if secret else b""

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        handler = await continuation(handler_call_details)
        if handler is None or handler_call_details.method.startswith(_HEALTH):
            return handler
        kind = next(kind for kind in _KINDS if getattr(handler, kind))
        metadata = dict(handler_call_details.invocation_metadata)
        if refusal := self._refusal(metadata, handler_call_details.method):
            return handler._replace(**{kind: _refusing(*refusal)}, request_deserializer=None)
        return handler._replace(**{kind: _translating(getattr(handler, kind))})

    def _refusal(self, metadata: dict[str, str], method: str) -> tuple[grpc.StatusCode, str] | None:
        offered = metadata.get(SECRET_KEY, "").encode()
        if self._authorization and not hmac.compare_digest(offered, self._authorization):
            problem = "a different" if offered else "no"
            advice = "set secret_file in [cluster] to a copy of the worker's"
            return grpc.StatusCode.UNAUTHENTICATED, f"it was given {problem} secret; {advice}"
        version = metadata.get(PROTOCOL_KEY, "none")
        # Protobuf messages only gain fields. What search packs inside its own has changed.
        is_served = version in EARLIER_PROTOCOLS and not method.startswith(_SEARCHING)
        if version != PROTOCOL_VERSION and not is_served:
            return grpc.StatusCode.FAILED_PRECONDITION, (
                f"it speaks protocol {PROTOCOL_VERSION}, and this command protocol "
                f"{version[:20]}; run the same version of Quadrank everywhere"
            )
        return None


def _refusing(status: grpc.StatusCode, reason: str) -> Callable[..., Awaitable[None]]:
    async def refuse(request: object, context: Context) -> None:
        await context.abort(status, reason)

    return refuse


def _translating(method: Callable[..., Any]) -> Callable[..., Any]:
    async def answer(request: object, context: Context) -> object:
        async with _as_status(context):
            return await method(request, context)

    async def stream(request: object, context: Context) -> None:
        async with _as_status(context):
            async for reply in method(request, context):
                await context.write(reply)

    return stream if inspect.isasyncgenfunction(method) else answer


@asynccontextmanager
async def _as_status(context: Context) -> AsyncIterator[None]:
    try:
        yield
    except QuadrankError as error:
        _log.log(logging.WARNING if isinstance(error, StorageError) else logging.INFO, "%s", error)
        await context.abort(status_of(error), str(error))
