"""Runs the analyses and fills in the templates beside this file."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count

import jinja2
import numpy as np
from markupsafe import Markup, escape

from linkanalysis.audit.findings import (
    PROBLEMS,
    Finding,
    Priority,
    Progress,
    audit_csv,
    findings,
    gaps,
)
from linkanalysis.audit.results import Audit
from linkanalysis.curvature import MIN_SITES, Labeller, analyze_curvature
from linkanalysis.degrees import OUTLIER_RATIO, DegreeCensus, analyze_degrees
from linkanalysis.figures.chart import NEEDS_MATPLOTLIB, Chart, can_draw
from linkanalysis.figures.curvature import curvature_charts
from linkanalysis.figures.degrees import degree_charts
from linkanalysis.figures.domains import domain_map
from linkanalysis.figures.levels import level_charts
from linkanalysis.flow import score_flow
from linkanalysis.goodness_of_fit import MIN_JUDGED
from linkanalysis.graph import Graph, highest
from linkanalysis.hits import analyze_hits
from linkanalysis.levels import LevelCensus, analyze_levels
from linkanalysis.sites import Clustering, domains_of, sites_of
from linkanalysis.templates import filter_links
from webcore.catalog import Manifest
from webcore.plaintext import printable

MAX_DOMAINS = 50
MAX_ROWS = 40  # of each list of findings
MAX_PAGES = 15  # under each finding
MAX_LISTED_PAGES = 100_000  # a larger domain's full list could make the page too heavy to open
SHORT_LIST = 10

_PLAIN_WORDS = {
    r"HTTP 404 Not Found": "not found, error 404",
    r"HTTP 410 Gone": "removed, error 410",
    r"HTTP (301 Moved Permanently|308 Permanent Redirect)": "moved for good",
    r"HTTP (302 Found|303 See Other|307 Temporary Redirect)": "moved for now",
    r"soft 404: [^;]*": "it shows the site's “not found” page",
    r"the name (\S+) could not be resolved": r"no server was found for \1",
    r'robots\.txt says "[^"]*"': "the site's robots.txt forbids programs to fetch it",
}


def render_report(
    graph: Graph,
    manifest: Manifest,
    audit: Audit,
    top: int,
    labeller: Labeller | None = None,
    is_of_domain: bool = False,
    since: tuple[Manifest, Progress] | None = None,
) -> str:
    """A page that loads nothing and runs nothing. Without matplotlib it has tables only.

    If it `is_of_domain`, the audit has one domain, and `since` is what changed in that.
    """
    assert graph.scores is not None and graph.documents is not None
    sites, shown = domains_of(graph), graph.scores
    values, charts = ({}, []) if is_of_domain else _research(graph, labeller)
    if is_of_domain:
        (own,) = audit.domains
        aside = {each.url for each in own.not_content}
        is_content = np.fromiter((name not in aside for name in graph.names), np.bool_)
        shown = (
            shown * (sites.of_node == sites.names.index(own.name)) * is_content * ~graph.documents
        )
    charts.append(domain_map(score_flow(graph, manifest.ranking.damping)))
    audits = {domain.name: domain for domain in audit.domains}
    found = {domain.name: findings(domain) for domain in audit.domains}
    faults = [
        (name, each)
        for name, by_problem in found.items()
        for problem, some in by_problem.items()
        for each in some
        if problem.priority is Priority.FAULT
    ]
    template = _environment().get_template("report.html")
    return template.render(
        values,
        manifest=manifest,
        summaries={domain.name: domain for domain in manifest.corpus.domains},
        graph=graph,
        was_fetched=manifest.corpus.source == "crawl" or labeller is not None,
        best=highest(shown, graph.names, top),
        audit=audit,
        own=audit.domains[0] if is_of_domain else None,
        since=since,
        new={each[:2] for each in since[1].new} if since else (),
        audits=audits,
        found=found,
        gaps=list(gaps([audits[each.domain] for each in audit.flow.domains[:MAX_DOMAINS]])),
        has_link_check=any("broken_links" not in each.not_checked for each in audit.domains),
        faults=_most_urgent_first(faults),
        charts={chart.name: chart for chart in charts if chart.rows and can_draw()},
        notice="" if can_draw() else NEEDS_MATPLOTLIB,
    )


def _most_urgent_first(faults: list[tuple[str, Finding]]) -> list[tuple[str, Finding]]:
    """By exposure, but the domains take turns, so that one's footer cannot fill the list."""
    ranked = sorted(faults, key=lambda each: (-each[1].exposure, each[1].url))
    turns = defaultdict[str, Iterator[int]](count)
    return sorted(ranked, key=lambda each: next(turns[each[0]]))


def _research(graph: Graph, labeller: Labeller | None) -> tuple[dict[str, object], list[Chart]]:
    census = DegreeCensus.of(graph.names, graph.in_degrees, graph.out_degrees, SHORT_LIST)
    by_level = LevelCensus.of_graph(graph)
    degrees, levels = analyze_degrees(census), analyze_levels(by_level)
    content = filter_links(graph, menus=False)
    by_sites = MIN_SITES <= len(sites_of(graph).names) < len(graph) / 2
    analysis = analyze_curvature(
        content, Clustering.HOME if by_sites else Clustering.NONE, labeller=labeller
    )
    values: dict[str, object] = {
        "degrees": degrees,
        "levels": levels,
        "hits": analyze_hits(content, SHORT_LIST),
        "curvature": analysis.found,
        "unit": "home sites" if by_sites else "pages and documents",
        "template_links": len(graph.sources) - len(content.sources),
    }
    return values, [
        *degree_charts(census, degrees),
        *level_charts(by_level, levels),
        *curvature_charts(analysis),
    ]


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
        MIN_JUDGED=MIN_JUDGED,
        SHORT_LIST=SHORT_LIST,
        PROBLEMS=PROBLEMS,
        Priority=Priority,
        MAX_PAGES=MAX_PAGES,
        OUTLIER_RATIO=OUTLIER_RATIO,
        MAX_LISTED_PAGES=MAX_LISTED_PAGES,
    )
    environment.filters.update(
        printable=printable,
        plain=_in_plain_words,
        number=lambda value, form=",": "–" if value is None else format(value, form),
        as_image=lambda chart: _data_url("image/svg+xml", Chart.image(chart, "svg")),
        as_table=lambda chart: _data_url("text/csv", Chart.csv(chart)),
        as_audit_csv=lambda domain: _data_url("text/csv", audit_csv([domain])),
        breakable=_breakable,
        powers=_with_powers,
    )
    return environment


def _in_plain_words(detail: str) -> str:
    for pattern, words in _PLAIN_WORDS.items():
        detail = re.sub(pattern, words, detail)
    return detail


def _breakable(text: str) -> Markup:
    """A long address wraps after its punctuation, not within a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[/._?&])(?=\w)", printable(text)))


def _with_powers(sentence: str) -> Markup:
    raised = re.sub(r"\^(-?\d+\.\d+)", r"<sup>\1</sup>", str(escape(sentence)))
    return Markup(raised.replace(" * ", " × "))


def _data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
