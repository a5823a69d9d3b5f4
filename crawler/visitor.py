"""A URL in, an outcome out: what one shard uses to ask the web for anything."""

import asyncio
import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Self

from msgspec.structs import replace

from crawler import visits
from crawler.credentials import Credentials
from crawler.exchange import Appetite, Reply
from crawler.extraction import is_html
from crawler.failures import Failure
from crawler.fetch import Fetcher
from crawler.permission import Permission
from crawler.robots import product_token
from webcore.records import MAX_REDIRECTS, HostLease, Outcome, Page, Visit
from webcore.settings import CrawlSettings, Domain
from webcore.urls import MAX_URL_LENGTH, is_document

# Raise it when a page would be read differently, so that recrawls read every page again.
READER_VERSION = 1

_PAGES = Appetite(visits.MAX_PAGE_BYTES, is_html)
# A thread costs more than it saves, but keeps a huge page from stalling the event loop.
_READ_IN_PLACE = 1 << 20
_READER = ThreadPoolExecutor(1, thread_name_prefix="reader")


class Visitor:
    """Make and use it inside one event loop. Nothing that a server does makes it raise.

    `roots` are those of all domains, for the address guard. `owns` says whether a URL is in this
    domain's scope. `want_baton` asks for a host's baton, which is to arrive through `grant`.
    """

    def __init__(
        self,
        crawl: CrawlSettings,
        domain: Domain,
        roots: Sequence[str],
        owns: Callable[[str], bool],
        want_baton: Callable[[str], None],
    ) -> None:
        self._selectors = domain.ignore_selectors
        self._token = product_token(crawl.user_agent)
        self._fetcher = Fetcher(crawl, domain, roots, want_baton)
        self._credentials = Credentials(domain, owns, roots)
        self._permission = Permission(self._fetcher, self._credentials, self._token)
        # Other access may bring other pages. No secret goes in, since the recipe is stored.
        access = (sorted(crawl.resolve), bool(domain.basic_auth), sorted(dict(domain.headers)))
        ingredients = repr((READER_VERSION, self._token, list(self._selectors), access))
        self.recipe = hashlib.sha256(ingredients.encode()).hexdigest()[:8]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._fetcher.close()

    async def visit(self, url: str, previous: Visit | None = None) -> tuple[Visit, Page | None]:
        """One hop. If the page is as it was, the visit is `previous` with status 304."""
        visit, page = await self._visit(url, previous)
        return replace(visit, recipe=self.recipe), page

    async def bounce(
        self, url: str, in_scope: Callable[[str], bool]
    ) -> tuple[Visit, Page | None] | None:
        """What `url` answers once its redirects have set their cookies, if they lead back to it."""
        here = url
        for _ in range(MAX_REDIRECTS + 1):
            visit, page = await self.visit(here)
            if visit.outcome is not Outcome.REDIRECT:
                return (visit, page) if here == url else None
            here = visit.target
            if not in_scope(here):
                break
        return None

    async def sitemap_urls(self, origin: str) -> tuple[list[str], list[str]]:
        """The URLs in an origin's sitemaps, in scope or not, and one line for each problem."""
        from crawler.sitemap_walk import SitemapWalk  # lxml is slow to load, and sitemaps opt-in

        return await SitemapWalk(self._fetcher, self._permission, self._credentials).run(origin)

    def grant(self, baton: HostLease) -> None:
        self._fetcher.host(baton.host).grant(baton)

    async def release(self, host: str) -> HostLease:
        """Give up a baton after a fair turn. If work remains, `want_baton` is called first."""
        return await self._fetcher.host(host).release()

    async def _visit(self, url: str, previous: Visit | None) -> tuple[Visit, Page | None]:
        if len(url) > MAX_URL_LENGTH:
            reason = f"the URL is longer than the limit of {MAX_URL_LENGTH:,} characters"
            return Visit(url, Outcome.REFUSED, reason), None
        headers = self._credentials.for_page(url)
        objection = await self._permission.objection(url)
        if is_document(url) and (objection is None or objection.outcome is not Outcome.BLOCKED):
            return Visit(url, Outcome.DOCUMENT), None
        conditions = visits.conditions(previous)
        reply = objection or await self._fetcher.get(url, {**headers, **conditions}, _PAGES)
        if isinstance(reply, Failure):
            return Visit(url, reply.outcome, reply.reason, reply.status), None
        if reply.status == 304 and previous and conditions:
            if visits.is_restricted(reply):
                return await self._visit(url, None)
            return visits.unchanged(previous), None
        return await self._read(url, reply)

    async def _read(self, url: str, reply: Reply) -> tuple[Visit, Page | None]:
        if reply.body is None or reply.overflowed:
            return visits.without_content(url, reply), None
        read = partial(visits.with_content, url, reply, reply.body, self._selectors, self._token)
        if len(reply.body) <= _READ_IN_PLACE:
            return read()
        return await asyncio.get_running_loop().run_in_executor(_READER, read)
