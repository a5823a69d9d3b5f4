"""Plots by URL level."""

from __future__ import annotations

from typing import TYPE_CHECKING

from linkanalysis.figures.chart import (
    BLUE,
    ORANGE,
    PALETTE,
    Chart,
    line_chart,
    logarithmic,
    whole_numbers,
)
from linkanalysis.goodness_of_fit import MIN_JUDGED
from linkanalysis.histogram import Histogram
from linkanalysis.levels import LevelCensus, Levels, poisson_share
from linkanalysis.powerlaws import WholeFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def level_charts(census: LevelCensus, found: Levels) -> list[Chart]:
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
    title = "Mean in-degree by level"
    linked = (
        "How many links lead to a page or document at each level, on average, and how many of "
        "those come from another site in this report. Low dots are levels that few links reach, "
        "and a level that none reach has no dot."
    )
    trend = found.decline.summary if found.decline else ""
    steep = (
        "A high dot is a level whose pages get about as many links as each other. At a low one, "
        "some get many more than the rest. Only the heights beside each other matter, and neither "
        "is a fault. A level with too few links has no dot."
    )
    fitted = (
        "It is the exponent of a power law, fitted to each level that has "
        f"{MIN_JUDGED} or more linked nodes."
    )
    scored = (
        "The mean score of a page or document at each level, where 0.01 is 1%. Where it is low, "
        "pages come late in results. Links from higher up would lift the important ones."
    )
    return [
        _pages_by_level(found),
        line_chart("level-in-degree", title, across, "Links", means, "y"),
        line_chart("level-in-degree-log", title, across, "Links", means, "xy", linked, trend),
        line_chart(
            "level-exponent",
            "How evenly links are shared at each level",
            across,
            "Evenness (in-degree exponent)",
            exponents,
            "",
            steep,
            fitted,
        ),
        line_chart("level-score", "Mean score by level", across, "Score", scores, "y", scored),
        _distributions("", {level: each.in_degrees for level, each in census.levels.items()}),
        _distributions(
            " from other sites",
            {level: each.cross_site_in_degrees for level, each in census.levels.items()},
        ),
    ]


def _distributions(which: str, by_level: dict[int, Histogram]) -> Chart:
    linked = {level: each.at_least(1) for level, each in by_level.items() if each.total}
    shown = list(linked)[: len(PALETTE)]

    def draw(axes: Axes) -> None:
        for level, colour, mark in zip(shown, PALETTE, "os^vD<>p", strict=False):
            values, counts, name = linked[level].values, linked[level].counts, f"level {level}"
            axes.plot(values, counts, mark, ms=4, mfc="none", color=colour, label=name)
        axes.set(xlabel=f"In-degree{which}", ylabel="Nodes")
        logarithmic(axes, "xy")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    rows = [
        (level, *row)
        for level, each in linked.items()
        for row in zip(each.values.tolist(), each.counts.tolist(), strict=True)
    ]
    first = f", for the first {len(shown)} levels" if len(shown) < len(linked) else ""
    caption = (
        f"How many pages and documents have each number of links to them{first}. A mark at the "
        "top left is many pages with few links each. Marks far to the right are the few that "
        "very many link to, usually from a menu."
    )
    name, columns = f"level-distributions{which.replace(' ', '-')}", ("level", "in_degree", "nodes")
    return Chart(name, f"In-degrees{which} at each level", columns, rows, draw, caption=caption)


def _reliable_alpha(fit: WholeFit) -> float | None:
    return fit.alpha if fit.n >= MIN_JUDGED else None


def _pages_by_level(found: Levels) -> Chart:
    pages = {row.level: row.pages for row in found.levels}
    levels = range(min(1, *pages), max(pages) + 2) if pages else range(0)
    mean = found.poisson.mean if found.poisson else 0
    counts = [pages.get(level, 0) for level in levels]
    expected = [sum(counts) * poisson_share(level, mean) for level in levels]

    def draw(axes: Axes) -> None:
        axes.bar(levels, counts, color=BLUE, label="nodes")
        axes.plot(levels, expected, "o--", ms=4, color=ORANGE, label=f"Poisson, mean {mean:.2f}")
        axes.set(
            xlabel="Level", ylabel="Pages and documents", ylim=(0, 1.18 * max(*counts, *expected))
        )
        whole_numbers(axes.xaxis)
        whole_numbers(axes.yaxis)
        axes.legend(loc="upper left", ncols=2)

    rows = list(zip(levels, counts, expected, strict=True))
    caption = (
        "The bars count the pages and documents at each level, and so show how long the addresses "
        "are. The dashed line is the shape that studies of the open web found, and a site need "
        "not follow it."
    )
    statistics = found.poisson.summary if found.poisson else ""
    columns, title = ("level", "pages", "poisson_pages"), "Pages and documents by level"
    return Chart("level-pages", title, columns, rows, draw, caption=caption, statistics=statistics)
