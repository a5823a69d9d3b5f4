"""Turns an archived response into the visit and page that a live crawl would record. No I/O."""

import re

from msgspec.structs import replace
from multidict import CIMultiDictProxy

from crawler.compression import BadCompression, BodyDecoder
from crawler.download import (
    NO_CONTENT,
    REDIRECTS,
    SNIFFED_BYTES,
    Reply,
    content_type,
    status_failure,
    status_line,
)
from crawler.extraction import is_html, location_target
from crawler.visitor import MAX_PAGE_BYTES, extract_visit, pageless_visit
from importers.archives.responses import ArchivedResponse
from webcore.messages.importing import Capture
from webcore.records import Outcome, Page, Visit
from webcore.urls import MAX_URL_LENGTH, is_document

PARTIAL = "the archive has only its beginning"

_AGENT = "quadrank"


def timestamp_of(date: str) -> str:
    """Digits that sort as the dates of WARC and ARC do."""
    return re.sub(r"[^0-9]", "", date)[:20].ljust(20, "0")


def capture_of(url: str, date: str, response: ArchivedResponse, partial: bool = False) -> Capture:
    visit, page = _visit(url, response, partial)
    return with_precedence(
        replace(visit, reason=PARTIAL) if page and partial else visit, date, page
    )


def with_precedence(visit: Visit, date: str, page: Page | None = None) -> Capture:
    """A capture with its precedence: the latest wins, unless it failed or redirects to itself."""
    is_informative = visit.outcome is not Outcome.FAILED and visit.target != visit.url
    tie_break = f"{page is not None:d} {visit.digest.hex()} {visit.status} {visit.target}"
    return Capture(
        visit, f"{is_informative:d} {timestamp_of(date)} {tie_break} {visit.reason}", page
    )


def has_content(url: str, status: int) -> bool:
    """Whether the outcome depends on the body."""
    is_fetched = len(url) <= MAX_URL_LENGTH and not is_document(url)
    return is_fetched and 200 <= status < 300 and status not in NO_CONTENT


def _visit(url: str, response: ArchivedResponse, partial: bool) -> tuple[Visit, Page | None]:
    status = response.status
    if len(url) > MAX_URL_LENGTH:
        return Visit(url, Outcome.REFUSED, f"longer than {MAX_URL_LENGTH} characters"), None
    if is_document(url):
        return Visit(url, Outcome.DOCUMENT), None
    if not has_content(url, status):
        return _without_content(url, response), None
    headers = CIMultiDictProxy(response.headers)
    try:
        body = _body(response, partial)
    except BadCompression as error:
        return Visit(url, Outcome.FAILED, f"the body {error}", status), None
    content = body.content()
    if not is_html(content_type(headers), content[:SNIFFED_BYTES]):
        return pageless_visit(url, Reply(status, headers)), None
    reply = Reply(status, headers, content, body.overflowed)
    if body.overflowed:
        return pageless_visit(url, reply), None
    return extract_visit(url, reply, content, (), _AGENT)


def _without_content(url: str, response: ArchivedResponse) -> Visit:
    status, headers = response.status, CIMultiDictProxy(response.headers)
    if status == 304:
        return Visit(url, Outcome.FAILED, "HTTP 304, with no earlier capture", status)
    if status not in REDIRECTS:
        failure = status_failure(status)
        return Visit(url, failure.outcome, failure.reason, status)
    location = headers.get("Location")
    if location is not None:
        target = location_target(location.encode(errors="surrogateescape"), url)
        if target:
            return pageless_visit(url, Reply(status, headers, target=target))
    return Visit(url, Outcome.BROKEN, f"{status_line(status)} to no http(s) URL", status)


def _body(response: ArchivedResponse, partial: bool) -> BodyDecoder:
    payload = response.unchunked()
    codings = ",".join(response.headers.getall("Content-Encoding", ()))
    try:
        body = BodyDecoder(codings, MAX_PAGE_BYTES)
        body.feed(payload)
        if not partial:
            body.check_complete()
    except BadCompression:
        if not is_html("", payload[:SNIFFED_BYTES]):
            raise
        body = BodyDecoder("", MAX_PAGE_BYTES)  # browsers archive it decoded, under the old header
        body.feed(payload)
    return body
