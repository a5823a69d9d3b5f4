"""What every command starts from: the data folder, the settings and the workers."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from msgspec.structs import replace

from coordinator.events import Listener
from coordinator.local import DEFAULT_WORKERS, advertising, folder_lock, holder_name, local_workers
from quadrank.cli.output import say
from quadrank.cli.saved_options import CrawlFlags, SavedOptions, revised, settings_from
from webcore.catalog import Catalog
from webcore.config import Site
from webcore.errors import StorageError, UsageError
from webcore.jsonfiles import read_json, write_json
from webcore.settings import Settings

if TYPE_CHECKING:
    from coordinator.reading import SnapshotReader
    from coordinator.session import Coordinator
    from webcore.wire.cluster import Endpoints

Result = TypeVar("Result")


class Workspace:
    """With `strict`, a remembered config that has become wrong is an error, not a warning."""

    def __init__(
        self,
        data: Path,
        config: Path | None,
        sites: Sequence[Site] = (),
        flags: CrawlFlags | None = None,
        strict: bool = False,
    ) -> None:
        if data.exists() and not data.is_dir():
            raise UsageError(f"{data} is a file; give --data a folder")
        self.data = data
        self.remembered = self.recall(warn=not (config or sites))
        self.recipe = revised(self.remembered, config, sites, flags or CrawlFlags())
        try:
            self.settings = settings_from(self.recipe)
        except UsageError as error:
            is_old = not (config or sites) and self.recipe.config == self.remembered.config != ""
            if not is_old or (strict and Path(self.recipe.config).exists()):
                raise
            say(f"Going on with the settings of the last crawl: {error}")
            self.settings = settings_from(replace(self.recipe, config="", sites=()))

    @classmethod
    def made_by(cls, command: str, data: Path, settings: Settings) -> Self:
        """For a command that makes up its domains, and must not replace a user's own."""
        workspace = cls.__new__(cls)
        workspace.data, workspace.settings = data, settings
        workspace.remembered, workspace.recipe = workspace.recall(), SavedOptions(origin=command)
        if not workspace.is_empty and workspace.remembered.origin not in (command, "demo"):
            raise UsageError(f"{data} holds other sites; give `{command}` another with --data DIR")
        return workspace

    @property
    def _recipe_path(self) -> Path:
        return self.data / "recipe"

    @property
    def is_local(self) -> bool:
        return not self.settings.cluster.workers

    @property
    def is_empty(self) -> bool:
        return self.is_local and not any(self.data.glob("catalog*"))

    @property
    def may_be_published(self) -> bool:
        return not self.is_local or any(self.data.glob("shards/*/snapshots/*"))

    def remember(self) -> None:
        self._store(replace(self.recipe, settings=self.settings))

    def forget(self) -> None:
        """Undo `remember`."""
        self._store(self.remembered)

    def default_workers(self) -> int:
        wanted = sum(domain.shards for domain in self.settings.domains)
        return min(
            wanted or len(list(self.data.glob("shards/*"))) or DEFAULT_WORKERS, DEFAULT_WORKERS
        )

    @contextmanager
    def connect(
        self, workers: int | None = 1, writing: bool = False, advertise: bool = False
    ) -> Iterator["Endpoints"]:
        """The configured cluster, or local workers: this many, or with None one for each shard."""
        cluster = self.settings.cluster
        if self.is_empty and not (writing or advertise):
            Catalog().snapshot()  # says that nothing has been ranked
        with ExitStack() as stack:
            if self.is_local:
                count = workers or self.default_workers()
                local = stack.enter_context(local_workers(self.data, count, writing, not advertise))
                if advertise:
                    stack.enter_context(advertising(self.data, local))
            from webcore.wire.cluster import Endpoints
            from webcore.wire.protocol import read_secret

            if self.is_local:
                yield Endpoints(tuple(local.addresses), local.secret)
            else:
                secret = read_secret(cluster.credentials.secret_file)
                yield Endpoints(cluster.workers, secret, cluster.credentials)

    @contextmanager
    def holding(
        self, endpoints: "Endpoints", command: str, emit: Listener
    ) -> Iterator["Coordinator"]:
        """The right to change the cluster."""
        from coordinator.session import Coordinator

        holder = holder_name(command)
        with ExitStack() as stack:
            if self.is_local:
                stack.enter_context(folder_lock(self.data, holder))
            yield Coordinator(endpoints, holder, self.settings.cluster.patience, emit)

    def read(
        self, snapshot: str | None, ask: Callable[["SnapshotReader"], Awaitable[Result]]
    ) -> Result:
        """Put questions to the snapshot with this number or label, or to the published one."""
        with self.connect() as endpoints:
            from coordinator.reading import reading

            async def open_and_ask() -> Result:
                async with reading(endpoints, snapshot) as reader:
                    return await ask(reader)

            return asyncio.run(open_and_ask())

    def recall(self, warn: bool = False) -> SavedOptions:
        try:
            return read_json(self._recipe_path, SavedOptions)
        except StorageError as error:
            if warn and self._recipe_path.exists():
                say(f"Going on without the remembered options: {error}")
            return SavedOptions()

    def _store(self, recipe: SavedOptions) -> None:
        try:
            write_json(self._recipe_path, recipe)
        except StorageError:
            if self.is_local:  # a cluster's coordinator needs no folder of its own
                raise
