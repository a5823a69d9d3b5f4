"""Reads a list of sites: one root a line, or a spreadsheet saved as CSV or TSV."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from webcore.config.sites import Site
from webcore.delimited import read_rows
from webcore.errors import UsageError
from webcore.plaintext import printable
from webcore.textfiles import read_text
from webcore.validators import MAX_NAME_LENGTH, shown, split_login

_DELIMITERS = "\t;,|"
# What was meant as an address, valid or not.
_URL = re.compile(
    r"<?(?:[a-z]+:?//[^\t\n,;|]*?(?:[/?][^\t\n]*)?"  # a scheme, even a mistyped one
    r"|(?:[^\s:@,;|]+:\S*@)?"  # or a login,
    r"(?:(?:[\w-]+\.)+[^\W\d][\w-]+\.?|localhost|[a-z][\w-]*(?=:\d)"  # a host name
    r"|\d+(?:\.\d+){3}|\[[\da-f:]+\])"  # or number,
    r"(?::\d+)?(?:[/?#][^\t\n]*)?)>?",  # a port and a path
    re.IGNORECASE,
)
_COMMENT = re.compile(r"(?:^|\s)#.*")
# What comes along when a list is copied: invisible marks, Markdown lines and terminal colours.
_DECORATION = re.compile(
    r"[\u200b\u200e\u200f\u2060]|^```.*|^[-|=: ]+$|\x1b\[[\d;]*m", re.MULTILINE
)
# A space inside a path, as in /Computer Science/, does not start a name.
_ADDRESS_FIRST = re.compile(
    r"(?P<url>(?=\S*\.\w|\w+://)(?:\w+://)?+(?:[^\s/]+|\S+/|\S+\.\w+|\S+(?=\s[\s(–-])))"
    r"\s++(?P<name>.+)"
)
_NAME_FIRST = re.compile(r"(?P<name>[^/]*)\s(?P<url>(?:https?://|www\.)\S+)")
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)])\s+")
_URL_HEADINGS = re.compile(
    r"(root|start|site|web|home|homepage|website)?(urls?|roots?)|(web)?address(es)?|adresse"
    r"|websites?|homepages?|links?|sites?|domains?|hosts?"
)
_NAME_HEADINGS = (  # the likeliest first
    *("name", "sitename", "departmentname", "deptname", "displayname", "nom", "nombre"),
    *("department", "dept", "title", "label", "unit", "faculty", "school", "site", "domain"),
)
_BEST_URL_HEADINGS = ("url", "root")
_MISTYPED_URL = re.compile(r"h[tps]+[:;/]|www\W|[a-z][\w-]*\.\S+$", re.IGNORECASE)
_SECOND_URL = re.compile(r"\s(?:https?://|www\.)")
_TITLE_ROWS = 6  # how far above a header a title may hold a URL


class _SiteRow(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def has_url(self) -> bool:
        return any(map(_URL.fullmatch, self.cells))

    @property
    def headings(self) -> list[str]:
        return [re.sub(r"\(.*\)|[^a-z]", "", cell.lower()) for cell in self.cells]

    @property
    def is_header(self) -> bool:
        return not self.has_url and any(map(_URL_HEADINGS.fullmatch, self.headings))


def read_sites(path: Path) -> list[Site]:
    """The sites in a file, in order. Raises UsageError, with the line, for one that is unusable."""
    text = read_text(path)
    try:
        sites = _sites(_rows(text))
    except UsageError as error:
        raise UsageError(printable(f"{path}, {error}")) from None
    if not sites:
        raise UsageError(
            printable(f"{path} lists no site; give one on each line, as in https://example.edu/")
        )
    return sites


def _sites(rows: list[_SiteRow]) -> list[Site]:
    header, body = _header_and_body(rows)
    if not any(row.has_url for row in body):
        return []
    url_column = _url_column(header, body)
    name_column = _name_column(header, body, url_column)
    sites = []
    for row in body:
        root = row.cell(url_column)
        if not root and not any("://" in cell for cell in row.cells):
            continue  # a subheading, a total, or a unit with no site
        if _SECOND_URL.search(root):
            raise UsageError(f"line {row.line}: a cell holds two addresses; give each a row")
        if not _URL.fullmatch(root):
            raise UsageError(
                f"line {row.line}: {shown(root)} is not a site's address; "
                "write it as https://..., or start the line with # to skip it"
            )
        try:
            split_login(root)
        except UsageError as error:
            raise UsageError(f"line {row.line}: {error}") from None
        name = "" if name_column is None else row.cell(name_column)
        sites.append(Site(root, " ".join(printable(name).split())[:MAX_NAME_LENGTH] or None))
    return sites


def _header_and_body(rows: list[_SiteRow]) -> tuple[list[str], list[_SiteRow]]:
    """The column headings, if there are any that we know, and the rows below the titles."""
    for position, row in enumerate(rows):
        following = rows[position + 1 : position + _TITLE_ROWS]
        if row.is_header:
            if following and following[0].is_header:
                continue  # a title such as "Websites", above the real header
            return row.headings, [each for each in rows[position:] if each.cells != row.cells]
        is_data = row.has_url or any(map(_MISTYPED_URL.match, row.cells))
        is_title = any(each.is_header and sum(map(bool, each.cells)) > 1 for each in following)
        if is_data and not is_title:
            return [], rows[position:]
    return [], []


def _url_column(header: Sequence[str], body: Sequence[_SiteRow]) -> int:
    urls = [(n, cell) for row in body for n, cell in enumerate(row.cells) if _URL.fullmatch(cell)]
    counts = Counter(column for column, _ in urls)
    headed = [n for n, name in enumerate(header) if counts[n] and _URL_HEADINGS.fullmatch(name)]
    if headed:
        return max(headed, key=lambda n: (header[n].endswith(_BEST_URL_HEADINGS), counts[n]))
    schemes = Counter(column for column, cell in urls if "://" in cell)
    score = {column: (count, schemes[column]) for column, count in counts.items()}
    best, *others = sorted(score, key=score.__getitem__, reverse=True)
    if others and score[others[0]] == score[best]:
        raise UsageError(
            f"line {body[0].line}: several columns hold addresses; "
            'give one site a line, or head the right column "url"'
        )
    return best


def _name_column(header: Sequence[str], body: Sequence[_SiteRow], url_column: int) -> int | None:
    """The column of names: by its heading, or else the first of words that are mostly distinct."""
    if header:
        columns = {name: n for n, name in enumerate(header) if n != url_column}
        return next((columns[name] for name in _NAME_HEADINGS if name in columns), None)
    cells: dict[int, list[str]] = {}
    for row in {row.cell(url_column): row for row in body if row.cell(url_column)}.values():
        for column, cell in enumerate(row.cells):
            if cell and column != url_column:
                cells.setdefault(column, []).append(cell)
    for column, names in sorted(cells.items()):
        are_words = all(re.search(r"[^\W\d]", n) and not re.search("@|://", n) for n in names)
        if are_words and 2 * len(set(names)) > len(names):
            return column
    return None


def _rows(text: str) -> list[_SiteRow]:
    """The rows, split at the delimiter that sets most URLs apart, or else line by line."""
    text = _DECORATION.sub("", text)
    tables = {delimiter: _table(text, delimiter) for delimiter in _DELIMITERS}
    delimiter, best = max(tables.items(), key=lambda table: _split_url_rows(table[1]))
    lines = _lines(text)
    if not _split_url_rows(best):
        return lines
    for row in best:
        # An unclosed quote takes the rows below it into one cell.
        below = (line for cell in row.cells for line in cell.split("\n")[1:] if delimiter in line)
        if any(_URL.fullmatch(cell) for line in below for cell in line.split(delimiter)):
            raise UsageError(f"line {row.line}: a cell runs over other sites; check its quotes")
    # In a plain list, a comma or semicolon in the middle of the odd URL separates nothing.
    is_table = (
        (len(best[0].cells) > 1 and not best[0].has_url)  # a header
        or 2 * _split_url_rows(best) >= sum(1 for row in lines if _URL.fullmatch(row.cell(0)))
        or any(len(row.cells) > 1 and row.cell(0).endswith("/") for row in best)
    )
    return best if is_table else lines


def _split_url_rows(rows: list[_SiteRow]) -> int:
    return sum(len(row.cells) > 1 and row.has_url for row in rows)


def _table(text: str, delimiter: str) -> list[_SiteRow]:
    # A comment may hold a lone quote, so it goes before cells are read. "#," heads row numbers.
    lines = re.sub(rf"(?m)^[ \t]*#(?!{re.escape(delimiter)}).*", "", text).split("\n")
    rows = []
    for line, cells in read_rows(lines, delimiter, "lenient"):
        address = _COMMENT.sub("", cells[0])
        if address != cells[0] and _URL.fullmatch(address):
            cells = [address]  # the delimiter is part of a comment
        rows.append(_SiteRow(line, [re.sub(r"(?:^|\s)#\s.*", "", cell).strip() for cell in cells]))
    return [row for row in rows if any(row.cells)]


def _lines(text: str) -> list[_SiteRow]:
    """Each line's address, and the words before or after it."""
    rows = []
    for number, whole in enumerate(text.split("\n"), 1):
        line = _BULLET.sub("", _COMMENT.sub("", whole).strip()).strip("\"'“”‘’,; \t")
        words = line.split()
        if all(map(_URL.fullmatch, words)):
            rows += [_SiteRow(number, [word]) for word in words]
        elif found := _ADDRESS_FIRST.fullmatch(line) or _NAME_FIRST.fullmatch(line):
            rows.append(_SiteRow(number, [found["url"], found["name"].strip(" :-–()")]))
        else:
            rows.append(_SiteRow(number, [line]))
    return rows
