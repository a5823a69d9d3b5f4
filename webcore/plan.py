"""What a crawl covers, and which shard each URL goes to."""

import re
import zlib
from functools import lru_cache
from itertools import accumulate

from msgspec import Struct, json

from webcore.scope import Scopes
from webcore.settings import CrawlSettings, Domain
from webcore.urls import twin_key

NOBODY = -1


class Plan(Struct, frozen=True):
    domains: tuple[Domain, ...]
    crawl: CrawlSettings
    moved: dict[str, str] = {}  # new roots, by domain name

    @property
    def chosen_roots(self) -> list[str]:
        """The roots that a person named. Only these may be at private addresses."""
        return [domain.root for domain in self.domains if not domain.distance]


def shard_names(domain: Domain) -> list[str]:
    """Folder names that differ between domains, even where the file system ignores case."""
    slug = re.sub(r"[^a-z0-9.]+", "-", domain.name.lower()).strip("-.")[:60]
    if slug != domain.name:
        slug = f"{slug or 'domain'}_{zlib.crc32(domain.name.encode()):08x}"
    if domain.shards == 1:
        return [slug]
    return [f"{slug}_{part + 1}of{domain.shards}" for part in range(domain.shards)]


def share_of(total: int, part: int, parts: int) -> int:
    """One of `parts` nearly equal shares that add up to `total`."""
    return total // parts + (part < total % parts)


class Router:
    """Maps URLs to shards, which are numbered in domain order. Duplicates share a shard."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.scopes = Scopes(plan.domains, plan.moved)
        self.shard_names = [name for domain in plan.domains for name in shard_names(domain)]
        self.domain_of = [n for n, d in enumerate(plan.domains) for _ in range(d.shards)]
        self._firsts = [0, *accumulate(domain.shards for domain in plan.domains)]

    def shards_of(self, domain: int) -> range:
        return range(self._firsts[domain], self._firsts[domain + 1])

    def shard_within(self, domain: int, url: str) -> int:
        shards = self.shards_of(domain)
        if len(shards) == 1:
            return shards[0]
        return shards[zlib.crc32(twin_key(url).encode()) % len(shards)]

    def shard(self, url: str) -> int:
        """The shard that owns `url`, or NOBODY."""
        domain = self.scopes.owner(url)
        return NOBODY if domain is None else self.shard_within(domain, url)


@lru_cache(maxsize=2)
def router_for(encoded_plan: bytes) -> Router:
    """The router of a JSON plan. Cached, since all shards of a worker get the same plan."""
    return Router(json.decode(encoded_plan, type=Plan))
