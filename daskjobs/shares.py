"""The input of a job, as shares that tasks can read apart from each other."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from daskjobs.session import Session
from daskjobs.tasks import Task, task
from importers.inputs import Input
from webcore.errors import QuadrankError
from webcore.messages.importing import Losses

SHARE_BYTES = 32 << 20


class Share(NamedTuple):
    """`read` takes the results of `needs`, and `losses` by name. It yields batches or captures."""

    read: Callable[..., Iterable[Any]]
    needs: tuple[Task, ...] = ()


@dataclass
class Shares:
    session: Session
    shares: Sequence[Share]
    known: Losses = field(default_factory=Losses)  # from before the shares were made
    losses: Losses = field(default_factory=Losses)  # all, once the shares have been read

    @property
    def groups(self) -> int:
        """Into how many parts to regroup what they hold."""
        return max(len(self.shares), 1)

    def tasks(self, digest: Callable[..., object], *needs: Task, **fixed: object) -> list[Task]:
        """For each share, its losses and what `digest` makes of its content and of `needs`."""
        return [
            task(_read, list(share.needs), list(needs), read=share.read, digest=digest, fixed=fixed)
            for share in self.shares or [Share(_nothing)]
        ]

    def keep(self, readings: Sequence[Task], stages: dict[str, Sequence[Task]]) -> list[list[Task]]:
        """Compute `stages`, which derive from `readings`, and note the losses on the way."""
        losses, *kept = self.session.keep({"reading": [each[0] for each in readings], **stages})
        self.note(self.session.fetch(losses))
        return kept

    def finish(self, readings: Sequence[Task], result: Task, **stages: Sequence[Task]) -> Any:
        kept = self.keep(readings, {**stages, "joining": [result]})
        return self.session.fetch(kept[-1])[0]

    def note(self, losses: Iterable[Losses]) -> None:
        self.losses = Losses()
        for each in (self.known, *losses):
            self.losses.merge(each)


def contents(readings: Sequence[Task]) -> list[Task]:
    return [reading[1] for reading in readings]


def check_visible(file: Input) -> None:
    """On a Dask worker."""
    try:
        size = file.path.stat().st_size
    except OSError:
        size = -1
    if size < file.size:
        raise QuadrankError(
            f"a Dask worker does not see {file.name} as this machine does; "
            "the files must have the same path everywhere"
        )


def _read(
    own: list[Any],
    common: list[Any],
    read: Callable[..., Iterable[Any]],
    digest: Callable[..., object],
    fixed: dict[str, object],
) -> tuple[Losses, object]:
    losses = Losses()
    return losses, digest(read(*own, losses=losses), *common, **fixed)


def _nothing(losses: Losses) -> Iterable[Any]:
    return ()
