"""The jobs `run`, `crawl` and `rank`."""

import math
import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar

from coordinator.crawling.crawl import Crawl, NothingCrawledError
from coordinator.crawling.replay import replay_edits
from coordinator.crawling.schedule import Schedule
from coordinator.events import Event, Listener, Notice, SitesDropped
from coordinator.publishing import dropped_sites
from coordinator.ranking.snapshot import Rank
from coordinator.reading import SnapshotReader, reader_of_new
from coordinator.replication import commit
from coordinator.session import ClusterSession
from quadrank.jobs import alerts
from quadrank.jobs.loop import wait
from quadrank.jobs.options import CrawlOptions, RankOptions, RunOptions
from quadrank.jobs.results import CrawlReport, Report, SnapshotSummary
from quadrank.jobs.runs import RunRecorder
from quadrank.jobs.saved_options import check_crawler_values, with_rank_options
from quadrank.jobs.workspace import Workspace, find_domains
from webcore.catalog import Catalog, Corpus, Manifest
from webcore.errors import QuadrankError, UsageError
from webcore.scope import Scopes
from webcore.settings import Settings
from webcore.urls import typed_url
from webcore.wire.cluster import Endpoints

Result = TypeVar("Result")

NO_SITES = "there is no site to crawl; give root URLs, --sites FILE or -c quadrank.toml"


def run(options: RunOptions, emit: Listener) -> Report:
    """Crawl, rank, embed and report."""
    job = CrawlJob.prepare("run", options, emit)
    with job.workspace.connect(options.workers, writing=True) as endpoints:
        report = wait(job.run(endpoints))
        wait(job.embed(endpoints))
        return report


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
        if not ranking.is_built:
            await commit(session, emit)
            await replay_edits(session, emit)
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
    schedule: Schedule | None = None  # it holds if any domain has an `every`
    provisional: bool = False  # make a first crawl searchable while it runs
    began: float = field(default_factory=time.monotonic)
    was_idle: bool = False  # nothing was due, so nothing has changed
    next_due: float = math.inf  # when a domain is due after this job, in seconds since the epoch
    _asked: Collection[str] | None = None  # the names of the domains to fetch, unless all
    _published: tuple[int, Settings] | None = None  # the new snapshot, and what it was made with

    def __post_init__(self) -> None:
        """Refuses whatever can be refused before any worker starts."""
        self.settings = settings = with_rank_options(self.workspace.settings, self.options)
        if self.options.due:
            self.schedule = Schedule(time.time())
        if settings.domains:
            self._resolve_only(settings)
        elif self.workspace.is_empty:
            raise UsageError(NO_SITES)
        check_crawler_values(settings)
        alerts.services(settings)
        self.recorder = RunRecorder(self.workspace, lambda: self.settings)
        if self.workspace.is_local and any(domain.render for domain in settings.domains):
            from crawler.rendering import find_browser

            find_browser(settings.crawl)

    @classmethod
    def prepare(cls, command: str, options: RunOptions, emit: Listener) -> "CrawlJob":
        return cls(command, Workspace(options, emit, strict=True), options)

    def _emit(self, event: Event) -> None:
        self.recorder.note(event)
        self.workspace.emit(event)

    @property
    def is_scheduled(self) -> bool:
        return self.schedule is not None and any(domain.every for domain in self.settings.domains)

    async def run(self, endpoints: Endpoints) -> Report:
        manifest, top = await self.crawl_and_rank(
            endpoints, lambda reader: reader.top(self.options.top)
        )
        return Report.with_top(manifest, top, failed=self.failed_in(manifest.corpus))

    async def embed(self, endpoints: Endpoints) -> None:
        """Follows `run`."""
        assert self._published
        await self.workspace.embed(endpoints, *self._published)

    async def crawl_and_rank(
        self, endpoints: Endpoints, read: Callable[[SnapshotReader], Awaitable[Result]]
    ) -> tuple[Manifest, Result]:
        """Crawl, rank, and read the new snapshot; read it again if a worker is lost meanwhile."""
        ranking = Rank(self.workspace.settings, self._emit, self.options.label)
        ranking.compact = self.options.compact

        async def finish(
            session: ClusterSession, _: Corpus, used: Settings
        ) -> tuple[Manifest, Result]:
            ranking.settings = with_rank_options(used, self.options)
            manifest = session.catalog.snapshot() if self.was_idle else await ranking(session)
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
        crawl = Crawl(workspace.settings, self._emit, force=self.options.force, for_run=for_run)
        crawl.compact, crawl.provisional = self.options.compact, self.provisional

        async def work(session: ClusterSession) -> Result:
            self.settings = crawl.settings = settings = workspace.settings_with(session.catalog)
            if not settings.domains:
                raise UsageError(NO_SITES)
            crawl.only = only = self._resolve_only(settings)
            if not self._asked:  # after a lost worker, the same domains are fetched
                crawl.due = self._due(session.catalog, only)
                self._asked = (only or None) if crawl.due is None else crawl.due
                self.was_idle = crawl.due == set() and self._is_settled(session.catalog, for_run)
            if not self.was_idle:
                self.recorder.begin(sorted(self._asked or ()))
            self._warn_of_dropped_sites(session.catalog, settings)
            if workspace.settings.domains:
                workspace.save_options()
            try:
                last = session.catalog.crawl
                if self.was_idle:
                    await commit(session, workspace.emit)
                corpus = last if self.was_idle and last else await crawl(session)
                self.recorder.crawled(corpus, self.failed_in(corpus))
                self._note_next_due(session.catalog, only)
                return await finish(session, corpus, settings)
            except (NothingCrawledError, UsageError):
                workspace.restore_options()
                raise

        changing = workspace.change(endpoints, self.command, work, self._emit)
        return await self.recorder.record(endpoints, changing)

    def failed_in(self, corpus: Corpus) -> tuple[str, ...]:
        """A stale domain that was left out has not failed this time."""
        tried = (d for d in corpus.domains if self._asked is None or d.name in self._asked)
        return tuple(domain.name for domain in tried if domain.state in ("stale", "failed"))

    def _due(self, catalog: Catalog, only: set[str]) -> set[str] | None:
        if not (self.schedule and self.is_scheduled):
            return None
        due = self.schedule.due(self.settings, catalog, time.time())
        return due & only if only else due

    def _is_settled(self, catalog: Catalog, for_run: bool) -> bool:
        """Whether a job in which no domain is due has nothing else to do either."""
        if catalog.crawl is None or self.options.compact:
            return False
        listed = {domain.name for domain in self.settings.domains}
        is_ranked = catalog.published and not catalog.unfinished_run
        return {d.name for d in catalog.crawl.domains} <= listed and bool(is_ranked or not for_run)

    def _note_next_due(self, catalog: Catalog, only: set[str]) -> None:
        if self.schedule and self.is_scheduled:
            times = self.schedule.times(self.settings, catalog, time.time())
            self.next_due, name = min((times[name], name) for name in only or times)
            if self.was_idle and self.next_due < math.inf:
                when = f"{datetime.fromtimestamp(self.next_due):%Y-%m-%d %H:%M:%S}"
                self.workspace.emit(Notice(f"No domain is due; the next is {name}, at {when}"))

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
