"""Plots of curvature: its means, its fall with valence, and a map whose height is curvature."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import astuple
from scipy.sparse import triu

from linkanalysis.curvature import CARRIED_SHARE, Curvature, CurvatureAnalysis, ValenceLaw
from linkanalysis.figures.chart import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    Chart,
    label,
    line_chart,
    logarithmic,
)
from linkanalysis.figures.layout import spring_layout
from linkanalysis.figures.triangles import links_chart
from linkanalysis.graph import highest
from linkanalysis.groups import group_numbers
from linkanalysis.landscape import Landscape
from webcore.arrays import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NODES = 600
MAX_MEMBERS = 45
MAX_UNCOLOURED = 12  # members of each smaller group
MAX_LINES = 2500
_HILL_WIDTH = 0.055


def curvature_charts(analysis: CurvatureAnalysis) -> list[Chart]:
    found = analysis.found
    charts = [_means(found), _valence(found.valence), landscape_chart(analysis)]
    return [*charts, links_chart(analysis), *([_sweep(found)] if found.sweep else [])]


def _sweep(found: Curvature) -> Chart:
    series: dict[str, list[float | None]] = {
        "covered": [trial.coverage for trial in found.sweep],
        "in the largest group": [trial.largest / max(found.nodes, 1) for trial in found.sweep],
        "modularity": [trial.modularity for trial in found.sweep],
        "agreement": [trial.agreement for trial in found.sweep],
    }
    across = "threshold", [trial.threshold for trial in found.sweep]
    return line_chart("curvature-sweep", "The groups at each threshold", across, "Share", series)


def _means(found: Curvature) -> Chart:
    rows = [("all nodes", *astuple(found.mean))]
    rows += ((f"around {each.name}", *astuple(each.mean)) for each in found.anchors)

    def draw(axes: Axes) -> None:
        width = 0.7 / len(rows)
        for at, (name, *means) in enumerate(rows):
            places = np.arange(3) + (at - (len(rows) - 1) / 2) * width
            bars = axes.bar(
                places, means, width, color=PALETTE[at % len(PALETTE)], label=label(name, 30)
            )
            if len(rows) <= 3:
                axes.bar_label(bars, fmt="%.3f", padding=2)
        axes.set_xticks(range(3), ["All links", "Co-links only", "One-way links only"])
        axes.set(ylabel="Mean curvature")
        axes.set_ylim(0, 1.2 * axes.get_ylim()[1])
        axes.grid(visible=False, axis="x")
        if found.anchor:
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=2)

    columns = "nodes", "full", "co_links", "one_way"
    one_way_is_high = found.mean.one_way > CARRIED_SHARE * found.mean.full
    reading = (
        "Here links between related pages are common even without links back."
        if one_way_is_high
        else "Here the third bar is short, so related pages mostly link back to each other."
    )
    caption = (
        "If a page is linked with two others, how often are those two linked as well? 0 is never, "
        "and 1 is always. The first bar counts every link, the second only those that have a link "
        f"back (co-links), and the third only those that have none. {reading}"
    )
    title = "How often a page's neighbours are linked"
    return Chart(
        "curvature-means", title, columns, rows, draw, caption=caption, statistics=found.summary
    )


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
        axes.legend(loc="lower left", frameon=True)

    rows = [astuple(band) for band in law.bands] if curved else []
    columns = "valence", "nodes", "curvature"
    caption = (
        "Each dot stands for the pages with about that many neighbours, and its height is how "
        "often those neighbours link to each other. On the whole they usually fall to the right: "
        "a page with many neighbours, such as a list, joins pages that are otherwise unrelated. "
        "The lines are only for comparison with published work."
    )
    title = "Curvature against valence"
    return Chart(
        "curvature-valence", title, columns, rows, draw, caption=caption, statistics=law.summary
    )


def landscape_chart(analysis: CurvatureAnalysis) -> Chart:
    """The largest groups in colour, among as many other co-linked nodes as can be told apart."""
    landscape, groups, found = analysis.landscape, analysis.groups, analysis.found
    names, coloured = landscape.graph.names, groups[: len(PALETTE)]
    nodes = _sample(landscape, groups)
    group, heights = group_numbers(groups, len(names))[nodes], landscape.full.curvatures[nodes]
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
        axes.add_collection(LineCollection(list(places[ends]), colors=INK, lw=0.5, alpha=0.35))
        size = 14 if len(nodes) > 60 else 50
        for number, (each, colour) in enumerate(zip(found.groups, PALETTE, strict=False), 1):
            about = label(", ".join(each.terms[:3]) or each.centre, 30)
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
    sample = f"{len(nodes):,} of the {len(names):,} nodes"
    is_sample = len(nodes) < len(names)
    caption = (
        f"This is {f'a sample: {sample}, chosen from' if is_sample else 'every node of'} the "
        "largest groups and their surroundings. Dots of one colour are a group, and lines are "
        "co-links; linked dots are drawn close. The darker the ground, the more its nodes "
        "link among themselves. Look for groups that you did not expect, or that you miss."
    )
    return Chart(
        "curvature-landscape",
        f"The curvature landscape{f' (a sample of {len(nodes):,} nodes)' * is_sample}",
        ("name", "curvature", "group", "x", "y"),
        list(zip(map(names.__getitem__, nodes.tolist()), *columns, strict=True)),
        draw,
        (6.6, 6.2 if len(nodes) else 2),
        caption,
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
