"""The curvature landscape: co-linked nodes on a map whose height is their curvature."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import triu

from linkanalysis.figures.chart import GREY, INK, PALETTE, Chart, label
from linkanalysis.figures.layout import spring_layout
from linkanalysis.graph import highest
from linkanalysis.landscape import Landscape
from linkanalysis.survey import Survey
from webcore.arrays import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NODES = 600
MAX_MEMBERS = 45
MAX_UNCOLOURED = 12  # members of each smaller group
MAX_LINES = 2500
_HILL_WIDTH = 0.055


def landscape_chart(survey: Survey) -> Chart:
    """The largest groups in colour, among as many other co-linked nodes as can be told apart."""
    landscape, groups, found = survey.landscape, survey.groups, survey.found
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
        pull = co_links.toarray() * np.where(together, 1, 0.35) + 0.1 * together
        reach = np.sqrt(pull.sum(axis=1))
        places = spring_layout((3 * pull / reach / reach[:, None]).astype(np.float32), regions)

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
    appeal = (co_links.edges @ chosen) * len(names) + co_links.valences
    for members in groups[len(PALETTE) :]:  # or a clique would fill the map with one grey blot
        appeal[members[MAX_UNCOLOURED:]] = 0
    for members in groups[: len(PALETTE)]:
        appeal[members] = 0
    chosen[highest(appeal, names, MAX_NODES - int(chosen.sum()))] = 1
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
