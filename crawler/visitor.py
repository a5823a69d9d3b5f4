"""Visiting a URL: check robots.txt, fetch it, and turn the response into a `Visit` and a `Page`."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from crawler.auth import DomainAuth
from crawler.documents.limits import MAX_DOCUMENT_BYTES
from crawler.documents.sniffing import sniff_document
from crawler.download import Failure, Reply, Request, Result, status_line
from crawler.extraction import is_html
from crawler.extraction.content import Content, content_hash, unread
from crawler.extraction.headers import content_type, has_robots_directive, validator
from crawler.extraction.jobs import Extracted
from crawler.extraction.options import DEFAULT_OPTIONS, EXTRACTOR_VERSION, ExtractOptions
from crawler.extraction.pool import shared_pool
from crawler.feeds import read_feed
from crawler.fetch import Fetcher
from crawler.recency import Listing
from crawler.rendering import has_scripts
from crawler.rendering.resources import MAX_RESOURCE_BYTES
from crawler.robots import RobotsCache, product_token
from webcore.documents import is_fetched, type_by_ending
from webcore.patterns import UrlPatterns
from webcore.plaintext import printable
from webcore.records import MAX_REDIRECTS, HostLease, Outcome, Visit
from webcore.settings import CrawlSettings, Domain
from webcore.urls import MAX_URL_LENGTH, origin

if TYPE_CHECKING:
    from crawler.rendering.renderer import Renderer

MAX_PAGE_BYTES = 32 << 20

# Apache adds such an ending to the ETag of what it compresses, and then matches only the bare tag.
_CODING_SUFFIXES = ('-gzip"', '-br"')


class Visitor(AbstractAsyncContextManager["Visitor"]):
    """Fetches and extracts URLs for one domain, in one event loop. No server can make it raise.

    `roots` are those of all domains, for the address guard. `owns` says whether a URL is in this
    domain's scope. `request_lease` asks for a host lease, which is to arrive through `grant`.
    """

    def __init__(
        self,
        crawl: CrawlSettings,
        domain: Domain,
        roots: Sequence[str],
        owns: Callable[[str], bool],
        request_lease: Callable[[str], None],
    ) -> None:
        self._options = ExtractOptions(
            agent=product_token(crawl.user_agent),
            ignore_selectors=tuple(domain.ignore_selectors),
            markup=domain.deduplicate or domain.detect_soft_404,
            pagination=domain.follow_pagination,
            documents=domain.documents,
            feeds=domain.sitemaps,
        )
        self.fetcher = Fetcher(crawl, domain, roots, request_lease)
        self._auth = DomainAuth(domain, owns, roots)
        self._robots = RobotsCache(self.fetcher, self._auth, self._options.agent)
        self._crawl, self._domain = crawl, domain
        self._excluded = UrlPatterns(domain.exclude)
        self._renderer: Renderer | None = None  # made for the first page that needs it
        # A 304 is trusted only under the same fingerprint. It is stored, so no secret goes in.
        access = (sorted(crawl.resolve), bool(domain.basic_auth), sorted(dict(domain.headers)))
        inputs = repr((EXTRACTOR_VERSION, self._options, access, domain.render))
        self.fingerprint = hashlib.sha256(inputs.encode()).hexdigest()[:8]

    async def __aexit__(self, *exception: object) -> None:
        try:
            if self._renderer:
                await self._renderer.close()
        finally:
            await self.fetcher.close()

    async def visit(self, url: str, previous: Visit | None = None) -> Extracted:
        """Fetch `url`, following no redirect. No page comes with a visit that `is_unchanged`."""
        visit, page = await self._visit(url, previous)
        return replace(visit, fingerprint=self.fingerprint), page

    async def follow_cookie_loop(
        self, url: str, in_scope: Callable[[str], bool]
    ) -> Extracted | None:
        """Follow a redirect loop that sets cookies. Returns the visit if it ends at `url`."""
        here = url
        for _ in range(MAX_REDIRECTS + 1):
            visit, page = await self.visit(here)
            if visit.outcome is not Outcome.REDIRECT:
                return (visit, page) if here == url else None
            here = visit.target
            if not in_scope(here):
                break
        return None

    async def head(self, url: str) -> Result:
        """Check that `url` exists, without downloading it. GET confirms a refusal of HEAD."""
        headers = self._auth.for_page(url)
        result = await self._fetch_if_allowed(Request(url, headers, limit=0, method="HEAD"))
        if (
            isinstance(result, Failure)
            and result.pause is None
            and (result.status or result.malformed)
        ):
            return await self.fetcher.fetch(Request(url, headers, limit=1))
        return result

    async def check_health(self, url: str) -> Failure | None:
        """Ask again for a page that was served before. None if its host answers."""
        failure = await self.fetcher.check_health(Request(url, self._auth.for_page(url), limit=0))
        if failure is None:
            self._robots.forget_failure(origin(url))
        return failure

    def pause_as_asked(self, url: str, longest: float) -> bool:
        """Whether `url` is worth another visit, which will first wait out a long Retry-After."""
        if is_paused := self.fetcher.pause_as_asked(origin(url), longest):
            self._robots.forget_failure(origin(url))
        return is_paused

    async def sitemaps(self, origin: str) -> Listing:
        """The pages in an origin's sitemaps, in scope or not."""
        from crawler.sitemaps import SitemapCrawl  # lxml is slow to load, and sitemaps opt-in

        return await SitemapCrawl(self._robots, self._fetch_site_file).run(origin)

    async def feed(self, url: str, in_scope: Callable[[str], bool]) -> Listing:
        """The pages in a feed, in scope or not. The feed itself must be in scope."""
        return await read_feed(url, self._fetch_site_file, in_scope)

    async def _fetch_site_file(self, url: str, limit: int) -> Result:
        return await self._fetch_if_allowed(Request(url, self._auth.for_site_file(url), limit))

    def grant(self, lease: HostLease) -> None:
        self.fetcher.host(lease.host).grant(lease)

    async def release(self, host: str) -> HostLease:
        """Give up a host lease after a fair turn. If work remains, it is requested again first."""
        return await self.fetcher.host(host).release()

    async def _fetch_if_allowed(self, request: Request) -> Result:
        return await self._robots.check(request.url) or await self.fetcher.fetch(request)

    async def _visit(self, url: str, previous: Visit | None) -> Extracted:
        if len(url) > MAX_URL_LENGTH:
            reason = f"the URL is longer than the limit of {MAX_URL_LENGTH:,} characters"
            return Visit(url, Outcome.REFUSED, reason), None
        headers = self._auth.for_page(url)
        denial = await self._robots.check(url)
        is_blocked = denial is not None and denial.outcome is Outcome.BLOCKED
        if not (is_blocked or is_fetched(url, self._options.documents, self._options.pagination)):
            return Visit(url, Outcome.DOCUMENT), None
        conditions = _conditional_headers(previous)
        request = Request(url, {**headers, **conditions}, MAX_PAGE_BYTES, is_html)
        if self._options.documents:
            accepts = partial(_is_page_or_document, url)
            request = Request(url, request.headers, MAX_DOCUMENT_BYTES, accepts)
        result = denial or await self.fetcher.fetch(request)
        if isinstance(result, Reply) and result.status == 304 and previous and conditions:
            if has_robots_directive(result.headers):
                return await self._visit(url, None)
            reason = "" if previous.kept else previous.reason
            return replace(previous, status=304, kept=False, reason=reason), None
        found = triage(url, result, self._options)
        if isinstance(found, Visit):
            return found, None
        hashed = content_hash(found)
        # A kept visit has lost its own reason to that of the failure.
        if previous and hashed == previous.content_hash and not previous.kept:
            return _seen_again(previous, found), None
        visit, page = await self._extract(found)
        if self._domain.render and visit.outcome is Outcome.PAGE and has_scripts(found.body):
            from crawler.rendering.renderer import Renderer  # needs the render extra

            self._renderer = self._renderer or Renderer(self._crawl, self._fetch_for_browser)
            return await self._renderer.read(found, self._extract)
        if page or visit.outcome is Outcome.REDIRECT:  # what failed is tried again
            visit = replace(visit, content_hash=hashed)
        return visit, page

    async def _extract(self, content: Content) -> Extracted:
        return await shared_pool().extract(content, self._options)

    async def _fetch_for_browser(self, url: str, headers: Mapping[str, str]) -> Result:
        if pattern := self._excluded.match(url):
            return Failure(Outcome.EXCLUDED, f"it matches the excluded pattern {pattern}")
        own = {name.lower(): value for name, value in self._auth.for_page(url).items()}
        return await self._fetch_if_allowed(Request(url, {**headers, **own}, MAX_RESOURCE_BYTES))


