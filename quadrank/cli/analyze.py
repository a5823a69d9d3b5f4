"""`quadrank analyze degrees|levels|curvature|hits`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from quadrank.cli.importing import Columns, Scheduler
from quadrank.cli.options import DEFAULT_DATA, Config, Data, Json, Snapshot
from webcore.errors import UsageError

DEFAULT_ROWS = 15

app = Typer(help="Analyse the links of a snapshot.", rich_markup_mode=None)


class By(StrEnum):
    HOME = "home"
    HOST = "host"
    DOMAIN = "domain"
    NONE = "none"


Inputs = Annotated[
    list[str] | None,
    Argument(metavar="[INPUT]...", help="With --scheduler: files to read in place of a snapshot."),
]
Rows = Annotated[
    int, Option("--top", min=0, max=2**31 - 1, metavar="N", help="How many to list of each kind.")
]
Plots = Annotated[
    Path | None,
    Option("--plots", metavar="DIR", help="Draw the figures here: PNG, SVG, and the data as CSV."),
]
Templates = Annotated[
    bool, Option(help="Count the links that most pages of a site share, as in menus and footers.")
]
Menus = Annotated[
    bool, Option(help="Count template links, and the menus that only a section of a site has.")
]
Navigation = Annotated[bool, Option(help="Count the links that stay within a site.")]


@app.command()
def degrees(
    inputs: Inputs = None,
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
    plots: Plots = None,
    snapshot: Snapshot = None,
    columns: Columns = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    config: Config = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """The pages with most links in and out, outliers, and power laws."""
    from linkanalysis.degrees import DegreeCensus
    from linkanalysis.templates import filter_links
    from quadrank.cli.analysis.degrees import show_degrees
    from quadrank.cli.analysis.outlet import Outlet
    from quadrank.cli.analysis.source import opened
    from quadrank.cli.dask_files import analysed

    outlet = Outlet(as_json, plots)
    if inputs or columns or scheduler:
        with analysed(inputs, columns, scheduler, snapshot) as files:
            census = files.degrees(top, host or (), exclude_host or (), templates, navigation)
            show_degrees(census, min_xmin, outlet.adding(files.damage_facts()))
        return
    with opened(data, config, snapshot) as source:
        graph = filter_links(source.graph(), templates, navigation)
    census = DegreeCensus.of(
        graph.names, graph.in_degrees, graph.out_degrees, top, host or (), exclude_host or ()
    )
    show_degrees(census, min_xmin, outlet.about(source.manifest))


@app.command()
def levels(
    inputs: Inputs = None,
    plots: Plots = None,
    snapshot: Snapshot = None,
    columns: Columns = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    config: Config = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Pages, in-degrees and scores by the depth of the URL."""
    from linkanalysis.levels import LevelCensus
    from quadrank.cli.analysis.levels import show_levels
    from quadrank.cli.analysis.outlet import Outlet
    from quadrank.cli.analysis.source import opened
    from quadrank.cli.dask_files import analysed

    outlet = Outlet(as_json, plots)
    if inputs or columns or scheduler:
        with analysed(inputs, columns, scheduler, snapshot) as files:
            show_levels(files.levels(), outlet.adding(files.damage_facts()))
        return
    with opened(data, config, snapshot) as source:
        graph = source.graph()
    show_levels(LevelCensus.of_graph(graph), outlet.about(source.manifest))


@app.command()
def curvature(
    inputs: Inputs = None,
    by: Annotated[
        By | None,
        Option(help="Cluster pages into sites.  [default: home; none for an edge list]"),
    ] = None,
    anchor: Annotated[
        str | None, Option(metavar="URL", help="Also give the means around this page or site.")
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="C", help="The least curvature in a group.  [default: 0.3]")
    ] = None,
    templates: Templates = True,
    menus: Menus = True,
    top: Rows = DEFAULT_ROWS,
    plots: Plots = None,
    snapshot: Snapshot = None,
    columns: Columns = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    config: Config = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Co-links, triangles, curvature and thematic groups."""
    from linkanalysis.curvature import DEFAULT_THRESHOLD, analyze_curvature, analyze_site_curvature
    from linkanalysis.sites import Clustering
    from linkanalysis.templates import filter_links
    from quadrank.cli.analysis.curvature import show_curvature
    from quadrank.cli.analysis.outlet import Outlet
    from quadrank.cli.analysis.source import opened
    from quadrank.cli.dask_files import analysed

    threshold = DEFAULT_THRESHOLD if threshold is None else threshold
    if not 0 <= threshold <= 1:
        raise UsageError(f"--threshold is a curvature, from 0 to 1, and {threshold:g} is not")
    if scheduler and not menus:
        raise UsageError("--no-menus needs a snapshot; with --scheduler, use --no-templates")
    outlet = Outlet(as_json, plots)
    if inputs or columns or scheduler:
        with analysed(inputs, columns, scheduler, snapshot) as files:
            clustering = Clustering(by or (By.HOME if files.archives else By.NONE))
            analysis = analyze_site_curvature(
                files.sites(clustering, templates), clustering, threshold, anchor
            )
            show_curvature(analysis, clustering, top, outlet.adding(files.damage_facts()))
        return
    with opened(data, config, snapshot) as source:
        graph = filter_links(source.graph(), templates, menus=menus)
        labeller = source.labeller(graph)
        clustering = Clustering(by or (By.HOME if labeller else By.NONE))
        analysis = analyze_curvature(graph, clustering, threshold, anchor, labeller)
    show_curvature(analysis, clustering, top, outlet.about(source.manifest))


@app.command()
def hits(
    top: Rows = DEFAULT_ROWS,
    templates: Templates = True,
    menus: Menus = True,
    navigation: Navigation = True,
    plots: Plots = None,
    snapshot: Snapshot = None,
    as_json: Json = False,
    config: Config = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """Hubs and authorities."""
    from linkanalysis.hits import analyze_hits
    from linkanalysis.templates import filter_links
    from quadrank.cli.analysis.hits import show_hits
    from quadrank.cli.analysis.outlet import Outlet
    from quadrank.cli.analysis.source import opened

    outlet = Outlet(as_json, plots)
    with opened(data, config, snapshot) as source:
        graph = filter_links(source.graph(), templates, navigation, menus)
    show_hits(analyze_hits(graph, top), outlet.about(source.manifest))
