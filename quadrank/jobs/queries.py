"""The job `queries`."""

import re
from typing import NamedTuple

from coordinator.events import Notice
from coordinator.queries import QueryLogReader
from coordinator.query_counts import QueryReport, QueryTally
from linkanalysis.spreadsheets import as_csv
from quadrank.jobs.loop import wait
from quadrank.jobs.workspace import Workspace
from webcore.plaintext import spreadsheet_cell
from webcore.query_log import EMAIL, NUMBER

DEFAULT_DAYS = 30

# What `evaluate` would take for an answer, or for a comment.
_MISREAD = re.compile(r"(?:^|\s)(?:https?://|www\.)|^(?:#|```)")


class QueryLog(NamedTuple):
    report: QueryReport
    tally: QueryTally


def queries(workspace: Workspace, days: int, limit: int, with_pairs: bool) -> QueryLog:
    reader = QueryLogReader(days, with_pairs)
    with workspace.connect() as endpoints:
        report = wait(reader.report(endpoints, limit))
    for problem in report.problems:
        workspace.emit(Notice(problem))
    return QueryLog(report, reader.tally)


def clicked_csv(tally: QueryTally) -> bytes:
    """A file for `evaluate`. Queries that could not be asked again as they stand are left out."""
    rows = (
        (query, url, clicks)
        for query, url, clicks in tally.clicked_pairs()
        if not (EMAIL in query or NUMBER in query or _MISREAD.search(query))
        if spreadsheet_cell(query) == query
    )
    return as_csv(("query", "url", "clicks"), rows)
