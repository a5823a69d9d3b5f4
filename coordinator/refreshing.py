"""Refreshing single URLs: each goes to its shard's worker, and redirects and twins are followed.

It needs no lease, and only the workers of those shards.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct, json
from msgspec.structs import replace

from coordinator.events import Listener, Notice, throttled
from coordinator.placement import holders_of, zone_of
from coordinator.reading import ShardReader
from webcore.catalog import Catalog, Manifest
from webcore.changes import Removal, removals_in
from webcore.errors import NoSnapshotError, QuadrankError, StorageError, WorkerLostError
from webcore.messages.refresh import Effect, Refreshed, router_of
from webcore.patterns import HiddenPatterns, spelling_key
from webcore.plan import NOBODY, Router
from webcore.records import MAX_REDIRECTS
from webcore.stubs import refreshing_pb2 as pb
from webcore.stubs.building_pb2 import EmbedRequest
from webcore.stubs.building_pb2_grpc import BuildingStub
from webcore.stubs.crawling_pb2 import Baton
from webcore.stubs.custody_pb2 import Empty, StoreRequest
from webcore.stubs.custody_pb2_grpc import CustodyStub
from webcore.stubs.reading_pb2 import LookupRequest
from webcore.stubs.refreshing_pb2_grpc import RefreshingStub
from webcore.urls import host_key, path_of
from webcore.wire.client import SLOW, Worker
from webcore.wire.cluster import Cluster, on_any_copy, together
from webcore.wire.convert import from_message
from webcore.wire.edits import share_edits

BATCH_SIZE = 20  # URLs that become searchable together

_CHANGES = (Effect.UPDATED, Effect.ADDED, Effect.GONE)


class RefreshedPage(Struct, frozen=True):
    url: str
    outcome: str  # a `Effect`
    reason: str = ""
    target: str | None = None  # the page that it finally leads to, or that stands for it


class RefreshReport(Struct, frozen=True):
    snapshot: int
    pages: list[RefreshedPage]  # the URLs that were given, then other pages that have changed

    @property
    def failed(self) -> list[RefreshedPage]:
        return [each for each in self.pages if each.outcome in (Effect.REFUSED, Effect.FAILED)]


class Refreshing:
    """One call's URLs. If workers are lost, `attempt` may be repeated with others."""

    def __init__(self, urls: Sequence[str], emit: Listener) -> None:
        self._emit, self._progress = emit, throttled(emit)
        self.catalog = Catalog()
        self._urls = list(dict.fromkeys(urls))
        self._results: dict[str, Refreshed] = {}
        self._lost: dict[str, Refreshed] = {}
        self._hops = dict.fromkeys(self._urls, 0)  # of every URL that is wanted
        self._edited: set[str] = set()  # shards
        self._removals: dict[int, Removal] = {}
        self._distinct: set[str] = set()  # presumed twins that were none
        self._workers: dict[str, list[Worker]] = {}  # by shard, the best first
        self._gives_way: Callable[[], object] = bool

    @property
    def is_done(self) -> bool:
        return self._hops.keys() <= self._results.keys()

    @property
    def edited_shards(self) -> list[str]:
        return sorted(self._edited)

    async def attempt(
        self, cluster: Cluster, only_during_crawl: bool, gives_way: Callable[[], object]
    ) -> None:
        """Raises if no worker answers. Once `gives_way`, it leaves the rest to the next attempt."""
        self._gives_way = gives_way
        self._lost.clear()
        await cluster.survey()
        self.catalog = catalog = cluster.catalog
        manifest, self._removals = catalog.snapshot(), removals_in(cluster.changes.values())
        if manifest.corpus.source != "crawl":
            raise QuadrankError(
                f"snapshot {manifest.number} is an import, which has no site to fetch from; "
                "import its files again, or publish a crawl"
            )
        if catalog.placement:
            try:
                cluster.require_majority()
            except WorkerLostError as error:
                self._lost = {url: Refreshed(url, Effect.FAILED, str(error)) for url in self._hops}
                return
            await _share_catalog(cluster)
        crawling = await _crawling(cluster)
        if only_during_crawl and not crawling:
            return
        self._workers = _workers_of(cluster, manifest) | {s: [w] for s, w in crawling.items()}
        router = router_of(catalog)
        while urls := [u for u in self._hops if u not in self._results and u not in self._lost]:
            by_host = defaultdict(list)
            for url in urls:
                by_host[host_key(url)].append(url)
            await together(self._on_host(cluster, router, each) for each in by_host.values())
            self._check_presumed_twins()

    async def merge(self, cluster: Cluster, in_background: bool) -> None:
        """It changes no answer, so a worker that is lost by now is no failure."""
        number = self.catalog.published
        for shard, worker in _copies_of(cluster, self.catalog.snapshot(), self._edited):
            request = pb.EditsRequest(snapshot=number, shards=[shard], in_background=in_background)
            with suppress(WorkerLostError):
                await worker.call(RefreshingStub(worker.channel).Merge, request, SLOW)

    async def embed(self, cluster: Cluster, model: str) -> None:
        await embed_updates(cluster, self.catalog.snapshot(), model, self._emit, self._edited)

    def report(self, hidden: Sequence[str]) -> RefreshReport:
        results = {url: _unanswered(url) for url in self._hops} | self._lost | self._results
        pages: dict[str, RefreshedPage] = {}
        shown = set(self._urls)
        for url in self._urls:
            chain = list(_chain(results, url))
            pages[url] = _summary(chain)
            end = chain[-1]
            if chain[0].outcome is not Effect.GONE:
                shown.add(end.url)
            elif end.outcome is Effect.FAILED and end.url not in shown:
                pages[end.url] = _summary([end])
        for url, result in results.items():
            if url not in shown and result.outcome in _CHANGES:
                pages[url] = _summary(list(_chain(results, url)))
        patterns = HiddenPatterns(hidden)
        noted = (self._with_note(page, results, patterns) for page in pages.values())
        return RefreshReport(self.catalog.published, list(noted))

    def _with_note(
        self, page: RefreshedPage, results: dict[str, Refreshed], hidden: HiddenPatterns
    ) -> RefreshedPage:
        """Says so if searches leave out a page that the index has."""
        url = page.url if page.outcome == Effect.GONE else page.target or page.url
        if results[url].indexed and spelling_key(url) in self._removals:
            note = "it stays out of search until: quadrank remove --undo"
        elif results[url].indexed and (pattern := hidden.match(url)):
            note = f"it stays out of search, hidden by the config's pattern {pattern}"
        else:
            return page
        return replace(page, reason="; ".join(filter(None, (page.reason, note))))

    async def _on_host(self, cluster: Cluster, router: Router, urls: list[str]) -> None:
        """Shards that share a host take turns, and pass its pace along."""
        by_shard, manifest = defaultdict(list), self.catalog.snapshot()
        published = {shard.name for shard in manifest.corpus.shards}
        for url in urls:
            if (shard := router.shard(url)) == NOBODY:
                self._note(Refreshed(url, Effect.REFUSED, "it is outside every domain's scope"))
            elif (name := router.shard_names[shard]) not in published:
                reason = f"snapshot {manifest.number} lacks its domain as last crawled; rank first"
                self._note(Refreshed(url, Effect.REFUSED, reason))
            elif other := await self._on_other_shard(router, url):
                self._note(Refreshed(url, Effect.UNCHANGED, f"another spelling of {other}", other))
            else:
                by_shard[name].append(url)
        hosts: Sequence[Baton] = ()
        for name, own in by_shard.items():
            while own := [url for url in own if url not in self._results and url not in self._lost]:
                batch = own[:BATCH_SIZE]
                distinct = self._distinct.intersection(batch)
                request = pb.RefreshRequest(shard=name, urls=batch, hosts=hosts, distinct=distinct)
                try:
                    hosts = await self._ask(cluster, request)
                except (WorkerLostError, NoSnapshotError) as error:
                    self._lost |= {url: Refreshed(url, Effect.FAILED, str(error)) for url in own}
                except QuadrankError as error:
                    for url in own:
                        self._note(Refreshed(url, Effect.FAILED, str(error)))

    async def _ask(self, cluster: Cluster, request: pb.RefreshRequest) -> Sequence[Baton]:
        if not (workers := self._workers.get(request.shard)):
            causes = "".join(f"; {error}" for error in cluster.down.values())
            raise WorkerLostError(f"no worker has shard {request.shard}{causes}")
        if self._results and self._gives_way():
            raise WorkerLostError("a run has begun")
        self._progress(f"{len(self._results):,} of {len(self._hops):,} URLs")
        self._edited.add(request.shard)

        async def refresh_on(worker: Worker) -> tuple[Worker, pb.RefreshReply]:
            return worker, await worker.call(RefreshingStub(worker.channel).Refresh, request, SLOW)

        worker, reply = await on_any_copy(workers, refresh_on)
        if self.catalog.placement:
            await _replicate_edits(cluster, request.shard, worker)
        for each in reply.results:
            self._note(from_message(each, Refreshed))
        if not all(url in self._results for url in request.urls):
            raise WorkerLostError(f"worker {worker.address} has the settings of another crawl")
        return reply.hosts

    async def _on_other_shard(self, router: Router, url: str) -> str | None:
        """In a split domain, a closing slash may put a page on another shard."""
        if "?" in url or path_of(url) == "/" or self._hops[url]:
            return None
        other = url[:-1] if url.endswith("/") else f"{url}/"
        own, theirs = router.shard(url), router.shard(other)
        if theirs not in router.shards_of(router.domain_of[own]) or theirs == own:
            return None

        async def is_page(address: str, shard: int) -> bool:
            name = router.shard_names[shard]
            reader = ShardReader(self._workers[name], self.catalog.published, name)
            record = await reader.call("Lookup", LookupRequest(ref=reader.ref, url=address))
            return bool(record.outcome == "page")

        with suppress(KeyError, QuadrankError):
            if await is_page(other, theirs) and not await is_page(url, own):
                return other
        return None

    def _check_presumed_twins(self) -> None:
        """One whose page is gone, or has another text, is refreshed again as a page of its own."""
        for url, twin in list(self._results.items()):
            chain = list(_chain(self._results, url)) if twin.is_presumed else []
            if len(chain) < 2 or (page := chain[-1]).outcome is Effect.FAILED:
                continue
            if page.target and page.target not in self._results:
                continue  # where it leads is yet to be seen
            if not page.indexed or (twin.keys and set(twin.keys).isdisjoint(page.keys)):
                self._distinct.add(url)
                del self._results[url]

    def _note(self, result: Refreshed) -> None:
        """A page may be fetched twice, as the target of two URLs. The first change counts."""
        url, known = result.url, self._results.get(result.url)
        if known is None or known.outcome not in _CHANGES:
            self._results[url] = result
        hops = self._hops.setdefault(url, 1)
        if result.target and hops < MAX_REDIRECTS:
            self._hops.setdefault(result.target, hops + 1)


