"""The entry point of extraction: a response's content in, a `Visit` and a `Page` out."""

import hashlib
from typing import NamedTuple

from crawler.extraction.headers import Headers, validator
from crawler.extraction.limits import PAGE_SECONDS, LimitExceeded
from crawler.extraction.options import ExtractOptions
from crawler.extraction.page import read_page
from crawler.extraction.shells import NEEDS_SCRIPTS
from webcore.records import Outcome, Page, Visit

_QUICK_BYTES = 256 << 10


class Content(NamedTuple):
    """A successful response with its whole body, live or archived."""

    url: str
    status: int
    headers: Headers
    body: bytes


def extract(content: Content, options: ExtractOptions) -> tuple[Visit, Page | None]:
    """A pure function of its arguments, so that any process may run it."""
    url, status, headers, body = content
    try:
        extracted = read_page(url, body, headers, options)
    except LimitExceeded as limit:
        return Visit(url, Outcome.REFUSED, str(limit), status), None
    if extracted.redirect:
        kind, target = extracted.redirect_kind, extracted.redirect
        sets_cookie = "Set-Cookie" in headers
        return Visit(url, Outcome.REDIRECT, kind, status, target, sets_cookie=sets_cookie), None
    visit = Visit(
        url,
        Outcome.PAGE,
        NEEDS_SCRIPTS if extracted.needs_scripts else "",
        status=status,
        etag=validator(headers, "ETag"),
        last_modified=validator(headers, "Last-Modified"),
        digest=hashlib.sha256(body).digest()[:16],
        noindex=extracted.noindex,
        needs_scripts=extracted.needs_scripts,
        markup=extracted.markup,
    )
    return visit, extracted.page


def unread(
    content: Content, options: ExtractOptions, outcome: Outcome, reason: str
) -> tuple[Visit, Page | None]:
    """What is recorded of content that could not be extracted."""
    return Visit(content.url, outcome, reason, content.status), None


def seconds_for(content: Content, options: ExtractOptions) -> float:
    """The limit on the CPU time of `extract`."""
    return PAGE_SECONDS + (len(content.body) >> 20)


def is_quick(content: Content, options: ExtractOptions) -> bool:
    """Whether `extract` should take only milliseconds, so that other jobs may wait behind it."""
    return len(content.body) <= _QUICK_BYTES
