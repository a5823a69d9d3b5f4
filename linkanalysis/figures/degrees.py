"""Rank-frequency plots."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from linkanalysis.degrees import DegreeCensus, Degrees
from linkanalysis.figures.chart import BLUE, ORANGE, Chart, logarithmic
from linkanalysis.histogram import Histogram
from linkanalysis.powerlaws import TailFit, share_at_least

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def degree_charts(census: DegreeCensus, found: Degrees) -> list[Chart]:
    charts = [
        _ranks("in-degree", census.inward.histogram, found.inward.tail),
        _ranks("out-degree", census.outward.histogram, found.outward.tail),
    ]
    if found.outliers:
        kept = census.out_without_outliers.histogram
        charts.append(_ranks("out-degree without outliers", kept, found.out_without_outliers.tail))
    return charts


def _ranks(what: str, histogram: Histogram, fit: TailFit) -> Chart:
    linked = histogram.at_least(1)
    fitted = np.full(len(linked.values), np.nan)
    if fit.alpha and fit.xmin:
        tail = linked.values >= fit.xmin
        fitted[tail] = fit.n * share_at_least(linked.values[tail], fit.alpha, fit.xmin)

    def draw(axes: Axes) -> None:
        # Pages of equal degree take a run of ranks, drawn from its last to its first.
        ranks = np.column_stack([linked.ranks, linked.ranks - linked.counts + 1]).ravel()
        axes.plot(ranks, linked.values.repeat(2), ".-", color=BLUE, ms=3, lw=1.2, label="pages")
        if fit.alpha and fit.xmin:
            degrees = np.geomspace(fit.xmin, linked.values[-1])
            law = fit.n * share_at_least(degrees, fit.alpha, fit.xmin)
            name = f"power law from degree {fit.xmin:,}, exponent {fit.alpha:.2f}"
            axes.plot(law[law >= 1], degrees[law >= 1], "--", color=ORANGE, label=name)
        axes.set(xlabel="Rank of page", ylabel=what.split()[0].capitalize())
        logarithmic(axes, "xy")
        axes.legend(loc="lower left")

    laws = [None if np.isnan(rank) else rank for rank in fitted.tolist()]
    columns = linked.values.tolist(), linked.counts.tolist(), linked.ranks.tolist(), laws
    return Chart(
        what.replace(" ", "-"),
        f"Pages ranked by {what}",
        ("degree", "pages", "rank", "power_law_rank"),
        list(zip(*columns, strict=True)),
        draw,
    )
