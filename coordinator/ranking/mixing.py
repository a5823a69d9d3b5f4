"""From which weighted sum of the last results the next round starts. No I/O."""

from collections.abc import Sequence

import numpy as np

from webcore.arrays import Floats
from webcore.messages.ranking import StepResult

LATEST = np.ones(1)


class AndersonMixing:
    """Weights that sum to 1 and make the same sum of the rounds' changes as short as can be."""

    def __init__(self) -> None:
        self._products = np.zeros((0, 0))

    def weights(self, strides: Sequence[StepResult]) -> Floats:
        newest = np.sum([stride.products for stride in strides], axis=0)
        older = len(self._products) - (len(newest) - 1)
        products = np.pad(self._products[older:, older:], (0, 1))
        products[-1] = products[:, -1] = newest
        self._products = products

        lengths = np.sqrt(products.diagonal())
        if not lengths.all():
            return LATEST
        cosines = products / np.outer(lengths, lengths)
        # The ridge keeps the answer finite where the changes are linearly dependent.
        weights = np.linalg.solve(cosines + 1e-13 * np.eye(len(lengths)), 1 / lengths) / lengths
        scaled: Floats = weights / weights.sum()
        return scaled


class Toggles:
    """Watches textbook rounds for swings, and knows the weights that cancel them."""

    def __init__(self, damping: float) -> None:
        self.count = 0
        self._damping = damping
        self._nodes_before = 0

    def weights(self, strides: Sequence[StepResult], last_round: bool) -> Floats:
        """A swing is left alone until it is most of what still changes, or the rounds run out."""
        nodes = sum(stride.swing.nodes for stride in strides)
        steady, self._nodes_before = nodes == self._nodes_before, nodes
        if not nodes:
            return LATEST
        size = sum(stride.swing.size for stride in strides)
        fade = min(size / sum(stride.swing.size_before for stride in strides), 1.0)
        damping, change = self._damping, sum(stride.residual for stride in strides)
        if not last_round and not (steady and size * fade / (fade + damping) >= change / 2):
            return LATEST
        self.count = max(self.count, nodes)
        # Of three results in a row, this sum drops what fades by -fade each round, and keeps
        # both the fixed point and what fades by +damping.
        share = fade**2 / ((1 + fade) * (fade + damping))
        return np.array([-share * damping, share * (1 + damping), 1 - share])
