"""Which of the pages in a sitemap or a feed to fetch first. No I/O.

The dates that a site states only order the fetches. No page is skipped because of one.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice

MAX_CHANGED = 10_000
MAX_LATEST = 20

Dates = Mapping[str, str]  # by URL, each as the site wrote it; empty where it gave none


@dataclass
class Listing:
    """What an origin's sitemaps list, or what one feed does."""

    pages: dict[str, str] = field(default_factory=dict)  # as `Dates`
    problems: list[str] = field(default_factory=list)
    absence: str = ""  # why no sitemap was found, if robots.txt promises none


def by_recency(pages: Dates, previous: Dates) -> dict[str, str]:
    """What is new or changed since `previous`, latest first, and then the rest in its old order.

    So the order is the same while nothing changes, and a page cap keeps the same pages.
    """
    changed = sorted(_changed(pages, previous), key=lambda url: -_seconds(pages[url]))
    return {url: pages[url] for url in (*changed, *previous) if url in pages}


def changed_since(pages: Dates, previous: Dates) -> list[str]:
    """The first pages that are new or have another date. With no `previous` there are none."""
    return _changed(pages, previous)[:MAX_CHANGED] if previous else []


def latest(pages: Dates, is_feed: bool) -> list[str]:
    """The first few in `by_recency`'s order, unless their dates do not set them apart."""
    first = list(islice(pages, MAX_LATEST))
    if is_feed:
        return first
    oldest = min(map(_seconds, set(pages.values())), default=0.0)
    return [url for url in first if _seconds(pages[url]) > oldest]


def _changed(pages: Dates, previous: Dates) -> list[str]:
    had_dates = any(previous.values())
    return [
        url
        for url, date in pages.items()
        if url not in previous or (had_dates and date != previous[url])
    ]


def _seconds(date: str) -> float:
    """A W3C date, which may be only a year or a month. Anything else counts as the oldest."""
    try:
        moment = datetime.fromisoformat(date + {4: "-01-01", 7: "-01"}.get(len(date), ""))
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except ValueError:
        return -math.inf
