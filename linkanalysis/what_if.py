"""What a crawl would find after some links have changed, and the links that would help a page."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from linkanalysis.graph import Graph, distances
from webcore.arrays import Array, Floats, Ints, Mask, pairs, unpair
from webcore.scores import rounded

Link = tuple[int, int]

MAX_STEPS = 10_000
_TOLERANCE = 1e-12  # of the L1 distance from the fixed point
_LEAST_CHANGE = 1e-15  # that rounding errors let a step reach
_ROUGH = 1e-4  # the tolerance for putting proposals in order
_SHORTLIST = 3  # candidates that are judged in full, for each that is proposed


class Crawl(NamedTuple):
    """How a crawl reached its nodes."""

    depths: Ints
    is_listed: Mask  # in a sitemap
    max_depth: int


class Scores(NamedTuple):
    values: Floats  # NaN for a node that is left out
    converged: bool


def with_links(
    graph: Graph, added: Collection[Link], removed: Collection[Link], documents: Sequence[str] = ()
) -> Graph:
    """`documents` are new nodes, which are numbered after the others."""
    assert graph.scores is not None and graph.documents is not None
    keys = pairs(graph.sources, graph.targets)
    keys = np.delete(keys, np.searchsorted(keys, _keys(removed)))
    sources, targets = unpair(np.insert(keys, np.searchsorted(keys, _keys(added)), _keys(added)))
    return Graph(
        [*graph.names, *documents],
        sources,
        targets,
        scores=np.append(graph.scores, np.zeros(len(documents))),
        documents=np.append(graph.documents, np.ones(len(documents), np.bool_)),
    )


def _keys(links: Collection[Link]) -> Array:
    return np.sort(pairs(*np.array(list(links), np.int32).reshape(-1, 2).T))


def recrawl(before: Graph, after: Graph, crawl: Crawl) -> tuple[Mask, Floats]:
    """Which of `after`'s nodes a crawl would have, and at what depth."""
    assert after.documents is not None
    new = len(after) - len(before)
    depths = np.append(crawl.depths.astype(np.float64), np.full(new, np.inf))
    is_listed = np.append(crawl.is_listed, np.zeros(new, np.bool_))
    nearest = np.full(len(after), np.inf)
    np.minimum.at(nearest, before.targets, depths[before.sources])
    # What no click explains was reached by `rel=next` or `hreflang`, or as a canonical URL.
    is_free = (nearest + 1 > depths) & (depths > 0) & ~is_listed
    is_start = (depths == 0) | is_listed | (is_free & (nearest > depths))
    starts = np.where(is_start, np.where(is_listed, np.minimum(depths, 1), depths), np.inf)
    lengths = np.ones(len(after.targets))
    if is_free.any():
        is_old = np.isin(pairs(after.sources, after.targets), pairs(before.sources, before.targets))
        lengths[
            is_old & is_free[after.targets] & (depths[after.sources] <= depths[after.targets])
        ] = 0
    reached = distances(after, starts, lengths)
    is_page = ~after.documents & (reached <= crawl.max_depth)
    is_linked = after.keeping(is_page[after.sources]).in_degrees > 0
    return is_page | (after.documents & (is_linked | is_start)), reached


def pagerank(graph: Graph, damping: float, kept: Mask | None = None) -> Scores:
    """By the formula of a ranking, over the nodes that are `kept`. It starts from their scores."""
    assert graph.scores is not None
    kept = np.ones(len(graph), np.bool_) if kept is None else kept
    walk = _Walk(graph.keeping(kept[graph.sources] & kept[graph.targets]), kept)
    uniform = kept / kept.sum()
    scores = uniform if damping == 1 else graph.scores * kept / (graph.scores @ kept)
    enough = max(_TOLERANCE * (1 - damping), _LEAST_CHANGE)
    for _ in range(MAX_STEPS):
        last, scores = scores, damping * walk.forward(scores) + (1 - damping) * uniform
        if damping == 1:  # the long-run average, which half steps reach even where scores toggle
            scores = (scores + last) / 2
        if converged := bool(np.abs(scores - last).sum() <= enough):
            break
    return Scores(np.where(kept, rounded(np.where(kept, scores, 1)), np.nan), converged)


def best_sources(
    graph: Graph, damping: float, target: int, candidates: Ints, count: int
) -> list[tuple[int, float]]:
    """The candidates whose link to `target` would raise its score most, each with that gain.

    A new link changes one row of the walk's matrix, so the Sherman-Morrison formula gives its
    effect from the expected visits to the target and to the source. `damping` is below 1.
    """
    assert graph.scores is not None and graph.documents is not None
    is_open = ~graph.documents
    is_open[[target, *graph.sources[graph.targets == target]]] = False
    candidates = np.unique(candidates[is_open[candidates]])
    walk, shares = _Walk(graph, np.ones(len(graph), np.bool_)), damping / (graph.out_degrees + 1)

    def pull(visits: Floats, sources: Ints) -> Floats:
        """How many more visits a walker at each source would make, were the link there."""
        gained: Floats = shares[sources] * (visits[target] - walk.backward(visits)[sources])
        return gained

    gains = graph.scores[candidates] * pull(walk.visits(target, damping), candidates)
    shortlist = np.argsort(-gains, kind="stable")[: _SHORTLIST * count]
    found = [
        (int(source), float(gain / (1 - pull(walk.visits(source, damping), source))))
        for source, gain in zip(candidates[shortlist], gains[shortlist], strict=True)
    ]
    return sorted((each for each in found if each[1] > 0), key=lambda each: -each[1])[:count]


class _Walk:
    """One step along a random link. From a dead end it leads to any other node that is `kept`."""

    def __init__(self, graph: Graph, kept: Mask) -> None:
        shares = 1 / np.maximum(graph.out_degrees, 1)
        self._matrix: csr_array = graph.matrix(np.float64)
        self._matrix.data = shares[graph.sources]
        self._transposed = self._matrix.T
        self._kept, self._others = kept, int(kept.sum()) - 1
        self._dead_ends = kept & (graph.out_degrees == 0)

    def forward(self, scores: Floats) -> Floats:
        if not self._others:
            return scores
        own = scores * self._dead_ends
        moved: Floats = self._transposed @ scores + self._kept * (own.sum() - own) / self._others
        return moved

    def backward(self, values: Floats) -> Floats:
        """For each node, the mean value of where its step leads."""
        elsewhere = self._dead_ends * (values.sum() - values) / max(self._others, 1)
        means: Floats = self._matrix @ values + elsewhere
        return means

    def visits(self, node: int, damping: float) -> Floats:
        """From each node, the expected visits to `node` before the walker's next jump."""
        step = np.zeros(len(self._kept))
        step[node] = 1
        visits = step.copy()
        while step.max() > _ROUGH * (1 - damping):
            visits += (step := damping * self.backward(step))
        return visits


def rank_of(node: int, scores: Floats, names: Sequence[str]) -> int | None:
    """Ties are ordered by name."""
    if np.isnan(own := scores[node]):
        return None
    tied = np.flatnonzero(scores == own).tolist()
    return 1 + int((scores > own).sum()) + sum(names[each] < names[node] for each in tied)
