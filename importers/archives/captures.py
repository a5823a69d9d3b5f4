"""Turns an archived response into the visit and page that a live crawl would record."""

import hashlib
import re

from msgspec.structs import replace
from multidict import CIMultiDictProxy

from crawler import download
from crawler.compression import BadCompression, BodyDecoder
from crawler.download import NO_CONTENT, SNIFFED_BYTES, Failure, Reply
from crawler.extraction import is_html, location_target
from crawler.extraction.headers import content_type
from crawler.extraction.options import DEFAULT_OPTIONS
from crawler.extraction.pool import BlockingPool
from crawler.visitor import MAX_PAGE_BYTES, triage
from importers.archives.records import ArchivedResponse
from webcore.messages.importing import Capture
from webcore.records import Outcome, Page, Visit
from webcore.urls import MAX_URL_LENGTH, is_document, twin_key

PARTIAL = "the archive has only its beginning"
OUTLINE = "the archive has only its title and links"

_RANGE = re.compile(r"bytes (\d{1,18})-(\d{1,18})/(\d{0,18})")


def timestamp_of(date: str) -> str:
    """Digits that sort as the dates of WARC and ARC do."""
    return re.sub(r"[^0-9]", "", date)[:20].ljust(20, "0")


def capture_of(
    url: str, date: str, response: ArchivedResponse, partial: bool, pool: BlockingPool
) -> Capture:
    if len(url) > MAX_URL_LENGTH:
        reason = f"longer than {MAX_URL_LENGTH} characters"
        return with_precedence(Visit(url, Outcome.REFUSED, reason), date)
    if is_document(url):
        return with_precedence(Visit(url, Outcome.DOCUMENT), date)
    whole = is_whole(response) if has_content(url, response.status) else response.method == "GET"
    found = triage(url, _as_download(url, response, partial))
    if isinstance(found, Visit):
        return with_precedence(found, date, whole=whole)
    visit, packed = pool.extract(found, DEFAULT_OPTIONS)
    page = Page(packed.links, packed.text) if packed else None
    if page and (partial or response.is_outline):
        visit = replace(visit, reason=PARTIAL if partial else OUTLINE)
    if page and response.is_outline:  # it has no ids, and equal outlines prove only twins equal
        digest = hashlib.sha256(visit.digest + twin_key(url).encode()).digest()[:16]
        visit = replace(visit, digest=digest, references=b"")
    return with_precedence(visit, date, page, whole)


def is_whole(response: ArchivedResponse) -> bool:
    """Whether it answers a GET with all of a body."""
    found = _RANGE.match(response.headers.get("Content-Range", ""))
    is_all = bool(found and found[1] == "0" and found[3] == str(int(found[2]) + 1))
    is_get = response.method == "GET" and not response.is_outline
    return is_get and bool(response.payload) and (response.status != 206 or is_all)


def _missing_start(response: ArchivedResponse) -> str:
    """Why the payload is not even the beginning of the page, if so."""
    if response.method == "OPTIONS" or (response.method == "HEAD" and not response.payload):
        return f"the archive has only an answer to {response.method}"
    found = _RANGE.match(response.headers.get("Content-Range", ""))
    if response.status == 206 and found and int(found[1]):
        return "the archive has only a later part of it"
    if not response.payload and response.headers.get("Content-Length", "0").strip("0 "):
        return "the archive lacks its body"
    return ""


def with_precedence(
    visit: Visit, date: str, page: Page | None = None, whole: bool = True
) -> Capture:
    """The latest wins: of the whole ones, or else of those that neither failed nor loop."""
    is_usable = visit.outcome is not Outcome.FAILED and visit.target != visit.url
    tie_break = f"{page is not None:d} {visit.digest.hex()} {visit.status} {visit.target}"
    grade = is_usable * (1 + whole)
    return Capture(visit, f"{grade} {timestamp_of(date)} {tie_break} {visit.reason}", page)


def has_content(url: str, status: int) -> bool:
    """Whether the outcome depends on the body."""
    is_fetched = len(url) <= MAX_URL_LENGTH and not is_document(url)
    return is_fetched and 200 <= status < 300 and status not in NO_CONTENT


def _as_download(url: str, response: ArchivedResponse, partial: bool) -> download.Result:
    """The result that `crawler.download` would have given for this response."""
    status, headers = response.status, CIMultiDictProxy(response.headers)
    if status == 304:
        return Failure(Outcome.FAILED, "HTTP 304, with no earlier capture", status)
    if status in download.REDIRECTS:
        location = headers.get("Location", "").encode(errors="surrogateescape")
        if "Location" in headers and (target := location_target(location, url)):
            return Reply(status, headers, target=target)
        return Failure(Outcome.BROKEN, f"{download.status_line(status)} to no http(s) URL", status)
    if not has_content(url, status):
        return download.status_failure(status)
    if reason := _missing_start(response):
        return Failure(Outcome.FAILED, reason, status)
    try:
        body = _body(response, partial)
    except BadCompression as error:
        return Failure(Outcome.FAILED, f"the body {error}", status)
    content = body.content()
    if not is_html(content_type(headers), content[:SNIFFED_BYTES]):
        return Reply(status, headers)
    return Reply(status, headers, content, body.overflowed)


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
