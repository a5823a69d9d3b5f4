"""The rounds of PageRank, over any shards that can take a step."""

from collections.abc import Callable, Sequence
from typing import Protocol

from coordinator.ranking.boundaries import BoundaryExchange
from coordinator.ranking.mixing import LATEST, AndersonMixing, Toggles
from webcore.arrays import Floats
from webcore.catalog import Ranking
from webcore.messages.ranking import BoundaryNodes, Flow, StepInput, StepResult
from webcore.settings import RankSettings
from webcore.wire.cluster import together

ACCURACY = 1e-9  # the L1 distance from the fixed point within which a ranking has converged
SETTLED = 1e-13  # rounds go on to this residual, so that equal pages tie in the published digits
_ROUNDING_RESIDUAL = 1e-10  # the most that rounding the scores can cause
_ROUNDS_TO_SEE_A_TOGGLE = 7


class RankingShard(Protocol):
    async def start(
        self, ports: BoundaryNodes, nodes: int, damping: float, sweeps: list[int]
    ) -> Flow: ...
    async def step(self, moves: list[StepInput]) -> list[StepResult]: ...
    async def settle(self, weights: Floats) -> float: ...
    async def round(self, total: float) -> Flow: ...
    async def measure(self, inflow: Flow) -> float: ...


class Rounds:
    """With one sweep, the textbook rounds give the scores, and toggles are resolved in them.

    Otherwise swept and mixed rounds give the scores. Those pass straight through a toggle, so
    textbook rounds run beside them, only to count the nodes that toggle.
    """

    def __init__(
        self, shards: Sequence[RankingShard], exchange: BoundaryExchange, settings: RankSettings
    ) -> None:
        self._shards, self._exchange, self._settings = shards, exchange, settings
        self._is_textbook = settings.sweeps == 1
        # Without damping, sweeps would change which fixed point is reached. Mixing does not.
        self._sweeps = 1 if settings.damping == 1 else settings.sweeps
        self._mixing, self._toggles = AndersonMixing(), Toggles(settings.damping)

    async def run(
        self, nodes: int, on_round: Callable[[int, float], None], goal: float = SETTLED
    ) -> Ranking:
        damping, sweeps = self._settings.damping, [1] if self._is_textbook else [self._sweeps, 1]
        starts = zip(self._shards, self._exchange.entrances, strict=True)
        first = await together(
            shard.start(ports, nodes, damping, sweeps) for shard, ports in starts
        )
        outflows, weights = [first] * len(sweeps), [LATEST] * len(sweeps)

        for number in range(1, self._settings.rounds + 1):
            strides = await self._step(outflows, weights)
            outflows = [[stride.outflow for stride in sequence] for sequence in strides]
            residual, *watched = (sum(each.residual for each in sequence) for sequence in strides)
            on_round(number, residual)
            may_toggle = number < _ROUNDS_TO_SEE_A_TOGGLE and sum(watched) > goal
            last = number == self._settings.rounds or (residual <= goal and not may_toggle)
            resolving = self._toggles.weights(strides[-1], last)
            weights = [resolving] if self._is_textbook else [self._mix(strides[0], goal), LATEST]
            if last:
                break

        residual = await self._publish(weights[0])
        converged = residual <= max(ACCURACY * (1 - damping), _ROUNDING_RESIDUAL)
        return Ranking(number, converged, residual, self._toggles.count, damping, self._sweeps)

    def _mix(self, strides: Sequence[StepResult], goal: float) -> Floats:
        weights = self._mixing.weights(strides)
        return weights if sum(stride.residual for stride in strides) > goal else LATEST

    async def _step(
        self, outflows: Sequence[Sequence[Flow]], weights: Sequence[Floats]
    ) -> list[Sequence[StepResult]]:
        """For each sequence of scores, every shard's stride."""
        inflows = zip(*map(self._exchange.inflows, outflows), strict=True)
        replies = await together(
            shard.step(list(map(StepInput, flows, weights)))
            for shard, flows in zip(self._shards, inflows, strict=True)
        )
        return list(zip(*replies, strict=True))

    async def _publish(self, weights: Floats) -> float:
        """Fix the scores, and return their residual."""
        total = sum(await together(shard.settle(weights) for shard in self._shards))
        outflows = await together(shard.round(total) for shard in self._shards)
        inflows = zip(self._shards, self._exchange.inflows(outflows), strict=True)
        return sum(await together(shard.measure(inflow) for shard, inflow in inflows))
