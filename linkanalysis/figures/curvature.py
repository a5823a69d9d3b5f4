"""Plots of curvature."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import astuple

from linkanalysis.curvature import Curvature, ValenceLaw
from linkanalysis.figures.chart import BLUE, GREY, ORANGE, PALETTE, Chart, label, logarithmic
from linkanalysis.figures.landscape import landscape_chart
from linkanalysis.survey import Survey

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def curvature_charts(survey: Survey) -> list[Chart]:
    return [_means(survey.found), _valence(survey.found.valence), landscape_chart(survey)]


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
