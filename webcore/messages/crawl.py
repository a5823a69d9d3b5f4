"""What the coordinator and a crawling shard tell each other. See crawling.proto."""

from enum import IntEnum

from msgspec import Struct

from webcore.records import HostLease, Outcome

UNREACHED = 2**30  # the depth of a URL that only nofollow links point to


class DiscoveredUrl(Struct, frozen=True):
    shard: int
    url: str
    depth: int
    hops: int = 0  # redirects since the last link
    in_sitemap: bool = False


class ProbeKind(IntEnum):
    VISIT = 0  # ask for a root, or for a step of its redirects
    RECALL = 1  # tell what the journal has, and request nothing
    BOUNCE = 2  # go round a redirect loop with cookies
    BOUNCE_ROOT = 3  # the same, even outside every scope
    SITEMAPS = 4  # read the sitemaps of this origin


class Probe(Struct, frozen=True):
    ticket: int
    errand: ProbeKind
    url: str


class ProbeResult(Struct, frozen=True):
    ticket: int
    outcome: Outcome
    reason: str = ""
    target: str = ""
    title: str = ""


class OpenCrawl(Struct, frozen=True):
    lease: str
    crawl: int
    previous: int  # the last finished crawl, or 0
    shard: int
    plan: bytes


class StartCrawl(Struct, frozen=True):
    plan: bytes  # now with the roots that moved
    replay: bool = False  # answer from the previous crawl, and request nothing
    forget: bool = False  # let no previous version stand in for a failure


class CrawlCommand(Struct):
    opening: OpenCrawl | None = None
    beginning: StartCrawl | None = None
    offers: list[DiscoveredUrl] = []
    probes: list[Probe] = []
    grants: list[HostLease] = []
    recalls: list[str] = []
    seal: bool = False


class Progress(Struct, frozen=True):
    pages: int = 0
    waiting: int = 0
    failures: int = 0


class Count(Struct, frozen=True):
    name: str
    count: int


class CrawlSummary(Struct, frozen=True):
    outcomes: list[Count]
    traps: list[Count]  # URLs cut, by pattern
    kept: int  # pages whose last good version stands in
    problems: list[str]


class CrawlStatus(Struct):
    orders_done: int = 0
    idle: bool = False
    progress: Progress | None = None
    offers: list[DiscoveredUrl] = []
    findings: list[ProbeResult] = []
    wanted: list[str] = []
    returned: list[HostLease] = []
    cookie_redirects: list[str] = []
    sealed: CrawlSummary | None = None
