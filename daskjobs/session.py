"""The connection to a Dask cluster, and waiting for its work."""

import logging
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from itertools import islice
from typing import Any

import dask
import distributed
from distributed import Client, Future, KilledWorker, LocalCluster

from daskjobs.tasks import Task
from webcore.errors import QuadrankError, UsageError
from webcore.plaintext import printable

CONNECT_SECONDS = 5

_ADDRESS = re.compile(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[0-9a-f:]+\]):(\d{1,5})/?", re.IGNORECASE)
_POLL_SECONDS = 1.0
_SAME_SOFTWARE = 'pip install ".[dask]" from the same source for the scheduler and every worker'


class DaskSession:
    """Runs tasks on the cluster, and passes `tick` a line of progress about once a second."""

    def __init__(self, client: Client, tick: Callable[[str], None]) -> None:
        self._client, self._tick = client, tick

    @property
    def threads(self) -> int:
        return sum(self._client.nthreads().values())

    def keep(self, stages: dict[str, Sequence[Task]]) -> list[list[Future]]:
        """Compute all stages together, and leave the results on the cluster."""
        flat = iter(self._client.compute([task for tasks in stages.values() for task in tasks]))
        futures = {name: list(islice(flat, len(tasks))) for name, tasks in stages.items()}
        every = [future for stage in futures.values() for future in stage]
        for name, stage in futures.items():
            while waiting := [future for future in stage if not future.done()]:
                _raise_failure(every)
                self._show(name, len(stage) - len(waiting), len(stage))
                with suppress(TimeoutError):
                    distributed.wait(waiting, _POLL_SECONDS)
        _raise_failure(every)
        return list(futures.values())

    def fetch(self, futures: Sequence[Future]) -> list[Any]:
        return list(self._client.gather(list(futures)))

    def compute(self, name: str, tasks: Sequence[Task]) -> list[Any]:
        return self.fetch(self.keep({name: tasks})[0])

    def stream(self, name: str, tasks: Sequence[Task]) -> Iterator[Any]:
        """The results in any order. Only a few tasks run ahead of what has been taken."""
        unsent, running, taken = iter(tasks), set[Future](), 0
        while taken < len(tasks):
            room = max(2 * self.threads + 1 - len(running), 0)
            running.update(self._client.compute(list(islice(unsent, room))))
            self._show(name, taken, len(tasks))
            with suppress(TimeoutError):
                distributed.wait(running, _POLL_SECONDS, "FIRST_COMPLETED")
            for future in [each for each in running if each.done()]:
                yield future.result()
                running.remove(future)
                taken += 1

    def _show(self, name: str, done: int, total: int) -> None:
        idle = "" if self.threads else "; waiting for a Dask worker"
        self._tick(f"{name}: {done:,} of {total:,}{idle}")


def _raise_failure(futures: Iterable[Future]) -> None:
    for future in futures:
        if future.status in ("error", "cancelled"):
            future.result()


@contextmanager
def connected(scheduler: str, tick: Callable[[str], None]) -> Iterator[DaskSession]:
    """`scheduler` is an address, or `local` for a cluster that lasts as long as this."""
    address = _ADDRESS.fullmatch(scheduler)
    if scheduler != "local" and not (address and 0 < int(address[1]) < 65536):
        raise UsageError(
            f"--scheduler takes local or tcp://HOST:PORT, not '{printable(scheduler)}'"
        )
    with ExitStack() as stack:
        logging.disable()  # Dask logs a traceback of each failure that is named below
        stack.callback(logging.disable, logging.NOTSET)
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(dask.config.set({"dataframe.convert-string": False}))
        target = scheduler.rstrip("/") if address else _local_cluster(stack)
        try:
            client = stack.enter_context(Client(target, timeout=CONNECT_SECONDS))
        except (RuntimeError, TypeError, ValueError) as error:
            raise QuadrankError(f"Dask cannot connect to {scheduler}: {error}") from None
        except OSError:
            raise QuadrankError(
                f"no Dask scheduler answers at {scheduler}; check the address, "
                "or use --scheduler local"
            ) from None
        with _naming_failures(scheduler):
            _check_software(client)
            yield DaskSession(client, tick)


def _local_cluster(stack: ExitStack) -> LocalCluster:
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="quadrank-dask-"))
    cluster = LocalCluster(
        n_workers=len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
        local_directory=folder,
    )
    return stack.enter_context(cluster)


def _check_software(client: Client) -> None:
    look = partial(find_spec, __package__)
    found = {"the scheduler": client.run_on_scheduler(look), **client.run(look, on_error="ignore")}
    for where, spec in found.items():
        if spec is None:
            raise QuadrankError(f"Quadrank is missing on {where}; {_SAME_SOFTWARE}")
    for where, theirs in client.run(partial(version, "quadrank"), on_error="ignore").items():
        if theirs != version("quadrank"):
            raise QuadrankError(f"{where} has Quadrank {theirs}; {_SAME_SOFTWARE}")


@contextmanager
def _naming_failures(scheduler: str) -> Iterator[None]:
    try:
        yield
    except KilledWorker:
        raise QuadrankError(
            "one task has ended several Dask workers in turn; give each thread more memory"
        ) from None
    except ModuleNotFoundError as error:
        raise QuadrankError(f"a Dask worker lacks {error.name}; {_SAME_SOFTWARE}") from None
    except (CancelledError, distributed.comm.CommClosedError):
        raise QuadrankError(f"the Dask scheduler at {scheduler} was lost; run it again") from None
