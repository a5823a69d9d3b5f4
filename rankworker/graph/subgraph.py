"""A shard's nodes and their distinct links."""

from dataclasses import dataclass

import numpy as np

from webcore.arrays import Array, Ints, Mask, owners_of, starts_of
from webcore.messages.ranking import Anchors, BoundaryNodes, Destinations
from webcore.tables import NONE, UrlTable


@dataclass(frozen=True)
class Subgraph:
    base: int  # the number of its first node
    link_starts: Ints
    link_targets: Ints  # node numbers

    def __len__(self) -> int:
        return len(self.link_starts) - 1

    def owns(self, nodes: Ints) -> Mask:
        return (nodes >= self.base) & (nodes < self.base + len(self))

    def exits(self) -> BoundaryNodes:
        outside = self.link_targets[~self.owns(self.link_targets)]
        return BoundaryNodes(*np.unique(outside, return_counts=True))

    def in_degrees(self, entrances: BoundaryNodes) -> Ints:
        inside = self.link_targets[self.owns(self.link_targets)] - self.base
        degrees = np.bincount(inside, minlength=len(self))
        degrees[entrances.node - self.base] += entrances.links
        return degrees.astype(np.int32)


@dataclass(frozen=True)
class ShardLinks:
    subgraph: Subgraph
    cross_links: int  # between domains
    anchor_nodes: Ints  # with the next two, as `Anchors` but with texts by number
    anchor_texts: Ints
    anchor_counts: Ints

    def anchors(self, table: UrlTable, chosen: Mask) -> Anchors:
        texts = [table.anchors[number] for number in self.anchor_texts[chosen].tolist()]
        return Anchors(self.anchor_nodes[chosen], texts, self.anchor_counts[chosen])


def build_subgraph(table: UrlTable, resolved: Destinations, base: int, nodes: int) -> ShardLinks:
    """A node gets the links of all its twins, without duplicates or self-links."""
    source_rows = owners_of(table.link_starts)
    sources, targets = resolved.node[source_rows], resolved.node[table.link_targets]
    counted = np.flatnonzero((targets != NONE) & (targets != sources))
    links, first, link_of = np.unique(
        _pairs(sources[counted] - base, targets[counted]), return_index=True, return_inverse=True
    )
    link_sources, link_targets = _unpair(links)
    sample = counted[first]
    crossing = resolved.domain[source_rows[sample]] != resolved.domain[table.link_targets[sample]]

    texts = table.link_anchors[counted]
    has_text = np.diff(table.anchors.starts)[texts] > 0
    link, text = _unpair(_distinct(_pairs(link_of[has_text], texts[has_text])))
    labels, counts = np.unique(_pairs(link_targets[link], text), return_counts=True)
    return ShardLinks(
        Subgraph(base, starts_of(np.bincount(link_sources, minlength=nodes)), link_targets),
        int(np.count_nonzero(crossing)),
        *_unpair(labels),
        counts.astype(np.int32),
    )


def _pairs(high: Array, low: Array) -> Array:
    pairs: Array = high.astype(np.int64) << 32 | low
    return pairs


def _unpair(pairs: Array) -> tuple[Array, Array]:
    return (pairs >> 32).astype(np.int32), pairs.astype(np.int32)


def _distinct(values: Array) -> Array:
    """By sorting, which here is many times faster than the hashing in `np.unique`."""
    values = np.sort(values)
    distinct: Array = values[np.diff(values, prepend=-1) != 0]
    return distinct
