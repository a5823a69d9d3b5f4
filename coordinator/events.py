"""The events that a job emits while it runs. `str(event)` is the event as one line of text."""

import time
from collections.abc import Callable

from msgspec import Struct

from webcore.plaintext import counted

PROGRESS_SECONDS = 5.0  # between lines of progress
_SITES_SHOWN = 10
_HOW_TO_UPDATE_PART = (
    "To fetch one site and keep the others: quadrank run --only NAME-OR-URL. "
    "To fetch single pages: quadrank refresh URL..."
)


class Event(Struct, frozen=True):
    """Something that happened in a job. Later versions may add subclasses."""


Listener = Callable[[Event], None]


class Notice(Event, frozen=True):
    """A remark for the user that has no event of its own."""

    text: str

    def __str__(self) -> str:
        return self.text


def throttled(emit: Listener) -> Callable[[str], None]:
    """Takes lines of progress at any rate, and emits one every few seconds."""
    last = time.monotonic()

    def progress(line: str) -> None:
        nonlocal last
        if time.monotonic() - last > PROGRESS_SECONDS:
            last = time.monotonic()
            emit(Notice(f"  {line}"))

    return progress


class CrawlStarted(Event, frozen=True):
    resumed: bool

    def __str__(self) -> str:
        return "Resuming the interrupted crawl of:" if self.resumed else "Crawling:"


class DomainPlanned(Event, frozen=True):
    """The crawl includes this domain."""

    domain: str
    scope: str
    remark: str = ""

    def __str__(self) -> str:
        return f"  {self.domain}: scope {self.scope}" + (f" ({self.remark})" if self.remark else "")


class DomainDropped(Event, frozen=True):
    """The previous crawl had this domain, and this one does not."""

    domain: str
    pages: int

    def __str__(self) -> str:
        return f"  {self.domain} is no longer listed; its {self.pages} pages leave the index"


class SitesDropped(Event, frozen=True):
    """Sites of the snapshot that was served are not in the next. It comes before and after."""

    pages: dict[str, int]  # by root
    snapshot: int  # the last that has them
    published: bool  # whether they have left the index by now

    def __str__(self) -> str:
        sites = [f"{root} ({counted(pages, 'page')})" for root, pages in self.pages.items()]
        more = f" and {len(sites) - _SITES_SHOWN:,} more" * (len(sites) > _SITES_SHOWN)
        verb, undo = "will LEAVE", "To keep them, press Ctrl-C"
        if self.published:
            verb, undo = "have LEFT", f"To bring them back: quadrank rollback {self.snapshot}"
        return (
            f"WARNING: these sites are no longer listed, and {verb} the index: "
            f"{', '.join(sites[:_SITES_SHOWN])}{more}. {undo}. Later runs use the new list until "
            f"you name the sites, or the config with -c, again. {_HOW_TO_UPDATE_PART}"
        )


class DomainMoved(Event, frozen=True):
    """The domain's root redirects out of its scope."""

    domain: str
    root: str
    scope: str

    def __str__(self) -> str:
        return f"{self.domain} has moved to {self.root}; its scope is now {self.scope}"


class CrawlProgress(Event, frozen=True):
    """One domain's counts so far. It comes several times a second."""

    domain: str
    fetched: int = 0
    waiting: int = 0
    failed: int = 0
    paused_hosts: tuple[str, ...] = ()  # they are down, or have asked the crawler to wait

    def __str__(self) -> str:
        counts = f"{self.fetched:,} fetched, {self.waiting:,} waiting, {self.failed:,} failed"
        pause = f"; waiting for {', '.join(self.paused_hosts)} to answer again"
        return f"  {self.domain}: {counts}" + pause * bool(self.paused_hosts)


class CrawlEnded(Event, frozen=True):
    """No `CrawlProgress` follows, unless the crawl needs another pass."""

    def __str__(self) -> str:
        return "The crawl has ended"


class RankingStarted(Event, frozen=True):
    nodes: int
    links: int

    def __str__(self) -> str:
        return f"Ranking {self.nodes:,} nodes and {self.links:,} links"


class RoundFinished(Event, frozen=True):
    round: int
    residual: float

    def __str__(self) -> str:
        return f"  round {self.round}: residual {self.residual:.1e}"


class IndexingStarted(Event, frozen=True):
    def __str__(self) -> str:
        return "Indexing"


class EmbeddingFinished(Event, frozen=True):
    """Every shard has its vectors. `passages` counts those that were not in the cache."""

    passages: int

    def __str__(self) -> str:
        return f"Search by meaning is ready; passages newly embedded: {self.passages:,}"


class WorkerLost(Event, frozen=True):
    """The job waits up to `patience` seconds for the worker, and then repeats its step."""

    cause: str
    patience: float

    def __str__(self) -> str:
        return f"{self.cause}; waiting up to {self.patience:g} s to go on"


class RunFailed(Event, frozen=True):
    """One of the repeated runs has failed. The next one starts as planned."""

    cause: str

    def __str__(self) -> str:
        return f"quadrank: {self.cause}"
