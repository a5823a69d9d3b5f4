"""Taking URLs out of every answer, and putting them back. It needs no lease, nor every worker."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from msgspec import Struct

from coordinator.changing import record
from coordinator.events import Listener, Notice
from coordinator.reading import ShardReader
from webcore.catalog import Manifest
from webcore.changes import REMOVE, RESTORE, Removal, removals_in
from webcore.errors import QuadrankError, UsageError
from webcore.patterns import spelling_key
from webcore.records import MAX_REDIRECTS
from webcore.stubs import reading_pb2 as pb
from webcore.wire.client import Worker
from webcore.wire.cluster import Cluster

MAX_AT_ONCE = 1_000
MAX_REMOVED = 50_000
MAX_TWINS = 100  # that are removed with one page

_LOCATING_SECONDS = 60.0


class UrlChange(Struct, frozen=True):
    url: str  # as given
    pages: list[str]  # that have left the answers, or that may be shown again
    twins: list[str] = []  # of those pages, which are removed so that none takes their place


async def remove(cluster: Cluster, urls: Sequence[str], by: str, emit: Listener) -> list[UrlChange]:
    """Records each URL, the pages that it stands for in any snapshot, and their twins."""
    pages = await _pages_of(cluster, urls, emit)
    twins = await _twins_of(cluster, [page for each in pages.values() for page in each], emit)
    changes = [
        UrlChange(url, pages[url], [t for p in pages[url] for t in twins.get(p, ()) if t != url])
        for url in urls
    ]
    recorded = {url: url for url in urls}
    recorded |= {u: c.url for c in changes for u in (*c.pages, *c.twins) if u not in recorded}
    keys = removals_in(cluster.changes.values()).keys() | map(spelling_key, recorded)
    if len(keys) > MAX_REMOVED:
        raise UsageError(
            f"at most {MAX_REMOVED:,} URLs can be removed; cover them with a pattern in "
            "`hidden` of [search], or undo removals of pages that are gone"
        )
    await record(cluster, REMOVE, by, urls=recorded)
    return changes


async def follow_new_twins(
    cluster: Cluster, snapshot: Manifest, builders: Sequence[Worker], emit: Listener
) -> None:
    """Before a snapshot is listed: sees to removed URLs that it has as twins of a shown page.

    After a first crawl that page is removed, as it would have been had twins been known. Later it
    is only named: the URL may by now answer with another page, such as the home page.
    """
    await cluster.survey()
    removals = removals_in(cluster.changes.values())
    urls = [each.url for each in removals.values()]
    for each in await _ask(cluster, snapshot, "Twins", urls, emit, builders):
        removal, page = removals.get(spelling_key(each.url)), each.target
        if removal is None or spelling_key(page) in removals:
            continue
        if cluster.catalog.published:
            emit(
                Notice(
                    f"{removal.url} is removed, but now has the content of {page}, which is not; "
                    "remove that too, or undo the removal"
                )
            )
        else:
            await record(cluster, REMOVE, removal.by, urls={page: removal.given})
            emit(Notice(f"Removed {page}, for which the removed {removal.url} stands"))


async def restore(
    cluster: Cluster, urls: Sequence[str], by: str, emit: Listener
) -> list[UrlChange]:
    """Undoes each URL's removal together with what was removed for it, wherever it leads now."""
    removals = removals_in(cluster.changes.values())
    groups: dict[int, list[Removal]] = {}
    for each in removals.values():
        groups.setdefault(spelling_key(each.given), []).append(each)
    pages = await _pages_of(
        cluster, [url for url in urls if spelling_key(url) not in removals], emit
    )

    def undone(url: str) -> list[str]:
        keys = map(spelling_key, [url, *pages.get(url, ())])
        given = (spelling_key(removals[key].given) for key in keys if key in removals)
        return sorted({each.url for key in given for each in groups[key]})

    outcomes = [UrlChange(url, undone(url)) for url in urls]
    # A URL that is not listed is recorded too, since a worker that is down may know better.
    recorded = {page: each.url for each in outcomes for page in (each.url, *each.pages)}
    await record(cluster, RESTORE, by, urls=recorded)
    return outcomes


async def _pages_of(cluster: Cluster, urls: Sequence[str], emit: Listener) -> dict[str, list[str]]:
    """The pages that each URL stands for. The first snapshot that has one for it decides.

    Another snapshot may have the same page under another URL, which counts too, unless that is a
    page of its own in the deciding snapshot.
    """
    catalog = cluster.catalog
    pages: dict[str, list[str]] = {url: [] for url in urls}
    deciding: dict[str, Manifest] = {}
    for snapshot in sorted(
        catalog.stored, key=lambda s: (s.number != catalog.published, -s.number)
    ):
        for url, ends in (await _ends_of(cluster, snapshot, urls, emit)).items():
            new = [end for end in ends if end not in pages[url]]
            if new and deciding.setdefault(url, snapshot) is not snapshot:
                there = await _locate(cluster, deciding[url], new, emit)
                new = [end for end in new if all(each.target for each in there.get(end, ()))]
            pages[url] += new
    return pages


async def _twins_of(cluster: Cluster, pages: Sequence[str], emit: Listener) -> dict[str, list[str]]:
    """In the published snapshot, and without other spellings, which a removal covers anyway."""
    twins: dict[str, list[str]] = {}
    if cluster.catalog.published:
        for each in await _ask(cluster, cluster.catalog.snapshot(), "Twins", pages, emit):
            if spelling_key(each.url) != spelling_key(each.target):
                twins.setdefault(each.target, []).append(each.url)
    return {page: urls[:MAX_TWINS] for page, urls in twins.items()}


async def _ends_of(
    cluster: Cluster, snapshot: Manifest, urls: Iterable[str], emit: Listener
) -> dict[str, list[str]]:
    """The nodes that each URL leads to, through other spellings, twins and redirects."""
    reached, ends = {url: url for url in urls}, {}
    for _ in range(MAX_REDIRECTS + 2):
        located, following = await _locate(cluster, snapshot, set(reached.values()), emit), {}
        for url, step in reached.items():
            spellings = located.get(step, [])
            spellings = [each for each in spellings if each.url == step] or spellings
            if nodes := [each.url for each in spellings if not each.target]:
                ends[url] = nodes
            elif spellings:
                following[url] = spellings[0].target
        reached = following
    return ends


async def _locate(
    cluster: Cluster, snapshot: Manifest, urls: Collection[str], emit: Listener
) -> dict[str, list[pb.Spelling]]:
    found: dict[str, list[pb.Spelling]] = {}
    for each in await _ask(cluster, snapshot, "Locate", urls, emit):
        found.setdefault(each.asked, []).append(each)
    return found


async def _ask(
    cluster: Cluster,
    snapshot: Manifest,
    method: Literal["Locate", "Twins"],
    urls: Collection[str],
    emit: Listener,
    hosts: Sequence[Worker] = (),
) -> list[pb.Spelling]:
    """Shards that cannot be read are left out, so that nothing stands in a removal's way."""
    found: list[pb.Spelling] = []
    holders = [[each] for each in hosts] or cluster.copies(snapshot)
    for shard, workers in zip(snapshot.corpus.shards, holders, strict=True):
        if urls and (up := [each for each in workers if each not in cluster.down]):
            reader = ShardReader(up, snapshot.number, shard.name)
            request = pb.LocateRequest(ref=reader.ref, urls=urls)
            try:
                found += (await reader.call(method, request, _LOCATING_SECONDS)).spellings
            except QuadrankError as error:
                emit(Notice(f"{error}; a twin or redirect in that shard was not followed"))
    return found
