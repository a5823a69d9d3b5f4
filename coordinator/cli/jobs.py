"""Crawling and ranking as the commands do them: checked first, remembered, and reported."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from msgspec.structs import replace

from coordinator.cli.output import say
from coordinator.cli.progress import progress_display
from coordinator.cli.summary import print_report
from coordinator.cli.workspace import Workspace
from coordinator.observer import Observer
from webcore.catalog import Corpus, Manifest
from webcore.errors import QuadrankError, UsageError
from webcore.scope import Scopes
from webcore.settings import Settings
from webcore.urls import typed_url

if TYPE_CHECKING:
    from coordinator.tenure import Coordinator, Tenure
    from webcore.wire.cluster import Endpoints

SOME_DOMAIN_FAILED = 3
NO_SITES = "there is no site to crawl; give root URLs, --sites FILE or -c quadrank.toml"


@dataclass
class Job:
    """`settings` are the workspace's, with the flags of this one call."""

    command: str
    workspace: Workspace
    settings: Settings
    only: Sequence[str] = ()
    force: bool = False
    label: str = ""
    observer: Observer = field(default_factory=progress_display)

    def check(self) -> None:
        """What can be refused before any worker starts."""
        if not self.settings.domains and self.workspace.is_empty:
            raise UsageError(NO_SITES)
        if self.settings.domains:
            _names_of(self.only, self.settings)
        _check_crawler_values(self.settings)

    async def crawl(self, endpoints: "Endpoints", and_rank: bool = False) -> Corpus:
        with self.workspace.holding(endpoints, self.command, self.observer) as coordinator:
            return await self._crawl(coordinator, and_rank)

    async def rank(self, endpoints: "Endpoints") -> Manifest:
        from coordinator.ranking.snapshot import Rank

        with self.workspace.holding(endpoints, self.command, self.observer) as coordinator:
            return await coordinator.run(Rank(self.settings, self.observer, self.label))

    async def run(self, endpoints: "Endpoints", top: int, as_json: bool) -> int:
        """Crawl, rank and report. Returns the exit status."""
        from coordinator.reading import reading

        corpus = await self.crawl(endpoints, and_rank=True)
        async with reading(endpoints, None) as reader:
            print_report(reader.manifest, await reader.top(top), as_json)
        return exit_status(corpus)

    async def _crawl(self, coordinator: "Coordinator", rank: bool) -> Corpus:
        """One tenure covers crawl and ranking, so that no other command comes between them."""
        from coordinator.crawling.crawl import Crawl, NothingCrawledError
        from coordinator.ranking.snapshot import Rank

        crawl = Crawl(self.settings, self.observer, force=self.force, for_run=rank)
        ranking = Rank(self.settings, self.observer, self.label)

        async def work(tenure: "Tenure") -> Corpus:
            if self.settings.domains:
                self.workspace.remember()
            else:
                crawl.settings = ranking.settings = _completed(self.settings, tenure)
            crawl.only = _names_of(self.only, crawl.settings)
            corpus = await crawl(tenure)
            if rank:
                await ranking(tenure)
            return corpus

        try:
            return await coordinator.run(work)
        except NothingCrawledError:
            self.workspace.forget()
            raise


def exit_status(corpus: Corpus) -> int:
    failed = any(domain.state in ("stale", "failed") for domain in corpus.domains)
    return SOME_DOMAIN_FAILED if failed else 0


async def repeat(run: Callable[[], Awaitable[object]], seconds: float) -> None:
    """Start a run every so many seconds, for ever. One that fails does not end the series."""
    while True:
        due = time.monotonic() + seconds
        try:
            await run()
        except QuadrankError as error:
            say(f"quadrank: {error}")
        print(end="", flush=True)
        pause = max(due - time.monotonic(), 0)
        say(f"The next run starts at {datetime.now() + timedelta(seconds=pause):%Y-%m-%d %H:%M:%S}")
        await asyncio.sleep(pause)


def _completed(settings: Settings, tenure: "Tenure") -> Settings:
    """Where the coordinator knows of no site, the workers do."""
    stored = tenure.catalog.settings
    if not stored.domains:
        raise UsageError(NO_SITES)
    return replace(stored, rank=settings.rank, cluster=settings.cluster)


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


def _check_crawler_values(settings: Settings) -> None:
    from crawler.addresses import parse_network, parse_resolve

    for entry in settings.crawl.resolve:
        parse_resolve(entry)
    for network in settings.crawl.allow_networks:
        parse_network(network)
    for selector in {each for domain in settings.domains for each in domain.ignore_selectors}:
        from crawler.reading import check_selector

        check_selector(selector)
