"""Rows as CSV, in which crawled text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence

from webcore.plaintext import spreadsheet_cell

Cells = Sequence[str | float | None]


def as_csv(columns: Sequence[str], rows: Iterable[Cells]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(
        [spreadsheet_cell(c) if isinstance(c, str) else c for c in row] for row in rows
    )
    return text.getvalue().encode()
