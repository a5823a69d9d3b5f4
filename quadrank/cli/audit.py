"""`quadrank audit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from quadrank.cli.analyze import Plots, Rows
from quadrank.cli.options import DEFAULT_DATA, Config, Data, Json, Snapshot

CheckDocuments = Annotated[
    bool,
    Option("--check-documents", help="Test links to PDFs and other documents with HEAD requests."),
]


def audit(
    domain: Annotated[
        list[str] | None,
        Option("--domain", metavar="NAME", help="Report only on this domain. Repeatable."),
    ] = None,
    check_documents: CheckDocuments = False,
    top: Rows = 10,
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Also write everything to fix as a spreadsheet.")
    ] = None,
    plots: Plots = None,
    snapshot: Snapshot = None,
    as_json: Json = False,
    config: Config = None,
    data: Data = DEFAULT_DATA,
) -> None:
    """List what the owner of each domain should fix."""
    from linkanalysis.audit import audit_csv
    from quadrank.cli.analysis.auditing import run_audit
    from quadrank.cli.analysis.findings import show_audit
    from quadrank.cli.analysis.outlet import Outlet
    from quadrank.cli.analysis.source import opened
    from quadrank.cli.destination import destination, is_standard_output

    outlet = Outlet(as_json, plots)
    with opened(data, config, snapshot) as source:
        found = run_audit(source, source.graph(with_titles=True), check_documents, domain or ())
    if csv is not None:
        with destination(csv) as file:
            file.write(audit_csv(found.domains))
        if is_standard_output(csv):
            return
    show_audit(found, top, source.manifest.corpus.source == "crawl", outlet.about(source.manifest))
