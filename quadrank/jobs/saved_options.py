"""A job's settings: the config, under the options given now and those saved by the last crawl."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar, cast, get_args

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from quadrank.jobs.options import RankOptions
from webcore.config import Site, check_settings, load_config
from webcore.errors import UsageError
from webcore.presets import with_preset
from webcore.settings import Preset, Settings, interval
from webcore.validators import BadValueError, one_of, worker_address

Values = TypeVar("Values", bound=Struct)

DEFAULT_CONFIG = Path("quadrank.toml")


class CrawlFlags(Struct, frozen=True):
    depth: int | None = None
    rate: float | None = None
    resolve: tuple[str, ...] | None = None
    preset: Preset | None = None


class SavedOptions(Struct, frozen=True):
    """Kept in the data folder. `settings` is their last result, used if the config is gone."""

    config: str = ""  # an absolute path
    sites: tuple[Site, ...] = ()
    flags: CrawlFlags = field(default_factory=CrawlFlags)
    settings: Settings = field(default_factory=Settings)
    origin: str = "sites"  # or the command that made up the domains: "demo", "explore"


def overridden(values: Values, **changes: Any) -> Values:
    """`values` with those of the changes that are not None."""
    return replace(values, **{name: new for name, new in changes.items() if new is not None})


def revised(
    old: SavedOptions, config: Path | None, sites: Sequence[Site], flags: CrawlFlags
) -> SavedOptions:
    """A command that names its sites starts afresh. Any other builds on the saved options."""
    if config is None and not old.config and DEFAULT_CONFIG.is_file():
        config = DEFAULT_CONFIG
    path = str(config.absolute()) if config else old.config
    if sites:
        return SavedOptions(path if config or Path(path).is_file() else "", tuple(sites), flags)
    if config and load_config(config, passwords=False).domains:
        return SavedOptions(path, (), flags)
    merged = overridden(old.flags, **asdict(flags))
    return replace(old, config=path, flags=merged)


def settings_from(saved: SavedOptions, passwords: bool = True) -> Settings:
    """Reads the config. Raises UsageError."""
    flags = saved.flags
    if saved.config or saved.sites:
        config = Path(saved.config) if saved.config else None
        settings = load_config(config, saved.sites, flags.preset, passwords)
        if not settings.domains:
            stored = with_preset(saved.settings, settings.preset)
            settings = replace(with_preset(settings, stored.preset), domains=stored.domains)
    else:
        settings = with_preset(saved.settings, flags.preset)
    if flags.depth is not None:
        settings = replace(settings, explicit=tuple(sorted({*settings.explicit, "depth"})))
    resolve = tuple(dict.fromkeys((*(flags.resolve or ()), *settings.crawl.resolve)))
    crawl = overridden(settings.crawl, depth=flags.depth, rate=flags.rate, resolve=resolve)
    settings = _with_environment(replace(settings, crawl=crawl))
    check_settings(settings)
    return settings


def with_rank_options(settings: Settings, options: RankOptions) -> Settings:
    """These hold for one call, and are not saved."""
    given = {key: getattr(options, key, None) for key in asdict(settings.rank)}
    settings = replace(settings, rank=overridden(settings.rank, **given))
    check_settings(settings)
    return settings


def parse_preset(preset: str | None) -> Preset | None:
    """The value of `--preset`."""
    try:
        return None if preset is None else cast(Preset, one_of(*get_args(Preset))(preset))
    except BadValueError as error:
        raise UsageError(f"--preset {error}") from None


def parse_every(every: str) -> float:
    """The seconds of `--every`."""
    try:
        return interval(every)
    except BadValueError as error:
        raise UsageError(f"--every {error}") from None


def check_crawler_values(settings: Settings) -> None:
    """Checks the values that only the crawler can parse. Searches need not import it."""
    from crawler.addresses import parse_network, parse_resolve

    for entry in settings.crawl.resolve:
        parse_resolve(entry)
    for network in settings.crawl.allow_networks:
        parse_network(network)
    for selector in {each for domain in settings.domains for each in domain.ignore_selectors}:
        from crawler.extraction import check_selector

        check_selector(selector)


def _with_environment(settings: Settings) -> Settings:
    """Variables replace `workers` and `secret_file`, so a container's config needs only sites."""
    cluster = settings.cluster
    if listed := os.environ.get("QUADRANK_CLUSTER_WORKERS", "").replace(",", " ").split():
        dedicated = [address for domain in settings.domains for address in domain.workers]
        try:
            workers = tuple(dict.fromkeys([*map(worker_address, listed), *dedicated]))
        except BadValueError as error:
            raise UsageError(f"each of QUADRANK_CLUSTER_WORKERS {error}") from None
        cluster = replace(cluster, workers=workers)
    if secret_file := os.environ.get("QUADRANK_SECRET_FILE"):
        credentials = replace(cluster.credentials, secret_file=str(Path(secret_file).absolute()))
        cluster = replace(cluster, credentials=credentials)
    return replace(settings, cluster=cluster)
