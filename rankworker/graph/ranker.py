"""A shard's side of PageRank: the formula, local sweeps and toggle detection. No I/O."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rankworker.graph.inlinks import InLinks
from rankworker.graph.subgraph import Subgraph
from webcore.arrays import Array, Floats, Ints
from webcore.messages.ranking import MIXING_DEPTH, Flow, Oscillation, StepInput, StepResult
from webcore.scores import rounded

# A toggle shrinks by the damping factor each round, or a little faster if the pair leaks.
_SLOWEST, _FASTEST = 1.3, 0.65
_REVERSALS = 3
_NOISE = 1e-9  # as a share of the mean score
_NEGLIGIBLE_SCORE = 1e-14  # without damping, what is left of a score that tends to zero
# After half of the sweeps, they stop when the last has changed less than this multiple of what the
# round has changed in the flow to other shards. Beyond that, more sweeps save hardly any rounds.
_ENOUGH = 3
LARGE_SHARD = 1 << 14  # nodes; a smaller one gains little from stopping or from single precision


class PageRankFormula:
    """One step of the power iteration, for one shard's nodes in the numbering of `links`.

    `entrances` are those that other shards link to, in the order of an inflow's `boundary`.
    """

    def __init__(self, subgraph: Subgraph, entrances: Ints, nodes: int, damping: float) -> None:
        self.size, self.nodes, self.damping = len(subgraph), nodes, damping
        self._is_large = self.size >= LARGE_SHARD
        self.links = links = InLinks(subgraph, small_groups=self._is_large)
        out_degrees = np.diff(subgraph.link_starts)[links.order]
        self._dead_ends = np.flatnonzero(out_degrees == 0)
        self.entrances = links.number[entrances - subgraph.base]
        per_link = 1 / np.maximum(out_degrees, 1)
        self._per_exit, self._damped_per_link = per_link[links.exit_sources], damping * per_link
        self._per_other = damping / max(nodes - 1, 1)
        self._precision: type[np.floating[Any]] = np.float32 if self._is_large else np.float64
        self._sweep_per_link: Array = self._damped_per_link.astype(self._precision)
        exits = np.bincount(links.exit_sources, minlength=self.size).astype(self._precision)
        self._exported = exits * self._sweep_per_link

    def uniform(self) -> Floats:
        return np.full(self.size, 1 / self.nodes)

    def dead_score(self, scores: Floats) -> float:
        return float(scores.take(self._dead_ends).sum())

    def outflow(self, scores: Floats) -> Flow:
        shares = scores.take(self.links.exit_sources) * self._per_exit
        return Flow(self.links.add_up_exits(shares), self.dead_score(scores))

    def apply(self, scores: Floats, inflow: Flow) -> Floats:
        if self.nodes == 1:
            return self.uniform()
        result = self.links.add_up(scores * self._damped_per_link)
        np.add.at(result, self.entrances, self.damping * inflow.boundary)
        np.subtract.at(result, self._dead_ends, self._per_other * scores.take(self._dead_ends))
        result += (1 - self.damping) / self.nodes + self._per_other * inflow.dead_ends
        return result

    def sweep(self, residual: Floats, sweeps: int) -> Floats:
        """The change after up to `sweeps` applications, given that of the first, at a fixed inflow.

        Each group of nodes sees the new values of those before it, as in block Gauss-Seidel.
        Single precision is enough for a change, since every round starts from an exact residual.
        """
        change = first = residual.astype(self._precision)
        shares = change * self._sweep_per_link
        for done in range(2, sweeps + 1):
            dead = self._per_other * change.take(self._dead_ends)
            given = first + dead.sum()
            np.subtract.at(given, self._dead_ends, dead)
            before, change = change, np.empty_like(change)
            for group in self.links.groups:
                sums = group.add_up(shares, change)
                sums += given[group.nodes]
                np.multiply(sums, self._sweep_per_link[group.nodes], out=shares[group.nodes])
            if self._is_large and sweeps / 2 <= done < sweeps:
                gain, exported = np.abs(change - before).sum(), np.abs(change) @ self._exported
                if gain <= _ENOUGH * exported:
                    break
        return change.astype(np.float64, copy=False)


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
        with np.errstate(all="ignore"):
            ratio = self._oscillation / before
        is_reversed = (ratio <= -_FASTEST * self._damping) & (ratio >= -_SLOWEST * self._damping)
        is_reversed &= np.abs(self._oscillation, out=ratio) > self._noise
        self._reversals += self._reversals < _REVERSALS
        self._reversals *= is_reversed
        toggling = np.flatnonzero(self._reversals == _REVERSALS)
        amplitudes = (float(np.abs(each[toggling]).sum()) for each in (self._oscillation, before))
        return Oscillation(len(toggling), *amplitudes)


class _History:
    """The last few vectors, as the rows of a ring buffer."""

    def __init__(self, depth: int, size: int) -> None:
        self._rows, self._count = np.empty((depth, size)), 0

    def append(self, vector: Floats) -> None:
        """The caller must not change `vector` afterwards."""
        self._newest = vector
        if len(self._rows) > 1:
            self._rows[self._count % len(self._rows)] = vector
        self._count += 1

    def weighted(self, weights: Floats) -> Floats:
        """The weighted sum of the latest vectors. The last weight is the newest one's."""
        if len(weights) == 1:
            return self._newest if weights[0] == 1 else self._newest * float(weights[0])
        rows = self._rows[: self._count]
        by_row = np.zeros(len(rows))
        by_row[np.arange(self._count - len(weights), self._count) % len(rows)] = weights
        total: Floats = by_row @ rows
        return total

    def products(self) -> Floats:
        """The dot product of the newest with each, oldest first."""
        rows = self._rows[: self._count] if len(self._rows) > 1 else self._newest[None]
        return np.roll(rows @ self._newest, -self._count)


