"""The Dask primitives that the jobs use: a task, a tree reduction, and a shuffle by key."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import dask
import dask.dataframe
import numpy as np
import pandas as pd
import pyarrow as pa

from webcore.arrays import Array

Task: TypeAlias = Any  # a Delayed, or the Future of one

_FAN_IN = 8


def task(function: Callable[..., object], *needs: Task, **fixed: object) -> Task:
    """`function` of the results of `needs`. Dask does not look inside `fixed`."""
    call = partial(function, **fixed)
    return dask.delayed(call, name=function.__name__.strip("_"), pure=False)(*needs)


def tree_reduce(join: Callable[..., object], parts: Sequence[Task], **fixed: object) -> Task:
    """`join` makes one part of a list of them. No task takes in more than a few."""
    while True:
        starts = range(0, max(len(parts), 1), _FAN_IN)
        parts = [task(join, list(parts[n : n + _FAN_IN]), **fixed) for n in starts]
        if len(parts) == 1:
            return parts[0]


def hashes(texts: Sequence[str]) -> Array:
    """64 bits each, and the same in every process."""
    return np.asarray(pd.util.hash_array(np.array(texts, object), categorize=False))


def frame(keys: Array, **columns: pa.Array) -> pd.DataFrame:
    wrapped = {name: pd.arrays.ArrowExtensionArray(each) for name, each in columns.items()}
    return pd.DataFrame({"key": keys, **wrapped})


def shuffle(frames: Sequence[Task], empty: pd.DataFrame, count: int) -> list[Task]:
    """Dask's shuffle, which goes through the workers' disks.

    Rows with equal keys meet in one of `count` frames, and in the same one for the same `count`.
    """
    table = dask.dataframe.from_delayed(list(frames), meta=empty, verify_meta=False)
    shuffled = table.shuffle("key", npartitions=count, ignore_index=True, shuffle_method="p2p")
    return list(shuffled.to_delayed())


def packed(rows: Iterable[tuple[str, object]]) -> pd.DataFrame:
    """A frame of any values, each under a key."""
    keys, values = [], []
    for key, value in rows:
        keys.append(key)
        values.append(pickle.dumps(value))
    return frame(hashes(keys), value=pa.array(values, pa.large_binary()))


def unpacked(rows: pd.DataFrame) -> Iterator[Any]:
    return map(pickle.loads, rows["value"])


def shuffle_packed(frames: Sequence[Task], count: int) -> list[Task]:
    return shuffle(frames, packed([]), count)
