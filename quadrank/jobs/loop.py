"""Runs the coroutines of a job from blocking code."""

import asyncio
import atexit
import os
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar

from coordinator.events import Event, Listener

Result = TypeVar("Result")

_is_shared = ContextVar("is_shared", default=False)
# Within the shared loop: what the thread that waits for this task is to call.
_callbacks: ContextVar[SimpleQueue[Callable[[], object] | None]] = ContextVar("callbacks")
_starting = threading.Lock()


@contextmanager
def shared_loop() -> Iterator[None]:
    """Makes `wait` use one event loop for the whole process, which runs in a thread of its own.

    The caller's thread may be running a loop already, and grpc.aio logs errors if two threads
    each use it in their own.
    """
    token = _is_shared.set(True)
    try:
        yield
    finally:
        _is_shared.reset(token)


def in_calling_thread(listener: Listener | None) -> Listener:
    """Hands events from the shared loop to the waiting thread, where the listener may block."""

    def emit(event: Event) -> None:
        if listener and (callbacks := _callbacks.get(None)):
            callbacks.put(partial(listener, event))
        elif listener:
            listener(event)

    return emit


def wait(work: Coroutine[Any, Any, Result]) -> Result:
    """After an interrupt, or an error in a listener, `work` is cancelled and has cleaned up."""
    if not _is_shared.get():
        return _run(work)
    with _starting:
        loop = _loop_of(os.getpid())
    callbacks: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
    tasks, ended = list[asyncio.Task[Result]](), threading.Event()

    def start() -> None:
        _callbacks.set(callbacks)
        tasks.append(task := loop.create_task(work))
        task.add_done_callback(lambda _: ended.set())
        task.add_done_callback(lambda _: callbacks.put(None))

    loop.call_soon_threadsafe(start)
    if threading.current_thread().name == __name__:  # a finalizer may run in any thread
        raise RuntimeError("the shared loop cannot wait for itself")
    try:
        while callback := callbacks.get():
            callback()
    except BaseException:
        loop.call_soon_threadsafe(lambda: tasks[0].cancel())
        ended.wait()
        raise
    return tasks[0].result()


def _run(work: Coroutine[Any, Any, Result]) -> Result:
    """Where SIGTERM stands for Ctrl-C, it cancels `work` as asyncio does for SIGINT.

    Otherwise KeyboardInterrupt would be raised inside whichever task is running.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) is not signal.default_int_handler:
        return _run_in_new_loop(work)
    stopped = threading.Event()

    async def stoppable() -> Result:
        task = asyncio.current_task()
        assert task is not None

        def stop(*_: object) -> None:
            stopped.set()
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # a second one does not wait
            with suppress(RuntimeError):  # the loop has just closed
                task.get_loop().call_soon_threadsafe(task.cancel)

        signal.signal(signal.SIGTERM, stop)
        return await work

    try:
        return _run_in_new_loop(stoppable())
    finally:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if stopped.is_set():
            raise KeyboardInterrupt from None


class _LoopKeptOpen(asyncio.SelectorEventLoop):
    """gRPC may report a cancelled call after its loop has ended, and fails if that is closed."""

    def close(self) -> None:
        atexit.register(super().close)


def _run_in_new_loop(work: Coroutine[Any, Any, Result]) -> Result:
    with asyncio.Runner(loop_factory=_LoopKeptOpen) as runner:
        return runner.run(work)


@cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    """A forked process needs a new loop, since the thread stays with its parent."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=__name__, daemon=True).start()
    return loop
