"""The stored form of a sitemap's or a feed's listing: a journal record with a key of its own.

Its links are the listed pages, latest first, with their dates in place of anchor texts. Its
reason has a line for each problem.
"""

from itertools import chain, repeat

from crawler.recency import Listing, by_recency, changed_since, latest
from rankworker.crawling.journal import JournalRecord
from webcore.records import Links, Outcome, Page, Text, Visit

SITEMAPS_KEY = "sitemaps of "  # an origin follows
FEED_KEY = "feed at "  # its URL follows


def listed_pages(record: JournalRecord | None) -> dict[str, str]:
    """Each page's date, by its URL. Format 1 has no dates."""
    links = (record and record.outline()[1]) or Links()
    return dict(zip(links.urls, chain(links.anchors, repeat("")), strict=False))


def listing_record(
    key: str, listing: Listing, previous: JournalRecord | None, keeps_last_good: bool
) -> JournalRecord:
    """The previous crawl fills in what could not be read, and once a sitemap that has vanished."""
    pages, problems, old = listing.pages, listing.problems, listed_pages(previous)
    if listing.absence and previous and old and previous.visit.reason != listing.absence:
        problems = [listing.absence]
    if problems and keeps_last_good:
        pages = old | pages
    pages = by_recency(pages, old)
    visit = Visit(key, Outcome.DOCUMENT, "\n".join(problems))
    return JournalRecord.of(visit, Page(Links(list(pages), list(pages.values())), Text()))


def urgent_pages(
    record: JournalRecord, previous: JournalRecord | None
) -> tuple[list[str], list[str]]:
    """The pages that are new or changed since the previous crawl, and the latest few."""
    pages, is_feed = listed_pages(record), record.visit.url.startswith(FEED_KEY)
    return changed_since(pages, listed_pages(previous)), latest(pages, is_feed)
