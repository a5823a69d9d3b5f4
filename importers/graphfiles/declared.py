"""A graph whose file declares nodes by id, as GML and GraphML do."""

import re
from array import array
from collections.abc import Iterator

import numpy as np

from webcore.messages.importing import LinkBatch, Numbering

BATCH_SIZE = 200_000

_SERIAL = re.compile(r"n?-?\d+")


class DeclaredGraph:
    def __init__(self) -> None:
        self._ids = Numbering()
        self._labels: dict[int, str] = {}
        self._ends = array("i")

    def node(self, identity: str, label: str) -> None:
        number = self._ids[identity]
        if label:
            self._labels[number] = label

    def edge(self, source: str, target: str, directed: bool) -> None:
        ends = self._ids[source], self._ids[target]
        self._ends.extend(ends if directed else (*ends, *ends[::-1]))

    def batches(self, mutual: bool = False) -> Iterator[LinkBatch]:
        """With `mutual`, every edge leads both ways."""
        names, none = self._names(), np.empty(0, np.int32)
        for start in range(0, len(names), BATCH_SIZE):
            yield LinkBatch(names[start : start + BATCH_SIZE], none, none)
        pairs = np.frombuffer(self._ends, np.int32).reshape(-1, 2)
        for start in range(0, len(pairs), BATCH_SIZE):
            used, ends = np.unique(pairs[start : start + BATCH_SIZE], return_inverse=True)
            ends = ends.reshape(-1, 2).astype(np.int32)
            ends = np.concatenate([ends, ends[:, ::-1]]) if mutual else ends
            yield LinkBatch([names[number] for number in used.tolist()], ends[:, 0], ends[:, 1])

    def _names(self) -> list[str]:
        """Labels stand in for serial numbers, if every node has one of its own."""
        labels = [self._labels.get(number, "") for number in range(len(self._ids))]
        distinct = all(labels) and len(set(labels)) == len(labels)
        return labels if distinct and all(map(_SERIAL.fullmatch, self._ids)) else list(self._ids)
