"""Runs the analyses and fills in the templates beside this file."""

import base64
import re

import jinja2
from markupsafe import Markup, escape

from linkanalysis.audit import Audit, audit_csv
from linkanalysis.curvature import MIN_SITES, Labeller, analyze_curvature
from linkanalysis.degrees import OUTLIER_RATIO, DegreeCensus, analyze_degrees
from linkanalysis.figures.chart import NEEDS_MATPLOTLIB, Chart, can_draw
from linkanalysis.figures.curvature import curvature_charts
from linkanalysis.figures.degrees import degree_charts
from linkanalysis.figures.domains import domain_map
from linkanalysis.figures.levels import level_charts
from linkanalysis.graph import Graph, highest
from linkanalysis.hits import analyze_hits
from linkanalysis.levels import LevelCensus, analyze_levels
from linkanalysis.sites import Clustering, sites_of
from linkanalysis.templates import filter_links
from webcore.catalog import Manifest
from webcore.plaintext import printable

MAX_DOMAINS = 50
MAX_ROWS = 40  # of each list of findings
MAX_PAGES = 15  # under each finding
MAX_LISTED_PAGES = 100_000  # a larger domain's full list could make the page too heavy to open
_SHORT_LIST = 10


def render_report(
    graph: Graph, manifest: Manifest, audit: Audit, top: int, labeller: Labeller | None = None
) -> str:
    """A page that loads nothing and runs nothing. Without matplotlib it has tables only."""
    assert graph.scores is not None
    census = DegreeCensus.of(graph.names, graph.in_degrees, graph.out_degrees, _SHORT_LIST)
    degrees, levels = analyze_degrees(census), analyze_levels(LevelCensus.of_graph(graph))
    content = filter_links(graph, menus=False)
    by_sites = MIN_SITES <= len(sites_of(graph).names) < len(graph) / 2
    analysis = analyze_curvature(
        content, Clustering.HOME if by_sites else Clustering.NONE, labeller=labeller
    )
    charts = [
        domain_map(audit.flow),
        *degree_charts(census, degrees),
        *level_charts(levels),
        *curvature_charts(analysis),
    ]
    broken = [(domain.name, link) for domain in audit.domains for link in domain.broken_links]
    template = _environment().get_template("report.html")
    return template.render(
        manifest=manifest,
        summaries={domain.name: domain for domain in manifest.corpus.domains},
        graph=graph,
        was_fetched=manifest.corpus.source == "crawl" or labeller is not None,
        best=highest(graph.scores, graph.names, top),
        audit=audit,
        audits={domain.name: domain for domain in audit.domains},
        worst=sorted(broken, key=lambda each: -each[1].wasted)[:_SHORT_LIST],
        broken=len({link.url for _, link in broken}),
        degrees=degrees,
        levels=levels,
        hits=analyze_hits(content, _SHORT_LIST),
        curvature=analysis.found,
        unit="home sites" if by_sites else "pages",
        template_links=len(graph.sources) - len(content.sources),
        charts={chart.name: chart for chart in charts if chart.rows and can_draw()},
        notice="" if can_draw() else NEEDS_MATPLOTLIB,
    )


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("linkanalysis.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        MAX_DOMAINS=MAX_DOMAINS,
        MAX_ROWS=MAX_ROWS,
        MAX_PAGES=MAX_PAGES,
        OUTLIER_RATIO=OUTLIER_RATIO,
        MAX_LISTED_PAGES=MAX_LISTED_PAGES,
    )
    environment.filters.update(
        printable=printable,
        number=lambda value, form=",": "–" if value is None else format(value, form),
        as_image=lambda chart: _data_url("image/svg+xml", Chart.image(chart, "svg")),
        as_table=lambda chart: _data_url("text/csv", Chart.csv(chart)),
        as_audit_csv=lambda domain: _data_url("text/csv", audit_csv([domain])),
        breakable=_breakable,
        powers=_with_powers,
    )
    return environment


def _breakable(text: str) -> Markup:
    """A long address wraps after its punctuation, not within a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[/._?&])(?=\w)", printable(text)))


def _with_powers(sentence: str) -> Markup:
    raised = re.sub(r"\^(-?\d+\.\d+)", r"<sup>\1</sup>", str(escape(sentence)))
    return Markup(raised.replace(" * ", " × "))


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