class ScoreSequence:
    """The iterates of one method. A round mixes the last few, and then sweeps the subgraph.

    Flows are linear in the scores, so past inflows mixed with the same weights match that start.
    """

    def __init__(self, formula: PageRankFormula, sweeps: int, memory: int, detect: bool) -> None:
        self._formula = formula
        self._sweeps = sweeps
        self._results, self._changes = (_History(memory, formula.size) for _ in range(2))
        self._results.append(formula.uniform())
        self._inflows = _History(memory, len(formula.entrances) + 1)
        self._detector = ToggleDetector(formula) if detect else None

    def mix(self, weights: Floats) -> Floats:
        return self._results.weighted(weights)

    def advance(self, given: StepInput) -> StepResult:
        formula, start = self._formula, self.mix(given.weights)
        self._inflows.append(np.append(given.inflow.boundary, given.inflow.dead_ends))
        inflow = self._inflows.weighted(given.weights)

        result = formula.apply(start, Flow(inflow[:-1], float(inflow[-1])))
        change = result - start
        residual = float(np.abs(change).sum())
        if self._sweeps > 1 and formula.nodes > 1:
            change = formula.sweep(change, self._sweeps)
            result = start + change

        self._results.append(result)
        self._changes.append(change)
        return StepResult(
            outflow=formula.outflow(result),
            residual=residual,
            products=self._changes.products(),
            oscillation=self._detector.observe(change) if self._detector else Oscillation(),
        )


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
        self._scores = formula.uniform()

    @property
    def scores(self) -> Floats:
        """In the subgraph's order."""
        return self._scores[self._formula.links.number]

    def start(self) -> Flow:
        return self._formula.outflow(self._scores)

    def step(self, inputs: Sequence[StepInput]) -> list[StepResult]:
        return [each.advance(given) for each, given in zip(self._sequences, inputs, strict=True)]

    def settle(self, weights: Floats) -> float:
        """Mix the final scores, and return their sum. Mixing can overshoot, hence the floor."""
        formula = self._formula
        floor = (1 - formula.damping) / formula.nodes
        self._scores = np.maximum(self._sequences[0].mix(weights), floor)
        if not floor:
            self._scores[self._scores < _NEGLIGIBLE_SCORE] = 0
        self._sequences.clear()
        return float(self._scores.sum())

    def round(self, total: float) -> Flow:
        self._scores = rounded(self._scores / total)
        return self._formula.outflow(self._scores)

    def measure(self, inflow: Flow) -> float:
        return float(np.abs(self._formula.apply(self._scores, inflow) - self._scores).sum())
