"""Resolves many redirect chains at once, by pointer jumping."""

import numpy as np

from webcore.arrays import Ints
from webcore.tables import ENDLESS, NONE


def follow(successor: Ints, cost: Ints) -> tuple[Ints, Ints]:
    """Where each chain ends, and the sum of the costs along it, those of both ends included.

    A successor of NONE ends a chain. A chain that never ends costs ENDLESS.
    """
    last = successor == NONE
    end = np.where(last, np.arange(len(successor)), successor)
    total = np.where(last, 0, cost).astype(np.int64)
    for _ in range(len(successor).bit_length()):  # each pass doubles the distance covered
        if last[end].all():
            break
        total += total[end]
        end = end[end]
    endless = ~last[end] | (cost[end] == ENDLESS)
    return end, np.where(endless, ENDLESS, np.minimum(total + cost[end], ENDLESS - 1))


def add_hops(first: Ints, second: Ints) -> Ints:
    total = np.minimum(first.astype(np.int64) + second, ENDLESS - 1)
    return np.where((first == ENDLESS) | (second == ENDLESS), ENDLESS, total)
