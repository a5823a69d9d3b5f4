"""A site auditor's report of links, as the captures that a crawl of those sites would give.

Its rows come in any order, so all its links are held in memory.
"""

from collections.abc import Iterator, Sequence

from crawler.download import REDIRECTS, status_failure, status_line
from importers.graphfiles.blocks import Skip, Unreadable, read_blocks
from importers.graphfiles.columns import ReportHeader, report_header
from importers.graphfiles.reading import skipping
from importers.inputs import Input, read_failure
from webcore.delimited import read_rows
from webcore.messages.importing import Capture, Losses
from webcore.records import Links, Outcome, Page, Text, Visit
from webcore.urls import canonical, is_document

_HYPERLINKS = ("hyperlink", "ahref", "href")
_REDIRECTS = ("http redirect", "redirect", "meta refresh", "javascript redirect")


class _Report:
    def __init__(self) -> None:
        self._links: dict[str, dict[tuple[str, str], bool]] = {}  # by page: is each followed?
        self._statuses: dict[str, tuple[int | None, str]] = {}
        self._redirects: dict[str, str] = {}

    def add(self, header: ReportHeader, cells: list[str]) -> bool:
        """False if the row is cut short."""

        def cell(heading: str) -> str:
            number = header.columns.get(heading, len(cells))
            return " ".join(cells[number].split()) if number < len(cells) else ""

        if len(cells) <= max(*header.ends, header.columns["type"]):
            return False
        kind, code = cell("type").casefold(), cell("status code")
        if kind not in _HYPERLINKS + _REDIRECTS:
            return True
        source, target = (canonical(cells[number].strip()) for number in header.ends)
        if source and target:  # and not, say, an e-mail address
            self._statuses[target] = int(code) if code.isdecimal() else None, cell("status")
            if kind in _REDIRECTS:
                self._redirects[source] = target
            else:
                link = target, cell("anchor") or cell("alt text")
                links = self._links.setdefault(source, {})
                links[link] = links.get(link) or cell("follow").casefold() != "false"
        return True

    def captures(self) -> Iterator[Capture]:
        for url in dict.fromkeys((*self._links, *self._statuses, *self._redirects)):
            visit, links = self._visit(url), self._links.get(url, {})
            followed = [link for link, is_followed in links.items() if is_followed]
            urls, anchors = [url for url, _ in followed], [text for _, text in followed]
            unfollowed = sorted({url for url, _ in links}.difference(urls))
            page = Page(Links(urls, anchors, unfollowed), Text())
            yield Capture(visit, "", page if visit.outcome is Outcome.PAGE else None)

    def _visit(self, url: str) -> Visit:
        status, words = self._statuses.get(url, (None, ""))
        if target := self._redirects.get(url):
            return Visit(
                url,
                Outcome.REDIRECT,
                status_line(status) if status else "redirect",
                status or 0,
                target,
            )
        if status == 0:
            outcome = Outcome.BLOCKED if "robots" in words.casefold() else Outcome.FAILED
            return Visit(url, outcome, words or "no answer")
        if status and 400 <= status < 1000:
            failure = status_failure(status)
            return Visit(url, failure.outcome, failure.reason, status)
        if is_document(url) and url not in self._links:
            return Visit(url, Outcome.DOCUMENT)
        if status in REDIRECTS:
            return Visit(url, Outcome.PAGE, "it redirects, but the report does not say where")
        return Visit(
            url, Outcome.PAGE, "" if url in self._links else "the report has none of its links"
        )


def read_link_reports(files: Sequence[Input], losses: Losses) -> Iterator[Capture]:
    report = _Report()
    for file in files:
        skip = skipping(file, losses)
        try:
            _read(file, report, skip)
        except Unreadable as error:
            skip(error.line, error.reason)
        except OSError as error:
            skip(0, read_failure(error))
    yield from report.captures()


def _read(file: Input, report: _Report, skip: Skip) -> None:
    header = None
    with file.open() as content:
        for block in read_blocks(content):
            lines = block.text().split("\n")
            if not (header := header or report_header(lines)):
                raise Unreadable("its header is not within the first three lines")
            for number, cells in read_rows(lines, header.delimiter, "strict"):
                line = block.line + number - 1
                if (
                    line > header.line
                    and (any(cells) or not cells)
                    and not report.add(header, cells)
                ):
                    skip(line, "the line is cut short, or a quote is never closed")
