"""A shard's side of PageRank: the formula, local sweeps and toggle detection. No I/O."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csc_array

from rankworker.graph.subgraph import Subgraph
from webcore.arrays import Floats, Ints
from webcore.messages.ranking import MIXING_DEPTH, Flow, Oscillation, StepInput, StepResult

SIGNIFICANT_DIGITS = 11
# A toggle shrinks by the damping factor each round, or a little faster if the pair leaks.
_SLOWEST, _FASTEST = 1.3, 0.65
_REVERSALS = 3
_NOISE = 1e-9  # as a share of the mean score
_NEGLIGIBLE_SCORE = 1e-14  # without damping, what is left of a score that tends to zero


class PageRankFormula:
    """One step of the power iteration, for one shard's nodes.

    `entrances` are those that other shards link to, in the order of an inflow's `boundary`.
    """

    def __init__(self, subgraph: Subgraph, entrances: Ints, nodes: int, damping: float) -> None:
        self.size, self.nodes, self.damping = len(subgraph), nodes, damping
        out_degrees = np.diff(subgraph.link_starts)
        self._dead_ends = np.flatnonzero(out_degrees == 0)
        self._entrances = entrances - subgraph.base

        inside = subgraph.owns(subgraph.link_targets)
        exits, exit_of = np.unique(subgraph.link_targets[~inside], return_inverse=True)
        rows = subgraph.link_targets - np.int32(subgraph.base)
        rows[~inside] = self.size + exit_of
        weights = np.repeat(1 / np.maximum(out_degrees, 1), out_degrees)
        starts = subgraph.link_starts.astype(np.int32 if len(rows) < 2**31 else np.int64)
        matrix = csc_array((weights, rows, starts), (self.size + len(exits), self.size)).tocsr()
        self._inner, self._outer = matrix[: self.size], matrix[self.size :]

    def uniform(self) -> Floats:
        return np.full(self.size, 1 / self.nodes)

    def dead_score(self, scores: Floats) -> float:
        return float(scores[self._dead_ends].sum())

    def outflow(self, scores: Floats) -> Flow:
        return Flow(self._outer @ scores, self.dead_score(scores))

    def apply(self, scores: Floats, inflow: Flow) -> Floats:
        if self.nodes == 1:
            return self.uniform()
        others = self.nodes - 1
        result: Floats = self._inner @ scores
        result[self._entrances] += inflow.boundary
        result[self._dead_ends] -= scores[self._dead_ends] / others
        result *= self.damping
        result += (1 - self.damping) / self.nodes + self.damping * inflow.dead_ends / others
        return result


def rounded(scores: Floats) -> Floats:
    """Each score as the float nearest to its first SIGNIFICANT_DIGITS digits."""
    tiny = scores < 1e-11  # for these, the power of ten below would not be exact
    exponents = np.floor(np.log10(np.where(tiny, 1, scores)))
    scale = 10.0 ** (SIGNIFICANT_DIGITS - 1 - exponents)
    result: Floats = np.rint(scores * scale) / scale
    result[tiny] = [float(f"{score:.{SIGNIFICANT_DIGITS}g}") for score in scores[tiny]]
    return result


class ToggleDetector:
    """Finds the nodes whose scores oscillate with period two in textbook rounds.

    A pair may toggle while it also gains score, so that its changes never change sign. Such a
    trend decays by the damping factor, and subtracting it leaves the oscillation.
    """

    def __init__(self, formula: PageRankFormula) -> None:
        self._damping = formula.damping
        self._noise = _NOISE / formula.nodes
        self._change: Floats | None = None
        self._oscillation = np.zeros(formula.size)
        self._reversals = np.zeros(formula.size, np.int8)

    def observe(self, change: Floats) -> Oscillation:
        previous, self._change = self._change, change
        if previous is None:
            return Oscillation()
        before, self._oscillation = self._oscillation, change - self._damping * previous
        size, size_before = np.abs(self._oscillation), np.abs(before)
        expected = self._damping * size_before
        reversed_now = (before * self._oscillation < 0) & (size > self._noise)
        reversed_now &= (size >= _FASTEST * expected) & (size <= _SLOWEST * expected)
        self._reversals = (self._reversals + 1) * reversed_now
        toggling = np.flatnonzero(self._reversals >= _REVERSALS)
        amplitudes = float(size[toggling].sum()), float(size_before[toggling].sum())
        return Oscillation(len(toggling), *amplitudes)


class ScoreSequence:
    """The iterates of one method. A round mixes the last few, and then sweeps the subgraph.

    Flows are linear in the scores, so past inflows mixed with the same weights match that start.
    """

    def __init__(self, formula: PageRankFormula, sweeps: int, memory: int, detect: bool) -> None:
        self._formula = formula
        self._sweeps = sweeps
        self._results = deque([formula.uniform()], maxlen=memory)
        self._inflows: deque[Flow] = deque(maxlen=memory)
        self._changes: deque[Floats] = deque(maxlen=memory)
        self._detector = ToggleDetector(formula) if detect else None

    def mix(self, weights: Floats) -> Floats:
        return _weighted(weights, self._results)

    def advance(self, given: StepInput) -> StepResult:
        formula, weights = self._formula, given.weights
        self._inflows.append(given.inflow)
        start = self.mix(weights)
        boundary = _weighted(weights, [inflow.boundary for inflow in self._inflows])
        dead = float(_weighted(weights, [np.array(inflow.dead_ends) for inflow in self._inflows]))

        result = formula.apply(start, Flow(boundary, dead))
        residual = float(np.abs(result - start).sum())
        dead_elsewhere = dead - formula.dead_score(start)
        for _ in range(self._sweeps - 1):
            inflow = Flow(boundary, dead_elsewhere + formula.dead_score(result))
            result = formula.apply(result, inflow)

        change = result - start
        self._results.append(result)
        self._changes.append(change)
        return StepResult(
            outflow=formula.outflow(result),
            residual=residual,
            products=np.array([change @ earlier for earlier in self._changes]),
            oscillation=self._detector.observe(change) if self._detector else Oscillation(),
        )


def _weighted(weights: Floats, history: Sequence[Floats]) -> Floats:
    total: Floats = weights[-1] * history[-1]
    for age in range(2, len(weights) + 1):
        total += weights[-age] * history[-age]
    return total


class Ranker:
    """Answers the ranking calls of building.proto, with a sequence for each entry of `sweeps`.

    The first gives the scores. The last is the textbook method, in which toggles are detected.
    """

    def __init__(self, formula: PageRankFormula, sweeps: Sequence[int]) -> None:
        self._formula = formula
        self._sequences = [
            ScoreSequence(formula, count, 1 if n else MIXING_DEPTH, detect=n == len(sweeps) - 1)
            for n, count in enumerate(sweeps)
        ]
        self.scores = formula.uniform()

    def start(self) -> Flow:
        return self._formula.outflow(self.scores)

    def step(self, inputs: Sequence[StepInput]) -> list[StepResult]:
        return [each.advance(given) for each, given in zip(self._sequences, inputs, strict=True)]

    def settle(self, weights: Floats) -> float:
        """Mix the final scores, and return their sum. Mixing can overshoot, hence the floor."""
        formula = self._formula
        floor = (1 - formula.damping) / formula.nodes
        self.scores = np.maximum(self._sequences[0].mix(weights), floor)
        if not floor:
            self.scores[self.scores < _NEGLIGIBLE_SCORE] = 0
        self._sequences.clear()
        return float(self.scores.sum())

    def round(self, total: float) -> Flow:
        self.scores = rounded(self.scores / total)
        return self._formula.outflow(self.scores)

    def measure(self, inflow: Flow) -> float:
        return float(np.abs(self._formula.apply(self.scores, inflow) - self.scores).sum())