def _unanswered(url: str) -> Refreshed:
    return Refreshed(url, Effect.FAILED, "the workers were lost")


def _chain(results: dict[str, Refreshed], url: str) -> Iterator[Refreshed]:
    seen = set()
    while url in results and url not in seen:
        seen.add(url)
        yield results[url]
        url = results[url].target


def _summary(chain: Sequence[Refreshed]) -> RefreshedPage:
    """A URL that only leads to another page has that page's outcome, unless it was one itself."""
    first, end = chain[0], chain[-1]
    target = end.url if end is not first else None
    if first.outcome is Effect.GONE or not first.target:
        return RefreshedPage(first.url, first.outcome.value, first.reason, target)
    if end.target:
        reason = f"its redirects go in a loop, or are more than {MAX_REDIRECTS}"
        return RefreshedPage(first.url, Effect.REFUSED.value, reason)
    reason = "; ".join(each.reason for each in chain if each.reason)
    return RefreshedPage(first.url, end.outcome.value, reason, target)


def _workers_of(cluster: Cluster, manifest: Manifest) -> dict[str, list[Worker]]:
    """Those that the catalog places come first: one that was away may lack the latest crawl."""
    workers: dict[str, list[Worker]] = {}
    for shard, worker in _copies_of(cluster, manifest):
        workers.setdefault(shard, []).append(worker)
    for shard, copies in workers.items():
        copies.sort(key=cluster.listed(shard).__contains__, reverse=True)
    return workers


