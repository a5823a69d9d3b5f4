"""The job `explore`: crawling outwards from one site, a ring of linked sites at a time."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated

from msgspec.structs import replace

from coordinator.events import Listener, Notice
from coordinator.exploring import outward_links, pinned, with_next_ring
from coordinator.local import DEFAULT_WORKERS
from coordinator.reading import SnapshotReader
from linkanalysis.sites import home_of
from quadrank.jobs.crawling import CrawlJob
from quadrank.jobs.loop import wait
from quadrank.jobs.options import About, Location, Rate, Resolve, RunOptions, Top, Workers
from quadrank.jobs.results import Report
from quadrank.jobs.saved_options import CrawlFlags, SavedOptions, settings_from
from quadrank.jobs.workspace import Workspace
from webcore.config import Site
from webcore.errors import UsageError
from webcore.messages.graph import Node
from webcore.plaintext import counted

MAX_RADIUS = 10
MAX_SITES = 2000  # as many as a crawl may have


@dataclass(kw_only=True)
class ExploreOptions(Location):
    anchor: Annotated[str, About("URL", "The site to start from.", positional=True)]
    radius: Annotated[int, About("N", "Steps from site to site.", 0, MAX_RADIUS)] = 1
    depth: Annotated[int, About("N", "Links to follow within a site.")] = 3
    max_links: Annotated[int, About("N", "Links to follow from a page; 0 is all.", 0)] = 35
    max_sites: Annotated[int, About("N", "Sites to crawl in all.", 1, MAX_SITES)] = 50
    rate: Rate = None
    resolve: Resolve = ()
    top: Top = 20
    workers: Workers = None


def explore(options: ExploreOptions, emit: Listener) -> Report:
    """Each ring is a run over all sites so far, so that links back into them are followed too."""
    workspace, max_sites = _workspace_for(options, emit), options.max_sites

    async def read(reader: SnapshotReader) -> tuple[Counter[str], list[Node]]:
        goes_on = workspace.settings.domains[-1].distance < options.radius
        return await outward_links(reader) if goes_on else Counter(), await reader.top(options.top)

    workers = options.workers or min(max_sites, DEFAULT_WORKERS)
    with workspace.connect(workers, writing=True) as endpoints:
        while True:
            job = CrawlJob("explore", workspace, RunOptions())
            manifest, (links, top) = wait(job.crawl_and_rank(endpoints, read))
            domains = workspace.settings.domains
            wider, omitted = with_next_ring(domains, links, home_of, max_sites)
            if omitted:
                others = counted(omitted, "linked site")
                emit(Notice(f"--max-sites {max_sites} leaves out {others}"))
            if len(wider) == len(domains):
                wait(job.embed(endpoints))
                return Report.with_top(manifest, top, failed=job.failed_in(manifest.corpus))
            workspace.settings = replace(workspace.settings, domains=wider)


def _workspace_for(options: ExploreOptions, emit: Listener) -> Workspace:
    flags = CrawlFlags(options.depth, options.rate, tuple(options.resolve))
    settings = settings_from(
        SavedOptions(str(options.config or ""), (Site(options.anchor),), flags)
    )
    if settings.cluster.workers:
        raise UsageError(
            "exploring would replace the cluster's sites; use a config with no workers"
        )
    crawl = replace(settings.crawl, max_links=options.max_links)
    settings = replace(settings, crawl=crawl, domains=(pinned(settings.domains[0]),))
    workspace = Workspace.made_by("explore", options, emit, settings)
    earlier = workspace.saved.settings
    if (earlier.domains[:1], earlier.crawl) == (settings.domains, crawl):  # keep the sites found
        near = tuple(domain for domain in earlier.domains if domain.distance <= options.radius)
        workspace.settings = replace(settings, domains=near[: options.max_sites])
    return workspace
