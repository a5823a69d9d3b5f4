"""The connection to one worker."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import grpc

from webcore.settings import Credentials
from webcore.wire.protocol import (
    CLIENT_OPTIONS,
    PROTOCOL_KEY,
    PROTOCOL_VERSION,
    SECRET_KEY,
    error_from,
    read_credential,
)

Request = TypeVar("Request")
Reply = TypeVar("Reply")

QUICK = 15.0  # the deadline, in seconds, of a call that does little work
SLOW = 6 * 3600.0  # and of one whose work grows with the shard; keepalive notices a dead peer


class Worker:
    """Make stubs on `channel`, and pass `metadata` with every call."""

    def __init__(self, address: str, secret: str, credentials: Credentials) -> None:
        self.address = address
        self.metadata: tuple[tuple[str, str], ...] = ((PROTOCOL_KEY, PROTOCOL_VERSION),)
        if secret:
            self.metadata += ((SECRET_KEY, f"Bearer {secret}"),)
        if credentials.tls_ca:
            self.channel = grpc.aio.secure_channel(address, _tls(credentials), CLIENT_OPTIONS)
        else:
            self.channel = grpc.aio.insecure_channel(address, CLIENT_OPTIONS)

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.aio.AioRpcError as failure:
            raise error_from(self.address, failure) from None

    async def call(
        self,
        method: "grpc.aio.UnaryUnaryMultiCallable[Request, Reply]",
        request: Request,
        deadline: float = QUICK,
    ) -> Reply:
        with self.translating_errors():
            return await method(request, timeout=deadline, metadata=self.metadata)


def _tls(credentials: Credentials) -> grpc.ChannelCredentials:
    return grpc.ssl_channel_credentials(
        read_credential(credentials.tls_ca, "TLS authority"),
        read_credential(credentials.tls_key, "TLS key"),
        read_credential(credentials.tls_cert, "TLS certificate"),
    )
