"""Seeding the frontiers: the roots, then what sitemaps and feeds call new, then the rest."""

import asyncio
from collections.abc import Sequence
from itertools import chain

from coordinator.crawling.domain_status import DomainStatus
from coordinator.crawling.relay import Relay
from webcore.messages.crawl import DiscoveredUrl, ProbeKind, ProbeResult
from webcore.plan import NOBODY, Router
from webcore.urls import origin
from webcore.wire.cluster import together

# How long a crawl with no page cap waits for sitemaps and feeds, before it begins beside them.
FIRST_CRAWL_WAIT, RECRAWL_WAIT = 3.0, 60.0


async def seed(relay: Relay, router: Router, statuses: Sequence[DomainStatus]) -> None:
    """A shard fetches URLs of equal rank in the order in which they are sent here."""

    def send_urgent(results: list[ProbeResult]) -> None:
        for url in chain(*(each.changed for each in results), *(each.latest for each in results)):
            relay.forward(DiscoveredUrl(router.shard(url), url, 1, in_sitemap=True, urgent=True))

    listings = _listings(router, statuses)
    peeks = [
        asyncio.create_task(relay.probe(shard, kind, url, peek=True))
        for (kind, url, replayed), shard in listings.items()
        if replayed is None
    ]
    try:
        if peeks:
            await asyncio.wait(peeks, timeout=_patience(statuses))
        for status in statuses:
            for root in dict.fromkeys([status.domain.root, status.landing or status.domain.root]):
                if (shard := router.shard(root)) != NOBODY:
                    relay.forward(DiscoveredUrl(shard, root, depth=0))
        send_urgent([peek.result() for peek in peeks if peek.done()])
        send_urgent(await together(peek for peek in peeks if not peek.done()))
    finally:
        for peek in peeks:
            peek.cancel()
    await together(relay.probe(shard, kind, url) for (kind, url, _), shard in listings.items())


def _listings(
    router: Router, statuses: Sequence[DomainStatus]
) -> dict[tuple[ProbeKind, str, int | None], int]:
    """The shard that reads each. Domains share an origin's sitemaps, but a replay has its own."""
    readers: dict[tuple[ProbeKind, str, int | None], int] = {}
    for number, status in enumerate(statuses):
        domain, replayed = status.domain, number if status.replays else None
        if domain.sitemaps and status.state != "failed":
            if status.landing:
                shard = router.shard_within(number, status.landing)
                readers[ProbeKind.FEEDS, status.landing, replayed] = shard
            home = origin(router.plan.moved.get(domain.name, domain.root))
            readers.setdefault((ProbeKind.SITEMAPS, home, replayed), router.shards_of(number)[0])
    return readers


def _patience(statuses: Sequence[DomainStatus]) -> float | None:
    """Under a page cap the order decides which pages there are, so the wait has no limit."""
    live = [each for each in statuses if not each.replays]
    if any(each.domain.max_pages and each.domain.sitemaps for each in live):
        return None
    return RECRAWL_WAIT if any(each.last for each in live) else FIRST_CRAWL_WAIT
