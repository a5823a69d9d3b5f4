"""Fits and shows a census of degrees."""

from linkanalysis.degrees import OUTLIER_RATIO, DegreeCensus, Degrees, analyze_degrees
from linkanalysis.figures.degrees import degree_charts
from quadrank.cli.analysis.outlet import Outlet, figure, print_section
from quadrank.cli.output import print_line
from webcore.plaintext import counted


def show_degrees(census: DegreeCensus, min_xmin: int, outlet: Outlet) -> None:
    found = analyze_degrees(census, min_xmin)
    outlet.send(found, lambda: _print(found), lambda: degree_charts(census, found))


def _print(found: Degrees) -> None:
    print_line(f"{counted(found.nodes, 'node')}, {counted(found.links, 'link')}")
    sides = {"In-degree": found.inward, "Out-degree": found.outward}
    for name, side in sides.items():
        rows = ((place, row.degree, row.url) for place, row in enumerate(side.top, 1))
        print_section("", ("#", name, "URL"), rows)
    if found.outliers:
        sides["Out-degree without outliers"] = found.out_without_outliers
        print_section(
            f"Outliers, with over {OUTLIER_RATIO} links out for each link in",
            ("Out", "In", "URL"),
            ((each.out_degree, each.in_degree, each.url) for each in found.outliers),
        )
    print_section(
        "",
        ("Power law", "Fit", "Exponent", "Error", "Nodes", "xmin"),
        (
            (name, kind, figure(fit.alpha, ".5f"), figure(fit.sigma, ".5f"), fit.n, xmin)
            for name, side in sides.items()
            for kind, fit, xmin in (
                ("whole", side.whole, None),
                ("tail", side.tail, side.tail.xmin),
            )
        ),
    )
    print_line()
    for name, side in sides.items():
        print_line(f"{name}: {side.power_law.summary}")
