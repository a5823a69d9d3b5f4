"""Rank-frequency plots."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from linkanalysis.degrees import DegreeCensus, Degrees, Distribution
from linkanalysis.figures.chart import BLUE, ORANGE, Chart, logarithmic
from linkanalysis.histogram import Histogram
from linkanalysis.powerlaws import share_at_least

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TOP_RANKS = 1000

_COUNTS = {"in": "how many pages link to each", "out": "how many links each has"}
_READINGS = {
    "in": "Those on the right are linked from few places, and so are hard to come across.",
    "out": "Those on the left are lists and indexes.",
}


def degree_charts(census: DegreeCensus, found: Degrees) -> list[Chart]:
    charts = [
        _ranks("in-degree", census.inward.histogram, found.inward),
        _ranks("out-degree", census.outward.histogram, found.outward),
        _top_ranks("in-degree", census.inward.histogram),
        _top_ranks("out-degree", census.outward.histogram),
    ]
    if found.outliers:
        kept, what = census.out_without_outliers.histogram, "out-degree without outliers"
        charts += [_ranks(what, kept, found.out_without_outliers), _top_ranks(what, kept)]
    return charts


def _top_ranks(what: str, histogram: Histogram) -> Chart:
    linked = histogram.at_least(1)
    values, counts = linked.values[::-1][:TOP_RANKS], linked.counts[::-1][:TOP_RANKS]
    degrees = values.repeat(np.minimum(counts, TOP_RANKS))[:TOP_RANKS]
    ranks = np.arange(1, len(degrees) + 1)

    def draw(axes: Axes) -> None:
        axes.plot(ranks, degrees, ".", color=BLUE, ms=4)
        axes.set(xlabel="Rank", ylabel=what.split()[0].capitalize())
        logarithmic(axes, "xy")

    rows = list(zip(ranks.tolist(), degrees.tolist(), strict=True))
    name, title = f"{what.replace(' ', '-')}-top", f"The top {len(rows):,} by {what}"
    return Chart(name, title, ("rank", "degree"), rows, draw)


def _ranks(what: str, histogram: Histogram, found: Distribution) -> Chart:
    fit, side = found.tail, what.partition("-")[0]
    linked = histogram.at_least(1)
    fitted = np.full(len(linked.values), np.nan)
    if fit.alpha and fit.xmin:
        tail = linked.values >= fit.xmin
        fitted[tail] = fit.n * share_at_least(linked.values[tail], fit.alpha, fit.xmin)

    def draw(axes: Axes) -> None:
        # Pages of equal degree take a run of ranks, drawn from its last to its first.
        ranks = np.column_stack([linked.ranks, linked.ranks - linked.counts + 1]).ravel()
        axes.plot(ranks, linked.values.repeat(2), ".-", color=BLUE, ms=3, lw=1.2, label="nodes")
        if fit.alpha and fit.xmin:
            degrees = np.geomspace(fit.xmin, linked.values[-1])
            law = fit.n * share_at_least(degrees, fit.alpha, fit.xmin)
            name = f"power law from degree {fit.xmin:,}, exponent {fit.alpha:.2f}"
            axes.plot(law[law >= 1], degrees[law >= 1], "--", color=ORANGE, label=name)
        axes.set(xlabel="Rank", ylabel=what.split()[0].capitalize())
        logarithmic(axes, "xy")
        axes.legend(loc="lower left")

    laws = [None if np.isnan(rank) else rank for rank in fitted.tolist()]
    columns = linked.values.tolist(), linked.counts.tolist(), linked.ranks.tolist(), laws
    caption = (
        f"Pages and documents in a row, by {_COUNTS[side]}, with the most on the left. "
        f"{_READINGS[side]} A flat step is many with the same number, as a menu makes."
    )
    statistics = found.power_law.summary
    if fit.alpha:
        caption += " The dashed line is the nearest power law, for researchers to compare."
        statistics += f" The dashed line is that power law, with exponent {fit.alpha:.2f}."
    if fit.alpha and found.whole.alpha:
        statistics += (
            f" The method of older studies gives {found.whole.alpha:.2f}, "
            "which serves only to compare with them."
        )
    return Chart(
        what.replace(" ", "-"),
        f"Nodes ranked by {what}",
        ("degree", "pages", "rank", "power_law_rank"),
        list(zip(*columns, strict=True)),
        draw,
        caption=caption,
        statistics=statistics,
    )
