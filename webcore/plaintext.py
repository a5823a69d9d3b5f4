"""Crawled text and queries stay text, wherever they are shown."""

import re

# Control characters, line separators, bidirectional overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Text that looks escaped already is escaped too, so that escaping can be undone.
_FORMULA = re.compile(r"'*\s*[=+@-]")


def printable(text: str) -> str:
    """`text` as one line that cannot steer a terminal or forge a log entry."""
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", text)


def spreadsheet_cell(text: str) -> str:
    """`text` in a form that a spreadsheet does not run as a formula."""
    text = printable(text)
    return f"'{text}" if _FORMULA.match(text) else text


def from_spreadsheet_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
