"""Thematic groups: finding them at a threshold, and judging thresholds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from msgspec import Struct
from scipy.sparse import coo_array, triu
from scipy.sparse.csgraph import connected_components

from linkanalysis.landscape import Landscape
from linkanalysis.triangles import shared_neighbours
from webcore.arrays import Ints

DEFAULT_THRESHOLD = 0.3
THRESHOLDS = tuple(step / 20 for step in range(1, 20))
MIN_MEMBERS = 3

Rule = Literal["links", "nodes"]


class Trial(Struct, frozen=True):
    """The groups at one threshold."""

    threshold: float
    groups: int
    largest: int
    coverage: float
    modularity: float
    agreement: float | None


def find_groups(landscape: Landscape, threshold: float, rule: Rule = "links") -> list[list[int]]:
    """Nodes whose curvature reaches `threshold`, joined by co-links whose curvature does too.

    A link's curvature is the share of its smaller end's other neighbours that the larger end has
    too. Without that test, one stray co-link would fuse two groups. The paper's rule, `nodes`,
    does without it. The largest group is first.
    """
    full, names = landscape.full, landscape.graph.names
    high = full.curvatures >= threshold
    firsts, seconds = triu(landscape.co_links.edges).coords
    inside = high[firsts] & high[seconds]
    order = np.random.default_rng(0).permutation(int(inside.sum()))
    firsts, seconds = firsts[inside][order], seconds[inside][order]
    component: Ints = np.arange(len(names))
    # A link within a component cannot change it. Trying a random few first leaves most untested.
    batch = int(high.sum())
    while len(firsts) and rule == "links":
        one, other = firsts[:batch], seconds[:batch]
        possible = np.maximum(np.minimum(full.valences[one], full.valences[other]) - 1, 1)
        curved = shared_neighbours(full.edges, one, other) / possible >= threshold
        component = _merged_components(component, one[curved], other[curved])
        apart = batch + np.flatnonzero(component[firsts[batch:]] != component[seconds[batch:]])
        firsts, seconds, batch = firsts[apart], seconds[apart], 2 * batch
    component = _merged_components(component, firsts, seconds)
    groups: dict[int, list[int]] = {}
    for node in np.flatnonzero(np.bincount(component)[component] >= MIN_MEMBERS).tolist():
        groups.setdefault(component[node], []).append(node)
    named = [sorted(members, key=names.__getitem__) for members in groups.values()]
    return sorted(named, key=lambda members: (-len(members), names[members[0]]))


def _merged_components(component: Ints, firsts: Ints, seconds: Ints) -> Ints:
    bridges = coo_array(
        (np.ones(len(firsts), np.bool_), (component[firsts], component[seconds])),
        shape=(len(component), len(component)),
    )
    merged: Ints = connected_components(bridges, directed=False)[1]
    return merged[component]


def group_numbers(groups: Sequence[list[int]], size: int) -> Ints:
    """For each node, its group's number from 1, or 0."""
    numbers = np.zeros(size, np.int32)
    for number, members in enumerate(groups, 1):
        numbers[members] = number
    return numbers


def judge(
    landscape: Landscape, groups: Sequence[list[int]], threshold: float, labels: Mapping[int, str]
) -> Trial:
    sizes = list(map(len, groups))
    return Trial(
        threshold,
        len(groups),
        max(sizes, default=0),
        sum(sizes) / max(len(landscape.graph), 1),
        _modularity(landscape, groups),
        _agreement(groups, labels),
    )


def _modularity(landscape: Landscape, groups: Sequence[list[int]]) -> float:
    """Newman's, over the co-links. A node outside the groups is a community of its own."""
    view, numbers = landscape.co_links, group_numbers(groups, len(landscape.graph))
    if not (ends := view.edges.nnz):
        return 0.0
    firsts, seconds = (numbers[each] for each in view.edges.tocoo().coords)
    degrees = np.append(np.bincount(numbers, view.valences)[1:], view.valences[numbers == 0])
    return float(((firsts == seconds) & (firsts > 0)).sum() / ends - ((degrees / ends) ** 2).sum())


def _agreement(groups: Sequence[list[int]], labels: Mapping[int, str]) -> float | None:
    """Purity: of the grouped nodes with a label, the share that have their group's commonest."""
    counts = [Counter(labels[node] for node in members if node in labels) for members in groups]
    labelled = sum(each.total() for each in counts)
    return sum(max(each.values(), default=0) for each in counts) / labelled if labelled else None
