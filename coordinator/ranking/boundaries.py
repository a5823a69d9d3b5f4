"""Links between shards: resolving their targets, and routing the score that they carry. No I/O."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from webcore.arrays import Array, Ints, Strings, owners_of, starts_of
from webcore.chains import follow
from webcore.messages.ranking import Anchors, Boundary, BoundaryNodes, Destinations, Flow
from webcore.tables import NONE


class Boundaries:
    """The URLs that each shard links to and another shard owns, concatenated in shard order."""

    def __init__(self, boundaries: Sequence[Boundary]) -> None:
        self.bases = starts_of([boundary.nodes for boundary in boundaries])
        self._starts = starts_of([len(boundary.urls) for boundary in boundaries])
        self._urls = Strings.concatenate([boundary.urls for boundary in boundaries])
        owners = np.concatenate([boundary.owners for boundary in boundaries])
        self._by_owner = np.argsort(owners, kind="stable")
        self._owner_starts = starts_of(np.bincount(owners, minlength=len(boundaries)))

    def urls_owned_by(self, shard: int) -> Strings:
        begin, end = self._owner_starts[shard : shard + 2]
        return self._urls.take(self._by_owner[begin:end])

    def destinations(self, answers: Sequence[Destinations]) -> list[Destinations]:
        """For each shard, the nodes that its boundary URLs lead to, given their owners' replies."""
        owner, back = owners_of(self._owner_starts), np.argsort(self._by_owner)

        def gathered(name: str, offsets: Ints | None = None) -> Array:
            column: Array = np.concatenate([getattr(answer, name) for answer in answers])
            if offsets is not None:
                column = np.where(column == NONE, NONE, column + offsets[owner])
            return column[back]

        end, hops = follow(gathered("onward", self._starts), gathered("hops"))
        node, domain = gathered("node", self.bases)[end], gathered("domain")[end]
        return [
            Destinations(node[a:b], domain[a:b], hops[a:b], np.empty(0, np.int32))
            for a, b in pairwise(self._starts)
        ]


class BoundaryExchange:
    """Sums all shards' outflows by target node, and gives each shard the sums for its nodes."""

    def __init__(self, exits: Sequence[BoundaryNodes], bases: Ints) -> None:
        nodes, self._node_of = np.unique(
            np.concatenate([each.node for each in exits]), return_inverse=True
        )
        self._nodes = len(nodes)
        self._ranges = [slice(a, b) for a, b in pairwise(np.searchsorted(nodes, bases))]
        links = self._sum([each.links for each in exits]).astype(np.int64)
        self.entrances = [BoundaryNodes(nodes[part], links[part]) for part in self._ranges]

    def inflows(self, outflows: Sequence[Flow]) -> list[Flow]:
        scores = self._sum([flow.boundary for flow in outflows])
        dead = sum(flow.dead_ends for flow in outflows)
        return [Flow(scores[part], dead) for part in self._ranges]

    def _sum(self, values: Sequence[Array]) -> Array:
        sums = np.bincount(self._node_of, np.concatenate(values), self._nodes)
        return sums.astype(np.float64, copy=False)


def route_anchors(outbound: Sequence[Anchors], bases: Ints) -> list[Anchors]:
    """The same anchors, grouped by the shard that they point into."""
    nodes = np.concatenate([each.node for each in outbound])
    counts = np.concatenate([each.count for each in outbound])
    texts = Strings.concatenate([each.text for each in outbound])
    order = np.argsort(nodes, kind="stable")
    parts = (order[a:b] for a, b in pairwise(np.searchsorted(nodes[order], bases)))
    return [Anchors(nodes[p], texts.take(p), counts[p]) for p in parts]
