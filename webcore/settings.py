"""The settings, and with them every key of quadrank.toml.

A field that is annotated with a `Key` is a config key: that line gives its type, range and
default (under `classic`; see presets.py). The same structs are sent to workers and stored in
data folders, so fields keep their names. Decoding them runs no validator.
"""

from collections.abc import Callable
from datetime import date
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, get_args

from msgspec import Struct, field, structs

from webcore import validators as check
from webcore.scope import parse_scope
from webcore.validators import boolean, list_of, number, one_of, seconds, text, whole_number

Order = Literal["pagerank", "relevance"]
Match = Literal["exact", "forgiving"]
Preset = Literal["classic", "site"]
Strings = tuple[str, ...]

MAX_ROUNDS = 25
MAX_LOG_DAYS = 3660

interval = seconds(1, 366 * 86_400)  # of `every` and `--every`

_scope_rules = list_of(check.accepted_by(parse_scope))


class Key(NamedTuple):
    """How a field is read from the config."""

    validate: Callable[..., Any]
    alias: str = ""  # its name in the config, if that is not the field's
    aka: str = ""  # the words that other tools use for it; they are refused with a suggestion
    file: bool = False  # it may name a file, so `validate` first takes the config's folder
    shared: bool = False  # [crawl] can set it for all domains; a domain's own list adds to that


class Domain(Struct, frozen=True, omit_defaults=True):
    """One site: a [[domain]] table, merged with what [crawl] sets for all domains."""

    name: Annotated[str, Key(check.display_name, aka="title")]
    root: Annotated[str, Key(check.root_url, aka="url start_url")]  # canonical
    # If given, it replaces the scope that follows from the root.
    scope: Annotated[Strings, Key(_scope_rules, aka="include allowed_domains")] = ()
    exclude: Annotated[Strings, Key(list_of(check.url_pattern), shared=True)] = ()
    shards: Annotated[int, Key(whole_number(1, 256))] = 1
    workers: Annotated[Strings, Key(list_of(check.worker_address))] = ()  # none, or one per shard
    max_pages: Annotated[int | None, Key(check.page_limit, shared=True)] = None
    # Seconds from the start of one crawl to the next. It has no bearing on a crawl's result.
    every: Annotated[float | None, Key(interval, aka="interval schedule", shared=True)] = None
    sitemaps: Annotated[bool, Key(boolean, shared=True)] = False
    documents: Annotated[bool, Key(boolean, shared=True)] = False
    deduplicate: Annotated[bool, Key(boolean, shared=True)] = False
    detect_soft_404: Annotated[bool, Key(boolean, shared=True)] = False
    follow_pagination: Annotated[bool, Key(boolean, shared=True)] = False
    render: Annotated[bool, Key(boolean, aka="javascript", shared=True)] = False
    # The text of these elements is left out; their links still count.
    ignore_selectors: Annotated[Strings, Key(list_of(text), shared=True)] = ()
    headers: Annotated[tuple[tuple[str, str], ...], Key(check.headers)] = ()
    basic_auth: tuple[str, str] | None = None  # from LoginKeys, or from the root as it was typed
    ca_pem: Annotated[str, Key(check.certificates, "ca_file", file=True, shared=True)] = ""
    proxy: Annotated[str, Key(check.proxy, shared=True)] = ""
    distance: int = 0  # above 0, exploring found it, this many sites from the anchor


class LoginKeys(Struct, frozen=True):
    """The keys of a [[domain]] table that become its `basic_auth`."""

    username: Annotated[str | None, Key(check.username, aka="user")] = None
    password: Annotated[str | None, Key(check.verbatim)] = None
    password_env: Annotated[str | None, Key(check.variable_name)] = None


class CrawlSettings(Struct, frozen=True, omit_defaults=True):
    depth: Annotated[int, Key(whole_number(0, 100), aka="max_depth")] = 5
    # Per host and second. 0 is no cap; None is 5, or no cap on loopback.
    rate: Annotated[float | None, Key(check.request_rate, aka="delay rate_limit")] = None
    connections: Annotated[int, Key(whole_number(1, 256), aka="concurrency")] = 4
    timeout: Annotated[float, Key(seconds(0.01, 3600))] = 30.0
    retries: Annotated[int, Key(whole_number(0, 10))] = 2
    outage_wait: Annotated[float, Key(seconds(0, 86_400))] = 180.0  # for a host that goes down
    user_agent: Annotated[str, Key(check.header_value)] = "Quadrank/0.1"
    resolve: Annotated[Strings, Key(list_of(text))] = ()  # HOST:PORT:ADDRESS
    allow_networks: Annotated[Strings, Key(list_of(text))] = ()
    browser: Annotated[str, Key(text, aka="chromium")] = ""  # for `render`: a path or a command
    browser_sandbox: Annotated[bool, Key(boolean)] = True
    # URLs of one suspect pattern; 0 turns trap detection off.
    trap_limit: Annotated[int, Key(whole_number(0, check.MAX_COUNT))] = 1000
    max_links: int = 0  # exploring follows only a page's first so many targets; 0 is all


