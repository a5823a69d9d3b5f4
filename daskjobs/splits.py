"""The input of a job, as splits: pieces that tasks can read independently."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from daskjobs.session import DaskSession
from daskjobs.tasks import Task, task
from importers.inputs import Input
from webcore.batches import ShardBatch
from webcore.errors import QuadrankError
from webcore.messages.importing import Losses

SPLIT_BYTES = 32 << 20
Batcher = Callable[[Iterable[Any], int], Iterable[ShardBatch]]


class Split(NamedTuple):
    """`read` takes the results of `needs`, and `losses` by name. It yields batches or captures."""

    read: Callable[..., Iterable[Any]]
    needs: tuple[Task, ...] = ()


@dataclass
class Splits:
    session: DaskSession
    splits: Sequence[Split]
    known: Losses = field(default_factory=Losses)  # from before the splits were made
    losses: Losses = field(default_factory=Losses)  # all, once the splits have been read

    @property
    def groups(self) -> int:
        """The number of partitions for a shuffle of their content."""
        return max(len(self.splits), 1)

    def tasks(self, mapper: Callable[..., object], *needs: Task, **fixed: object) -> list[Task]:
        """A task for each split, which returns its losses and `mapper(content, *needs)`."""
        return [
            task(_read, list(split.needs), list(needs), read=split.read, mapper=mapper, fixed=fixed)
            for split in self.splits or [Split(_nothing)]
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
    """Raise unless this Dask worker sees the whole file under the same path."""
    try:
        size = file.path.stat().st_size
    except OSError:
        size = -1
    if size < (0 if file.member else file.size):
        raise QuadrankError(
            f"a Dask worker does not see {file.name} as this machine does; "
            "the files must have the same path everywhere"
        )


def _read(
    own: list[Any],
    common: list[Any],
    read: Callable[..., Iterable[Any]],
    mapper: Callable[..., object],
    fixed: dict[str, object],
) -> tuple[Losses, object]:
    losses = Losses()
    return losses, mapper(read(*own, losses=losses), *common, **fixed)


def _nothing(losses: Losses) -> Iterable[Any]:
    return ()


def shard_batches(source: Splits, pack: Batcher, shards: int) -> Iterator[ShardBatch]:
    """Batches for the rank workers, made on Dask. This process holds one split's at a time."""
    every = []
    tasks = source.tasks(_packed, pack=pack, shards=shards)
    for losses, batches in source.session.stream("reading", tasks):
        every.append(losses)
        yield from batches
    source.note(every)


def _packed(content: Iterable[Any], pack: Batcher, shards: int) -> list[ShardBatch]:
    return list(pack(content, shards))
