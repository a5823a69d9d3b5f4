"""Turns a server's reply into the record of a visit. No I/O."""

import hashlib
import re
from collections.abc import Sequence

from msgspec.structs import replace

from crawler.exchange import Reply, content_type
from crawler.extraction import LimitExceeded, read_page
from crawler.failures import status_line
from webcore.plaintext import printable
from webcore.records import Outcome, Page, Visit

MAX_PAGE_BYTES = 32 << 20
MAX_VALIDATOR_LENGTH = 1024

_RESTRICTION = re.compile("noindex|nofollow|none", re.IGNORECASE)


def conditions(previous: Visit | None) -> dict[str, str]:
    """The headers that make a request conditional."""
    if previous is None:
        return {}
    headers = {"If-None-Match": previous.etag, "If-Modified-Since": previous.last_modified}
    return {name: value for name, value in headers.items() if value}


def is_restricted(reply: Reply) -> bool:
    """An X-Robots-Tag comes and goes while the file stays the same, so a 304 cannot vouch."""
    return any(map(_RESTRICTION.search, reply.headers.getall("X-Robots-Tag", ())))


def unchanged(previous: Visit) -> Visit:
    reason = "" if previous.kept else previous.reason
    return replace(previous, status=304, kept=False, reason=reason)


def without_content(url: str, reply: Reply) -> Visit:
    """For a reply that has no page to read."""
    status = reply.status
    if reply.target:
        reason = status_line(status)
        return Visit(
            url, Outcome.REDIRECT, reason, status, reply.target, sets_cookie=reply.sets_cookie
        )
    if status == 304:
        return Visit(url, Outcome.FAILED, "HTTP 304 to a request that had no condition", status)
    if reply.overflowed:
        reason = f"the page is larger than the limit of {MAX_PAGE_BYTES >> 20} MiB"
        return Visit(url, Outcome.REFUSED, reason, status)
    kind = printable(content_type(reply.headers).partition(";")[0].strip()[:100])
    return Visit(url, Outcome.DOCUMENT, f"not HTML ({kind or 'no content type'})", status)


def with_content(
    url: str, reply: Reply, body: bytes, ignore_selectors: Sequence[str], token: str
) -> tuple[Visit, Page | None]:
    headers, status = reply.headers, reply.status
    try:
        reading = read_page(
            url,
            body,
            content_type(headers),
            headers.get("Refresh", ""),
            headers.getall("X-Robots-Tag", []),
            ignore_selectors,
            token,
        )
    except LimitExceeded as limit:
        return Visit(url, Outcome.REFUSED, str(limit), status), None
    if reading.redirect:
        reason, target = reading.redirect_kind, reading.redirect
        visit = Visit(url, Outcome.REDIRECT, reason, status, target, sets_cookie=reply.sets_cookie)
        return visit, None
    visit = Visit(
        url,
        Outcome.PAGE,
        status=status,
        etag=_validator(reply, "ETag"),
        last_modified=_validator(reply, "Last-Modified"),
        digest=hashlib.sha256(body).digest()[:16],
        noindex=reading.noindex,
    )
    return visit, reading.page


def _validator(reply: Reply, name: str) -> str:
    """Only what can be sent back byte for byte."""
    value = reply.headers.get(name, "")
    usable = len(value) <= MAX_VALIDATOR_LENGTH and value.isascii() and value.isprintable()
    return value if usable and not is_restricted(reply) else ""
