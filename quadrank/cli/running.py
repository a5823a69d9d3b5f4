"""The commands that make a snapshot, or serve one."""

from contextlib import suppress
from typing import Annotated

from typer import Option

from coordinator.events import Event, SitesDropped
from quadrank.cli.options import DEFAULT_HOST, DEFAULT_PORT, ConsoleOptions, Host, Json, Port
from quadrank.cli.output import PARTIAL, say, show
from quadrank.cli.progress import progress_display
from quadrank.cli.summary import print_domains, print_ranking, show_report
from quadrank.jobs import crawling, series, serving
from quadrank.jobs.options import CrawlOptions, Location, RankOptions, RunOptions, Workers
from quadrank.jobs.results import Report
from quadrank.jobs.saved_options import parse_every
from webcore.logs import start_server_log


def run(
    options: RunOptions,
    console: ConsoleOptions,
    every: Annotated[
        str | None,
        Option(
            "--every",
            metavar="TIME",
            help="Repeat the run, as in 24h or 30m. A domain's own `every` wins.",
        ),
    ] = None,
    serve: Annotated[bool, Option("--serve", help="Serve search too, until stopped.")] = False,
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    as_json: Json = False,
) -> int:
    seconds = None if every is None else parse_every(every)
    display, warnings = progress_display(), list[Event]()

    def emit(event: Event) -> None:
        """A warning would scroll away above the report, so it is kept for the end."""
        (warnings.append if isinstance(event, SitesDropped) and event.published else display)(event)

    def on_report(report: Report) -> int:
        try:
            return show_report(report, as_json)
        finally:
            while warnings:
                display(warnings.pop())

    addresses = serving.Addresses((host, port), console.address())
    if serve or addresses.console:
        start_server_log()
        return PARTIAL * serving.run_and_serve(options, seconds, addresses, emit, on_report)
    if seconds is None:
        return on_report(crawling.run(options, emit))
    with suppress(KeyboardInterrupt):
        series.run_every(seconds, options, emit, on_report)
    return 0


def crawl(options: CrawlOptions, as_json: Json = False) -> int:
    report = crawling.crawl(options, progress_display())
    show(report, as_json, lambda report: print_domains(report.domains))
    return PARTIAL if report.failed else 0


def rank(options: RankOptions, as_json: Json = False) -> None:
    show(crawling.rank(options, say), as_json, print_ranking)


def serve(
    location: Location,
    console: ConsoleOptions,
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    workers: Workers = None,
) -> None:
    start_server_log()
    serving.serve(location, workers, serving.Addresses((host, port), console.address()), say)
