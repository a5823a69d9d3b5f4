"""Noticing scores that toggle."""

import numpy as np

from webcore.arrays import Floats
from webcore.messages.ranking import Swing

# A toggle shrinks by the damping factor each round, or a little faster if the pair leaks.
_SLOWEST, _FASTEST = 1.3, 0.65
_REVERSALS = 3
_NOISE = 1e-9  # as a share of the mean score


class SwingWatch:
    """Looks at the changes of textbook rounds.

    A pair may toggle while it also gathers score, so that its changes never change sign. Such a
    trend fades by the damping factor; taking it away leaves the swing.
    """

    def __init__(self, size: int, nodes: int, damping: float) -> None:
        self._damping = damping
        self._noise = _NOISE / nodes
        self._change: Floats | None = None
        self._swing = np.zeros(size)
        self._reversals = np.zeros(size, np.int8)

    def observe(self, change: Floats) -> Swing:
        previous, self._change = self._change, change
        if previous is None:
            return Swing()
        before, self._swing = self._swing, change - self._damping * previous
        size, size_before = np.abs(self._swing), np.abs(before)
        expected = self._damping * size_before
        reversed_now = (before * self._swing < 0) & (size > self._noise)
        reversed_now &= (size >= _FASTEST * expected) & (size <= _SLOWEST * expected)
        self._reversals = (self._reversals + 1) * reversed_now
        toggling = np.flatnonzero(self._reversals >= _REVERSALS)
        return Swing(len(toggling), float(size[toggling].sum()), float(size_before[toggling].sum()))
