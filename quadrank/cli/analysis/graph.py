"""`quadrank analyze degrees|levels|curvature|hits`."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec.structs import astuple
from typer import Option

from linkanalysis.curvature import MIN_SITES, Curvature, CurvatureOptions
from linkanalysis.degrees import OUTLIER_RATIO, Degrees, analyze_degrees
from linkanalysis.figures.curvature import curvature_charts
from linkanalysis.figures.degrees import degree_charts
from linkanalysis.figures.levels import level_charts
from linkanalysis.figures.rankings import hits_charts
from linkanalysis.groups import DEFAULT_THRESHOLD, Rule
from linkanalysis.hits import Hits, analyze_hits
from linkanalysis.levels import Levels, analyze_levels
from linkanalysis.sites import Clustering
from linkanalysis.templates import filter_links
from quadrank.cli.analysis.output import (
    DEFAULT_ROWS,
    Output,
    Rows,
    exponent,
    formatted,
    print_rest,
    print_section,
)
from quadrank.cli.options import By
from quadrank.cli.output import destination, is_standard_output, print_line, print_table, say
from quadrank.jobs.analysis import LinkSource, open_links, read_labels
from quadrank.jobs.loading import load_graph
from quadrank.jobs.options import Location, Snapshot
from quadrank.jobs.reading import open_snapshot
from quadrank.jobs.workspace import Workspace
from webcore.errors import UsageError
from webcore.plaintext import counted, printable

_UNITS = {"home": "home site", "host": "host", "domain": "domain", "none": "node"}
_LEVEL_HEADINGS = ("Level", "Nodes", "Poisson", "Mean in", "Exponent", "Mean in*", "Exponent*")

Templates = Annotated[
    bool, Option(help="Count the links that most pages of a site share, as in menus and footers.")
]
Menus = Annotated[
    bool, Option(help="Count template links, and the menus that only a section of a site has.")
]
Navigation = Annotated[bool, Option(help="Count the links that stay within a site.")]


def degrees(
    source: LinkSource,
    output: Output,
    top: Rows = DEFAULT_ROWS,
    host: Annotated[
        list[str] | None,
        Option("--host", metavar="HOST", help="List only pages on or below it. Repeatable."),
    ] = None,
    exclude_host: Annotated[
        list[str] | None, Option(metavar="HOST", help="List no pages on or below it. Repeatable.")
    ] = None,
    min_xmin: Annotated[
        int, Option(min=1, max=2**31 - 1, metavar="N", help="Let no tail begin below this degree.")
    ] = 1,
    templates: Templates = True,
    navigation: Navigation = True,
) -> int:
    with open_links(source, say) as links:
        census = links.degrees(top, host or (), exclude_host or (), templates, navigation)
    found = analyze_degrees(census, min_xmin)
    tables, charts = partial(_print_degrees, found), partial(degree_charts, census, found)
    return output.show(found, tables, charts, **links.provenance())


def levels(source: LinkSource, output: Output) -> int:
    with open_links(source, say) as links:
        found = analyze_levels(census := links.levels())
    tables, charts = partial(_print_levels, found), partial(level_charts, census, found)
    return output.show(found, tables, charts, **links.provenance())


def curvature(
    source: LinkSource,
    output: Output,
    by: Annotated[
        By | None,
        Option(help="Cluster pages into sites.  [default: home; none for an edge list]"),
    ] = None,
    anchor: Annotated[
        list[str] | None,
        Option(metavar="URL", help="Also give the means around this page or site. Repeatable."),
    ] = None,
    threshold: Annotated[
        str, Option(metavar="C", help="The least curvature in a group, or auto.")
    ] = str(DEFAULT_THRESHOLD),
    rule: Annotated[
        Rule, Option(help="What must reach the threshold: nodes and links, or the nodes alone.")
    ] = "links",
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="Names and known labels, to judge the groups by.")
    ] = None,
    sweep: Annotated[
        bool, Option("--sweep", help="Also try thresholds from 0.05 to 0.95.")
    ] = False,
    nodes: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write each node's level, valence, curvature and group."),
    ] = None,
    templates: Templates = True,
    menus: Menus = True,
    top: Rows = DEFAULT_ROWS,
) -> int:
    known = read_labels(labels) if labels else {}
    options = CurvatureOptions(_threshold(threshold), rule, anchor or (), known, sweep)
    if source.scheduler and not menus:
        raise UsageError("--no-menus needs a snapshot; with --scheduler, use --no-templates")
    with open_links(source, say) as links:
        clustering, analysis = links.curvature(by, options, templates, menus)
    if nodes is not None:
        with destination(nodes) as file:
            file.write(analysis.nodes_csv())
        if is_standard_output(nodes):
            return output.status(links.provenance())
    found, unit = analysis.found, _UNITS[clustering]
    tables, charts = (
        partial(_print_curvature, found, unit, top),
        partial(curvature_charts, analysis),
    )
    status = output.show(found, tables, charts, **links.provenance(), by=clustering)
    if clustering is not Clustering.NONE and found.nodes < MIN_SITES:
        few = counted(found.nodes, unit)
        say(f"With only {few}, look for themes among the pages: --by none --no-menus")
    if found.warning:
        advice = "" if options.threshold is None else " Try --threshold auto."
        say(found.warning + advice)
    return status


def _threshold(typed: str) -> float | None:
    if typed.strip().lower() == "auto":
        return None
    with suppress(ValueError):
        if 0 <= float(typed) <= 1:
            return float(typed)
    raise UsageError(
        f"--threshold is auto or a curvature from 0 to 1, and {printable(typed)} is not"
    )


def hits(
    location: Location,
    output: Output,
    top: Rows = DEFAULT_ROWS,
    templates: Templates = True,
    menus: Menus = True,
    navigation: Navigation = True,
    snapshot: Snapshot = None,
) -> None:
    with open_snapshot(Workspace(location, say), snapshot) as opened:
        graph = opened.read(load_graph)
    found = analyze_hits(filter_links(graph, templates, navigation, menus), top)
    tables, charts = partial(_print_hits, found), partial(hits_charts, found)
    output.show(found, tables, charts, snapshot=opened.manifest.number)


def _print_degrees(found: Degrees) -> None:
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
            (name, kind, formatted(fit.alpha, ".5f"), formatted(fit.sigma, ".5f"), fit.n, xmin)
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


def _print_levels(found: Levels) -> None:
    if found.poisson and found.decline:
        print_table(
            (*_LEVEL_HEADINGS, "Mean score"),
            (
                (
                    row.level,
                    row.pages,
                    round(row.poisson_pages),
                    formatted(row.mean_in_degree, ",.2f"),
                    exponent(row.whole),
                    formatted(row.without_navigation.mean_in_degree, ",.2f"),
                    exponent(row.without_navigation.whole),
                    formatted(row.mean_score, ".9f"),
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


def _print_curvature(found: Curvature, unit: str, top: int) -> None:
    links = f"{counted(found.links, 'link')}, {counted(found.co_links, 'co-link')}"
    print_line(f"{counted(found.nodes, unit)}, {links}")
    rows = [
        ("Triangles", *astuple(found.triangles)),
        ("Mean curvature", *(formatted(mean, ".6f") for mean in astuple(found.mean))),
    ]
    print_section("", ("", "All links", "Co-links", "One-way"), rows)
    print_line(found.summary)
    print_section(
        "Each anchor with its neighbours, and their mean curvature",
        ("Anchor", "Nodes", "Links", "Co-links", "All links", "Co-links only", "One-way only"),
        (
            (a.name, a.nodes, a.links, a.co_links, *(formatted(m, ".6f") for m in astuple(a.mean)))
            for a in found.anchors
        ),
    )
    if law := found.valence.summary:
        print_section(
            "",
            ("Mean valence", "Nodes", "Curvature"),
            (
                (formatted(band.valence, ",.1f"), band.nodes, formatted(band.curvature, ".4f"))
                for band in found.valence.bands
            ),
        )
        print_line(law)
    print_section(
        "",
        (
            "Threshold",
            "Groups",
            "Largest",
            "Covered",
            "Modularity",
            "Agreement" * bool(found.labelled),
        ),
        (
            (
                formatted(trial.threshold, ".2f"),
                trial.groups,
                trial.largest,
                formatted(trial.coverage, ".1%"),
                formatted(trial.modularity, ".3f"),
                formatted(trial.agreement, ".1%"),
            )
            for trial in found.sweep
        ),
    )
    print_line()
    groups = f"{counted(len(found.groups), 'group')} at curvature {found.threshold:g} or more"
    print_line(f"{groups}, with {found.coverage:.1%} of the {unit}s")
    if found.labelled:
        agreement = "" if found.agreement is None else f"; the agreement is {found.agreement:.1%}"
        print_line(f"{found.labelled:,} of the {unit}s have a label{agreement}")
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
                formatted(group.curvature, ".2f"),
                group.centre,
                ", ".join(group.terms),
            )
            for place, group in enumerate(found.groups[:top], 1)
        ),
    )
    print_rest(len(found.groups), top)


def _print_hits(found: Hits) -> None:
    ending = "converged in" if found.converged else "has NOT converged after"
    print_line(
        f"HITS over {counted(found.links, 'link')} {ending} {counted(found.rounds, 'round')}"
    )
    for name, best in ("Authority", found.authorities), ("Hub", found.hubs):
        rows = ((place, formatted(row.score, ".9f"), row.url) for place, row in enumerate(best, 1))
        print_section("", ("#", name, "URL"), rows)
