"""Which columns of a table hold the two ends of a link."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from webcore.delimited import read_rows
from webcore.errors import UsageError

_NOISE = re.compile(r"[\W_]+|url|uri|node|page|name|id\b|address|domain|host|site|vertex|blog")
_SOURCE = re.compile("source|src|from|origin|start|referr?er|parent|citing|linking|quelle|von")
_TARGET = re.compile("target|tgt|dst|dest|destination|to|end|child|cited|linked|ziel|nach")


class LinkColumns(NamedTuple):
    """The value of --columns: two headings, or two column numbers from 1."""

    source: str
    target: str

    @classmethod
    def typed(cls, text: str) -> Self:
        names = [name.strip() for name in text.split(",")]
        if len(names) != 2 or not all(names) or names[0] == names[1] or "0" in names:
            raise UsageError("--columns takes two headings or numbers, as in from,to or 2,3")
        return cls(*names)

    @property
    def numbered(self) -> bool:
        return all(name.isdecimal() and int(name) for name in self)

    def positions(self) -> tuple[int, int]:
        return int(self.source) - 1, int(self.target) - 1


def find_columns(cells: Sequence[str], wanted: LinkColumns | None = None) -> tuple[int, int] | None:
    """The source's column and the target's, if `cells` are a header."""
    headings = [cell.casefold() for cell in cells]
    if wanted and not wanted.numbered:
        source, target = (name.casefold() for name in wanted)
        named = source in headings and target in headings
        return (headings.index(source), headings.index(target)) if named else None
    roles = list(map(_role, headings))
    if "source" not in roles or "target" not in roles:
        return None
    if wanted:
        return wanted.positions() if max(wanted.positions()) < len(cells) else None
    return roles.index("source"), roles.index("target")


class ReportHeader(NamedTuple):
    """The header of a link report, such as Screaming Frog's "All Inlinks"."""

    line: int
    delimiter: str
    ends: tuple[int, int]
    columns: dict[str, int]  # by heading, in lower case


def report_header(lines: Sequence[str]) -> ReportHeader | None:
    """Older reports have a title above it."""
    for delimiter in ",;\t":
        for line, cells in read_rows(lines[:3], delimiter, "strict"):
            columns = {cell.strip().casefold(): number for number, cell in enumerate(cells)}
            is_report = "type" in columns and not columns.keys().isdisjoint(
                ("anchor", "status code")
            )
            if is_report and (ends := find_columns(cells)):
                return ReportHeader(line, delimiter, ends, columns)
    return None


def _role(heading: str) -> str:
    word = _NOISE.sub("", heading)
    return "source" if _SOURCE.fullmatch(word) else "target" if _TARGET.fullmatch(word) else ""
