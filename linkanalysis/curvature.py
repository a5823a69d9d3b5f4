"""What the curvature of co-links says about a graph of pages or of sites."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from linkanalysis.landscape import Landscape, Surface
from linkanalysis.sites import home_of, host_of
from webcore.arrays import Floats, Ints
from webcore.errors import UsageError
from webcore.plaintext import printable
from webcore.urls import twin_key

_SLOPE_TOLERANCE = 0.2


class Means(Struct, frozen=True):
    full: float
    co_links: float
    one_way: float


class Triangles(Struct, frozen=True):
    full: int
    co_links: int
    one_way: int


class Around(Struct, frozen=True):
    """An anchor and its nearest neighbours."""

    name: str
    nodes: int
    mean: Means


class Band(Struct, frozen=True):
    """The nodes whose valence is within one doubling."""

    valence: float
    nodes: int
    curvature: float


class ValenceLaw(Struct, frozen=True):
    """curvature = coefficient * valence ** exponent, fitted to the bands."""

    coefficient: float | None
    exponent: float | None
    bands: list[Band]
    summary: str = ""


class Group(Struct, frozen=True):
    members: list[str]
    centre: str  # the member with most neighbours
    curvature: float
    terms: list[str]


class Curvature(Struct, frozen=True):
    nodes: int
    links: int
    co_links: int
    triangles: Triangles
    mean: Means
    summary: str
    anchor: Around | None
    valence: ValenceLaw
    threshold: float
    coverage: float  # the share of nodes that are in a group
    groups: list[Group]


def analyze_curvature(
    landscape: Landscape,
    groups: Sequence[list[int]],
    threshold: float,
    anchor: int | None = None,
    terms: Sequence[list[str]] = (),
) -> Curvature:
    """`groups` were found at `threshold`; `terms` label as many of them as it has entries."""
    graph, full = landscape.graph, landscape.full
    surfaces = full, landscape.co_links, landscape.one_way

    def means(nodes: Ints | slice) -> Means:
        return Means(*(_mean(surface.curvatures[nodes]) for surface in surfaces))

    around = None
    if anchor is not None:
        near = np.append(full.neighbours(anchor), anchor)
        around = Around(graph.names[anchor], len(near), means(near))
    overall = means(slice(None))
    return Curvature(
        nodes=len(graph),
        links=len(graph.sources),
        co_links=landscape.co_links.edges.nnz // 2,
        triangles=Triangles(*(int(surface.triangles.sum()) // 3 for surface in surfaces)),
        mean=overall,
        summary=_summary(overall),
        anchor=around,
        valence=_valence_law(full),
        threshold=threshold,
        coverage=sum(map(len, groups)) / max(len(graph), 1),
        groups=[
            Group(
                [graph.names[node] for node in members],
                graph.names[members[full.valences[members].argmax()]],
                _mean(full.curvatures[members]),
                terms[number] if number < len(terms) else [],
            )
            for number, members in enumerate(groups)
        ],
    )


def find_anchor(names: Sequence[str], typed: str, clustered: bool = False) -> int:
    """The node that a user means. Among sites, the address of any page names its site."""
    wanted = typed.strip()
    for key in (str, _spelling, *((home_of, host_of) if clustered else ())):
        sought = key(wanted)
        compared = map(_spelling, names) if key is _spelling else names
        found = [node for node, name in enumerate(compared) if name == sought]
        if found:
            return min(found, key=lambda node: (len(names[node]), names[node]))
    raise UsageError(
        f"the anchor '{printable(typed)}' is not in the graph; "
        "list the names with: quadrank export nodes"
    )


def _spelling(name: str) -> str:
    return twin_key(name if "://" in name else f"http://{name}").rstrip("/")


def _mean(values: Floats) -> float:
    """Exactly rounded, so that the order of the nodes cannot show."""
    return math.fsum(values.tolist()) / max(len(values), 1)


def _summary(mean: Means) -> str:
    if not mean.full:
        return "The graph has no triangles, so it has no curvature."
    kept = mean.one_way / mean.full
    finding = f"Without its co-links the graph has {kept:.0%} of its mean curvature"
    if kept <= 1 / 2.5:
        return f"{finding}: co-links carry it, as Eckmann and Moses found."
    return f"{finding}; Eckmann and Moses found 40% or less, so co-links matter less here."


def _valence_law(surface: Surface) -> ValenceLaw:
    doubling = np.frexp(surface.valences)[1]
    bands = []
    for power in np.unique(doubling[surface.valences >= 2]):
        inside = doubling == power
        valence = float(surface.valences[inside].mean())
        bands.append(Band(valence, int(inside.sum()), _mean(surface.curvatures[inside])))
    points = np.log([(band.valence, band.curvature) for band in bands if band.curvature > 0])
    if len(points) < 2:
        return ValenceLaw(None, None, bands)
    slope, intercept = np.polyfit(points[:, 0], points[:, 1], 1)
    law = f"Curvature goes as {math.exp(intercept):.2f} * valence^{slope:.2f}"
    agrees = abs(slope + 1) <= _SLOPE_TOLERANCE
    summary = f"{law}, {'much like' if agrees else 'unlike'} the 2 / valence of Eckmann and Moses."
    return ValenceLaw(math.exp(intercept), float(slope), bands, summary)
