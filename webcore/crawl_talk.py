"""What the coordinator and a crawling shard tell each other. See crawling.proto."""

from enum import IntEnum

from msgspec import Struct

from webcore.records import Baton, Outcome

UNREACHED = 2**30  # the depth of a URL that only nofollow links point to


class Offer(Struct, frozen=True):
    shard: int
    url: str
    depth: int
    hops: int = 0  # redirects since the last link
    in_sitemap: bool = False


class Errand(IntEnum):
    VISIT = 0  # ask for a root, or for a step of its redirects
    RECALL = 1  # tell what the journal has, and request nothing
    BOUNCE = 2  # go round a redirect loop with cookies
    BOUNCE_ROOT = 3  # the same, even outside every scope
    SITEMAPS = 4  # read the sitemaps of this origin


class Probe(Struct, frozen=True):
    ticket: int
    errand: Errand
    url: str


class Finding(Struct, frozen=True):
    ticket: int
    outcome: Outcome
    reason: str = ""
    target: str = ""
    title: str = ""


class Opening(Struct, frozen=True):
    lease: str
    crawl: int
    previous: int  # the last finished crawl, or 0
    shard: int
    plan: bytes


class Beginning(Struct, frozen=True):
    plan: bytes  # now with the roots that moved
    replay: bool = False  # answer from the previous crawl, and request nothing
    forget: bool = False  # let no previous version stand in for a failure


class Order(Struct):
    opening: Opening | None = None
    beginning: Beginning | None = None
    offers: list[Offer] = []
    probes: list[Probe] = []
    grants: list[Baton] = []
    recalls: list[str] = []
    seal: bool = False


class Progress(Struct, frozen=True):
    pages: int = 0
    waiting: int = 0
    failures: int = 0


class Count(Struct, frozen=True):
    name: str
    count: int


class Sealed(Struct, frozen=True):
    outcomes: list[Count]
    traps: list[Count]  # URLs cut, by pattern
    kept: int  # pages whose last good version stands in
    problems: list[str]


class News(Struct):
    orders_done: int = 0
    idle: bool = False
    progress: Progress | None = None
    offers: list[Offer] = []
    findings: list[Finding] = []
    wanted: list[str] = []
    returned: list[Baton] = []
    cookie_redirects: list[str] = []
    sealed: Sealed | None = None
