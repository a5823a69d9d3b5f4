"""A shard's nodes and their distinct links."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from webcore.arrays import Array, Ints, Mask, run_starts, spans, starts_of
from webcore.cancellation import check_cancelled
from webcore.messages.ranking import Anchors, BoundaryNodes, Destinations
from webcore.tables import NONE, UrlTable

_BATCH_LINKS = 1 << 16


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


@dataclass(frozen=True)
class ShardLinks:
    subgraph: Subgraph
    cross_links: int  # between domains
    anchor_nodes: Ints  # with the next two, as `Anchors` but with texts by number
    anchor_texts: Ints
    anchor_counts: Ints

    def anchors(self, table: UrlTable, chosen: Mask) -> Anchors:
        texts = table.anchors.take(self.anchor_texts[chosen])
        return Anchors(self.anchor_nodes[chosen], texts, self.anchor_counts[chosen])


def build_subgraph(table: UrlTable, resolved: Destinations, base: int, nodes: int) -> ShardLinks:
    """A node gets the links of all its twins, without duplicates or self-links.

    A link is one sortable key: its source within a batch, its target, and the number of its text.
    """
    # Targets are numbered densely, in order, so that a key's width does not grow with the cluster.
    targets, first_rows, target_of = np.unique(resolved.node, True, True)
    domains, has_text = resolved.domain[first_rows], np.diff(table.anchors.starts) > 0
    text_bits, target_bits = len(has_text).bit_length(), len(targets).bit_length()
    text_mask, target_mask = (1 << text_bits) - 1, (1 << target_bits) - 1
    label_bits, first_own = text_bits + target_bits, np.searchsorted(targets, base)

    link_targets, degrees = np.empty(len(table.link_targets), np.int32), np.zeros(nodes, np.int32)
    labels = np.empty(len(table.link_targets), np.int64)  # a target and a text
    links = cross_links = labelled = 0
    for rows in _batches(table, resolved.node - base, nodes, most_nodes=1 << (63 - label_bits)):
        check_cancelled()
        first = int(target_of[rows[0]])
        lengths = table.link_starts[rows + 1] - table.link_starts[rows]
        at = spans(table.link_starts[rows], lengths)
        source, target = np.repeat(target_of[rows], lengths), target_of[table.link_targets[at]]
        keys = ((source - first) << target_bits | target) << text_bits | table.link_anchors[at]
        keys = _distinct(np.sort(keys[(target != source) & (targets[target] != NONE)]))

        found = keys[has_text[keys & text_mask]] & ((1 << label_bits) - 1)
        labels[labelled : (labelled := labelled + len(found))] = found
        keys = _distinct(keys >> text_bits)
        source, target = (keys >> target_bits) + first, keys & target_mask
        link_targets[links : (links := links + len(keys))] = targets[target]
        cross_links += int(np.count_nonzero(domains[source] != domains[target]))
        counts = np.bincount(source - first)
        degrees[first - first_own :][: len(counts)] = counts

    labels = labels[:labelled]
    labels.sort()
    starts = run_starts(labels)
    labels, counts = labels[starts[:-1]], np.diff(starts).astype(np.int32)
    del starts
    return ShardLinks(
        Subgraph(base, starts_of(degrees), link_targets[:links].copy()),
        cross_links,
        targets.astype(np.int32)[labels >> text_bits],
        (labels & text_mask).astype(np.int32),
        counts,
    )


def _batches(table: UrlTable, node: Ints, nodes: int, most_nodes: int) -> Iterator[Ints]:
    """The rows that have links, in the order of their `node`. A node's rows share a batch."""
    lengths = np.diff(table.link_starts)
    rows = np.flatnonzero((lengths > 0) & (node >= 0) & (node < nodes))
    rows = rows[np.argsort(node[rows], kind="stable")]
    starts = run_starts(node[rows])
    firsts = starts[:-1]
    batch = starts_of(lengths[rows])[firsts] // _BATCH_LINKS
    batch += node[rows[firsts]] // min(most_nodes, max(nodes, 1))
    return (rows[begin:end] for begin, end in pairwise(starts[run_starts(batch)]))


def _distinct(ascending: Array) -> Array:
    distinct: Array = ascending[run_starts(ascending)[:-1]]
    return distinct
