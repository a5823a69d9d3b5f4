"""Settings as the program uses them: checked, complete, and fit to send to another machine."""

from typing import Literal

from msgspec import Struct, field

Order = Literal["pagerank", "relevance"]

MAX_ROUNDS = 25


class Domain(Struct, frozen=True, omit_defaults=True):
    """One site. What the config sets for all domains has been folded in."""

    name: str
    root: str  # canonical
    scope: tuple[str, ...] = ()  # replaces the scope that follows from the root
    exclude: tuple[str, ...] = ()
    shards: int = 1
    workers: tuple[str, ...] = ()  # if given, one address per shard
    max_pages: int | None = None
    sitemaps: bool = False
    ignore_selectors: tuple[str, ...] = ()  # their text is left out; their links still count
    headers: tuple[tuple[str, str], ...] = ()
    basic_auth: tuple[str, str] | None = None
    ca_pem: str = ""
    proxy: str = ""
    distance: int = 0  # above 0, exploring found it, this many sites from the anchor


class CrawlSettings(Struct, frozen=True, omit_defaults=True):
    depth: int = 5
    rate: float | None = None  # per host and second; 0 is no cap; None is 5, or no cap on loopback
    connections: int = 4
    timeout: float = 30.0
    retries: int = 2
    user_agent: str = "Quadrank/0.1"
    resolve: tuple[str, ...] = ()  # HOST:PORT:ADDRESS
    allow_networks: tuple[str, ...] = ()
    trap_limit: int = 1000  # URLs of one suspect pattern; 0 turns trap detection off
    max_links: int = 0  # exploring follows only a page's first so many targets; 0 is all


class RankSettings(Struct, frozen=True):
    damping: float = 0.85
    rounds: int = MAX_ROUNDS
    sweeps: int = 10


class SearchSettings(Struct, frozen=True, omit_defaults=True):
    stop_words: tuple[str, ...] | None = None  # None is the SMART list
    hidden: tuple[str, ...] = ()  # URL patterns
    synonyms: tuple[tuple[str, ...], ...] = ()
    deadline: float = 2.0
    cors_origins: tuple[str, ...] = ()
    page_order: Order = "pagerank"
    name: str = "Quadrank"
    logo: str = ""  # the absolute path of an image file
    colour: str = ""  # #rrggbb


class Credentials(Struct, frozen=True, omit_defaults=True):
    """Absolute paths of the files that guard the traffic between coordinator and workers."""

    secret_file: str = ""
    tls_ca: str = ""
    tls_cert: str = ""
    tls_key: str = ""


class ClusterSettings(Struct, frozen=True, omit_defaults=True):
    workers: tuple[str, ...] = ()  # every worker, those of single domains too; none means local
    credentials: Credentials = field(default_factory=Credentials)
    keep_snapshots: int = 3
    patience: float = 60.0  # seconds to wait for a lost worker


class Settings(Struct, frozen=True, omit_defaults=True):
    domains: tuple[Domain, ...] = ()
    crawl: CrawlSettings = field(default_factory=CrawlSettings)
    rank: RankSettings = field(default_factory=RankSettings)
    search: SearchSettings = field(default_factory=SearchSettings)
    cluster: ClusterSettings = field(default_factory=ClusterSettings)
