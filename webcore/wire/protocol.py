"""What both ends of a connection agree on: version, credentials, options and errors."""

from pathlib import Path

import grpc

from webcore.errors import (
    ModelError,
    NoSnapshotError,
    QuadrankError,
    StorageError,
    UsageError,
    WorkerLostError,
)

PROTOCOL_VERSION = "2"
EARLIER_PROTOCOLS = ("1",)
PROTOCOL_KEY = "quadrank-protocol"
SECRET_KEY = "authorization"
MIN_SECRET_LENGTH = 16

_SHARED_OPTIONS = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", 2**31 - 1),
    # Both ends notice a frozen or unreachable peer within ten seconds.
    ("grpc.keepalive_time_ms", 2000),
    ("grpc.keepalive_timeout_ms", 8000),
    ("grpc.http2.ping_timeout_ms", 8000),
    ("grpc.http2.max_pings_without_data", 0),
]
CLIENT_OPTIONS = [
    *_SHARED_OPTIONS,
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.min_reconnect_backoff_ms", 3000),  # in fact the time allowed for connecting
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
]
SERVER_OPTIONS = [
    *_SHARED_OPTIONS,
    ("grpc.so_reuseport", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 1000),
    ("grpc.http2.max_ping_strikes", 0),
]

_STATUS_OF: dict[type[QuadrankError], grpc.StatusCode] = {
    UsageError: grpc.StatusCode.INVALID_ARGUMENT,
    StorageError: grpc.StatusCode.DATA_LOSS,
    NoSnapshotError: grpc.StatusCode.NOT_FOUND,
    ModelError: grpc.StatusCode.OUT_OF_RANGE,
    WorkerLostError: grpc.StatusCode.ABORTED,
}
_SILENT = (
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.INTERNAL,
)


def status_of(error: QuadrankError) -> grpc.StatusCode:
    return _STATUS_OF.get(type(error), grpc.StatusCode.FAILED_PRECONDITION)


def error_from(address: str, failure: grpc.aio.AioRpcError) -> QuadrankError:
    """The error that a worker raised, or one that says it is silent."""
    if failure.code() in _SILENT:
        cause = (failure.details() or "").rpartition("last error: ")[2]
        return WorkerLostError(f"worker {address} does not answer ({cause})")
    kinds = {status: kind for kind, status in _STATUS_OF.items()}
    kind = kinds.get(failure.code(), QuadrankError)
    error = kind(f"{'' if kind is UsageError else f'worker {address}: '}{failure.details()}")
    error.worker = address
    return error


def read_credential(path: str, what: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read the {what} {path}: {error.strerror}") from error


def read_secret(path: str) -> str:
    """The secret in the file at `path`; none without a path."""
    if not path:
        return ""
    secret = read_credential(path, "secret file").decode("utf-8-sig", "replace").strip()
    if len(secret) < MIN_SECRET_LENGTH or not (secret.isascii() and secret.isprintable()):
        raise UsageError(
            f"{path} must hold one line of at least {MIN_SECRET_LENGTH} ASCII characters; "
            f"make one with: quadrank secret FILE"
        )
    return secret
