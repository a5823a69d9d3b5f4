"""The coordinator's side of distributed PageRank: rounds, acceleration and convergence."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from coordinator.ranking.boundaries import BoundaryExchange
from webcore.arrays import Floats
from webcore.catalog import Ranking
from webcore.messages.ranking import BoundaryNodes, Flow, StepInput, StepResult
from webcore.settings import RankSettings
from webcore.wire.cluster import together

UNMIXED = np.ones(1)  # the weights that take the last result, unmixed
ACCURACY = 1e-9  # the L1 distance from the fixed point within which a ranking has converged
TARGET_RESIDUAL = 1e-13  # small enough for equal pages to tie in the published digits
_ROUNDING_RESIDUAL = 1e-10  # the most that rounding the scores can cause
_ROUNDS_TO_SEE_A_TOGGLE = 7


class AndersonMixing:
    """Anderson acceleration: weights that sum to 1 and minimise the norm of the mixed changes."""

    def __init__(self) -> None:
        self._products = np.zeros((0, 0))

    def weights(self, results: Sequence[StepResult]) -> Floats:
        newest = np.sum([result.products for result in results], axis=0)
        older = len(self._products) - (len(newest) - 1)
        products = np.pad(self._products[older:, older:], (0, 1))
        products[-1] = products[:, -1] = newest
        self._products = products

        lengths = np.sqrt(products.diagonal())
        if not lengths.all():
            return UNMIXED
        cosines = products / np.outer(lengths, lengths)
        # The ridge keeps the answer finite where the changes are linearly dependent.
        weights = np.linalg.solve(cosines + 1e-13 * np.eye(len(lengths)), 1 / lengths) / lengths
        scaled: Floats = weights / weights.sum()
        return scaled


class ToggleResolver:
    """Counts the nodes that toggle in textbook rounds, and gives the weights that cancel it."""

    def __init__(self, damping: float) -> None:
        self.count = 0
        self._damping = damping
        self._nodes_before = 0

    def weights(self, results: Sequence[StepResult], last_round: bool) -> Floats:
        """An oscillation is cancelled once it is half of the residual, or in the last round."""
        nodes = sum(result.oscillation.nodes for result in results)
        steady, self._nodes_before = nodes == self._nodes_before, nodes
        if not nodes:
            return UNMIXED
        amplitude = sum(result.oscillation.amplitude for result in results)
        decay = min(amplitude / sum(result.oscillation.amplitude_before for result in results), 1.0)
        damping, change = self._damping, sum(result.residual for result in results)
        if not last_round and not (steady and amplitude * decay / (decay + damping) >= change / 2):
            return UNMIXED
        self.count = max(self.count, nodes)
        # Of three results in a row, this sum drops what is multiplied by -decay each round, and
        # keeps both the fixed point and what is multiplied by +damping.
        share = decay**2 / ((1 + decay) * (decay + damping))
        return np.array([-share * damping, share * (1 + damping), 1 - share])


class RankingShard(Protocol):
    async def start(
        self, entrances: BoundaryNodes, nodes: int, damping: float, sweeps: list[int]
    ) -> Flow: ...
    async def step(self, inputs: list[StepInput]) -> list[StepResult]: ...
    async def settle(self, weights: Floats) -> float: ...
    async def round(self, total: float) -> Flow: ...
    async def measure(self, inflow: Flow) -> float: ...


class Rounds:
    """Drives the shards through synchronous rounds, until convergence or the limit.

    With one sweep this is the textbook power iteration, and toggles are cancelled in it. Otherwise
    it is block Jacobi iteration with Anderson mixing, which shows no toggle; a textbook sequence
    then runs beside it, only to count the nodes that toggle.
    """

    def __init__(
        self, shards: Sequence[RankingShard], exchange: BoundaryExchange, settings: RankSettings
    ) -> None:
        self._shards, self._exchange, self._settings = shards, exchange, settings
        self._is_textbook = settings.sweeps == 1
        # Without damping, sweeps would change which fixed point is reached. Mixing does not.
        self._sweeps = 1 if settings.damping == 1 else settings.sweeps
        self._mixing, self._toggles = AndersonMixing(), ToggleResolver(settings.damping)

    async def run(
        self, nodes: int, on_round: Callable[[int, float], None], goal: float = TARGET_RESIDUAL
    ) -> Ranking:
        damping, sweeps = self._settings.damping, [1] if self._is_textbook else [self._sweeps, 1]
        starts = zip(self._shards, self._exchange.entrances, strict=True)
        first = await together(
            shard.start(entrances, nodes, damping, sweeps) for shard, entrances in starts
        )
        outflows, weights = [first] * len(sweeps), [UNMIXED] * len(sweeps)

        for number in range(1, self._settings.rounds + 1):
            results = await self._step(outflows, weights)
            outflows = [[result.outflow for result in sequence] for sequence in results]
            residual, *textbook = (sum(each.residual for each in sequence) for sequence in results)
            on_round(number, residual)
            may_toggle = number < _ROUNDS_TO_SEE_A_TOGGLE and sum(textbook) > goal
            last = number == self._settings.rounds or (residual <= goal and not may_toggle)
            resolving = self._toggles.weights(results[-1], last)
            weights = [resolving] if self._is_textbook else [self._mix(results[0], goal), UNMIXED]
            if last:
                break

        residual = await self._finalise(weights[0])
        converged = residual <= max(ACCURACY * (1 - damping), _ROUNDING_RESIDUAL)
        return Ranking(number, converged, residual, self._toggles.count, damping, self._sweeps)

    def _mix(self, results: Sequence[StepResult], goal: float) -> Floats:
        weights = self._mixing.weights(results)
        return weights if sum(result.residual for result in results) > goal else UNMIXED

    async def _step(
        self, outflows: Sequence[Sequence[Flow]], weights: Sequence[Floats]
    ) -> list[Sequence[StepResult]]:
        """For each sequence of scores, every shard's result."""
        inflows = zip(*map(self._exchange.inflows, outflows), strict=True)
        replies = await together(
            shard.step(list(map(StepInput, flows, weights)))
            for shard, flows in zip(self._shards, inflows, strict=True)
        )
        return list(zip(*replies, strict=True))

    async def _finalise(self, weights: Floats) -> float:
        """Have the shards normalise and round their scores, and return the residual of those."""
        total = sum(await together(shard.settle(weights) for shard in self._shards))
        outflows = await together(shard.round(total) for shard in self._shards)
        inflows = zip(self._shards, self._exchange.inflows(outflows), strict=True)
        return sum(await together(shard.measure(inflow) for shard, inflow in inflows))
