"""Writes the report of a snapshot as one page."""

from pathlib import Path

from linkanalysis.figures.chart import NEEDS_MATPLOTLIB, can_draw
from linkanalysis.report.page import render_report
from quadrank.cli.analysis.auditing import run_audit
from quadrank.cli.analysis.source import Source
from quadrank.cli.destination import destination
from quadrank.cli.output import say


def write_html_report(source: Source, path: Path, top: int, check_documents: bool) -> None:
    with destination(path) as file:
        graph = source.graph(with_titles=True)
        audit = run_audit(source, graph, check_documents)
        page = render_report(graph, source.manifest, audit, top, source.labeller(graph))
        file.write(page.encode())
    say(f"Wrote {path}" if can_draw() else f"Wrote {path} with tables only: {NEEDS_MATPLOTLIB}")
