"""The messages of a crawl stream, between the coordinator and one shard. See crawling.proto.

`name` and `rename` give the names on the wire, where they differ.
"""

from enum import IntEnum

from msgspec import Struct, field

from webcore.records import HostLease, Outcome

UNREACHED = 2**30  # the depth of a URL that only nofollow links point to
# The names of a summary's `classified` counts.
SOFT_404S, NOT_CONTENT, ELSEWHERE_TOO = "soft-404", "not-content", "twin-of-another-domain"
KEPT_DOCUMENTS = "kept-document"


class DiscoveredUrl(Struct, frozen=True):
    """A URL for the frontier of the shard that owns it."""

    shard: int
    url: str
    depth: int
    hops: int = 0  # redirects since the last link
    in_sitemap: bool = False
    steps: int = 0  # hundredths of a click beyond `depth`, spent on `rel=next` and `hreflang`
    urgent: bool = False  # a sitemap or a feed says that it is new or changed


class Transfer(Struct, frozen=True):
    """A piece of a message from one shard to another."""

    shard: int
    sender: int
    data: bytes
    is_last: bool


class ProbeKind(IntEnum):
    VISIT = 0  # fetch a root, or one hop of its redirects
    LOOK_UP = 1  # read the journal, and fetch nothing
    COOKIE_LOOP = 2  # follow a redirect loop again, now with its cookies
    ROOT_COOKIE_LOOP = 3  # the same, even outside every scope
    SITEMAPS = 4  # read the sitemaps of this origin
    FEEDS = 5  # read the feeds that this page announces


class Probe(Struct, frozen=True, rename={"id": "ticket", "kind": "errand"}):
    """A request about one URL, outside the frontier. Its result has the same `id`."""

    id: int
    kind: ProbeKind
    url: str
    peek: bool = False  # report the urgent pages of sitemaps or feeds, and add none to the frontier


class ProbeResult(Struct, frozen=True, rename={"id": "ticket"}):
    id: int
    outcome: Outcome
    reason: str = ""
    target: str = ""
    title: str = ""
    status: int = 0
    # Of a peek: the pages that are new or changed since the previous crawl, and the latest few.
    changed: list[str] = []
    latest: list[str] = []


class OpenCrawl(Struct, frozen=True):
    lease: str
    crawl: int
    previous: int  # the last finished crawl, or 0
    shard: int
    plan: bytes
    restart: bool = False  # drop what the journal has of an interrupted crawl
    compact: bool = False  # leave no replaced record in the journal
    provisional: bytes = b""  # if not empty, fill a provisional index; its stop words, as JSON


class StartCrawl(Struct, frozen=True):
    plan: bytes  # now with the roots that moved
    replay: bool = False  # answer from the previous crawl, and request nothing
    forget: bool = False  # keep no page of the previous crawl in place of a failure
    landing: str = ""  # the page that the domain's root has just led to
    without_edits: bool = False  # replay the previous crawl as it was before any refresh


class PageCap(Struct, frozen=True):
    """The shard's new share of its domain's page cap."""

    pages: int


class CrawlCommand(Struct):
    open: OpenCrawl | None = field(default=None, name="opening")
    start: StartCrawl | None = field(default=None, name="beginning")
    discovered: list[DiscoveredUrl] = field(default_factory=list, name="offers")
    probes: list[Probe] = []
    grants: list[HostLease] = []
    recalls: list[str] = []  # hosts whose lease another shard waits for
    finish: bool = field(default=False, name="seal")  # write the URL table, and end the stream
    transfers: list[Transfer] = []
    page_cap: PageCap | None = None


class Progress(Struct, frozen=True):
    pages: int = 0
    waiting: int = 0
    failures: int = 0
    kept: int = 0  # of `pages`, those of the previous crawl that stand in for failures
    capped: int = 0  # URLs past the shard's share of the page cap
    paused_hosts: list[str] = []  # they are down, or have asked the crawler to wait


class Findable(Struct, frozen=True):
    """Counts of pages, by which a recrawl is judged. `emptied` and `textless` are estimates."""

    searchable: int = 0
    searchable_before: int = 0  # in the previous crawl
    emptied: int = 0  # searchable pages that have lost their own text since then
    textless: int = 0  # at most so many more have none of their own
    documents: int = 0  # that were read, and are search results
    merged: int = 0  # pages of other domains that have come to stand for some of these
    merged_documents: int = 0


class Count(Struct, frozen=True):
    name: str
    count: int


class CrawlSummary(Struct, frozen=True):
    outcomes: list[Count]
    traps: list[Count]  # URLs cut, by pattern
    kept: int  # pages kept from the previous crawl after a failure
    problems: list[str]
    classified: list[Count] = []  # pages that are soft 404s, and that are no content
    unfetched: int = 0  # URLs that failed because their host stayed down
    outages: list[str] = []  # why each such host was given up
    findable: Findable = Findable()


class CrawlStatus(Struct):
    commands_done: int = field(default=0, name="orders_done")
    idle: bool = False
    progress: Progress | None = None
    discovered: list[DiscoveredUrl] = field(default_factory=list, name="offers")
    probe_results: list[ProbeResult] = field(default_factory=list, name="findings")
    lease_requests: list[str] = field(default_factory=list, name="wanted")  # hosts
    released: list[HostLease] = field(default_factory=list, name="returned")
    cookie_redirects: list[str] = []  # URLs that set a cookie and redirected
    summary: CrawlSummary | None = field(default=None, name="sealed")  # in the last status
    transfers: list[Transfer] = []
