"""Plots of ranked pages: hubs and authorities, and what changed between snapshots."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from linkanalysis.comparison import Comparison
from linkanalysis.figures.chart import BLUE, ORANGE, Chart, label, line_chart
from linkanalysis.hits import Hits

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_BARS = 20


def hits_charts(found: Hits) -> list[Chart]:
    return [
        _bars(name, f"Best {name}", "score", [(row.url, row.score) for row in rows[:MAX_BARS]])
        for name, rows in (("authorities", found.authorities), ("hubs", found.hubs))
    ]


def comparison_charts(found: Comparison) -> list[Chart]:
    sizes = found.snapshots
    across = "snapshot", [size.snapshot for size in sizes]
    counts = {
        "pages": [size.pages for size in sizes],
        "documents": [size.documents for size in sizes],
        "links": [size.links for size in sizes],
    }
    exponents = {
        "in-degree": [size.inward.whole.alpha for size in sizes],
        "out-degree": [size.outward.whole.alpha for size in sizes],
    }
    charts = [
        line_chart("sizes", "Size over time", across, "Count", counts, log="y"),
        line_chart("exponents", "Exponents over time", across, "Exponent", exponents),
    ]
    for step, change in enumerate(found.changes, 1):
        shifts = change.score.risers[: MAX_BARS // 2] + change.score.fallers[: MAX_BARS // 2][::-1]
        title = f"Risers and fallers, {label(change.before, 14)} to {label(change.after, 14)}"
        gains = [(shift.url, shift.after - shift.before) for shift in shifts]
        charts.append(_bars(f"shifts-{step}", title, "change of score", gains))
    return charts


def _bars(name: str, title: str, measure: str, rows: Sequence[tuple[str, float]]) -> Chart:
    def draw(axes: Axes) -> None:
        values = [value for _, value in rows]
        axes.barh(range(len(rows)), values, color=[BLUE if v > 0 else ORANGE for v in values])
        axes.set_yticks(range(len(rows)), [label(url, 52) for url, _ in rows], fontsize=8.5)
        axes.set(xlabel=measure.capitalize(), ylim=(len(rows) - 0.4, -0.6))
        axes.locator_params(axis="x", nbins=5)
        axes.grid(visible=False, axis="y")

    return Chart(name, title, ("url", measure), rows, draw, (9, 1.4 + 0.22 * max(len(rows), 3)))
