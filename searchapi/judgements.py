"""Reads relevance judgements: queries and their right answers, typed or from a spreadsheet."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from webcore.delimited import Row, read_rows
from webcore.errors import UsageError
from webcore.plaintext import printable
from webcore.textfiles import read_text
from webcore.urls import typed_url

_ADDRESS = re.compile(r"(?:https?://|www\.)\S", re.IGNORECASE)
_DELIMITER_BEFORE_ADDRESS = re.compile(r'([\t,;|]) *"? *(?:https?://|www\.)', re.IGNORECASE)
_SPACE_BEFORE_ADDRESS = re.compile(r"\s+(?=https?://|www\.)", re.IGNORECASE)
_QUOTED_BY_A_SPREADSHEET = re.compile(r'""|"https?://', re.IGNORECASE)
_QUERY_HEADING = re.compile(r"quer(?:y|ies)|q|search(?:[ _]?(?:terms?|query))?", re.IGNORECASE)
_FORM = "each line needs a query, a tab or comma, and the URL of its right answer"


class Judgement(NamedTuple):
    line: int
    query: str
    answers: list[str]  # any of them is right


def read_judgements(path: Path) -> list[Judgement]:
    """One judgement for each query, with the answers of all its lines. Raises UsageError."""
    judgements: dict[str, Judgement] = {}
    text, name = read_text(path), printable(str(path))
    column = None
    try:
        for line, cells in _rows(text):
            answers = [cell for cell in cells if _ADDRESS.match(cell)]
            if not answers and not judgements:  # a title or the headings
                headings = (n for n, cell in enumerate(cells) if _QUERY_HEADING.fullmatch(cell))
                column = next(headings, column)
                if column is not None or not any(map(_looks_like_path, cells[1:])):
                    continue
            query = _query(cells, column)
            if not answers or not query:
                raise UsageError(f"line {line} has no {'query' if answers else 'URL'}; {_FORM}")
            known = judgements.setdefault(query, Judgement(line, query, []))
            try:
                known.answers.extend(map(typed_url, answers))
            except UsageError as error:
                raise UsageError(f"line {line}: {error}") from None
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None
    if not judgements:
        raise UsageError(f"{name} has no query with a URL; {_FORM}")
    return list(judgements.values())


def _rows(text: str) -> Iterator[Row]:
    text = re.sub(r"(?m)^ *(?:#(?![\t,;|])|```).*", "", text)
    delimiters = Counter(_DELIMITER_BEFORE_ADDRESS.findall(text))
    delimiter = max(delimiters or "\t,;|", key=lambda each: delimiters[each] or text.count(each))
    # Between tabs, quotes that a person typed mark a phrase.
    literal = delimiter == "\t" and not _QUOTED_BY_A_SPREADSHEET.search(text)
    for line, row in read_rows(text.split("\n"), delimiter, "none" if literal else "lenient"):
        cells = [part for cell in row for part in _SPACE_BEFORE_ADDRESS.split(cell.strip())]
        if any("\n" in cell and delimiter in cell for cell in cells):
            raise UsageError(f"line {line}: a cell runs over other lines; check its quotes")
        if any(cells):
            yield line, cells


def _looks_like_path(cell: str) -> bool:
    return "/" in cell and " " not in cell and not cell[0].isdigit()


def _query(cells: list[str], column: int | None) -> str:
    """The query in `column` or, with no header, the first text that is not a row number."""
    texts = cells if column is None else cells[column : column + 1]
    texts = [cell for cell in texts if cell and not _ADDRESS.match(cell)]
    return " ".join(min(texts, key=str.isdigit, default="").split())
