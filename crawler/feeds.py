"""Fetching a feed. It is parsed in an extraction process, since some input takes quadratic time."""

from collections.abc import Awaitable, Callable

from crawler.download import Failure, Result
from crawler.extraction.content import Content
from crawler.extraction.options import ExtractOptions
from crawler.extraction.pool import shared_pool
from crawler.recency import Listing
from webcore.records import MAX_REDIRECTS, Outcome

MAX_FEED_BYTES = 4 << 20


async def read_feed(
    url: str, fetch: Callable[[str, int], Awaitable[Result]], in_scope: Callable[[str], bool]
) -> Listing:
    """A feed that is out of scope, or that robots.txt forbids, lists nothing and is no problem."""

    def failed(reason: str) -> Listing:
        return Listing(problems=[f"feed {url}: {reason}"])

    here = url
    for _ in range(MAX_REDIRECTS + 1):
        if not in_scope(here):
            return Listing()
        reply = await fetch(here, MAX_FEED_BYTES)
        if isinstance(reply, Failure):
            return Listing() if reply.outcome is Outcome.BLOCKED else failed(reply.reason)
        if reply.overflowed:
            return failed(f"it is larger than the limit of {MAX_FEED_BYTES >> 20} MiB")
        if not reply.target:
            content = Content(here, reply.status, reply.headers, reply.body or b"")
            visit, page = await shared_pool().extract(content, ExtractOptions(as_feed=True))
            if page is None:
                return failed(visit.reason)
            return Listing(dict(zip((links := page.links).urls, links.anchors, strict=True)))
        here = reply.target
    return failed(f"it redirects more than {MAX_REDIRECTS} times")
