"""Plots of curvature: its means, its fall with valence, and a map whose height is curvature."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import astuple
from scipy.sparse import triu

from linkanalysis.curvature import Curvature, CurvatureAnalysis, Landscape, ValenceLaw
from linkanalysis.figures.chart import BLUE, GREY, INK, ORANGE, PALETTE, Chart, label, logarithmic
from linkanalysis.graph import highest
from webcore.arrays import Array, Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NODES = 600
MAX_MEMBERS = 45
MAX_UNCOLOURED = 12  # members of each smaller group
MAX_LINES = 2500
_HILL_WIDTH = 0.055
_LAYOUT_STEPS = 160
_GRAVITY = 1.0


def curvature_charts(analysis: CurvatureAnalysis) -> list[Chart]:
    return [_means(analysis.found), _valence(analysis.found.valence), landscape_chart(analysis)]


def _means(found: Curvature) -> Chart:
    rows = [("all nodes", *astuple(found.mean))]
    if found.anchor:
        rows.append((f"around {found.anchor.name}", *astuple(found.anchor.mean)))

    def draw(axes: Axes) -> None:
        width = 0.7 / len(rows)
        for at, (name, *means) in enumerate(rows):
            places = np.arange(3) + (at - (len(rows) - 1) / 2) * width
            bars = axes.bar(places, means, width, color=PALETTE[at], label=label(name, 36))
            axes.bar_label(bars, fmt="%.3f", padding=2)
        axes.set_xticks(range(3), ["All links", "Co-links only", "One-way links only"])
        axes.set(ylabel="Mean curvature")
        axes.set_ylim(0, 1.2 * axes.get_ylim()[1])
        axes.grid(visible=False, axis="x")
        if found.anchor:
            axes.legend(loc="upper center", ncols=2)

    columns = "nodes", "full", "co_links", "one_way"
    return Chart("curvature-means", "Which links carry the curvature", columns, rows, draw)


def _valence(law: ValenceLaw) -> Chart:
    curved = [band for band in law.bands if band.curvature > 0]

    def draw(axes: Axes) -> None:
        valences = np.array([band.valence for band in curved])
        axes.plot(valences, [band.curvature for band in curved], "o", color=BLUE, label="mean")
        if law.coefficient is not None and law.exponent is not None:
            name = f"fit, slope {law.exponent:.2f}"
            axes.plot(valences, law.coefficient * valences**law.exponent, color=ORANGE, label=name)
        span = np.array([2, max(valences[-1], 4)])
        axes.plot(span, 2 / span, ":", color=GREY, label="2 / valence (Eckmann and Moses)")
        axes.set(xlabel="Valence (neighbours)", ylabel="Curvature")
        logarithmic(axes, "xy")
        axes.legend(loc="lower left")

    rows = [astuple(band) for band in law.bands] if curved else []
    columns = "valence", "nodes", "curvature"
    return Chart("curvature-valence", "Curvature against valence", columns, rows, draw)


def landscape_chart(analysis: CurvatureAnalysis) -> Chart:
    """The largest groups in colour, among as many other co-linked nodes as can be told apart."""
    landscape, groups, found = analysis.landscape, analysis.groups, analysis.found
    names, coloured = landscape.graph.names, groups[: len(PALETTE)]
    nodes = _sample(landscape, groups)
    group_of = np.zeros(len(names), np.int32)
    for number, members in enumerate(groups, 1):
        group_of[members] = number
    group, heights = group_of[nodes], landscape.full.curvatures[nodes]
    co_links = landscape.co_links.edges[nodes][:, nodes]
    places = np.zeros((0, 2))
    if len(nodes):
        regions = np.where(group > 0, group, len(groups) + 1 + np.arange(len(nodes)))
        together = regions[:, None] == regions
        attraction = co_links.toarray() * np.where(together, 1, 0.35) + 0.1 * together
        reach = np.sqrt(attraction.sum(axis=1))
        places = spring_layout(
            (3 * attraction / reach / reach[:, None]).astype(np.float32), regions
        )

    def draw(axes: Axes) -> None:
        from matplotlib.collections import LineCollection

        _draw_terrain(axes, places, heights)
        ends = np.column_stack(triu(co_links).coords)
        ends = np.random.default_rng(0).permutation(ends)[:MAX_LINES]
        axes.add_collection(LineCollection(list(places[ends]), colors=INK, lw=0.35, alpha=0.18))
        size = 14 if len(nodes) > 60 else 50
        for number, (each, colour) in enumerate(zip(found.groups, PALETTE, strict=False), 1):
            about = label(", ".join(each.terms[:3]) or each.centre, 44)
            name = f"{number}. {about} ({len(each.members):,})"
            x, y = places[group == number].T
            axes.scatter(x, y, 1.6 * size, colour, edgecolors="white", lw=0.4, label=name, zorder=4)
            tag = {"boxstyle": "circle,pad=0.2", "fc": "white", "ec": colour}
            top = x[y.argmax()], y.max()
            axes.annotate(str(number), top, (0, 8), "data", "offset points", bbox=tag, zorder=5)
        x, y = places[(group == 0) | (group > len(coloured))].T
        if len(x):
            axes.scatter(x, y, size, GREY, edgecolors="white", lw=0.3, label="others", zorder=3)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2)
        axes.set_axis_off()

    columns = heights.tolist(), group.tolist(), *places.round(4).T.tolist()
    return Chart(
        "curvature-landscape",
        "The curvature landscape",
        ("name", "curvature", "group", "x", "y"),
        list(zip(map(names.__getitem__, nodes.tolist()), *columns, strict=True)),
        draw,
        (10.5, 7.2 if len(nodes) else 2),
    )


def _sample(landscape: Landscape, groups: Sequence[list[int]]) -> Ints:
    names, co_links = landscape.graph.names, landscape.co_links
    chosen = np.zeros(len(names), np.int32)
    for members in groups[: len(PALETTE)]:
        spread = np.linspace(0, len(members) - 1, min(len(members), MAX_MEMBERS)).astype(int)
        chosen[np.array(members)[spread]] = 1
    # Of the rest, those most co-linked with what is chosen, then with anything.
    priority = (co_links.edges @ chosen) * len(names) + co_links.valences
    for members in groups[len(PALETTE) :]:  # or a clique would fill the map with one grey blot
        priority[members[MAX_UNCOLOURED:]] = 0
    for members in groups[: len(PALETTE)]:
        priority[members] = 0
    chosen[highest(priority, names, MAX_NODES - int(chosen.sum()))] = 1
    return np.array(sorted(np.flatnonzero(chosen).tolist(), key=names.__getitem__), np.int64)


def _draw_terrain(axes: Axes, places: Floats, heights: Floats) -> None:
    """Each point's height is the mean of the nodes near it, and sinks to 0 where there are none."""
    from matplotlib.colors import LinearSegmentedColormap

    grid = np.linspace(-1.25, 1.25, 130)
    width = _HILL_WIDTH if len(places) > 60 else 1.6 * _HILL_WIDTH
    across, up = (np.exp(-(((grid[:, None] - along) / width) ** 2) / 2) for along in places.T)
    terrain = (up * heights) @ across.T / np.maximum(up @ across.T, 0.6)
    colours = LinearSegmentedColormap.from_list("", ["#f7fafc", "#fbeec1", "#f0c987", "#d99a6c"])
    levels = np.linspace(0, 1, 11)
    filled = axes.contourf(grid, grid, np.minimum(terrain, 0.999), levels, cmap=colours)
    axes.figure.colorbar(filled, ax=axes, label="Curvature", shrink=0.6, pad=0.02)


def spring_layout(attraction: Array, regions: Array) -> Floats:
    """Fruchterman and Reingold's forces, scaled to fill the square from -1 to 1.

    `attraction` is the symmetric matrix of attractions. Nodes of one region start together.
    """
    size = len(attraction)
    random = np.random.default_rng(0)
    places = random.normal(size=(regions.max() + 1, 2))[regions] + random.normal(0, 0.1, (size, 2))
    places = (places * np.sqrt(size) / 2).astype(np.float32)
    for limit in np.geomspace(np.sqrt(size) / 6, 0.02, _LAYOUT_STEPS, dtype=np.float32):
        x, y = places.T
        squared = np.maximum((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2, 1e-3)
        push = 1 / squared - attraction * np.sqrt(squared)
        np.fill_diagonal(push, 0)
        force = places * (push.sum(axis=1, keepdims=True) - _GRAVITY) - push @ places
        strength = np.maximum(np.linalg.norm(force, axis=1, keepdims=True), 1e-9)
        places += force * np.minimum(0.1, limit / strength)
    low, high = places.min(axis=0), places.max(axis=0)
    return np.asarray((2 * places - low - high) / np.maximum(high - low, 1e-9), np.float64)
