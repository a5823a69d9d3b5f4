"""The audit's input: every URL that a crawl saw, and where pages name them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from webcore.arrays import Array, Ints, Mask, Strings
from webcore.chains import follow
from webcore.records import Outcome, ResourceKind
from webcore.tables import CODE, Flag


class Mentions(NamedTuple):
    """Links, or the like, as written: before redirects are followed."""

    sources: Ints  # nodes
    targets: Ints  # rows
    texts: Ints  # positions in `SeenUrls.texts`

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def to(self, rows: Mask) -> Self:
        chosen = rows[self.targets]
        return type(self)(*(column[chosen] for column in self))


@dataclass(frozen=True)
class SeenUrls:
    """The columns are those of `webcore.tables`, with all shards' rows in one table."""

    url: Strings
    row_of: Mapping[str, int]
    domain: Array
    outcome: Array
    reason: Strings
    depth: Array
    target: Array
    digest: Array
    flags: Array
    node: Array  # the node that the URL leads to, through any redirects
    texts: Strings
    links: Mentions
    unfollowed: Mentions
    canonicals: Mentions
    resources: Mentions  # empty unless they were asked for
    resource_kinds: Mapping[int, ResourceKind]  # by row
    references: Mapping[int, memoryview]  # packed, by the row of each page that has them

    def having(self, *outcomes: Outcome) -> Mask:
        return np.isin(self.outcome, [CODE[outcome] for outcome in outcomes])

    def flagged(self, flag: Flag) -> Mask:
        is_set: Mask = self.flags & flag.value > 0
        return is_set

    @cached_property
    def chains(self) -> tuple[Ints, Ints]:
        """For each row, the row at which its redirects end, and their number."""
        return follow(self.target, self.having(Outcome.REDIRECT).astype(np.int8))

    @cached_property
    def all_links(self) -> Mentions:
        """A visitor follows a `nofollow` link like any other."""
        return Mentions.joined([self.links, self.unfollowed])
