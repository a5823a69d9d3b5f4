"""Exploring outwards from an anchor: which sites to crawl next."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from coordinator.reading import SnapshotReader
from webcore.config.sites import named
from webcore.errors import UsageError
from webcore.records import Outcome
from webcore.scope import Scopes, parse_scope
from webcore.settings import Domain
from webcore.tables import CODE, NONE
from webcore.urls import MAX_URL_LENGTH, is_document


def pinned(anchor: Domain) -> Domain:
    """The anchor with an explicit scope, which sites added on the same host cannot narrow."""
    return replace(anchor, scope=anchor.scope or (Scopes([anchor]).describe(0),))


async def outward_links(reader: SnapshotReader) -> Counter[str]:
    """How many links and redirects lead to each page outside every scope."""
    counts: Counter[str] = Counter()
    for shard in reader.shards:
        table = await shard.url_table("url", "outcome", "link_targets", "target")
        targets = np.concatenate([table.link_targets, table.target[table.target != NONE]])
        outside = targets[table.outcome[targets] == CODE[Outcome.OUT_OF_SCOPE]]
        rows, links = np.unique(outside, return_counts=True)
        counts.update(
            dict(zip(map(table.url.__getitem__, rows.tolist()), links.tolist(), strict=True))
        )
    return counts


def with_next_ring(
    domains: Sequence[Domain],
    links: Mapping[str, int],
    home_of: Callable[[str], str],
    max_sites: int,
) -> tuple[tuple[Domain, ...], int]:
    """`domains` plus the most linked new sites up to `max_sites`, and how many were left out.

    A new site is entered at its most linked page. It takes the anchor's page cap, and nothing
    else of it, so that no login leaves the anchor.
    """
    totals: Counter[str] = Counter()
    entry_pages: dict[str, str] = {}
    for url in sorted(links, key=lambda url: (-links[url], len(url), url)):
        if _can_start_at(url, home := home_of(url)):
            totals[home] += links[url]
            entry_pages.setdefault(home, url)
    homes = sorted(totals, key=lambda home: (-totals[home], home))
    chosen = homes[: max(max_sites - len(domains), 0)]
    cap, distance = domains[0].max_pages, domains[-1].distance + 1
    ring = (
        Domain(home.rstrip("/"), entry_pages[home], (home,), max_pages=cap, distance=distance)
        for home in chosen
    )
    return named([*domains, *ring]), len(homes) - len(chosen)


def _can_start_at(url: str, home: str) -> bool:
    if is_document(url) or len(url) > MAX_URL_LENGTH or "*" in home:
        return False
    try:
        return str(parse_scope(home)).rstrip("/") == home.rstrip("/")
    except UsageError:
        return False
