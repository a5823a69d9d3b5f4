"""Finds an origin's sitemaps and follows their indexes and redirects."""

import asyncio
from collections import deque

from crawler.credentials import Credentials
from crawler.exchange import Appetite
from crawler.failures import Failure
from crawler.fetch import Fetcher
from crawler.permission import Permission
from crawler.sitemaps import (
    MAX_SITEMAP_BYTES,
    MAX_SITEMAP_URLS,
    TOO_LARGE,
    Sitemap,
    parse_sitemap,
)
from webcore.records import MAX_REDIRECTS
from webcore.urls import canonical

MAX_SITEMAPS = 1000


class SitemapWalk:
    """Good for one walk."""

    def __init__(self, fetcher: Fetcher, permission: Permission, credentials: Credentials) -> None:
        self._fetcher = fetcher
        self._permission = permission
        self._credentials = credentials
        self._requested: set[str] = set()

    async def run(self, site: str) -> tuple[list[str], list[str]]:
        """The pages listed, each once, and one line for each problem."""
        rules = await self._permission.rules(site)
        if isinstance(rules, Failure):
            return [], [f"the sitemaps of {site} could not be found: {rules.reason}"]
        listed = [url for href in rules.file.sitemaps if (url := canonical(href, f"{site}/"))]
        waiting = deque(listed or [f"{site}/sitemap.xml"])
        pages: dict[str, None] = {}
        problems = []
        while waiting:
            url = waiting.popleft()
            if url in self._requested:
                continue
            if len(self._requested) >= MAX_SITEMAPS or len(pages) >= MAX_SITEMAP_URLS:
                limits = f"{MAX_SITEMAPS:,} files or {MAX_SITEMAP_URLS:,} addresses"
                problems.append(f"the sitemaps of {site} go on past the limit of {limits}")
                break
            sitemap = await self._read(url)
            pages.update(dict.fromkeys(sitemap.pages))
            # One more than can be read, so that the limit is reported.
            waiting.extend(list(dict.fromkeys(sitemap.sitemaps))[: MAX_SITEMAPS + 1])
            if sitemap.problem:
                problems.append(f"sitemap {url}: {sitemap.problem}")
        return list(pages), problems

    async def _read(self, url: str) -> Sitemap:
        chain = set()
        for _ in range(MAX_REDIRECTS + 1):
            chain.add(url)
            self._requested.add(url)
            headers = self._credentials.for_site_file(url)
            reply = await self._permission.objection(url) or await self._fetcher.get(
                url, headers, Appetite(MAX_SITEMAP_BYTES)
            )
            if isinstance(reply, Failure):
                return Sitemap(problem=reply.reason)
            if not reply.target:
                sitemap = await asyncio.to_thread(parse_sitemap, url, reply.body or b"")
                if reply.overflowed:
                    sitemap.problem = TOO_LARGE
                return sitemap
            url = reply.target
            if url in self._requested and url not in chain:
                return Sitemap()
        return Sitemap(problem=f"it redirects more than {MAX_REDIRECTS} times")
