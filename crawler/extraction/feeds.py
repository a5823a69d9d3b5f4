"""The extraction of an RSS or Atom feed: the pages that it announces, and their dates."""

import io
import time

import feedparser

from webcore.records import Links
from webcore.urls import MAX_URL_LENGTH, canonical

MAX_FEED_ENTRIES = 1000


def parse_feed(url: str, body: bytes, content_type: str = "") -> Links | None:
    """The first entries' pages, with their dates in place of anchor texts. None if no feed."""
    feed = feedparser.parse(
        io.BytesIO(body),  # it would take bytes for the name of a file
        response_headers={"content-location": url, "content-type": content_type},
        resolve_relative_uris=False,
        sanitize_html=False,
    )
    if not feed.get("version"):
        return None
    pages: dict[str, str] = {}
    for entry in feed.entries[:MAX_FEED_ENTRIES]:
        # A guid stands in for a missing link, though it may be any text.
        href = entry.get("link") or ""
        is_address = entry.get("links") or href.startswith(("http://", "https://"))
        if is_address and 0 < len(href) <= MAX_URL_LENGTH and (page := canonical(href, url)):
            date = dict(entry).get("updated_parsed") or entry.get("published_parsed")
            pages.setdefault(page, time.strftime("%Y-%m-%dT%H:%M:%SZ", date) if date else "")
    return Links(list(pages), list(pages.values()))
