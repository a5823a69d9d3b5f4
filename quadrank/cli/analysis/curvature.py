"""Prints the curvature analysis."""

from msgspec.structs import astuple

from linkanalysis.curvature import MIN_SITES, Curvature, CurvatureAnalysis
from linkanalysis.figures.curvature import curvature_charts
from linkanalysis.sites import Clustering
from quadrank.cli.analysis.outlet import Outlet, figure, print_rest, print_section
from quadrank.cli.output import print_line, say
from webcore.plaintext import counted

_UNITS = {
    Clustering.HOME: "home site",
    Clustering.HOST: "host",
    Clustering.DOMAIN: "domain",
    Clustering.NONE: "node",
}


def show_curvature(analysis: CurvatureAnalysis, by: Clustering, top: int, outlet: Outlet) -> None:
    found, unit = analysis.found, _UNITS[by]
    outlet.send(found, lambda: _print(found, unit, top), lambda: curvature_charts(analysis), by=by)
    if by is not Clustering.NONE and found.nodes < MIN_SITES:
        few = counted(found.nodes, unit)
        say(f"With only {few}, look for themes among the pages: --by none --no-menus")


def _print(found: Curvature, unit: str, top: int) -> None:
    links = f"{counted(found.links, 'link')}, {counted(found.co_links, 'co-link')}"
    print_line(f"{counted(found.nodes, unit)}, {links}")
    rows = [
        ("Triangles", *astuple(found.triangles)),
        ("Mean curvature", *(figure(mean, ".6f") for mean in astuple(found.mean))),
    ]
    if near := found.anchor:
        name = f"  of {near.name} and its {counted(near.nodes - 1, 'neighbour')}"
        rows.append((name, *(figure(mean, ".6f") for mean in astuple(near.mean))))
    print_section("", ("", "All links", "Co-links", "One-way"), rows)
    print_line(found.summary)
    if law := found.valence.summary:
        print_section(
            "",
            ("Mean valence", "Nodes", "Curvature"),
            (
                (figure(band.valence, ",.1f"), band.nodes, figure(band.curvature, ".4f"))
                for band in found.valence.bands
            ),
        )
        print_line(law)
    print_line()
    groups = f"{counted(len(found.groups), 'group')} at curvature {found.threshold:g} or more"
    print_line(f"{groups}, with {found.coverage:.1%} of the {unit}s")
    print_section(
        "",
        (
            "#",
            "Members",
            "Curvature",
            "Centre",
            "Terms" if any(g.terms for g in found.groups) else "",
        ),
        (
            (
                place,
                len(group.members),
                figure(group.curvature, ".2f"),
                group.centre,
                ", ".join(group.terms),
            )
            for place, group in enumerate(found.groups[:top], 1)
        ),
    )
    print_rest(len(found.groups), top)
