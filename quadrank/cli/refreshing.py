"""`quadrank refresh`."""

from coordinator.events import Notice
from coordinator.refreshing import RefreshReport
from quadrank.cli.options import Json
from quadrank.cli.output import PARTIAL, print_line, say, show
from quadrank.jobs import refreshing
from quadrank.jobs.options import RefreshOptions
from webcore.messages.refresh import Effect


def refresh(options: RefreshOptions, as_json: Json = False) -> int:
    """It returns once searches show the outcome, and works during a run too.

    Each URL is updated, added, unchanged, gone, refused or failed. The last two make the exit
    status 3.
    """
    report = refreshing.refresh(options, say)
    show(report, as_json, _print_report)
    return PARTIAL if report.failed else 0


def _print_report(report: RefreshReport) -> None:
    for page in report.pages:
        print_line(f"{page.outcome:<10} {page.url}" + f"  ({page.reason})" * bool(page.reason))
    if any(page.outcome == Effect.ADDED for page in report.pages):
        say(Notice("A new page outlasts the next crawl only if a link or a sitemap leads to it."))
