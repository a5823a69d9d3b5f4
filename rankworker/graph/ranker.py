"""A shard's side of the rounds. No I/O."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from rankworker.graph.formula import Formula, rounded
from rankworker.graph.swings import SwingWatch
from webcore.arrays import Floats
from webcore.messages.ranking import MIXING_DEPTH, Flow, StepInput, StepResult, Swing

_ROUNDING_DUST = 1e-14  # without damping, what is left of a score that tends to zero


class ScoreSequence:
    """Each round starts from a weighted sum of the last results, and sweeps the subgraph.

    Flows are linear in the scores, so the same sum of past inflows belongs to that start.
    """

    def __init__(self, formula: Formula, sweeps: int, memory: int, watched: bool) -> None:
        self._formula = formula
        self._sweeps = sweeps
        self._results = deque([formula.uniform()], maxlen=memory)
        self._inflows: deque[Flow] = deque(maxlen=memory)
        self._changes: deque[Floats] = deque(maxlen=memory)
        self._watch = SwingWatch(formula.size, formula.nodes, formula.damping) if watched else None

    def mix(self, weights: Floats) -> Floats:
        return _weighted(weights, self._results)

    def advance(self, move: StepInput) -> StepResult:
        formula = self._formula
        self._inflows.append(move.inflow)
        start = self.mix(move.weights)
        shares = _weighted(move.weights, [inflow.shares for inflow in self._inflows])
        dead = float(_weighted(move.weights, [np.array(inflow.dead) for inflow in self._inflows]))

        result = formula.apply(start, Flow(shares, dead))
        residual = float(np.abs(result - start).sum())
        dead_elsewhere = dead - formula.dead(start)
        for _ in range(self._sweeps - 1):
            result = formula.apply(result, Flow(shares, dead_elsewhere + formula.dead(result)))

        change = result - start
        self._results.append(result)
        self._changes.append(change)
        return StepResult(
            outflow=formula.outflow(result),
            residual=residual,
            products=np.array([change @ earlier for earlier in self._changes]),
            swing=self._watch.observe(change) if self._watch else Swing(),
        )


def _weighted(weights: Floats, history: Sequence[Floats]) -> Floats:
    total: Floats = weights[-1] * history[-1]
    for age in range(2, len(weights) + 1):
        total += weights[-age] * history[-age]
    return total


class Ranker:
    """Follows one sequence for each entry of `sweeps`.

    The first gives the scores, and the last, which is the textbook's, is watched for toggles.
    """

    def __init__(self, formula: Formula, sweeps: Sequence[int]) -> None:
        self._formula = formula
        self._sequences = [
            ScoreSequence(formula, count, 1 if n else MIXING_DEPTH, watched=n == len(sweeps) - 1)
            for n, count in enumerate(sweeps)
        ]
        self.scores = formula.uniform()

    def start(self) -> Flow:
        return self._formula.outflow(self.scores)

    def step(self, moves: Sequence[StepInput]) -> list[StepResult]:
        return [each.advance(move) for each, move in zip(self._sequences, moves, strict=True)]

    def settle(self, weights: Floats) -> float:
        """Mixing can overshoot, so no score may fall below what every node is given."""
        formula = self._formula
        floor = (1 - formula.damping) / formula.nodes
        self.scores = np.maximum(self._sequences[0].mix(weights), floor)
        if not floor:
            self.scores[self.scores < _ROUNDING_DUST] = 0
        self._sequences.clear()
        return float(self.scores.sum())

    def round(self, total: float) -> Flow:
        self.scores = rounded(self.scores / total)
        return self._formula.outflow(self.scores)

    def measure(self, inflow: Flow) -> float:
        return float(np.abs(self._formula.apply(self.scores, inflow) - self.scores).sum())
