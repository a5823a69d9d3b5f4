"""Who a job is done for. Changes and runs record it."""

import getpass
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_actor = ContextVar("actor", default="")


@contextmanager
def acting_as(name: str) -> Iterator[None]:
    token = _actor.set(name)
    try:
        yield
    finally:
        _actor.reset(token)


def actor() -> str:
    """By default, this process's user and machine."""
    if name := _actor.get():
        return name
    try:
        name = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        name = str(os.getuid())
    return f"{os.fsencode(name).decode(errors='replace')}@{socket.gethostname()}"
