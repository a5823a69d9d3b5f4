"""A drawing of one neighbourhood's co-links, one-way links and triangles."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from linkanalysis.curvature import CurvatureAnalysis
from linkanalysis.figures.chart import BLUE, INK, ORANGE, Chart, label
from linkanalysis.figures.layout import spring_layout
from linkanalysis.graph import highest
from linkanalysis.landscape import Landscape
from webcore.arrays import Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NODES = 80
MAX_TRIANGLES = 400
_FEW_TRIANGLES = 3  # fewer may all be too thin to see


def links_chart(analysis: CurvatureAnalysis) -> Chart:
    """Around the last anchor, or else the node with most triangles of co-links, or of any links."""
    landscape, names = analysis.landscape, analysis.landscape.graph.names
    centres = analysis.anchors[-1:]
    for measure in (landscape.co_links.triangles, landscape.full.triangles):
        centres = centres or highest(measure, names, 1)
    columns, title = ("one", "other", "kind"), "Co-links, one-way links and triangles"
    if not centres:
        return Chart("curvature-links", title, columns, [], lambda axes: None)
    nodes, near = _neighbourhood(landscape, centres[0])
    either, both = (view.edges[nodes][:, nodes].toarray() > 0 for view in landscape.views[:2])
    reach = np.sqrt(np.maximum(either.sum(axis=1), 1))
    attraction = (3 * either / reach / reach[:, None]).astype(np.float32)
    places = spring_layout(attraction, np.arange(len(nodes)))
    co_links, one_way = np.argwhere(np.triu(both)), np.argwhere(np.triu(either & ~both))
    corners = ((a, b, c) for a, b in co_links for c in np.flatnonzero(both[a] & both[b]) if c > b)
    triangles = np.array(list(islice(corners, MAX_TRIANGLES)), np.int64).reshape(-1, 3)

    is_shaded = len(triangles) >= _FEW_TRIANGLES

    def draw(axes: Axes) -> None:
        from matplotlib.collections import LineCollection, PolyCollection

        shade = min(0.12, 0.01 + 1 / max(len(triangles), 1))
        axes.add_collection(PolyCollection(list(places[triangles]), fc=ORANGE, alpha=shade, lw=0))
        for ends, colour, name in ((one_way, INK, "one-way link"), (co_links, ORANGE, "co-link")):
            axes.add_collection(
                LineCollection(list(places[ends]), colors=colour, lw=0.7, alpha=0.8)
            )
            axes.plot([], [], color=colour, lw=1, label=name)
        if is_shaded:
            axes.fill([], [], fc=ORANGE, alpha=0.3, label="triangle of co-links")
        axes.scatter(places[1:, 0], places[1:, 1], 12, INK, zorder=3)
        centre = label(names[nodes[0]], 30)
        axes.scatter(places[0, 0], places[0, 1], 90, BLUE, ec="white", label=centre, zorder=4)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2)
        axes.set_axis_off()

    rows = [
        (names[nodes[one]], names[nodes[other]], kind)
        for ends, kind in ((co_links, "co-link"), (one_way, "one-way"))
        for one, other in ends.tolist()
    ]
    shown = f"{len(nodes) - 1:,} of its {near:,}" if near >= len(nodes) else f"its {near:,}"
    chosen = "" if analysis.anchors else ", chosen because it is in the most triangles of links"
    shading = (
        "Shaded triangles are three that all link both ways: a thick patch belongs together."
        if is_shaded
        else "Three that all link both ways are rare or absent here, so they are no close group."
    )
    caption = (
        f"The blue dot is {label(names[nodes[0]], 80)}{chosen}. The dark dots are {shown} "
        "neighbours. An orange line joins two that link to each other, and a dark one is a link "
        f"in one direction. {shading}"
    )
    return Chart("curvature-links", title, columns, rows, draw, (5.6, 5.2), caption)


def _neighbourhood(landscape: Landscape, centre: int) -> tuple[Ints, int]:
    """The centre and an even sample of its neighbours; and how many it has."""
    near = sorted(landscape.full.neighbours(centre).tolist(), key=landscape.graph.names.__getitem__)
    spread = np.linspace(0, len(near) - 1, min(len(near), MAX_NODES - 1)).astype(int)
    return np.array([centre, *(near[at] for at in spread)]), len(near)
