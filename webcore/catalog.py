"""The cluster's one small record of what exists and what is served.

Every worker stores a copy, and the copy with the highest epoch is the truth.
"""

import math
from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from webcore.errors import NoSnapshotError, UnknownDomainError, UsageError
from webcore.plaintext import printable
from webcore.settings import AlertSettings, Settings

# fresh: crawled this time. kept: left out on purpose. stale: failed, and has its last good crawl,
# or an incomplete one. failed: has nothing.
DomainState = Literal["fresh", "kept", "stale", "failed"]

PAGING_SECONDS = 300
PROVISIONAL = 0  # the number of the snapshot that a first crawl fills, and that has no graph

_NAMES_SHOWN = 10


class DomainNames:
    """Looks a domain up by its name: as written, or else in any letter case."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = tuple(names)
        self._numbers = {name.casefold(): number for number, name in enumerate(self.names)}
        self._numbers |= {name: number for number, name in enumerate(self.names)}

    def find(self, name: str) -> int | None:
        return self._numbers.get(name, self._numbers.get(name.casefold()))

    def number(self, name: str) -> int:
        if (number := self.find(name)) is None:
            known = ", ".join(self.names[:_NAMES_SHOWN]) + ", …" * (len(self.names) > _NAMES_SHOWN)
            shown = printable(name[:80])
            raise UnknownDomainError(f"there is no domain '{shown}'; there are: {known}")
        return number


class DomainSummary(Struct, frozen=True):
    name: str
    root: str
    pages: int = 0
    documents: int = 0
    worker: str = ""  # the addresses that held it when this was written, comma-separated
    state: DomainState = "fresh"
    crawled: str = ""  # when its pages were last fetched
    moved_to: str = ""
    landing: str = ""  # the page that its root led to
    notes: tuple[str, ...] = ()  # why it failed; caps and traps that cut it
    outcomes: dict[str, int] = {}  # URLs by outcome
    soft_404s: int = 0  # of the broken URLs
    not_content: int = 0  # of the pages: those that are ranked, but are no search results
    twins_elsewhere: int = 0  # of the twins: those for which a page of another domain stands
    unfetched: int = 0  # URLs that failed because their host stayed down
    # The most findable pages that it has had since a loss was last accepted; 0 if unknown.
    accepted_size: int = 0
    accepted_total: int = 0  # likewise, of pages and searched documents together
    emptied: int = 0  # pages that have lost their own text since then


class ShardSummary(Struct, frozen=True):
    name: str
    domains: tuple[int, ...]  # positions in the list of domains
    nodes: int = 0


class Corpus(Struct, frozen=True):
    """A finished crawl or import: what a snapshot is built from."""

    number: int
    domains: tuple[DomainSummary, ...]
    shards: tuple[ShardSummary, ...]
    source: Literal["crawl", "import"] = "crawl"


class Ranking(Struct, frozen=True):
    rounds: Annotated[int, Meta(description="Exchanges between the workers.")]
    converged: Annotated[bool, Meta(description="Whether it settled in the rounds allowed.")]
    residual: Annotated[float, Meta(description="The L1 change of one more iteration.")]
    toggling: Annotated[int, Meta(description="Scores that oscillated, and were resolved.")]
    damping: Annotated[float, Meta(description="The damping factor.")]
    sweeps: Annotated[int, Meta(description="Local sweeps between exchanges.")]


class Manifest(Struct, frozen=True):
    """A snapshot. Its nodes are numbered through all shards, in the order of `shards`."""

    number: int
    created: str
    corpus: Corpus
    links: int
    cross_links: int  # between domains
    ranking: Ranking
    stop_words: tuple[str, ...] | None = None  # None is the SMART list
    label: str = ""
    changes: int = 0  # how many the operator had made by then, such as removals
    waiting: int = 0  # of the provisional snapshot: the URLs that its crawl has yet to fetch

    @property
    def is_provisional(self) -> bool:
        return self.number == PROVISIONAL

    @property
    def pages(self) -> int:
        return sum(domain.pages for domain in self.corpus.domains)

    @property
    def documents(self) -> int:
        return sum(domain.documents for domain in self.corpus.domains)


class Attempt(Struct, frozen=True):
    """The latest try to crawl a domain."""

    time: float  # when it began, or when it failed; in seconds since the epoch
    failures: int = 0  # in a row


class Copy(Struct, frozen=True):
    """A worker that has all of a shard's files."""

    member: str  # the name of its data folder
    address: str  # when this was written


