"""Thematic groups: the connected regions of high curvature."""

import numpy as np
from scipy.sparse import coo_array, triu
from scipy.sparse.csgraph import connected_components

from linkanalysis.landscape import Landscape
from linkanalysis.triangles import shared_neighbours
from webcore.arrays import Ints

DEFAULT_THRESHOLD = 0.3
MIN_MEMBERS = 3


def find_groups(landscape: Landscape, threshold: float) -> list[list[int]]:
    """Nodes whose curvature reaches `threshold`, joined by co-links whose curvature does too.

    A link's curvature is the share of its smaller end's other neighbours that the larger end has
    too. Without that test, one stray co-link would fuse two groups. The largest group is first.
    """
    full, names = landscape.full, landscape.graph.names
    high = full.curvatures >= threshold
    firsts, seconds = triu(landscape.co_links.edges).coords
    inside = high[firsts] & high[seconds]
    order = np.random.default_rng(0).permutation(int(inside.sum()))
    firsts, seconds = firsts[inside][order], seconds[inside][order]
    region: Ints = np.arange(len(names))
    # A link within a region cannot change it. Trying a random few first leaves most untested.
    batch = int(high.sum())
    while len(firsts):
        one, other = firsts[:batch], seconds[:batch]
        possible = np.maximum(np.minimum(full.valences[one], full.valences[other]) - 1, 1)
        curved = shared_neighbours(full.edges, one, other) / possible >= threshold
        region = _joined(region, one[curved], other[curved])
        apart = batch + np.flatnonzero(region[firsts[batch:]] != region[seconds[batch:]])
        firsts, seconds, batch = firsts[apart], seconds[apart], 2 * batch
    groups: dict[int, list[int]] = {}
    for node in np.flatnonzero(np.bincount(region)[region] >= MIN_MEMBERS).tolist():
        groups.setdefault(region[node], []).append(node)
    named = [sorted(members, key=names.__getitem__) for members in groups.values()]
    return sorted(named, key=lambda members: (-len(members), names[members[0]]))


def _joined(region: Ints, firsts: Ints, seconds: Ints) -> Ints:
    bridges = coo_array(
        (np.ones(len(firsts), np.bool_), (region[firsts], region[seconds])),
        shape=(len(region), len(region)),
    )
    merged: Ints = connected_components(bridges, directed=False)[1]
    return merged[region]
