"""`quadrank import` and `explore`, which make a snapshot of other than the configured sites."""

from quadrank.cli.options import Json
from quadrank.cli.output import say
from quadrank.cli.progress import progress_display
from quadrank.cli.summary import show_damage, show_report
from quadrank.jobs import exploring
from quadrank.jobs.importing import ImportOptions, import_files


def import_(options: ImportOptions, as_json: Json = False) -> int:
    report = import_files(options, say)
    show_report(report, as_json)
    if not report.published:
        number = report.snapshot
        say(f"The crawl is still served. Use --snapshot {number}, or: quadrank rollback {number}")
    return show_damage(report.skipped, report.damage)


def explore(options: exploring.ExploreOptions, as_json: Json = False) -> int:
    return show_report(exploring.explore(options, progress_display()), as_json)
