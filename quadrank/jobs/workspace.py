"""What every job starts from: the data folder, the settings and the workers.

It imports gRPC only once the local workers are starting, so that the two delays overlap.
"""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from msgspec.structs import asdict, replace

from coordinator.events import Listener, Notice
from coordinator.local import (
    DEFAULT_WORKERS,
    LocalWorkers,
    advertised,
    advertising,
    end_early_supervisor,
    folder_lock,
    holder_name,
    local_workers,
)
from quadrank.jobs.options import CrawlOptions, Location, SiteOptions
from quadrank.jobs.saved_options import (
    CrawlFlags,
    SavedOptions,
    Values,
    parse_preset,
    revised,
    settings_from,
)
from webcore.catalog import Catalog, DomainNames
from webcore.config import Site, read_sites
from webcore.errors import NoSnapshotError, StorageError, UsageError
from webcore.jsonfiles import read_json, write_json
from webcore.presets import preset_defaults, with_preset
from webcore.settings import Preset, Settings

if TYPE_CHECKING:
    from coordinator.session import ClusterSession
    from webcore.wire.cluster import Endpoints

Result = TypeVar("Result")

_OPTIONS_FILE = "recipe"
_HIDDEN_FILE = "hidden"
_NAMES_OFFERED = 20


class Workspace:
    """With `strict`, a saved config that has become invalid is an error, not a notice.

    Without `passwords`, the variables that hold the sites' passwords are not read.
    """

    def __init__(
        self, given: Location, emit: Listener, strict: bool = False, passwords: bool = True
    ) -> None:
        self.data, self.emit = Path(given.data), emit
        config, sites, flags = Path(given.config) if given.config else None, [], CrawlFlags()
        if isinstance(given, SiteOptions):
            sites = [
                *map(Site, given.roots),
                *(read_sites(Path(given.sites)) if given.sites else ()),
            ]
        if isinstance(given, CrawlOptions):
            resolve, preset = tuple(given.resolve) or None, parse_preset(given.preset)
            flags = CrawlFlags(given.depth, given.rate, resolve, preset)
        if self.data.exists() and not self.data.is_dir():
            raise UsageError(f"{self.data} is a file; give --data a folder")
        self.saved = self.load_options(warn=not (config or sites))
        self.options = revised(self.saved, config, sites, flags)
        try:
            self.settings = settings_from(self.options, passwords)
        except UsageError as error:
            is_old = not (config or sites) and self.options.config == self.saved.config != ""
            if not is_old or (strict and Path(self.options.config).exists()):
                raise
            emit(Notice(f"Going on with the settings of the last crawl: {error}"))
            self.settings = settings_from(replace(self.options, config="", sites=()))
            search = replace(self.settings.search, hidden=self._last_hidden())
            self.settings = replace(self.settings, search=search)
        else:
            self.remember_hidden(self.options.config, self.settings.search.hidden)

    @classmethod
    def made_by(cls, command: str, given: Location, emit: Listener, settings: Settings) -> Self:
        """For a command that makes up its domains, and must not replace a user's own."""
        self = cls.__new__(cls)
        self.data, self.emit, self.settings = Path(given.data), emit, settings
        self.saved, self.options = self.load_options(), SavedOptions(origin=command)
        if not self.is_empty and self.saved.origin not in (command, "demo"):
            advice = f"give `{command}` another with --data DIR"
            raise UsageError(f"{self.data} holds other sites; {advice}")
        return self

    @property
    def is_local(self) -> bool:
        return not self.settings.cluster.workers

    @property
    def is_empty(self) -> bool:
        return not (self.may_be_published or any(self.data.glob("catalog*")))

    @property
    def may_be_published(self) -> bool:
        return not self.is_local or any(self.data.glob("shards/*/snapshots/[1-9]*"))

    def require_data(self) -> None:
        if self.is_empty:
            raise NoSnapshotError(
                f"nothing has been ranked yet in {self.data}; name another folder with --data, "
                "or start with: quadrank run URL..."
            )

    def settings_with(self, catalog: Catalog) -> Settings:
        """Settings that name no site take from the cluster's catalog whatever they have not set."""
        own, stored = self.settings, catalog.settings
        if own.domains:
            return own
        stored = with_preset(stored, own.preset)
        return replace(
            stored,
            crawl=_filled(own.crawl, stored.crawl, own.preset, own.explicit),
            rank=_filled(own.rank, stored.rank),
            search=_filled(own.search, stored.search, own.preset, own.search.explicit),
            cluster=_filled(own.cluster, stored.cluster),
            alerts=_filled(own.alerts, stored.alerts),
            explicit=tuple(sorted({*own.explicit, *stored.explicit})),
        )

    def default_workers(self) -> int:
        wanted = sum(domain.shards for domain in self.settings.domains)
        return min(
            wanted or len(list(self.data.glob("shards/*"))) or DEFAULT_WORKERS, DEFAULT_WORKERS
        )

    @contextmanager
    def connect(
        self,
        workers: int | None = 1,
        writing: bool = False,
        advertise: bool = False,
        lasting: bool = False,
    ) -> Iterator["Endpoints"]:
        """The configured cluster, or local workers: this many, or with None one for each shard.

        A short job that only reads borrows those of a running `serve`. Any other has its own, so
        that it outlives a restart of that server.
        """
        cluster = self.settings.cluster
        if not (writing or advertise):
            self.require_data()
        with ExitStack() as stack:
            if self.is_local:
                count = workers or self.default_workers()
                borrow = not (writing or advertise or lasting)
                starting = local_workers(self.data, count, writing, borrow, refreshing=advertise)
                local = stack.enter_context(starting)
                if advertise:
                    stack.enter_context(advertising(self.data, local))
            end_early_supervisor()
            from webcore.wire.cluster import Endpoints
            from webcore.wire.protocol import read_secret

            if self.is_local:
                yield Endpoints(tuple(local.addresses), local.secret)
            else:
                secret = read_secret(cluster.credentials.secret_file)
                yield Endpoints(cluster.workers, secret, cluster.credentials)

    async def change(
        self,
        endpoints: "Endpoints",
        command: str,
        work: Callable[["ClusterSession"], Awaitable[Result]],
        emit: Listener | None = None,
    ) -> Result:
        """Run `work` with the cluster to itself, and again if a worker is lost.

        It returns once the search servers show the outcome.
        """
        from coordinator.session import Coordinator

        if self.is_local and (replicas := self.settings.cluster.replicas) > 1:
            raise UsageError(
                f"replicas is {replicas}, but local workers share one data folder; "
                f"start {replicas} workers or more, and list them as `workers` in [cluster]"
            )
        holder, patience = holder_name(command), self.settings.cluster.patience
        with ExitStack() as stack:
            if self.is_local:
                stack.enter_context(folder_lock(self.data, holder))
                workers = LocalWorkers(list(endpoints.addresses), endpoints.secret)
                stack.enter_context(advertising(self.data, workers, "running"))  # for a refresh
            coordinator = Coordinator(
                endpoints, holder, patience, emit or self.emit, self._session_settings
            )
            result = await coordinator.run(work)
        await self.until_served(endpoints.without(coordinator.absent))
        return result

    def _session_settings(self, catalog: Catalog) -> Settings:
        """A config that names neither sites nor `replicas` leaves the number of copies as it is."""
        settings, replicas = self.settings_with(catalog), self.settings.cluster.replicas
        if not (self.settings.domains or self.is_local or replicas > 1):
            replicas = catalog.replicas
        return replace(settings, cluster=replace(settings.cluster, replicas=replicas))

    async def until_served(self, endpoints: "Endpoints") -> None:
        """Returns once the search servers show all that has been stored."""
        from coordinator.publishing import until_served
        from webcore.wire.cluster import Endpoints, together

        served = [endpoints]
        if self.is_local:  # each server has workers of its own, which share only the folder
            served = [Endpoints(tuple(s.addresses), s.secret) for s in advertised(self.data)]
        if not all(await together(map(until_served, served))):
            self.emit(Notice("A search server does not show the change yet"))

    def remember_hidden(self, config: str, hidden: tuple[str, ...]) -> None:
        """Keeps the list for a time when the config of the last crawl is gone or invalid."""
        if config and config == self.saved.config and hidden != self._last_hidden():
            with suppress(StorageError):  # a folder that is read-only or full can still be served
                write_json(self.data / _HIDDEN_FILE, {config: hidden})

    def _last_hidden(self) -> tuple[str, ...]:
        with suppress(StorageError, KeyError):
            return read_json(self.data / _HIDDEN_FILE, dict[str, tuple[str, ...]])[
                self.saved.config
            ]
        return self.saved.settings.search.hidden

    async def embed(self, endpoints: "Endpoints", snapshot: int, settings: Settings) -> None:
        """Give a finished snapshot its vectors, if `settings` ask for search by meaning."""
        from coordinator.embedding import Embedding

        if model := settings.search.semantic:
            await Embedding(snapshot, model, self.emit).run(endpoints, settings.cluster.patience)

    def load_options(self, warn: bool = False) -> SavedOptions:
        try:
            return read_json(self.data / _OPTIONS_FILE, SavedOptions)
        except StorageError as error:
            if warn and (self.data / _OPTIONS_FILE).exists():
                self.emit(Notice(f"Going on without the remembered options: {error}"))
            return SavedOptions()

    def save_options(self) -> None:
        self._store(replace(self.options, settings=self.settings))

    def restore_options(self) -> None:
        self._store(self.saved)

    def _store(self, options: SavedOptions) -> None:
        try:
            write_json(self.data / _OPTIONS_FILE, options)
        except StorageError:
            if self.is_local:  # a cluster's coordinator needs no folder of its own
                raise


def _filled(
    own: Values, stored: Values, preset: Preset | None = None, explicit: Sequence[str] = ()
) -> Values:
    defaults = {**asdict(type(own)()), **preset_defaults(type(own), preset)}
    changes = {key: v for key, v in asdict(own).items() if v != defaults[key] or key in explicit}
    return replace(stored, **changes)


def find_domains(
    option: str, wanted: Sequence[str], names: Sequence[str], by_url: Callable[[str], int | None]
) -> set[int]:
    """The numbers of the domains that an option gives by name, as a list with commas, or by URL."""
    known = DomainNames(names)

    def find(text: str) -> list[int]:
        number = known.find(text.strip())
        if number is None and "," in text:
            return [each for part in text.split(",") for each in find(part)]
        if number is None and (number := by_url(text)) is None:
            choices = ", ".join(names[:_NAMES_OFFERED])
            raise UsageError(f"{option} {text} is none of the domains; choose from: {choices}")
        return [number]

    return {number for text in wanted for number in find(text)}
