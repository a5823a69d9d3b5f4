"""A whole crawl: started or resumed, checked domain by domain, and committed to the catalog."""

import time
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

from msgspec.structs import replace

from coordinator.crawling.crawl_pass import CrawlPass
from coordinator.crawling.domain_status import DomainStatus, initial_status
from coordinator.crawling.provisional import ProvisionalSnapshot
from coordinator.crawling.schedule import attempts_after, without_intervals
from coordinator.events import CrawlStarted, DomainDropped, DomainPlanned, Listener, Notice
from coordinator.placement import holders_of, place
from coordinator.replication import commit
from coordinator.session import ClusterSession
from webcore.catalog import Attempt, Corpus, DomainSummary, ShardSummary
from webcore.errors import QuadrankError, UsageError
from webcore.plan import Plan, Router
from webcore.settings import Settings
from webcore.wire.client import Worker


class NothingCrawledError(QuadrankError):
    """The crawl was dropped, and everything is as it was before."""


@dataclass
class Crawl:
    settings: Settings
    emit: Listener
    only: Collection[str] = ()  # the names of the domains to fetch; none means all
    due: Collection[str] | None = None  # if given, no others are fetched
    force: bool = False
    for_run: bool = False  # a ranking follows
    compact: bool = False  # leave no replaced text in the journals
    provisional: bool = False  # while nothing is published, make its pages searchable at once
    _number: int = 0
    _began: float = field(default_factory=time.time)

    async def __call__(self, session: ClusterSession) -> Corpus:
        """May be called again after a worker was lost."""
        if finished := self._already_finished(session):
            return finished
        await commit(session, self.emit)  # so that no page is fetched for a damaged copy
        plan = Plan(self.settings.domains, self.settings.crawl)
        router = Router(plan)
        workers, statuses = self._place(session, router)
        if not self._number:
            self._announce(session, router, statuses)
        is_provisional = await self._clear_provisional(session)
        await self._record_start(session)
        provisional = self._provisional(session, router, workers) if is_provisional else None
        emit = provisional.emit if provisional else self.emit
        stop_words = provisional.encoded_stop_words if provisional else b""

        async def on_open() -> None:
            if session.catalog.crawl_only != self._only:
                await session.update(crawl_only=self._only)
            if provisional:
                await provisional.enter()

        while True:
            # `--only` asks for these domains as they are now, unless it repeats the same command.
            restarted = self._only if self._only != session.catalog.crawl_only else ()
            crawl_pass = CrawlPass(
                plan, statuses, self.force, emit, restarted, on_open, self.compact, stop_words
            )
            async with provisional.reporting() if provisional else nullcontext():
                summaries = await crawl_pass.run(session, workers, self._number)
            if not self._reject_losses(statuses, summaries):
                break
            plan = Plan(plan.domains, replace(plan.crawl, outage_wait=0.0))  # one wait is enough
        if problem := self._reason_to_drop(statuses, summaries):
            attempts = self._attempts(session, statuses, [True] * len(statuses))
            await session.update(unfinished_crawl=0, attempts=attempts, provisional=None)
            await session.prune()
            raise NothingCrawledError(problem)

        corpus = _corpus(self._number, router, workers, summaries)
        failures = [summary.state in ("stale", "failed") for summary in summaries]
        await commit(
            session,
            self.emit,
            dict(zip(router.shard_names, workers, strict=True)),
            crawl=corpus,
            unfinished_crawl=0,
            unfinished_run=self.for_run,
            settings=self.settings,
            attempts=self._attempts(session, statuses, failures),
        )
        await session.prune()
        return corpus

    @property
    def _only(self) -> tuple[str, ...]:
        return tuple(sorted(self.only))

    def _attempts(
        self, session: ClusterSession, statuses: list[DomainStatus], failures: list[bool]
    ) -> dict[str, Attempt]:
        pairs = zip(statuses, failures, strict=True)
        tried = {each.domain.name: failed for each, failed in pairs if each.state != "kept"}
        names = {each.domain.name for each in statuses}
        return attempts_after(session.catalog, names, tried, self._began, time.time())

    def _is_left_out(self, name: str) -> bool:
        is_unasked = bool(self.only) and name not in self.only
        return is_unasked or (self.due is not None and name not in self.due)

    def _already_finished(self, session: ClusterSession) -> Corpus | None:
        catalog = session.catalog
        if not catalog.crawl or catalog.unfinished_crawl:
            return None
        if catalog.crawl.number == self._number:
            return catalog.crawl
        same = _crawl_alike(catalog.settings, self.settings)
        same &= self._only in ((), catalog.crawl_only) and not self.due
        if self.for_run and catalog.unfinished_run and same and not (self.force or self.compact):
            self.emit(Notice("Resuming the interrupted run, whose crawl had finished"))
            self._number = catalog.crawl.number
            return catalog.crawl
        return None

    def _place(
        self, session: ClusterSession, router: Router
    ) -> tuple[list[Worker], list[DomainStatus]]:
        """Place each shard on the worker that the config names, or else where its data is."""
        cluster, catalog = session.cluster, session.catalog
        holders = holders_of(cluster, catalog.crawl.number) if catalog.crawl else {}
        by_address = {worker.address: worker for worker in cluster.workers}
        pinned = {s: [by_address[a]] for s, a in session.pinned.items() if a in by_address}
        choices = holders_of(cluster, catalog.unfinished_crawl)
        for shard, able in holders.items():
            choices[shard] = [each for each in able if each in choices.get(shard, ())] or able
        workers = place(router.shard_names, cluster.workers, choices | pinned)

        statuses = []
        for number, domain in enumerate(self.settings.domains):
            shards = router.shards_of(number)
            held = all(workers[n] in holders.get(router.shard_names[n], ()) for n in shards)
            status = initial_status(domain, self.settings.crawl, catalog, held)
            if self._is_left_out(domain.name) and status.has_previous:
                status.state = "kept"
                if (depth := catalog.settings.crawl.depth) != self.settings.crawl.depth:
                    raise UsageError(
                        f"the depth holds for all domains, and {domain.name} was crawled to "
                        f"{depth}; keep that depth, or leave out --only"
                    )
            statuses.append(status)
        return workers, statuses

    def _announce(
        self, session: ClusterSession, router: Router, statuses: list[DomainStatus]
    ) -> None:
        catalog = session.catalog
        self.emit(CrawlStarted(resumed=bool(catalog.unfinished_crawl)))
        for number, status in enumerate(statuses):
            remark = ""
            if status.state == "kept":
                remark = "left as it is"
            elif status.last and not status.has_previous:
                remark = "its workers changed, so every page is fetched again"
            elif catalog.crawl and not status.last:
                remark = "new, so every page is fetched"
            self.emit(DomainPlanned(status.domain.name, router.scopes.describe(number), remark))
        names = {domain.name for domain in self.settings.domains}
        for old in catalog.crawl.domains if catalog.crawl else ():
            if old.name not in names:
                self.emit(DomainDropped(old.name, old.pages))

    async def _clear_provisional(self, session: ClusterSession) -> bool:
        """Keep the provisional snapshot only to resume it. Returns whether this crawl fills one."""
        catalog, old = session.catalog, session.catalog.provisional
        if catalog.published or not (old or self.provisional):
            return False
        resumes = (
            old is not None
            and old.corpus.number == catalog.unfinished_crawl
            and old.stop_words == self.settings.search.stop_words
            and _crawl_alike(catalog.settings, self.settings)
            and self._only in ((), catalog.crawl_only)
            and not catalog.crawl  # or else the catalog's settings are not the unfinished crawl's
        )
        if not resumes:
            await session.update(provisional=None)
            await session.prune()
        return True

    def _provisional(
        self, session: ClusterSession, router: Router, workers: Sequence[Worker]
    ) -> ProvisionalSnapshot:
        domains = [DomainSummary(domain.name, domain.root) for domain in self.settings.domains]
        corpus = _corpus(self._number, router, workers, domains)
        return ProvisionalSnapshot(session, corpus, self.settings.search.stop_words, self.emit)

    async def _record_start(self, session: ClusterSession) -> None:
        catalog = session.catalog
        self._number = catalog.unfinished_crawl or catalog.last_corpus_number + 1
        await session.update(
            unfinished_crawl=self._number,
            last_corpus_number=max(self._number, catalog.last_corpus_number),
            settings=catalog.settings if catalog.crawl else self.settings,
        )

    def _reject_losses(self, statuses: list[DomainStatus], found: list[DomainSummary]) -> bool:
        """Fail each domain that lost too many pages. True if any did, which takes another pass."""
        again = False
        for status, summary in zip(statuses, found, strict=True):
            loss = status.loss(summary)
            if loss and status.state == "fresh" and not (self.force and summary.pages):
                status.fail(loss, self.force)
                again = True
            elif status.is_cut_by_edits(summary):
                status.without_edits = again = True
        return again

    def _reason_to_drop(self, statuses: list[DomainStatus], found: list[DomainSummary]) -> str:
        failed = [each for each in statuses if each.state == "failed"]
        is_told_to_leave = self.force and any(each.is_blocked and each.had_pages for each in failed)
        if not any(summary.pages for summary in found) and not is_told_to_leave:
            causes = "; ".join(f"{each.domain.name}: {each.reason}" for each in failed[:8])
            return f"no page could be crawled ({causes}); check the addresses and run again"
        for each in failed:
            if each.had_pages and not self.force:
                return (
                    f"{each.domain.name}: {each.reason}; with a new name, root or worker it cannot "
                    "keep its last good crawl, so nothing was changed; run again, or with --force"
                )
        return ""


def _crawl_alike(old: Settings, new: Settings) -> bool:
    same_domains = without_intervals(old.domains) == without_intervals(new.domains)
    return same_domains and old.crawl == new.crawl


def _corpus(
    number: int, router: Router, workers: Sequence[Worker], summaries: list[DomainSummary]
) -> Corpus:
    domains = (
        replace(summary, worker=",".join(workers[n].address for n in router.shards_of(domain)))
        for domain, summary in enumerate(summaries)
    )
    shards = map(ShardSummary, router.shard_names, ((domain,) for domain in router.domain_of))
    return Corpus(number, tuple(domains), tuple(shards))
