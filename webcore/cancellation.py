"""Cooperative cancellation of work in threads, which asyncio cannot interrupt."""

import threading
from contextvars import ContextVar

from webcore.errors import WorkerLostError

# Set by whoever starts the thread. `asyncio.to_thread` carries it over.
cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


def check_cancelled() -> None:
    """Call it between the steps of long work."""
    if (event := cancelled.get()) and event.is_set():
        raise WorkerLostError("the work was abandoned")