def is_unchanged(visit: Visit, previous: Visit) -> bool:
    """Whether the server said so, or sent the same content again."""
    is_same = visit.status == 304 or 0 != visit.content_hash == previous.content_hash
    return is_same and visit.outcome is previous.outcome


def _seen_again(previous: Visit, content: Content) -> Visit:
    """The visit that extracting the same content again would give."""
    status, headers = content.status, content.headers
    if previous.outcome is Outcome.REDIRECT:
        return replace(previous, status=status, sets_cookie="Set-Cookie" in headers)
    etag, last_modified = validator(headers, "ETag"), validator(headers, "Last-Modified")
    return replace(previous, status=status, etag=etag, last_modified=last_modified)


def _is_page_or_document(url: str, declared: str, start: bytes) -> bool:
    return is_html(declared, start) or sniff_document(url, declared, start) is not None


def _conditional_headers(previous: Visit | None) -> dict[str, str]:
    if previous is None:
        return {}
    headers = {}
    if tag := previous.etag:
        has_suffix = tag.endswith(_CODING_SUFFIXES)
        headers["If-None-Match"] = f'{tag.rpartition("-")[0]}", {tag}' if has_suffix else tag
    if previous.last_modified:
        headers["If-Modified-Since"] = previous.last_modified
    return headers


def triage(url: str, reply: Result, options: ExtractOptions = DEFAULT_OPTIONS) -> Visit | Content:
    """The visit for a live or an archived response, or else its content to extract. No I/O."""
    status = reply.status
    if isinstance(reply, Failure):
        may_exist = options.documents and reply.outcome in (Outcome.FAILED, Outcome.REFUSED)
        file_type = type_by_ending(url) if may_exist else None
        return Visit(url, reply.outcome, reply.reason, status, file_type=file_type)
    redirect = partial(Visit, url, Outcome.REDIRECT, status=status, sets_cookie=reply.sets_cookie)
    if reply.target:
        return redirect(status_line(status), target=reply.target)
    if status == 304:
        reason = "HTTP 304 to a request that had no condition"
        return Visit(url, Outcome.FAILED, reason, status)
    body, declared = reply.body, content_type(reply.headers)
    if body is None:
        kind = printable(declared.partition(";")[0].strip()[:100]) or "no content type"
        return Visit(url, Outcome.DOCUMENT, f"not HTML ({kind})", status)
    content = Content(url, status, reply.headers, body)
    is_document = content.document_format(options) is not None
    what, limit = ("it", MAX_DOCUMENT_BYTES) if is_document else ("the page", MAX_PAGE_BYTES)
    if reply.overflowed or len(body) > limit:
        reason = f"{what} is larger than the limit of {limit >> 20} MiB"
        return unread(content, options, Outcome.REFUSED, reason)
    return content
