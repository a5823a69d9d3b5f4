"""The entry point of extraction: a response's content in, a `Visit` and a `Page` out."""

import hashlib
from typing import NamedTuple

from msgspec.structs import replace
from selectolax.lexbor import SelectolaxError
from xxhash import xxh3_64_intdigest

from crawler.documents.limits import DOCUMENT_SECONDS
from crawler.documents.reading import read_document
from crawler.documents.sniffing import DocumentFormat, sniff_document
from crawler.extraction.directives import robots_directives
from crawler.extraction.headers import Headers, content_type, validator
from crawler.extraction.limits import FEED_SECONDS, PAGE_SECONDS, LimitExceeded
from crawler.extraction.metadata import file_date, parse_language
from crawler.extraction.options import ExtractOptions
from crawler.extraction.page import read_page
from crawler.extraction.shells import NEEDS_SCRIPTS
from webcore.documents import ONLY_NAMES
from webcore.packing import pack_references
from webcore.records import FileType, Links, Outcome, Page, Text, Visit

_QUICK_BYTES = 256 << 10
_READ_HEADERS = ("Content-Type", "Content-Language", "Refresh", "X-Robots-Tag", "Link")


class Content(NamedTuple):
    """A successful response with its whole body, live or archived."""

    url: str
    status: int
    headers: Headers
    body: bytes

    def document_format(self, options: ExtractOptions) -> DocumentFormat | None:
        if not options.documents:
            return None
        return sniff_document(self.url, content_type(self.headers), self.body)


def content_hash(content: Content) -> int:
    """A hash of what `extract` reads, apart from the validators, the cookies and the clock."""
    url, _, headers, body = content
    read = repr(([headers.getall(name, ()) for name in _READ_HEADERS], file_date(url, headers)))
    return xxh3_64_intdigest(body, xxh3_64_intdigest(read.encode()))


def extract(content: Content, options: ExtractOptions) -> tuple[Visit, Page | None]:
    """A pure function of its arguments, so that any process may run it."""
    if options.as_feed:
        return _extract_feed(content)
    if form := content.document_format(options):
        return _extract_document(content, form, options)
    url, status, headers, body = content
    try:
        extracted = read_page(url, body, headers, options)
    except LimitExceeded as limit:
        return Visit(url, Outcome.REFUSED, str(limit), status), None
    except SelectolaxError as error:
        raise MemoryError from error  # any bytes are HTML, so only an allocation can fail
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
        references=pack_references(extracted.references),
    )
    return visit, extracted.page


def _extract_feed(content: Content) -> tuple[Visit, Page | None]:
    from crawler.extraction.feeds import parse_feed  # feedparser is slow to load

    links = parse_feed(content.url, content.body, content_type(content.headers))
    if links is None:
        return Visit(content.url, Outcome.REFUSED, "it is not an RSS or Atom feed"), None
    return Visit(content.url, Outcome.DOCUMENT), Page(links, Text())


def _extract_document(
    content: Content, form: DocumentFormat, options: ExtractOptions
) -> tuple[Visit, Page | None]:
    found = read_document(content.body, content_type(content.headers), form)
    if found is None:
        return Visit(content.url, Outcome.DOCUMENT, "not HTML or a document", content.status), None
    reason = found.note if found.blocks else f"{found.note}; {ONLY_NAMES}"
    visit, text = _document_visit(content, options, found.file_type, reason), found.text()
    text = replace(
        text,
        date=text.date or file_date(content.url, content.headers),
        language=text.language or parse_language(content.headers.get("Content-Language", "")),
    )
    # Equal bytes make two documents one, but not if the bytes are a stub or nothing.
    digest = hashlib.sha256(content.body).digest()[:16] if found.is_sound else b""
    return replace(visit, digest=digest), Page(Links(), text)


def _document_visit(
    content: Content, options: ExtractOptions, file_type: FileType, reason: str
) -> Visit:
    headers = content.headers
    directives = robots_directives((), headers.getall("X-Robots-Tag", ()), options.agent)
    return Visit(
        content.url,
        Outcome.DOCUMENT,
        reason,
        content.status,
        etag=validator(headers, "ETag"),
        last_modified=validator(headers, "Last-Modified"),
        noindex="noindex" in directives,
        file_type=file_type,
    )


def unread(content: Content, options: ExtractOptions, outcome: Outcome, reason: str) -> Visit:
    """The visit for content that could not be extracted. The body's first KiB is enough."""
    if form := content.document_format(options):
        visit = _document_visit(content, options, form.claimed or "word", f"{reason}; {ONLY_NAMES}")
        # Without validators, the next crawl tries again.
        return replace(visit, etag="", last_modified="") if outcome is Outcome.FAILED else visit
    return Visit(content.url, outcome, reason, content.status)


def seconds_for(content: Content, options: ExtractOptions) -> float:
    """The limit on the CPU time of `extract`."""
    if content.document_format(options):
        return DOCUMENT_SECONDS
    return FEED_SECONDS if options.as_feed else PAGE_SECONDS + (len(content.body) >> 20)


def is_quick(content: Content, options: ExtractOptions) -> bool:
    """Whether `extract` should take only milliseconds, so that other jobs may wait behind it."""
    is_short = len(content.body) <= _QUICK_BYTES
    return is_short and not options.as_feed and not content.document_format(options)
