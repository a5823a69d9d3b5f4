"""The job `import`."""

import os
from dataclasses import dataclass
from typing import Annotated

from coordinator.events import Listener
from coordinator.importing import Import, count_left_out
from coordinator.local import DEFAULT_WORKERS
from coordinator.reading import reader_of_new
from coordinator.session import ClusterSession
from quadrank.jobs.inputs import open_inputs
from quadrank.jobs.loop import wait
from quadrank.jobs.options import MAX_WORKERS, About, Columns, RankOptions, Scheduler, Top
from quadrank.jobs.results import Report
from quadrank.jobs.saved_options import with_rank_options
from quadrank.jobs.workspace import Workspace
from webcore.messages.importing import Damage

_FORMATS = "WARC, ARC, WACZ or WAT; link reports; or edge lists, GML, GraphML or Parquet."


@dataclass(kw_only=True)
class ImportOptions(RankOptions):
    patterns: Annotated[list[str], About("FILE...", _FORMATS, positional=True)]
    publish: Annotated[bool, About(None, "Serve it even in place of a crawl.")] = False
    keep_uncaptured: Annotated[
        bool, About(None, "Make every link target of an archive a node, captured or not.")
    ] = False
    columns: Columns = None
    top: Top = 10
    shards: Annotated[int | None, About("N", "By default, chosen by size.", 1, MAX_WORKERS)] = None
    workers: Annotated[int | None, About("N", "Local workers, at most.", 1, MAX_WORKERS)] = None
    scheduler: Scheduler = None


class ImportReport(Report, frozen=True, kw_only=True):
    published: bool
    links_left_out: int  # they lead to no node
    skipped: int  # damaged parts of the input
    damage: list[Damage]


def import_files(options: ImportOptions, emit: Listener) -> ImportReport:
    workspace = Workspace(options, emit, strict=True)
    settings = with_rank_options(workspace.settings, options)
    cores = min(os.cpu_count() or 1, DEFAULT_WORKERS)
    workers = len(settings.cluster.workers) or options.workers or cores

    async def work(session: ClusterSession) -> ImportReport:
        """The top is read as part of the work, so that a worker lost just then is waited for."""
        manifest = await job(session)
        reader = await reader_of_new(session.cluster, manifest)
        return ImportReport.with_top(
            manifest,
            await reader.top(options.top),
            published=job.published,
            links_left_out=await count_left_out(reader) if files.archives else 0,
            **files.provenance(),
        )

    with open_inputs(options.patterns, options.columns, options.scheduler, emit) as files:
        shards = options.shards or files.shards_for(workers)
        job = Import(
            files, shards, settings, emit, options.label, options.publish, options.keep_uncaptured
        )
        with workspace.connect(min(workers, shards), writing=True) as endpoints:
            report = wait(workspace.change(endpoints, "import", work))
            wait(workspace.embed(endpoints, report.snapshot, settings))
            return report
