"""What changed between snapshots."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from msgspec import Struct

from linkanalysis.graph import Graph, highest
from linkanalysis.histogram import Histogram
from linkanalysis.powerlaws import TailFit, WholeFit, fit_tail, fit_whole
from webcore.arrays import Array, Ints
from webcore.urls import twin_key

SCORE_NOISE = 1e-9  # a ranking is only this close to its fixed point

Evidence = Literal["redirect", "address", "content"]


@dataclass(frozen=True)
class Version:
    """A graph at one time. `leads_to` gives the node of each URL that redirects or is a twin."""

    name: str
    graph: Graph
    leads_to: Mapping[str, int] = field(default_factory=dict)
    digests: Mapping[int, int] = field(default_factory=dict)  # of the pages' content, by node


class Exponents(Struct, frozen=True):
    whole: WholeFit
    tail: TailFit


class SnapshotSize(Struct, frozen=True, rename={"inward": "in", "outward": "out"}):
    snapshot: str
    pages: int
    documents: int
    links: int
    inward: Exponents
    outward: Exponents


class MovedPage(Struct, frozen=True):
    url: str
    to: str
    evidence: Evidence


class Shift(Struct, frozen=True):
    url: str
    before: float
    after: float


class Shifts(Struct, frozen=True):
    risers: list[Shift]
    fallers: list[Shift]


class Change(Struct, frozen=True):
    """`new`, `gone` and `moved` are complete, with the highest scores first."""

    before: str
    after: str
    new: list[str]
    gone: list[str]
    moved: list[MovedPage]
    score: Shifts
    in_degree: Shifts


class Comparison(Struct, frozen=True):
    snapshots: list[SnapshotSize]
    changes: list[Change]


def compare(versions: Iterable[Version], top: int) -> Comparison:
    """Each version against the one before it. Only two are held at a time."""
    sizes, changes, previous = [], [], None
    for version in versions:
        sizes.append(_size(version))
        if previous is not None:
            changes.append(_change(previous, version, top))
        previous = version
    return Comparison(sizes, changes)


def _size(version: Version) -> SnapshotSize:
    graph = version.graph
    documents = 0 if graph.documents is None else int(graph.documents.sum())
    inward, outward = (
        Exponents(fit_whole(degrees), fit_tail(degrees))
        for degrees in map(Histogram.of, (graph.in_degrees, graph.out_degrees))
    )
    return SnapshotSize(
        version.name, len(graph) - documents, documents, len(graph.sources), inward, outward
    )


def _change(earlier: Version, later: Version, top: int) -> Change:
    old, new = earlier.graph, later.graph
    successor, evidence = _match_nodes(earlier, later)
    # A page that was folded into one that stayed is no measure of that page's rise or fall.
    kept = np.flatnonzero(successor >= 0)
    moved = np.isin(kept, list(evidence))
    kept = kept[np.lexsort((-_scores(old)[kept], moved))]
    now, first = np.unique(successor[kept], return_index=True)
    then = kept[first]

    def shifts(before: Array, after: Array, noise: float) -> Shifts:
        gain = np.zeros(len(new))
        gain[now] = after[now] - before[then]
        gain[np.abs(gain) <= noise] = 0

        def listed(signed: Array) -> list[Shift]:
            return [
                Shift(new.names[n], before[then[np.searchsorted(now, n)]].item(), after[n].item())
                for n in highest(signed, new.names, top)
            ]

        return Shifts(listed(gain), listed(-gain))

    return Change(
        before=earlier.name,
        after=later.name,
        new=[new.names[n] for n in _best_first(new, _others(len(new), now))],
        gone=[old.names[n] for n in _best_first(old, np.flatnonzero(successor < 0).tolist())],
        moved=[
            MovedPage(old.names[n], new.names[int(successor[n])], evidence[n])
            for n in _best_first(old, evidence)
        ],
        score=shifts(_scores(old), _scores(new), SCORE_NOISE),
        in_degree=shifts(old.in_degrees, new.in_degrees, 0),
    )


def _match_nodes(earlier: Version, later: Version) -> tuple[Ints, dict[int, Evidence]]:
    """Each earlier node's later number, or -1; and for those that moved, how that is known."""
    old, new = earlier.graph.names, later.graph.names
    numbers = {name: node for node, name in enumerate(new)}
    successor = np.fromiter((numbers.get(name, -1) for name in old), np.int64, len(old))
    evidence: dict[int, Evidence] = {}
    for node in np.flatnonzero(successor < 0).tolist():
        if (target := later.leads_to.get(old[node])) is not None:
            respelled = _address(old[node]) == _address(new[target])
            successor[node], evidence[node] = target, "address" if respelled else "redirect"
    match_keys: dict[Evidence, Callable[[Version, int], Hashable]] = {
        "address": lambda version, node: _address(version.graph.names[node]),
        "content": lambda version, node: version.digests.get(node),
    }
    for kind, key_of in match_keys.items():
        left = _unambiguous(earlier, np.flatnonzero(successor < 0).tolist(), key_of)
        arrived = _unambiguous(later, _others(len(new), successor[successor >= 0]), key_of)
        for key in left.keys() & arrived.keys():
            successor[left[key]], evidence[left[key]] = arrived[key], kind
    return successor, evidence


def _address(name: str) -> str:
    """Equal for URLs that differ only in scheme, `www.` or a closing index file."""
    return f"{twin_key(name)}?{name.partition('?')[2]}" if "://" in name else name


def _unambiguous(
    version: Version, nodes: list[int], key_of: Callable[[Version, int], Hashable]
) -> dict[Hashable, int]:
    by_key = defaultdict(list)
    for node in nodes:
        by_key[key_of(version, node)].append(node)
    return {key: found[0] for key, found in by_key.items() if key and len(found) == 1}


def _others(size: int, nodes: Ints) -> list[int]:
    return list(np.flatnonzero(np.bincount(nodes, minlength=size) == 0).tolist())


def _scores(graph: Graph) -> Array:
    return np.zeros(len(graph)) if graph.scores is None else graph.scores


def _best_first(graph: Graph, nodes: Iterable[int]) -> list[int]:
    scores = _scores(graph)
    return sorted(nodes, key=lambda node: (-scores[node], graph.names[node]))