class RankSettings(Struct, frozen=True):
    damping: Annotated[float, Key(number(0, 1), aka="alpha damping_factor")] = 0.85
    rounds: Annotated[int, Key(whole_number(1, MAX_ROUNDS), aka="iterations max_rounds")] = 25
    sweeps: Annotated[int, Key(whole_number(1, 1000))] = 10


class Pin(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """A page that is shown above the results: a [[pin]] table, or one made in the console."""

    queries: Annotated[Strings, Key(check.pin_queries, aka="query keywords")]
    url: Annotated[str, Key(check.page_url, aka="link")]  # canonical, but with its fragment
    # By default these are the indexed page's.
    title: Annotated[str, Key(check.display_name)] = ""
    description: Annotated[str, Key(check.description)] = ""
    until: Annotated[date | None, Key(check.day, aka="expires")] = None  # its last day


class SearchSettings(Struct, frozen=True, omit_defaults=True):
    stop_words: Annotated[Strings | None, Key(check.stop_words, file=True)] = None  # None: SMART
    hidden: Annotated[Strings, Key(list_of(check.url_pattern))] = ()
    synonyms: Annotated[tuple[Strings, ...], Key(check.synonym_groups)] = ()
    deadline: Annotated[float, Key(seconds(0.01, 60))] = 2.0
    cors_origins: Annotated[Strings, Key(list_of(check.origin), aka="cors")] = ()
    cors_sites: Annotated[bool, Key(boolean)] = False  # the crawled sites count as such origins
    match: Annotated[Match, Key(one_of(*get_args(Match)))] = "exact"
    # The embedding model: a Hugging Face id, or an absolute path. Empty is none.
    semantic: Annotated[str, Key(check.embedding_model, file=True, aka="embeddings model")] = ""
    page_order: Annotated[Order, Key(one_of(*get_args(Order)), aka="order")] = "pagerank"
    show_scores: Annotated[bool, Key(boolean)] = True
    old_snapshots: Annotated[bool, Key(boolean)] = True
    log: Annotated[bool, Key(boolean, aka="query_log analytics")] = False
    log_days: Annotated[int, Key(whole_number(1, MAX_LOG_DAYS), aka="log_retention")] = 90
    name: Annotated[str, Key(check.display_name)] = "Quadrank"
    logo: Annotated[str, Key(check.logo, file=True)] = ""  # an absolute path
    colour: Annotated[str, Key(check.hex_colour)] = ""  # #rrggbb
    pins: tuple[Pin, ...] = ()
    explicit: Strings = ()  # the keys that were set, of those that presets change; and "preset"


class ConsoleSettings(Struct, frozen=True, omit_defaults=True):
    session: Annotated[float, Key(seconds(1, 30 * 86_400))] = 8 * 3600.0  # from signing in


class AlertSettings(Struct, frozen=True, omit_defaults=True):
    urls: Annotated[Strings, Key(list_of(text))] = ()  # Apprise's, which may hold passwords


class Credentials(Struct, frozen=True, omit_defaults=True):
    """Absolute paths of the cluster's secret and TLS files. Their keys are under [cluster]."""

    secret_file: Annotated[str, Key(check.file_path, file=True, aka="secret")] = ""
    tls_ca: Annotated[str, Key(check.file_path, file=True)] = ""
    tls_cert: Annotated[str, Key(check.file_path, file=True)] = ""
    tls_key: Annotated[str, Key(check.file_path, file=True)] = ""


class ClusterSettings(Struct, frozen=True, omit_defaults=True):
    # Every worker, those of single domains too. With none, workers are started locally.
    workers: Annotated[Strings, Key(list_of(check.worker_address))] = ()
    credentials: Credentials = field(default_factory=Credentials)
    keep_snapshots: Annotated[int, Key(whole_number(1, 10_000), aka="retention")] = 3
    replicas: Annotated[int, Key(whole_number(1, 16), aka="copies")] = 1  # of each shard
    patience: Annotated[float, Key(seconds(0, 86_400))] = 60.0  # the wait for a lost worker
    index_memory: Annotated[int, Key(whole_number(1, 8192), aka="memory")] = (
        256  # MB, for a segment
    )


class Settings(Struct, frozen=True, omit_defaults=True):
    domains: tuple[Domain, ...] = ()
    crawl: CrawlSettings = field(default_factory=CrawlSettings)
    rank: RankSettings = field(default_factory=RankSettings)
    search: SearchSettings = field(default_factory=SearchSettings)
    cluster: ClusterSettings = field(default_factory=ClusterSettings)
    console: ConsoleSettings = field(default_factory=ConsoleSettings)
    alerts: AlertSettings = field(default_factory=AlertSettings)
    # None is "classic", but gives way to the preset of the data.
    preset: Annotated[Preset | None, Key(one_of(*get_args(Preset)), aka="profile")] = None
    explicit: Strings = ()  # the keys of `crawl` that were set, of those that presets change


@cache
def keys_of(model: type[Struct]) -> dict[str, Key]:
    """The config keys of a struct, by the name of their field."""
    extras = {each.name: get_args(each.type) for each in structs.fields(model)}
    return {name: key for name, args in extras.items() for key in args if isinstance(key, Key)}
