"""Crawling and ranking as the commands do them: checked first, remembered, and reported."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import asdict, replace

from coordinator.events import Listener
from quadrank.cli.output import say
from quadrank.cli.progress import progress_display
from quadrank.cli.saved_options import RankFlags, Values
from quadrank.cli.summary import print_report
from quadrank.cli.workspace import Workspace
from webcore.catalog import Corpus, Manifest
from webcore.errors import QuadrankError, UsageError
from webcore.scope import Scopes
from webcore.settings import Settings
from webcore.urls import typed_url

if TYPE_CHECKING:
    from coordinator.reading import SnapshotReader
    from coordinator.session import ClusterSession
    from webcore.wire.cluster import Endpoints

Result = TypeVar("Result")

SOME_DOMAIN_FAILED = 3
NO_SITES = "there is no site to crawl; give root URLs, --sites FILE or -c quadrank.toml"


@dataclass
class Job:
    command: str
    workspace: Workspace
    flags: RankFlags = field(default_factory=RankFlags)
    only: Sequence[str] = ()
    force: bool = False
    label: str = ""
    emit: Listener = field(default_factory=progress_display)
    _asked: Collection[str] = ()  # the names that `only` came to

    def check(self) -> None:
        """What can be refused before any worker starts."""
        settings = self.flags.applied_to(self.workspace.settings)
        if settings.domains:
            _names_of(self.only, settings)
        elif self.workspace.is_empty:
            raise UsageError(NO_SITES)
        check_crawler_values(settings)

    async def crawl(self, endpoints: "Endpoints") -> Corpus:
        async def finish(_: "ClusterSession", corpus: Corpus, __: Settings) -> Corpus:
            return corpus

        return await self._crawl(endpoints, finish, for_run=False)

    async def rank(self, endpoints: "Endpoints") -> Manifest:
        from coordinator.ranking.snapshot import Rank

        ranking = Rank(self.workspace.settings, self.emit, self.label)

        async def work(session: "ClusterSession") -> Manifest:
            ranking.settings = self.flags.applied_to(self._settings_under(session))
            return await ranking(session)

        with self.workspace.holding(endpoints, self.command, self.emit) as coordinator:
            return await coordinator.run(work)

    async def publish(
        self, endpoints: "Endpoints", ask: Callable[["SnapshotReader"], Awaitable[Result]]
    ) -> tuple[Manifest, Result]:
        """Crawl, rank, and ask the new snapshot; ask again if a worker is lost meanwhile."""
        from coordinator.ranking.snapshot import Rank
        from coordinator.reading import reader_of_new

        ranking = Rank(self.workspace.settings, self.emit, self.label)

        async def finish(
            session: "ClusterSession", _: Corpus, used: Settings
        ) -> tuple[Manifest, Result]:
            ranking.settings = self.flags.applied_to(used)
            manifest = await ranking(session)
            return manifest, await ask(await reader_of_new(session.cluster, manifest))

        return await self._crawl(endpoints, finish, for_run=True)

    async def run(self, endpoints: "Endpoints", top: int, as_json: bool) -> int:
        """Crawl, rank and report. Returns the exit status."""
        manifest, best = await self.publish(endpoints, lambda reader: reader.top(top))
        print_report(manifest, best, as_json)
        return self.exit_status(manifest.corpus)

    def exit_status(self, corpus: Corpus) -> int:
        """A stale domain that was left out has not failed this time."""
        asked = (d for d in corpus.domains if not self._asked or d.name in self._asked)
        return SOME_DOMAIN_FAILED if any(d.state in ("stale", "failed") for d in asked) else 0

    async def _crawl(
        self,
        endpoints: "Endpoints",
        finish: Callable[["ClusterSession", Corpus, Settings], Awaitable[Result]],
        for_run: bool,
    ) -> Result:
        """One session covers every step: no command comes between, and lost workers are awaited."""
        from coordinator.crawling.crawl import Crawl, NothingCrawledError

        crawl = Crawl(self.workspace.settings, self.emit, force=self.force, for_run=for_run)

        async def work(session: "ClusterSession") -> Result:
            crawl.settings = settings = self._settings_under(session)
            if not settings.domains:
                raise UsageError(NO_SITES)
            crawl.only = self._asked = _names_of(self.only, settings)
            if self.workspace.settings.domains:
                self.workspace.remember()
            return await finish(session, await crawl(session), settings)

        with self.workspace.holding(endpoints, self.command, self.emit) as coordinator:
            try:
                return await coordinator.run(work)
            except (NothingCrawledError, UsageError):
                self.workspace.forget()
                raise

    def _settings_under(self, session: "ClusterSession") -> Settings:
        """A coordinator that knows of no site takes from the workers whatever it has not set."""
        own, stored = self.workspace.settings, session.catalog.settings
        if own.domains:
            return own
        crawl, rank = _filled(own.crawl, stored.crawl), _filled(own.rank, stored.rank)
        search, cluster = _filled(own.search, stored.search), _filled(own.cluster, stored.cluster)
        return Settings(stored.domains, crawl, rank, search, cluster)


def _filled(own: Values, stored: Values) -> Values:
    defaults = asdict(type(own)())
    return replace(stored, **{key: v for key, v in asdict(own).items() if v != defaults[key]})


async def repeat(run: Callable[[], Awaitable[object]], seconds: float | None) -> None:
    """Start a run every so many seconds, or once. One that fails is reported, and ends nothing."""
    while True:
        began = time.monotonic()
        try:
            await run()
        except QuadrankError as error:
            say(f"quadrank: {error}")
        print(end="", flush=True)
        if seconds is None:
            return
        pause = max(began + seconds - time.monotonic(), 0)
        say(f"The next run starts at {datetime.now() + timedelta(seconds=pause):%Y-%m-%d %H:%M:%S}")
        await asyncio.sleep(pause)


def _names_of(wanted: Sequence[str], settings: Settings) -> set[str]:
    names = {domain.name.casefold(): domain.name for domain in settings.domains}

    def named(text: str) -> list[str]:
        if name := names.get(text.strip().casefold()):
            return [name]
        if "," in text:
            return [name for part in text.split(",") for name in named(part)]
        try:
            owner = Scopes(settings.domains).owner(typed_url(text))
        except UsageError:
            owner = None
        if owner is None:
            choices = ", ".join(list(names.values())[:20])
            raise UsageError(f"--only {text} is none of the domains; choose from: {choices}")
        return [settings.domains[owner].name]

    return {name for text in wanted for name in named(text)}


def check_crawler_values(settings: Settings) -> None:
    from crawler.addresses import parse_network, parse_resolve

    for entry in settings.crawl.resolve:
        parse_resolve(entry)
    for network in settings.crawl.allow_networks:
        parse_network(network)
    for selector in {each for domain in settings.domains for each in domain.ignore_selectors}:
        from crawler.extraction import check_selector

        check_selector(selector)
