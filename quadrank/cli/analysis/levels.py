"""Fits and shows a census of levels."""

from linkanalysis.figures.levels import level_charts
from linkanalysis.levels import LevelCensus, Levels, analyze_levels
from quadrank.cli.analysis.outlet import Outlet, exponent, figure
from quadrank.cli.output import print_line, print_table
from webcore.plaintext import counted

_HEADINGS = ("Level", "Pages", "Poisson", "Mean in", "Exponent", "Mean in*", "Exponent*")


def show_levels(census: LevelCensus, outlet: Outlet) -> None:
    found = analyze_levels(census)
    outlet.send(found, lambda: _print(found), lambda: level_charts(found))


def _print(found: Levels) -> None:
    if found.poisson and found.decline:
        print_table(
            (*_HEADINGS, "Mean score"),
            (
                (
                    row.level,
                    row.pages,
                    round(row.poisson_pages),
                    figure(row.mean_in_degree, ",.2f"),
                    exponent(row.whole),
                    figure(row.without_navigation.mean_in_degree, ",.2f"),
                    exponent(row.without_navigation.whole),
                    figure(row.mean_score, ".9f"),
                )
                for row in found.levels
            ),
        )
        print_line("* without navigational links, which stay within a site")
        print_line()
        print_line(found.poisson.summary)
        print_line(found.decline.summary)
    if found.without_level:
        print_line(f"No level for {counted(found.without_level, 'node')} not named by a URL.")
