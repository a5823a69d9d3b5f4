"""Lists of sites: one root a line, or a spreadsheet saved as CSV or TSV."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from webcore.config.site_rows import Row, looks_like_url, split_rows
from webcore.config.sites import Site
from webcore.errors import UsageError
from webcore.plaintext import printable
from webcore.textfiles import read_text
from webcore.validators import MAX_NAME_LENGTH, shown, split_login

# The likeliest come first.
_URL_HEADINGS = re.compile(
    r"(root|start|site|web|home|homepage|website)?(urls?|roots?)|(web)?address(es)?|adresse"
    r"|websites?|homepages?|links?|sites?|domains?|hosts?"
)
_NAME_HEADINGS = (
    *("name", "sitename", "departmentname", "deptname", "displayname", "nom", "nombre"),
    *("department", "dept", "title", "label", "unit", "faculty", "school", "site", "domain"),
)
_BEST_URL_HEADINGS = ("url", "root")
_MISTYPED_URL = re.compile(r"h[tps]+[:;/]|www\W|[a-z][\w-]*\.\S+$", re.IGNORECASE)
_SECOND_URL = re.compile(r"\s(?:https?://|www\.)")
_TITLE_ROWS = 6  # how far above a header a title may hold a URL


def read_sites(path: Path) -> list[Site]:
    """The sites in a file, in order. Raises UsageError, with the line, for one that is unusable."""
    text = read_text(path)
    try:
        sites = _sites(split_rows(text))
    except UsageError as error:
        raise UsageError(printable(f"{path}, {error}")) from None
    if not sites:
        raise UsageError(
            printable(f"{path} lists no site; give one on each line, as in https://example.edu/")
        )
    return sites


def _sites(rows: list[Row]) -> list[Site]:
    header, body = _header_and_body(rows)
    if not any(looks_like_url(cell) for row in body for cell in row.cells):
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
        if not looks_like_url(root):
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


def _header_and_body(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """The column headings, if there are any that we know, and the rows below the titles."""
    for position, row in enumerate(rows):
        headings = _headings(row)
        if any(map(_URL_HEADINGS.fullmatch, headings)) and not _has_url(row):
            following = rows[position + 1 :]
            if following and not _has_url(following[0]) and _is_header(following[0]):
                continue  # a title such as "Websites", above the real header
            return headings, [other for other in following if other.cells != row.cells]
        is_data = _has_url(row) or any(map(_MISTYPED_URL.match, row.cells))
        if is_data and not any(map(_is_wide_header, rows[position + 1 : position + _TITLE_ROWS])):
            return [], rows[position:]
    return [], []


def _headings(row: Row) -> list[str]:
    return [re.sub(r"\(.*\)|[^a-z]", "", cell.lower()) for cell in row.cells]


def _has_url(row: Row) -> bool:
    return any(map(looks_like_url, row.cells))


def _is_header(row: Row) -> bool:
    return not _has_url(row) and any(map(_URL_HEADINGS.fullmatch, _headings(row)))


def _is_wide_header(row: Row) -> bool:
    return _is_header(row) and sum(map(bool, row.cells)) > 1


def _url_column(header: Sequence[str], body: Sequence[Row]) -> int:
    urls = [
        (column, cell)
        for row in body
        for column, cell in enumerate(row.cells)
        if looks_like_url(cell)
    ]
    counts = Counter(column for column, _ in urls)
    headed = [n for n, name in enumerate(header) if counts[n] and _URL_HEADINGS.fullmatch(name)]
    if headed:
        return max(headed, key=lambda n: (header[n].endswith(_BEST_URL_HEADINGS), counts[n]))
    schemes = Counter(column for column, cell in urls if "://" in cell)
    merit = {column: (count, schemes[column]) for column, count in counts.items()}
    best, *others = sorted(merit, key=merit.__getitem__, reverse=True)
    if others and merit[others[0]] == merit[best]:
        raise UsageError(
            f"line {body[0].line}: several columns hold addresses; "
            'give one site a line, or head the right column "url"'
        )
    return best


def _name_column(header: Sequence[str], body: Sequence[Row], url_column: int) -> int | None:
    """The column headed as names. With no header, the first that gives each site its own words."""
    if header:
        columns = {name: n for n, name in enumerate(header) if n != url_column}
        return next((columns[name] for name in _NAME_HEADINGS if name in columns), None)
    cells: dict[int, list[str]] = {}
    for row in {row.cell(url_column): row for row in body if row.cell(url_column)}.values():
        for column, cell in enumerate(row.cells):
            if cell and column != url_column:
                cells.setdefault(column, []).append(cell)
    for column, names in sorted(cells.items()):
        are_words = all(
            re.search(r"[^\W\d]", name) and not re.search("@|://", name) for name in names
        )
        if are_words and 2 * len(set(names)) > len(names):
            return column
    return None
