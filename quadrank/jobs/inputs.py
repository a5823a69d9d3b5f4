"""The input files of an import or an analysis, read in this process."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from coordinator.events import Listener, Notice, throttled
from importers.graphfiles.blocks import Unreadable
from importers.graphfiles.columns import LinkColumns
from importers.graphfiles.reading import layout_of, read_graph
from importers.inputs import Input, Kind, find_inputs
from webcore.batches import ShardBatch, capture_batches, link_batches
from webcore.errors import UsageError
from webcore.messages.importing import NO_HOST, LinkBatch, Losses, domain_name
from webcore.plaintext import counted

if TYPE_CHECKING:
    from importers.archives.reading import Place
    from quadrank.jobs.dask_inputs import DaskInputs

BYTES_FOR_A_SHARD = 64 << 20
LOCAL_LINKS = 0.75  # the share that must stay on their host, for several shards to converge

_DASK_MODULES = ("dask", "distributed", "pandas", "pyarrow", "indexed_gzip")
_SHOWN_LAYOUTS = 5


@dataclass
class InputFiles:
    inputs: list[Input]
    columns: LinkColumns | None
    emit: Listener
    losses: Losses = field(default_factory=Losses)

    @property
    def archives(self) -> bool:
        """Whether the files give captures, and not links."""
        return self.inputs[0].kind in (Kind.ARCHIVE, Kind.LINK_REPORT)

    @property
    def size(self) -> int:
        return sum(each.size for each in self.inputs)

    def announce(self) -> None:
        """The layout of an edge list is guessed, so the user is told the guess."""
        self.emit(Notice(f"Reading {counted(len(self.inputs), 'file')}, {self.size / 1e6:,.1f} MB"))
        if self.inputs[0].kind is Kind.LINK_REPORT:
            self.emit(
                Notice("  a link report: its hyperlinks and redirects are read, with their status")
            )
        for file in [each for each in self.inputs if each.kind is Kind.EDGE_LIST][:_SHOWN_LAYOUTS]:
            try:
                self.emit(Notice(f"  {file.name}: {layout_of(file, self.columns)}"))
            except Unreadable:
                continue  # it is reported with the other damage

    def shards_for(self, workers: int) -> int:
        wanted = min(math.ceil(self.size / BYTES_FOR_A_SHARD), workers)
        if wanted > 1 and not self.archives:
            sample = next(read_graph(self.inputs[0], self.columns, Losses()), None)
            return wanted if sample and _stays_on_hosts(sample) else 1
        return max(wanted, 1)

    def batches(self, shards: int) -> Iterator[ShardBatch]:
        self.losses = losses = Losses()
        progress = throttled(self.emit)
        if self.inputs[0].kind is Kind.LINK_REPORT:
            from importers.link_reports import read_link_reports

            yield from capture_batches(read_link_reports(self.inputs, losses), shards)
            return
        if self.archives:
            from crawler.extraction.forkserver import stop_fork_server
            from importers.archives.reading import read_archives

            def show(place: "Place") -> None:
                share = place.position.offset / max(self.inputs[place.file].size, 1)
                progress(f"file {place.file + 1} of {len(self.inputs)}, {share:.0%}")

            try:
                with closing(read_archives(self.inputs, losses, show)) as captures:
                    yield from capture_batches(captures, shards)
            finally:
                stop_fork_server()
            return
        links = 0
        for number, file in enumerate(self.inputs, 1):
            for batch in link_batches(read_graph(file, self.columns, losses), shards):
                links += batch.size
                progress(f"file {number} of {len(self.inputs)}, {counted(links, 'link')}")
                yield batch

    def why_empty(self) -> str:
        if damage := self.losses.listed():
            more = f" (and {self.losses.count - 1:,} more)" if self.losses.count > 1 else ""
            return f"nothing could be read: {damage[0]}{more}"
        return f"there is not one {'HTML page' if self.archives else 'link'} in the files"

    def provenance(self) -> dict[str, Any]:
        """The JSON keys that say what was skipped."""
        return {"skipped": self.losses.count, "damage": self.losses.listed()}


def open_inputs(
    patterns: Sequence[str], columns: str | None, scheduler: str | None, emit: Listener
) -> AbstractContextManager[InputFiles]:
    if scheduler is None:
        return nullcontext(_find(patterns, columns, emit))
    return open_on_dask(patterns, columns, scheduler, emit)


@contextmanager
def open_on_dask(
    patterns: Sequence[str], columns: str | None, scheduler: str, emit: Listener
) -> Iterator["DaskInputs"]:
    if not all(map(find_spec, _DASK_MODULES)):
        raise UsageError('--scheduler needs Dask; in the source folder, run: pip install ".[dask]"')
    files = _find(patterns, columns, emit)
    from daskjobs.session import connected
    from quadrank.jobs.dask_inputs import DaskInputs

    with connected(scheduler, throttled(emit)) as session:
        yield DaskInputs(files.inputs, files.columns, emit, session=session)


def _find(patterns: Sequence[str], columns: str | None, emit: Listener) -> InputFiles:
    inputs = find_inputs(patterns, as_table=columns is not None)
    files = InputFiles(inputs, None if columns is None else LinkColumns.typed(columns), emit)
    files.announce()
    return files


def _stays_on_hosts(batch: LinkBatch) -> bool:
    hosts = list(map(domain_name, batch.names))
    ends = zip(batch.sources.tolist(), batch.targets.tolist(), strict=True)
    inside = sum(hosts[source] == hosts[target] != NO_HOST for source, target in ends)
    return inside > LOCAL_LINKS * len(batch.sources)