def _copies_of(
    cluster: Cluster, manifest: Manifest, shards: Container[str] | None = None
) -> Iterator[tuple[str, Worker]]:
    """The copies that are up, of these shards or of all."""
    for shard, workers in zip(manifest.corpus.shards, cluster.copies(manifest), strict=True):
        if shards is None or shard.name in shards:
            yield from ((shard.name, worker) for worker in workers if worker not in cluster.down)


async def _share_catalog(cluster: Cluster) -> None:
    """A worker that was away would refresh another snapshot, or with old settings."""
    request = StoreRequest(catalog=json.encode(cluster.catalog), is_missed=True)
    for worker in cluster.members():
        if 0 < cluster.descriptions[worker].epoch < cluster.catalog.epoch:
            with suppress(StorageError, WorkerLostError):  # the latter also if it has a later one
                await worker.call(CustodyStub(worker.channel).Store, request)


async def _replicate_edits(cluster: Cluster, shard: str, source: Worker) -> None:
    """Gives a shard's edits to its copies. Other workers stand in for those that are down."""
    held, snapshot = cluster.holdings(shard), cluster.catalog.snapshot()
    copies = [worker for _, worker in _copies_of(cluster, snapshot, [shard])]
    others = [worker for worker in cluster.members() if worker not in (source, *copies)]
    others.sort(key=lambda w: (zone_of(cluster, w) == zone_of(cluster, source), w not in held))
    stored, targets = {source}, [worker for worker in copies if worker is not source]
    wanted, causes = cluster.catalog.replicas, list(cluster.down.values())
    while targets or (others and len(stored) < wanted):
        targets = targets or [others.pop(0)]
        _, failures = await share_edits(shard, [source], targets)
        if source in failures:
            raise failures[source]
        stored.update(worker for worker in targets if worker not in failures)
        causes[:0], targets = failures.values(), []
    if len(stored) < min(wanted, cluster.size // 2 + 1):
        raise WorkerLostError(f"it has only {len(stored)} of its {wanted} copies: {causes[0]}")
    request = pb.EditsRequest(snapshot=snapshot.number, shards=[shard])
    for worker in stored.intersection(copies) - {source}:
        with suppress(QuadrankError):  # no search uses a copy that is behind
            await worker.call(RefreshingStub(worker.channel).CatchUp, request, SLOW)


async def _crawling(cluster: Cluster) -> dict[str, Worker]:
    """The workers that are crawling a shard, and have it in the published snapshot."""

    async def ask(worker: Worker) -> dict[str, Worker]:
        holdings, number = cluster.descriptions[worker].holdings, cluster.catalog.published
        held = {each.shard for each in holdings if number in each.snapshots}
        with suppress(WorkerLostError):
            reply = await worker.call(RefreshingStub(worker.channel).Crawls, Empty())
            return {shard: worker for shard in reply.shards if shard in held}
        return {}

    busy = (w for w, d in cluster.descriptions.items() if d.holder and w not in cluster.down)
    return {s: w for each in await asyncio.gather(*map(ask, busy)) for s, w in each.items()}


async def catch_up(cluster: Cluster, manifest: Manifest) -> None:
    """Apply to a kept snapshot the refreshes that it lacks."""
    await together(
        worker.call(
            RefreshingStub(worker.channel).CatchUp,
            pb.EditsRequest(snapshot=manifest.number, shards=[shard]),
            SLOW,
        )
        for shard, worker in _copies_of(cluster, manifest)
    )


async def embed_updates(
    cluster: Cluster, manifest: Manifest, model: str, emit: Listener, shards: Container[str]
) -> None:
    """A failure is only a notice, since the pages are found by their words already."""
    for shard, worker in _copies_of(cluster, manifest, shards):
        request = EmbedRequest(
            snapshot=manifest.number, shard=shard, model=model, threads=1, updates_only=True
        )
        try:
            with worker.translating_errors():
                async for _ in BuildingStub(worker.channel).Embed(
                    request, metadata=worker.metadata
                ):
                    pass
        except QuadrankError as error:
            emit(Notice(f"Refreshed pages are found by their words, not by meaning: {error}"))
            return


async def has_unranked_edits(cluster: Cluster) -> bool:
    """Whether refreshes have found anything that the latest crawl lacks."""
    crawl, asked = cluster.catalog.crawl, {}
    holders = holders_of(cluster, crawl.number) if crawl else {}
    for worker, description in cluster.descriptions.items():
        held = (shard for shard, workers in holders.items() if worker in workers)
        asked[description.folder_id] = worker, pb.ShardNames(shards=held)
    replies = await together(
        worker.call(RefreshingStub(worker.channel).Unranked, request, SLOW)
        for worker, request in asked.values()
    )
    return any(reply.shards for reply in replies)
