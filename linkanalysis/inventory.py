"""Every URL that a crawl saw, and the links as their authors wrote them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from webcore.arrays import Array, Ints, Mask, Strings
from webcore.chains import follow
from webcore.records import Outcome
from webcore.tables import CODE


@dataclass(frozen=True)
class Inventory:
    """One row for each URL. Columns are as in `webcore.tables`, with rows of this one table."""

    url: Strings
    domain: Array
    outcome: Array
    reason: Strings
    depth: Array
    target: Array
    digest: Array
    flags: Array
    node: Array  # that the URL leads to, through any redirects
    link_sources: Array  # nodes
    link_targets: Array  # rows

    def having(self, *outcomes: Outcome) -> Mask:
        return np.isin(self.outcome, [CODE[outcome] for outcome in outcomes])

    @cached_property
    def chains(self) -> tuple[Ints, Ints]:
        """For each row, the row at which its redirects end, and their number."""
        return follow(self.target, self.having(Outcome.REDIRECT).astype(np.int8))
