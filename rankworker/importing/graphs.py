"""The intake of a graph file. Every name is a page, spelled as the file has it."""

from collections.abc import Iterable
from itertools import filterfalse
from pathlib import Path

import numpy as np

from rankworker.importing.intake import Intake
from webcore.arrays import Ints
from webcore.messages.importing import LinkBatch, Mentions
from webcore.tables import UrlTable


class GraphIntake(Intake):
    def __init__(self, folder: Path, shard: int, shards: int) -> None:
        super().__init__(folder, shard, shards)
        self._links: list[Ints] = [np.empty((2, 0), np.int32)]

    def add(self, batch: LinkBatch) -> None:
        numbers = self._names.numbers(batch.names)
        self._links.append(numbers[np.stack([batch.sources, batch.targets])])

    def _gather(self) -> None:
        self._outbox = dict.fromkeys(filterfalse(self._owns, self._names), 0)

    def _hear(self, mentions: Mentions) -> None:
        self._names.numbers(mentions.names)

    def _pages(self) -> Iterable[str]:
        return filter(self._owns, self._names)

    def _take_links(self) -> tuple[Ints, Ints, Ints]:
        sources, targets = np.concatenate(self._links, axis=1)
        self._links.clear()
        return sources, targets, np.zeros(len(sources), np.int32)

    def _complete(self, table: UrlTable, names: list[str], row_of: Ints) -> None:
        pass
