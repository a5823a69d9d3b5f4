"""A shard's reply to a refresh. See refreshing.proto."""

from enum import StrEnum

from msgspec import Struct, json

from webcore.catalog import Catalog
from webcore.plan import Plan, Router, router_for


class Effect(StrEnum):
    """What a refresh has done to the results."""

    UPDATED = "updated"
    ADDED = "added"
    UNCHANGED = "unchanged"
    GONE = "gone"
    REFUSED = "refused"  # by a rule or a limit
    FAILED = "failed"  # it may work another time


class Refreshed(Struct, frozen=True):
    url: str
    outcome: Effect
    reason: str = ""
    target: str = ""  # the page that it redirects to, or that stands for it
    indexed: bool = False  # whether the index now has this very URL
    keys: list[int] = []  # hashes of its body and its own text, to compare with another shard's
    is_presumed: bool = False  # it is a twin of `target`, on another shard, unless that differs


def router_of(catalog: Catalog) -> Router:
    """The scopes and settings of the latest crawl, by which pages are refreshed."""
    crawled = catalog.crawl.domains if catalog.crawl else ()
    moved = {domain.name: domain.moved_to for domain in crawled if domain.moved_to}
    return router_for(json.encode(Plan(catalog.settings.domains, catalog.settings.crawl, moved)))
