"""Bringing each node together with all its links, in one shuffle.

A row has a node's name, and the 64-bit hashes of some of its neighbours. Names are compared in
full, so a hash has only to tell the neighbours of one node apart.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from daskjobs.tasks import frame, hashes
from linkanalysis.sites import host_of
from webcore.arrays import Array, Ints, starts_of
from webcore.messages.importing import LinkBatch

_HASH_BYTES = 8


def _site_hashes(names: list[str]) -> Array:
    return hashes(list(map(host_of, names)))


def neighbour_rows(batches: Iterable[LinkBatch], with_sites: bool) -> pd.DataFrame:
    frames = [_rows(batch, with_sites) for batch in batches]
    return pd.concat(frames or [_rows(LinkBatch.of([], []), with_sites)], ignore_index=True)


def _rows(batch: LinkBatch, with_sites: bool) -> pd.DataFrame:
    keys, apart = hashes(batch.names), batch.sources != batch.targets
    sources, targets, size = batch.sources[apart], batch.targets[apart], len(keys)
    columns = {
        "name": pa.array(batch.names, pa.large_string()),
        "sources": _lists(targets, keys[sources], size),
        "targets": _lists(sources, keys[targets], size),
    }
    if with_sites:
        columns["source_sites"] = _lists(targets, _site_hashes(batch.names)[sources], size)
    return frame(keys, **columns)


def _lists(rows: Ints, values: Array, size: int) -> pa.Array:
    starts = starts_of(np.bincount(rows, minlength=size)) * _HASH_BYTES
    data = values[np.argsort(rows, kind="stable")]
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), size, buffers)


class Neighbourhoods:
    """Some nodes, with every link that they have."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self._rows = rows
        self._node_of_row, names = pd.factorize(rows["name"])
        self.names: list[str] = pa.array(names.array).to_pylist()

    @property
    def in_degrees(self) -> Ints:
        return self._count(self._inward[0])

    @property
    def out_degrees(self) -> Ints:
        return self._count(self._distinct("targets")[0])

    @property
    def cross_site_in_degrees(self) -> Ints:
        nodes, positions = self._inward
        sites = self._flat("source_sites")[1][positions]
        return self._count(nodes[sites != _site_hashes(self.names)[nodes]])

    @cached_property
    def _inward(self) -> tuple[Ints, Ints]:
        return self._distinct("sources")

    def _distinct(self, column: str) -> tuple[Ints, Ints]:
        """For each link, once: its node here, and its position in the flat column."""
        nodes, others = self._flat(column)
        order = np.lexsort((others, nodes))
        firsts = np.ones(len(order), np.bool_)
        firsts[1:] = (np.diff(nodes[order]) != 0) | (np.diff(others[order]) != 0)
        return nodes[order[firsts]], order[firsts]

    def _flat(self, column: str) -> tuple[Ints, Array]:
        lists = pa.table(self._rows[[column]])[column].combine_chunks()
        _, starts, data = lists.buffers()
        bounds = np.frombuffer(starts, np.int64)[lists.offset :][: len(lists) + 1]
        values = np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]].view(np.uint64)
        return np.repeat(self._node_of_row, np.diff(bounds) // _HASH_BYTES), values

    def _count(self, nodes: Ints) -> Ints:
        return np.bincount(nodes, minlength=len(self.names))
