"""Plots by URL level."""

from __future__ import annotations

from typing import TYPE_CHECKING

from linkanalysis.figures.chart import BLUE, ORANGE, Chart, line_chart, whole_numbers
from linkanalysis.goodness_of_fit import MIN_JUDGED
from linkanalysis.levels import Levels, poisson_share
from linkanalysis.powerlaws import WholeFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def level_charts(found: Levels) -> list[Chart]:
    rows = found.levels
    across = "level", [row.level for row in rows]
    means = {
        "all links": [row.mean_in_degree for row in rows],
        "from other sites": [row.without_navigation.mean_in_degree for row in rows],
    }
    exponents = {
        "all links": [_reliable_alpha(row.whole) for row in rows],
        "from other sites": [_reliable_alpha(row.without_navigation.whole) for row in rows],
    }
    scores = {"mean score": [row.mean_score for row in rows]}
    return [
        _pages_by_level(found),
        line_chart("level-in-degree", "Mean in-degree by level", across, "Links", means, log=True),
        line_chart("level-exponent", "In-degree exponent by level", across, "Exponent", exponents),
        line_chart("level-score", "Mean score by level", across, "Score", scores, log=True),
    ]


def _reliable_alpha(fit: WholeFit) -> float | None:
    return fit.alpha if fit.n >= MIN_JUDGED else None


def _pages_by_level(found: Levels) -> Chart:
    pages = {row.level: row.pages for row in found.levels}
    levels = range(min(1, *pages), max(pages) + 2) if pages else range(0)
    mean = found.poisson.mean if found.poisson else 0
    counts = [pages.get(level, 0) for level in levels]
    expected = [sum(counts) * poisson_share(level, mean) for level in levels]

    def draw(axes: Axes) -> None:
        axes.bar(levels, counts, color=BLUE, label="pages")
        axes.plot(levels, expected, "o--", ms=4, color=ORANGE, label=f"Poisson, mean {mean:.2f}")
        axes.set(xlabel="Level", ylabel="Pages", ylim=(0, 1.18 * max(*counts, *expected)))
        whole_numbers(axes.xaxis)
        whole_numbers(axes.yaxis)
        axes.legend(loc="upper left", ncols=2)

    rows = list(zip(levels, counts, expected, strict=True))
    return Chart("level-pages", "Pages by level", ("level", "pages", "poisson_pages"), rows, draw)
