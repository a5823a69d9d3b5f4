"""The lease that lets one coordinator at a time write to this worker, and the work under it."""

import asyncio
import threading
from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

from webcore.cancellation import cancelled, check_cancelled
from webcore.errors import QuadrankError, WorkerLostError

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


class Lease:
    def __init__(self) -> None:
        self.holder = ""
        self.on_end: list[Callable[[], None]] = []
        self._token = ""
        self._ended = threading.Event()
        self._work: dict[asyncio.Task[Any], threading.Event] = {}  # with the end of its lease

    def take(self, token: str, holder: str) -> None:
        """A holder that lost its connection may take over from itself."""
        if self._token and holder != self.holder:
            raise QuadrankError(
                f"the cluster is held by {self.holder}; wait for it to finish, or stop it"
            )
        self.end(self._token)
        self._token, self.holder, self._ended = token, holder, threading.Event()

    def end(self, token: str) -> None:
        if token == self._token:
            self._token = self.holder = ""
            self._ended.set()
            for forget in self.on_end:
                forget()

    def check(self, token: str) -> None:
        if not token or token != self._token:
            raise WorkerLostError("this coordinator's lease has ended")

    async def run(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Runs `work` in a thread, which is cancelled when the lease ends.

        It starts only once the work of earlier leases has stopped, so that the two never need
        memory, or write files, at the same time.
        """
        ended = self._ended

        def unless_cancelled() -> Result:
            cancelled.set(ended)
            check_cancelled()
            return work(*arguments)

        if abandoned := [task for task, end in self._work.items() if end.is_set()]:
            await asyncio.wait(abandoned)
        task = asyncio.create_task(asyncio.to_thread(unless_cancelled))
        self._work[task] = ended
        task.add_done_callback(self._forget)
        return await asyncio.shield(task)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        del self._work[task]
        if not task.cancelled():
            task.exception()  # nobody waits for that of abandoned work
