"""`quadrank import`."""

import os
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from quadrank.cli import options as o
from quadrank.cli.output import say

if TYPE_CHECKING:
    from coordinator.importing.job import Import
    from coordinator.session import ClusterSession
    from webcore.catalog import Manifest
    from webcore.messages.graph import Node

Columns = Annotated[
    str | None,
    typer.Option(
        "--columns", metavar="FROM,TO", help="An edge list's two columns, by heading or number."
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="local|tcp://HOST:PORT", help="Read the files on Dask."),
]


def import_(
    patterns: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...",
            help="WARC or ARC; or edge lists, GML, GraphML or Parquet. Globs and folders too.",
        ),
    ],
    label: o.Label = "",
    publish: Annotated[
        bool, typer.Option("--publish", help="Serve it even in place of a crawl.")
    ] = False,
    columns: Columns = None,
    damping: o.Damping = None,
    rounds: o.Rounds = None,
    sweeps: o.Sweeps = None,
    top: Annotated[
        int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="How many scores to list.")
    ] = 10,
    shards: Annotated[
        int | None,
        typer.Option(min=1, max=o.MAX_WORKERS, metavar="N", help="By default, chosen by size."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, max=o.MAX_WORKERS, metavar="N", help="Local workers, at most."),
    ] = None,
    scheduler: Scheduler = None,
    as_json: o.Json = False,
    config: o.Config = None,
    data: o.Data = o.DEFAULT_DATA,
) -> None:
    """Rank web archives or a graph file as a snapshot."""
    import asyncio

    from coordinator.importing.job import Import
    from coordinator.local import DEFAULT_WORKERS
    from quadrank.cli.dask_files import on_dask
    from quadrank.cli.files import find_files
    from quadrank.cli.progress import progress_display
    from quadrank.cli.saved_options import RankFlags
    from quadrank.cli.summary import print_report
    from quadrank.cli.workspace import Workspace

    workspace = Workspace(data, config, strict=True)
    settings = RankFlags(damping, rounds, sweeps).applied_to(workspace.settings)
    room = len(settings.cluster.workers) or workers or min(os.cpu_count() or 1, DEFAULT_WORKERS)
    with ExitStack() as stack:
        files = (
            find_files(patterns, columns)
            if scheduler is None
            else stack.enter_context(on_dask(patterns, columns, scheduler))
        )
        shards = shards or files.shards_for(room)
        job = Import(files, shards, settings, progress_display(), label, publish)
        endpoints = stack.enter_context(workspace.connect(min(room, shards), writing=True))
        coordinator = stack.enter_context(workspace.holding(endpoints, "import", job.emit))
        manifest, best = asyncio.run(coordinator.run(partial(_run, job, top)))
    print_report(manifest, best, as_json, published=job.published, **files.damage_facts())
    if not job.published:
        number = manifest.number
        say(f"The crawl is still served. Use --snapshot {number}, or: quadrank rollback {number}")
    raise typer.Exit(files.confess())


async def _run(job: "Import", top: int, session: "ClusterSession") -> "tuple[Manifest, list[Node]]":
    """The top is read as part of the work, so that a worker lost just then is waited for."""
    from coordinator.reading import reader_of_new

    manifest = await job(session)
    reader = await reader_of_new(session.cluster, manifest)
    return manifest, await reader.top(top)
