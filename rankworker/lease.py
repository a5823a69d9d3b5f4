"""The lease that lets one coordinator at a time write to this worker."""

from collections.abc import Callable

from webcore.errors import QuadrankError, WorkerLostError


class Lease:
    def __init__(self) -> None:
        self.holder = ""
        self.on_end: list[Callable[[], None]] = []
        self._token = ""

    def take(self, token: str, holder: str) -> None:
        """A holder that lost its connection may take over from itself."""
        if self._token and holder != self.holder:
            raise QuadrankError(
                f"the cluster is held by {self.holder}; wait for it to finish, or stop it"
            )
        self.end(self._token)
        self._token, self.holder = token, holder

    def end(self, token: str) -> None:
        if token == self._token:
            self._token = self.holder = ""
            for forget in self.on_end:
                forget()

    def check(self, token: str) -> None:
        if not token or token != self._token:
            raise WorkerLostError("this coordinator's lease has ended")