class Catalog(Struct, frozen=True):
    cluster: str = ""  # a random name, which tells this cluster's workers from another's
    epoch: int = 0
    settings: Settings = field(default_factory=Settings)  # of the latest crawl
    last_corpus_number: int = 0
    last_snapshot_number: int = 0
    unfinished_crawl: int = 0  # its number, while a crawl runs or waits to be resumed
    crawl: Corpus | None = None  # the latest that finished
    unfinished_run: bool = False  # `crawl` belongs to a run that has yet to publish it
    crawl_only: tuple[str, ...] = ()  # the `--only` of the latest crawl, finished or not
    attempts: dict[str, Attempt] = {}  # by the name of the domain
    published: int = 0
    snapshots: tuple[Manifest, ...] = ()
    provisional: Manifest | None = None  # only while nothing is published
    # When snapshots last gave way to another as the published one, in seconds since the epoch.
    replaced: dict[int, float] = {}
    replicas: int = 1  # the copies that each shard should have
    placement: dict[str, tuple[Copy, ...]] = {}  # by shard; empty without replicas

    @property
    def stored(self) -> tuple[Manifest, ...]:
        """Every snapshot that has files."""
        return (*self.snapshots, self.provisional) if self.provisional else self.snapshots

    def searchable(self, wanted: int | str | None = None) -> Manifest:
        """As `snapshot`, but the provisional one will do."""
        if self.provisional and wanted in (None, PROVISIONAL, str(PROVISIONAL), f"#{PROVISIONAL}"):
            return self.provisional
        return self.snapshot(wanted)

    def replaced_after(self, published: int, now: float) -> dict[int, float]:
        """What `replaced` becomes when this snapshot is published now."""
        times = self.replaced | {self.published: now}
        numbers = (each.number for each in self.snapshots if each.number != published)
        return {number: times[number] for number in numbers if number in times}

    def is_current(self, number: int, now: float) -> bool:
        """Whether a snapshot is published, or was so lately that visitors may be paging it."""
        age = now - self.replaced.get(number, -math.inf)
        # A time in the future is another machine's clock, and must not extend the wait for long.
        return number == self.published or abs(age) <= PAGING_SECONDS

    def without_secrets(self) -> "Catalog":
        """Passwords, headers and proxies are all in the settings of the domains and alerts."""
        return replace(self, settings=replace(self.settings, domains=(), alerts=AlertSettings()))

    def snapshot(self, wanted: int | str | None = None) -> Manifest:
        """The snapshot with this number or label, or the published one. `#N` is always a number."""
        if wanted is None and self.provisional:
            raise NoSnapshotError(
                "nothing has been ranked yet: the first run has not finished, "
                "and until it has there are only provisional search results"
            )
        if wanted is None and not self.published:
            raise NoSnapshotError("nothing has been ranked yet; start with: quadrank run URL...")
        key = wanted if isinstance(wanted, str) else f"#{wanted or self.published}"
        numbered = [each for each in self.snapshots if str(each.number) == key.removeprefix("#")]
        labelled = [each for each in self.snapshots if each.label == key][-1:]
        if numbered and labelled and numbered != labelled and not key.startswith("#"):
            raise UsageError(
                f"{key} is a snapshot's number and another's label; "
                f"write '#{key}' or '#{labelled[0].number}'"
            )
        if not numbered and not labelled:
            raise NoSnapshotError(f"there is no snapshot {key}; list them with: quadrank snapshots")
        return (numbered or labelled)[0]
