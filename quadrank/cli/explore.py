"""`quadrank explore`."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from quadrank.cli import options as o
from quadrank.cli.output import say

if TYPE_CHECKING:
    from coordinator.reading import SnapshotReader
    from quadrank.cli.workspace import Workspace
    from webcore.messages.graph import Node
    from webcore.wire.cluster import Endpoints

MAX_RADIUS = 10
MAX_SITES = 2000  # as many as a crawl may have


def explore(
    anchor: Annotated[str, typer.Argument(metavar="URL", help="The site to start from.")],
    radius: Annotated[
        int, typer.Option(min=0, max=MAX_RADIUS, metavar="N", help="Steps from site to site.")
    ] = 1,
    depth: Annotated[int, typer.Option(metavar="N", help="Links to follow within a site.")] = 3,
    max_links: Annotated[
        int, typer.Option(min=0, metavar="N", help="Links to follow from a page; 0 is all.")
    ] = 35,
    max_sites: Annotated[
        int, typer.Option(min=1, max=MAX_SITES, metavar="N", help="Sites to crawl in all.")
    ] = 50,
    rate: o.Rate = None,
    resolve: o.Resolve = None,
    top: o.Top = 20,
    workers: o.Workers = None,
    as_json: o.Json = False,
    config: o.Config = None,
    data: o.Data = o.DEFAULT_DATA,
) -> None:
    """Crawl outwards from one site to those that it links to, whoever owns them."""
    import asyncio

    from msgspec.structs import replace

    from coordinator.exploring import pinned
    from coordinator.local import DEFAULT_WORKERS
    from quadrank.cli.saved_options import CrawlFlags, SavedOptions, settings_from
    from quadrank.cli.workspace import Workspace
    from webcore.config import Site
    from webcore.errors import UsageError

    flags = CrawlFlags(depth, rate, tuple(resolve or ()))
    settings = settings_from(SavedOptions(str(config or ""), (Site(anchor),), flags))
    if settings.cluster.workers:
        raise UsageError(
            "exploring would replace the cluster's sites; use a config with no workers"
        )
    crawl, domains = replace(settings.crawl, max_links=max_links), (pinned(settings.domains[0]),)
    workspace = Workspace.made_by("explore", data, replace(settings, crawl=crawl, domains=domains))
    earlier = workspace.remembered.settings
    if (earlier.domains[:1], earlier.crawl) == (domains, crawl):  # go on with the sites found
        near = tuple(domain for domain in earlier.domains if domain.distance <= radius)
        workspace.settings = replace(workspace.settings, domains=near[:max_sites])
    with workspace.connect(workers or min(max_sites, DEFAULT_WORKERS), writing=True) as endpoints:
        status = asyncio.run(_explore(workspace, endpoints, radius, max_sites, top, as_json))
    raise typer.Exit(status)


async def _explore(
    workspace: "Workspace",
    endpoints: "Endpoints",
    radius: int,
    max_sites: int,
    top: int,
    as_json: bool,
) -> int:
    """Each ring is a run over all sites so far, so that links back into them are followed too."""
    from msgspec.structs import replace

    from coordinator.exploring import outward_links, with_next_ring
    from linkanalysis.sites import home_of
    from quadrank.cli.jobs import Job
    from quadrank.cli.summary import print_report
    from webcore.plaintext import counted

    async def ask(reader: "SnapshotReader") -> "tuple[Counter[str], list[Node]]":
        goes_on = workspace.settings.domains[-1].distance < radius
        links = await outward_links(reader) if goes_on else Counter()
        return links, await reader.top(top)

    while True:
        job = Job("explore", workspace)
        job.check()
        manifest, (links, best) = await job.publish(endpoints, ask)
        domains = workspace.settings.domains
        wider, left_out = with_next_ring(domains, links, home_of, max_sites)
        if left_out:
            say(f"--max-sites {max_sites} leaves out {counted(left_out, 'linked site')}")
        if len(wider) == len(domains):
            print_report(manifest, best, as_json)
            return job.exit_status(manifest.corpus)
        workspace.settings = replace(workspace.settings, domains=wider)
