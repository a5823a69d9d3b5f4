"""The latest crawl again, with the refreshed pages in it. It sends no request."""

from msgspec.structs import replace

from coordinator.crawling.crawl_pass import CrawlPass
from coordinator.crawling.domain_status import initial_status
from coordinator.events import Listener, Notice
from coordinator.placement import holders_of, place
from coordinator.refreshing import has_unranked_edits
from coordinator.replication import commit
from coordinator.session import ClusterSession
from webcore.plan import Plan, Router


async def replay_edits(session: ClusterSession, emit: Listener) -> None:
    """Bring refreshed pages, with their links, into the crawl that is about to be ranked.

    The catalog never lists the replay as unfinished, so one that is interrupted is just dropped.
    """
    cluster, catalog = session.cluster, session.catalog
    if not ((last := catalog.crawl) and await has_unranked_edits(cluster)):
        return
    plan = Plan(catalog.settings.domains, catalog.settings.crawl)
    names, holders = Router(plan).shard_names, holders_of(cluster, last.number)
    if not all(name in holders for name in names):
        return  # the ranking says what is missing
    if catalog.unfinished_crawl:
        emit(Notice("A crawl is unfinished, so refreshed pages stay searchable but are not ranked"))
        return
    emit(Notice("Adding the refreshed pages to the latest crawl"))
    number, workers = catalog.last_corpus_number + 1, place(names, cluster.workers, holders)
    await session.update(last_corpus_number=number)
    statuses = [initial_status(domain, plan.crawl, catalog, held=True) for domain in plan.domains]
    for status in statuses:
        status.state = "kept"
    while True:
        replay = CrawlPass(plan, statuses, False, lambda _: None, (), _nothing, False, b"")
        found = await replay.run(session, workers, number)
        cut = [s for s, summary in zip(statuses, found, strict=True) if s.is_cut_by_edits(summary)]
        if not cut:
            break
        for status in cut:
            status.without_edits = True
            loss = f"{status.domain.name} would lose half of its pages with the refreshed ones"
            emit(Notice(f"{loss}, so those stay searchable but are not ranked"))
    domains = tuple(
        replace(new, state=old.state, worker=old.worker) if old.pages else old
        for old, new in zip(last.domains, found, strict=True)
    )
    crawlers = dict(zip(names, workers, strict=True))
    await commit(session, emit, crawlers, crawl=replace(last, number=number, domains=domains))


async def _nothing() -> None:
    pass
