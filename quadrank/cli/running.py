"""`quadrank run`, `crawl` and `rank`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from quadrank.cli import options as o
from quadrank.cli.output import print_json
from webcore.errors import QuadrankError, UsageError

if TYPE_CHECKING:
    from quadrank.cli.workspace import Workspace

Serve = Annotated[bool, typer.Option("--serve", help="Then serve search, until stopped.")]
Every = Annotated[
    str | None, typer.Option("--every", metavar="TIME", help="Repeat the run, as in 24h or 30m.")
]


def run(
    roots: o.Roots = None,
    sites: o.Sites = None,
    depth: o.Depth = None,
    rate: o.Rate = None,
    resolve: o.Resolve = None,
    only: o.Only = None,
    force: o.Force = False,
    damping: o.Damping = None,
    rounds: o.Rounds = None,
    sweeps: o.Sweeps = None,
    label: o.Label = "",
    top: o.Top = o.DEFAULT_TOP,
    every: Every = None,
    serve: Serve = False,
    host: o.Host = o.DEFAULT_HOST,
    port: o.Port = o.DEFAULT_PORT,
    workers: o.Workers = None,
    as_json: o.Json = False,
    config: o.Config = None,
    data: o.Data = o.DEFAULT_DATA,
) -> None:
    """Crawl, rank and report. A later run fetches only what has changed."""
    import asyncio

    from quadrank.cli.jobs import Job, repeat
    from quadrank.cli.saved_options import RankFlags
    from quadrank.cli.serving import serve_search
    from searchapi.web.server import listen

    def prepare() -> Job:
        """Each run reads the config and the list of sites anew."""
        workspace = _workspace(data, config, roots, sites, depth, rate, resolve)
        job = Job("run", workspace, RankFlags(damping, rounds, sweeps), only or (), force, label)
        job.check()
        return job

    async def run_alone(job: Job) -> int:
        with job.workspace.connect(workers, writing=True) as endpoints:
            return await job.run(endpoints, top, as_json)

    first, seconds = prepare(), _seconds(every) if every is not None else None
    if serve:
        workspace, listener = first.workspace, listen(host, port)
        with workspace.connect(workers, writing=True, advertise=True) as endpoints:
            if seconds or workspace.may_be_published:
                runs = repeat(lambda: prepare().run(endpoints, top, as_json), seconds)
                return serve_search(workspace, endpoints, listener, runs)
            status = asyncio.run(first.run(endpoints, top, as_json))
            serve_search(workspace, endpoints, listener)
        raise typer.Exit(status)
    if seconds is None:
        raise typer.Exit(asyncio.run(run_alone(first)))
    with suppress(KeyboardInterrupt):
        asyncio.run(repeat(lambda: run_alone(prepare()), seconds))
    return None


def crawl(
    roots: o.Roots = None,
    sites: o.Sites = None,
    depth: o.Depth = None,
    rate: o.Rate = None,
    resolve: o.Resolve = None,
    only: o.Only = None,
    force: o.Force = False,
    workers: o.Workers = None,
    as_json: o.Json = False,
    config: o.Config = None,
    data: o.Data = o.DEFAULT_DATA,
) -> None:
    """Crawl the sites, or resume an interrupted crawl."""
    import asyncio

    from quadrank.cli.jobs import Job
    from quadrank.cli.summary import crawl_facts, print_domains

    workspace = _workspace(data, config, roots, sites, depth, rate, resolve)
    job = Job("crawl", workspace, only=only or (), force=force)
    job.check()
    with workspace.connect(workers, writing=True) as endpoints:
        corpus = asyncio.run(job.crawl(endpoints))
    print_json(crawl_facts(corpus)) if as_json else print_domains(corpus)
    raise typer.Exit(job.exit_status(corpus))


def rank(
    damping: o.Damping = None,
    rounds: o.Rounds = None,
    sweeps: o.Sweeps = None,
    label: o.Label = "",
    workers: o.Workers = None,
    as_json: o.Json = False,
    config: o.Config = None,
    data: o.Data = o.DEFAULT_DATA,
) -> None:
    """Rank the latest crawl, and publish it as a snapshot."""
    import asyncio

    from quadrank.cli.jobs import Job
    from quadrank.cli.saved_options import RankFlags
    from quadrank.cli.summary import print_ranking, snapshot_facts
    from quadrank.cli.workspace import Workspace

    workspace = Workspace(data, config, strict=True)
    job = Job("rank", workspace, RankFlags(damping, rounds, sweeps), label=label)
    job.flags.applied_to(workspace.settings)  # refuses wrong values before any worker starts
    if workspace.is_empty:
        raise QuadrankError("nothing has been crawled yet; start with: quadrank run URL...")
    with workspace.connect(workers, writing=True) as endpoints:
        manifest = asyncio.run(job.rank(endpoints))
    print_json(snapshot_facts(manifest)) if as_json else print_ranking(manifest)


def _workspace(
    data: Path,
    config: Path | None,
    roots: list[str] | None,
    sites: Path | None,
    depth: int | None,
    rate: float | None,
    resolve: list[str] | None,
) -> "Workspace":
    from quadrank.cli.saved_options import CrawlFlags
    from quadrank.cli.workspace import Workspace
    from webcore.config import Site, read_sites

    listed = [*map(Site, roots or ()), *(read_sites(sites) if sites else ())]
    flags = CrawlFlags(depth, rate, tuple(resolve) if resolve else None)
    return Workspace(data, config, listed, flags, strict=True)


def _seconds(every: str) -> float:
    from webcore.validators import BadValueError, seconds

    try:
        return seconds(1, 366 * 86400)(every)
    except BadValueError as error:
        raise UsageError(f"--every {error}") from None
