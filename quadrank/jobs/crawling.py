"""The jobs `run`, `crawl` and `rank`."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TypeVar

from coordinator.crawling.crawl import Crawl, NothingCrawledError
from coordinator.events import Listener, Notice, RunFailed, SitesDropped
from coordinator.publishing import dropped_sites
from coordinator.ranking.snapshot import Rank
from coordinator.reading import SnapshotReader, reader_of_new
from coordinator.session import ClusterSession
from quadrank.jobs.loop import wait
from quadrank.jobs.options import CrawlOptions, RankOptions, RunOptions
from quadrank.jobs.results import CrawlReport, Report, SnapshotSummary
from quadrank.jobs.saved_options import check_crawler_values, with_rank_options
from quadrank.jobs.workspace import Workspace, find_domains
from webcore.catalog import Catalog, Corpus, Manifest
from webcore.errors import QuadrankError, UsageError
from webcore.scope import Scopes
from webcore.settings import Settings
from webcore.urls import typed_url
from webcore.wire.cluster import Endpoints

Result = TypeVar("Result")

LEAST_EMBEDDING_SECONDS = 600.0  # between repeated runs, even if the next is due
NO_SITES = "there is no site to crawl; give root URLs, --sites FILE or -c quadrank.toml"

_log = logging.getLogger("quadrank.run")


def run(options: RunOptions, emit: Listener) -> Report:
    """Crawl, rank, embed and report."""
    job = CrawlJob.prepare("run", options, emit)
    with job.workspace.connect(options.workers, writing=True) as endpoints:
        report = wait(job.run(endpoints))
        wait(job.embed(endpoints))
        return report


def run_every(
    seconds: float, options: RunOptions, emit: Listener, on_report: Callable[[Report], object]
) -> None:
    """Until interrupted. Each run reads the config and the list of sites anew."""

    async def run_once() -> None:
        job = CrawlJob.prepare("run", options, emit)
        with job.workspace.connect(options.workers, writing=True) as endpoints:
            on_report(await job.run(endpoints))
            await job.embed(endpoints, seconds)

    CrawlJob.prepare("run", options, emit)  # options that are wrong from the start are an error
    wait(repeat(run_once, seconds, emit))


def crawl(options: CrawlOptions, emit: Listener) -> CrawlReport:
    async def report(_: ClusterSession, corpus: Corpus, __: Settings) -> CrawlReport:
        pages = sum(domain.pages for domain in corpus.domains)
        documents = sum(domain.documents for domain in corpus.domains)
        return CrawlReport(pages, documents, corpus.domains, job.failed_in(corpus))

    job = CrawlJob.prepare("crawl", RunOptions(**vars(options)), emit)
    with job.workspace.connect(options.workers, writing=True) as endpoints:
        return wait(job.crawl(endpoints, report, for_run=False))


def rank(options: RankOptions, emit: Listener) -> SnapshotSummary:
    workspace = Workspace(options, emit, strict=True)
    ranking = Rank(with_rank_options(workspace.settings, options), emit, options.label)
    if workspace.is_empty:
        raise QuadrankError("nothing has been crawled yet; start with: quadrank run URL...")

    async def work(session: ClusterSession) -> Manifest:
        ranking.settings = with_rank_options(workspace.settings_with(session.catalog), options)
        return await ranking(session)

    with workspace.connect(options.workers, writing=True) as endpoints:
        manifest = wait(workspace.change(endpoints, "rank", work))
        wait(workspace.embed(endpoints, manifest.number, ranking.settings))
        return SnapshotSummary.of(manifest)


@dataclass
class CrawlJob:
    """A crawl, and the ranking that may follow it, on workers that the caller has started."""

    command: str
    workspace: Workspace
    options: RunOptions
    _only: Collection[str] = ()  # `options.only`, as names of domains
    _published: tuple[int, Settings] | None = None  # the new snapshot, and what it was made with
    _began: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        """Refuses whatever can be refused before any worker starts."""
        settings = with_rank_options(self.workspace.settings, self.options)
        if settings.domains:
            self._resolve_only(settings)
        elif self.workspace.is_empty:
            raise UsageError(NO_SITES)
        check_crawler_values(settings)
        if self.workspace.is_local and any(domain.render for domain in settings.domains):
            from crawler.rendering import find_browser

            find_browser(settings.crawl)

    @classmethod
    def prepare(cls, command: str, options: RunOptions, emit: Listener) -> "CrawlJob":
        return cls(command, Workspace(options, emit, strict=True), options)

    async def run(self, endpoints: Endpoints) -> Report:
        manifest, top = await self.crawl_and_rank(
            endpoints, lambda reader: reader.top(self.options.top)
        )
        return Report.with_top(manifest, top, failed=self.failed_in(manifest.corpus))

    async def embed(self, endpoints: Endpoints, every: float | None = None) -> None:
        """Follows `run`. It gives way to the next run, if that is due `every` so many seconds."""
        assert self._published
        left = every and max(self._began + every - time.monotonic(), LEAST_EMBEDDING_SECONDS)
        try:
            async with asyncio.timeout(left):
                await self.workspace.embed(endpoints, *self._published)
        except TimeoutError:
            self.workspace.emit(Notice("Embedding will go on after the next run"))

    async def crawl_and_rank(
        self, endpoints: Endpoints, read: Callable[[SnapshotReader], Awaitable[Result]]
    ) -> tuple[Manifest, Result]:
        """Crawl, rank, and read the new snapshot; read it again if a worker is lost meanwhile."""
        ranking = Rank(self.workspace.settings, self.workspace.emit, self.options.label)

        async def finish(
            session: ClusterSession, _: Corpus, used: Settings
        ) -> tuple[Manifest, Result]:
            ranking.settings = with_rank_options(used, self.options)
            manifest = await ranking(session)
            self._published = manifest.number, used
            return manifest, await read(await reader_of_new(session.cluster, manifest))

        return await self.crawl(endpoints, finish, for_run=True)

    async def crawl(
        self,
        endpoints: Endpoints,
        finish: Callable[[ClusterSession, Corpus, Settings], Awaitable[Result]],
        for_run: bool,
    ) -> Result:
        """One session covers `finish` too, so that no other command comes between."""
        workspace = self.workspace
        crawl = Crawl(workspace.settings, workspace.emit, force=self.options.force, for_run=for_run)
        crawl.compact = self.options.compact

        async def work(session: ClusterSession) -> Result:
            crawl.settings = settings = workspace.settings_with(session.catalog)
            if not settings.domains:
                raise UsageError(NO_SITES)
            crawl.only = self._only = self._resolve_only(settings)
            self._warn_of_dropped_sites(session.catalog, settings)
            if workspace.settings.domains:
                workspace.save_options()
            try:
                return await finish(session, await crawl(session), settings)
            except (NothingCrawledError, UsageError):
                workspace.restore_options()
                raise

        return await workspace.change(endpoints, self.command, work)

    def failed_in(self, corpus: Corpus) -> tuple[str, ...]:
        """A stale domain that `only` left out has not failed this time."""
        tried = (d for d in corpus.domains if not self._only or d.name in self._only)
        return tuple(domain.name for domain in tried if domain.state in ("stale", "failed"))

    def _warn_of_dropped_sites(self, catalog: Catalog, settings: Settings) -> None:
        roots = [domain.root for domain in settings.domains]
        if catalog.published and (dropped := dropped_sites(catalog.snapshot(), roots)):
            self.workspace.emit(SitesDropped(dropped, catalog.published, published=False))

    def _resolve_only(self, settings: Settings) -> set[str]:
        def owner_of(url: str) -> int | None:
            try:
                return Scopes(settings.domains).owner(typed_url(url))
            except UsageError:
                return None

        names = [domain.name for domain in settings.domains]
        return {names[n] for n in find_domains("--only", self.options.only, names, owner_of)}


async def repeat(run: Callable[[], Awaitable[None]], seconds: float | None, emit: Listener) -> None:
    """Start a run every so many seconds, or once. One that fails is reported, and ends nothing."""
    while True:
        began = time.monotonic()
        try:
            await run()
        except QuadrankError as error:
            emit(RunFailed(str(error)))
        except BrokenPipeError:  # the reader of a plain run's reports has had enough
            raise
        except (Exception, asyncio.CancelledError) as error:  # gRPC raises the latter for a call
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            _log.exception("a run failed")
            emit(RunFailed(f"the run failed unexpectedly: {error!r}"))
        if seconds is None:
            return
        pause = max(began + seconds - time.monotonic(), 0)
        start = datetime.now() + timedelta(seconds=pause)
        emit(Notice(f"The next run starts at {start:%Y-%m-%d %H:%M:%S}"))
        await asyncio.sleep(pause)
