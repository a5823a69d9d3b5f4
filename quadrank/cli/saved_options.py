"""Where a data folder's settings come from: what was typed now, and what was typed before."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from quadrank.cli.environment import with_environment
from webcore.config import Site, check_settings, load_config
from webcore.settings import Settings

Values = TypeVar("Values", bound=Struct)

DEFAULT_CONFIG = Path("quadrank.toml")


class CrawlFlags(Struct, frozen=True):
    depth: int | None = None
    rate: float | None = None
    resolve: tuple[str, ...] | None = None


class RankFlags(Struct, frozen=True):
    """These hold for one call."""

    damping: float | None = None
    rounds: int | None = None
    sweeps: int | None = None

    def applied_to(self, settings: Settings) -> Settings:
        settings = replace(settings, rank=overridden(settings.rank, **asdict(self)))
        check_settings(settings)
        return settings


class SavedOptions(Struct, frozen=True):
    """Stored. `settings` is what it last came to, and stands in when the config is gone."""

    config: str = ""  # an absolute path
    sites: tuple[Site, ...] = ()
    flags: CrawlFlags = field(default_factory=CrawlFlags)
    settings: Settings = field(default_factory=Settings)
    origin: str = "sites"  # or the command that made up the domains: "demo", "explore"


def overridden(values: Values, **changes: Any) -> Values:
    return replace(values, **{name: new for name, new in changes.items() if new is not None})


def revised(
    old: SavedOptions, config: Path | None, sites: Sequence[Site], flags: CrawlFlags
) -> SavedOptions:
    """A command that names its sites stands alone. Any other builds on the last one."""
    if config is None and not old.config and DEFAULT_CONFIG.is_file():
        config = DEFAULT_CONFIG
    path = str(config.absolute()) if config else old.config
    if sites:
        return SavedOptions(path if config or Path(path).is_file() else "", tuple(sites), flags)
    if config and load_config(config).domains:
        return SavedOptions(path, (), flags)
    merged = overridden(old.flags, depth=flags.depth, rate=flags.rate, resolve=flags.resolve)
    return replace(old, config=path, flags=merged)


def settings_from(recipe: SavedOptions) -> Settings:
    """Reads the config. Raises UsageError."""
    settings = recipe.settings
    if recipe.config or recipe.sites:
        settings = load_config(Path(recipe.config) if recipe.config else None, recipe.sites)
        settings = replace(settings, domains=settings.domains or recipe.settings.domains)
    flags = recipe.flags
    resolve = tuple(dict.fromkeys((*(flags.resolve or ()), *settings.crawl.resolve)))
    crawl = overridden(settings.crawl, depth=flags.depth, rate=flags.rate, resolve=resolve)
    settings = with_environment(replace(settings, crawl=crawl))
    check_settings(settings)
    return settings
