"""The options of the jobs. Each field is both a flag of the command and a keyword in Python."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import Annotated, NamedTuple, get_args

from webcore.errors import UsageError

DEFAULT_DATA = "quadrank-data"
DEFAULT_TOP = 250
MAX_INT = 2**31 - 1
MAX_WORKERS = 256
MAX_REFRESHED = 1000  # URLs in one call

FilePath = str | PathLike[str]


class About(NamedTuple):
    """An option's help and limits."""

    metavar: str | None
    help: str
    min: int | None = None
    max: int | None = None
    short: str = ""
    envvar: str | None = None  # read by the command line only
    positional: bool = False


Data = Annotated[FilePath, About("DIR", "Where the state lives.", envvar="QUADRANK_DATA")]
Rate = Annotated[
    float | None, About("N", "Requests a second to one host; 0 is no cap.  [default: 5]")
]
Resolve = Annotated[Sequence[str], About("HOST:PORT:ADDRESS", "Stands in for DNS, as in curl.")]
Top = Annotated[int, About("N", "How many scores to list.", 0, MAX_INT)]
Workers = Annotated[
    int | None, About("N", "Local workers. By default one for each shard, up to 8.", 1, MAX_WORKERS)
]
Snapshot = Annotated[str | None, About("NUMBER|LABEL", "Another than the published snapshot.")]
Columns = Annotated[
    str | None, About("FROM,TO", "An edge list's two columns, by heading or number.")
]
Scheduler = Annotated[str | None, About("local|tcp://HOST:PORT", "Read the files on Dask.")]
_CONFIG_HELP = "The config. By default the one used last, or ./quadrank.toml."
_ROOTS_HELP = "The sites' roots. By default those of the last crawl."


def as_list(values: Sequence[str] | None) -> list[str]:
    """One string counts as a list of one."""
    return [values] if isinstance(values, str) else list(values or ())


@dataclass(kw_only=True)
class Location:
    """The data folder, and the config that goes with it."""

    config: Annotated[
        FilePath | None, About("FILE", _CONFIG_HELP, short="-c", envvar="QUADRANK_CONFIG")
    ] = None
    data: Data = DEFAULT_DATA

    def __post_init__(self) -> None:
        """Does for a Python caller what the command line's parser does."""
        for option in fields(self):
            name, value = option.name, getattr(self, option.name)
            kind, about = get_args(option.type)
            if kind == Sequence[str]:
                setattr(self, name, as_list(value))
            low, high = (about.min or 0, about.max) if isinstance(about, About) else (0, None)
            if high and value is not None and not low <= value <= high:
                raise UsageError(f"{name} must be {low} to {high}, not {value!r}")


@dataclass(kw_only=True)
class SiteOptions(Location):
    roots: Annotated[Sequence[str], About("[URL]...", _ROOTS_HELP, positional=True)] = field(
        default=(), kw_only=False
    )
    sites: Annotated[FilePath | None, About("FILE", "A list or CSV file of root URLs.")] = None


@dataclass(kw_only=True)
class CrawlOptions(SiteOptions):
    preset: Annotated[
        str | None, About("classic|site", "A set of defaults: `site` suits a public site search.")
    ] = None
    depth: Annotated[
        int | None, About("N", "Links to follow from a root.  [default: 5; under site, 10]")
    ] = None
    rate: Rate = None
    resolve: Resolve = ()
    only: Annotated[
        Sequence[str], About("DOMAIN", "Fetch only this domain, by name or URL. Repeatable.")
    ] = ()
    due: Annotated[bool, About(None, "Fetch only the domains whose `every` has passed.")] = False
    force: Annotated[
        bool, About(None, "Accept a domain that is down, or has lost half its pages.")
    ] = False
    workers: Workers = None


@dataclass(kw_only=True)
class RefreshOptions(Location):
    urls: Annotated[
        Sequence[str], About("URL...", f"Up to {MAX_REFRESHED:,} pages.", positional=True)
    ] = field(kw_only=False)


@dataclass(kw_only=True)
class RankOptions(Location):
    damping: Annotated[float | None, About("D", "From 0 to 1.  [default: 0.85]")] = None
    rounds: Annotated[int | None, About("N", "The most rounds, up to 25.  [default: 25]")] = None
    sweeps: Annotated[
        int | None, About("N", "Local sweeps a round; 1 is the textbook.  [default: 10]")
    ] = None
    label: Annotated[str, About("TEXT", "Names the snapshot, and keeps it for good.")] = ""
    workers: Workers = None


@dataclass(kw_only=True)
class RunOptions(RankOptions, CrawlOptions):
    compact: Annotated[
        bool, About(None, "Leave no replaced text in the new crawl and snapshot.")
    ] = False
    top: Top = DEFAULT_TOP
