"""Reading a site's RSS and Atom feeds, for the pages that they announce."""

import asyncio
import io
import time
from collections.abc import Awaitable, Callable

import feedparser

from crawler.download import Failure, Result
from crawler.recency import Listing
from webcore.records import MAX_REDIRECTS, Outcome
from webcore.urls import MAX_URL_LENGTH, canonical

MAX_FEED_BYTES = 4 << 20
MAX_FEED_ENTRIES = 1000


def parse_feed(url: str, body: bytes, content_type: str = "") -> Listing:
    """The pages of the first entries. A feed has its latest first."""
    try:
        feed = feedparser.parse(
            io.BytesIO(body),  # it would take bytes for the name of a file
            response_headers={"content-location": url, "content-type": content_type},
            resolve_relative_uris=False,
            sanitize_html=False,
        )
    except Exception:  # its lenient parser raises all kinds of errors on malformed input
        return Listing(problems=[f"feed {url}: it could not be parsed"])
    if not feed.get("version"):
        return Listing(problems=[f"feed {url}: it is not an RSS or Atom feed"])
    pages: dict[str, str] = {}
    for entry in feed.entries[:MAX_FEED_ENTRIES]:
        # A guid stands in for a missing link, though it may be any text.
        href = entry.get("link") or ""
        is_address = entry.get("links") or href.startswith(("http://", "https://"))
        if is_address and 0 < len(href) <= MAX_URL_LENGTH and (page := canonical(href, url)):
            date = dict(entry).get("updated_parsed") or entry.get("published_parsed")
            pages.setdefault(page, time.strftime("%Y-%m-%dT%H:%M:%SZ", date) if date else "")
    return Listing(pages)


async def read_feed(
    url: str, fetch: Callable[[str, int], Awaitable[Result]], in_scope: Callable[[str], bool]
) -> Listing:
    """A feed that is out of scope, or that robots.txt forbids, lists nothing and is no problem."""
    here = url
    for _ in range(MAX_REDIRECTS + 1):
        if not in_scope(here):
            return Listing()
        reply = await fetch(here, MAX_FEED_BYTES)
        if isinstance(reply, Failure):
            is_blocked = reply.outcome is Outcome.BLOCKED
            return Listing(problems=[] if is_blocked else [f"feed {url}: {reply.reason}"])
        if reply.overflowed:
            limit = f"the limit of {MAX_FEED_BYTES >> 20} MiB"
            return Listing(problems=[f"feed {url}: it is larger than {limit}"])
        if not reply.target:
            declared = reply.headers.get("Content-Type", "")
            return await asyncio.to_thread(parse_feed, here, reply.body or b"", declared)
        here = reply.target
    return Listing(problems=[f"feed {url}: it redirects more than {MAX_REDIRECTS} times"])
