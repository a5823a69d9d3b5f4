"""The job `remove`."""

from collections.abc import Sequence

from msgspec import Struct

from coordinator import removing
from coordinator.events import Listener, Notice
from coordinator.removing import MAX_AT_ONCE, UrlChange
from quadrank.jobs.actor import actor
from quadrank.jobs.changes import SURVEY_SECONDS
from quadrank.jobs.loop import wait
from quadrank.jobs.options import Location
from quadrank.jobs.workspace import Workspace
from webcore.catalog import Catalog
from webcore.changes import Removal, removals_in
from webcore.errors import UsageError
from webcore.messages.refresh import router_of
from webcore.plan import NOBODY
from webcore.urls import typed_url
from webcore.wire.cluster import Cluster, Endpoints


class RemovalReport(Struct, frozen=True):
    urls: list[UrlChange]  # one for each URL that was given
    removed: list[Removal]  # all that are removed now
    problems: list[str]  # of the workers that are down, or cannot read or write their copy


def remove(
    location: Location, emit: Listener, typed: Sequence[str], undo: bool, listing: bool
) -> RemovalReport:
    """Returns once searches show the change."""
    if listing and (typed or undo):
        raise UsageError("--list goes alone, with no URL and no --undo")
    if not (typed or listing):
        raise UsageError("name the URLs to remove, or list those that are removed with --list")
    urls = list(dict.fromkeys(map(typed_url, typed)))
    if len(urls) > MAX_AT_ONCE:
        raise UsageError(f"give at most {MAX_AT_ONCE:,} URLs at a time, not {len(urls):,}")
    workspace = Workspace(location, emit, passwords=False)
    with workspace.connect() as endpoints:
        report = wait(_change(workspace, endpoints, urls, undo))
    for problem in report.problems:
        emit(Notice(problem))
    return report


async def _change(
    workspace: Workspace, endpoints: Endpoints, urls: list[str], undo: bool
) -> RemovalReport:
    async with Cluster(endpoints) as cluster:
        await cluster.survey(SURVEY_SECONDS)
        outcomes, notices = [], list[object]()
        if urls:
            change = removing.restore if undo else removing.remove
            outcomes = await change(cluster, urls, actor(), notices.append)
            await workspace.until_served(endpoints.without([w.address for w in cluster.down]))
            for each in outcomes if not undo else ():
                if not each.pages and (doubt := _doubt(cluster.catalog, each.url)):
                    workspace.emit(Notice(doubt))
        removed = list(removals_in(cluster.changes.values()).values())
        problems = dict.fromkeys([*_problems(cluster, bool(urls)), *map(str, notices)])
        return RemovalReport(outcomes, removed, list(problems))


def _doubt(catalog: Catalog, url: str) -> str:
    """Why a URL that names no page may be a mistake."""
    if "*" in url:
        return f"{url} is taken as one URL; for a pattern, use `hidden` in [search]"
    if catalog.settings.domains and router_of(catalog).shard(url) == NOBODY:
        return f"{url} is outside every domain's scope, so no crawl will find it; is it mistyped?"
    return ""


def _problems(cluster: Cluster, has_changed: bool) -> list[str]:
    if cluster.catalog.placement and cluster.has_majority():
        down = "it gets every change when it returns"
    elif has_changed:
        down = (
            "it gets this change when it returns, "
            "but a twin or redirect that it holds was not followed"
        )
    else:
        down = "changes that only it has are not listed"
    problems = [f"{error}; {down}" for error in cluster.down.values()]
    for worker in cluster.members():
        problems += filter(
            None, [cluster.descriptions[worker].problem, cluster.unsaved.get(worker)]
        )
    return problems
