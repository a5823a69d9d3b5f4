"""`quadrank import` and `explore`, which make a snapshot of other than the configured sites."""

from quadrank.cli.options import Json
from quadrank.cli.output import say
from quadrank.cli.progress import progress_display
from quadrank.cli.summary import show_damage, show_report
from quadrank.jobs import exploring
from quadrank.jobs.importing import ImportOptions, import_files
from webcore.plaintext import counted


def import_(options: ImportOptions, as_json: Json = False) -> int:
    report = import_files(options, say)
    show_report(report, as_json)
    left_out = report.links_left_out
    line = f"{counted(left_out, 'link')} left out"
    if left_out:
        share = left_out / (left_out + report.links)
        line += f", {share:.0%} of all: their targets are broken or were not captured"
        line += "" if options.keep_uncaptured else ". To count them, add --keep-uncaptured"
    say(line)
    if not report.published:
        number = report.snapshot
        say(f"The crawl is still served. Use --snapshot {number}, or: quadrank rollback {number}")
    return show_damage(report.skipped, report.damage)


def explore(options: exploring.ExploreOptions, as_json: Json = False) -> int:
    return show_report(exploring.explore(options, progress_display()), as_json)
