"""The files of an import or an analysis: their progress, their damage, and reading them here."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from importers.graphfiles.blocks import Unreadable
from importers.graphfiles.columns import LinkColumns
from importers.graphfiles.reading import layout_of, read_graph
from importers.inputs import Input, Kind, find_inputs
from quadrank.cli.output import say
from webcore.batches import ShardBatch, capture_batches, link_batches
from webcore.messages.importing import NO_HOST, LinkBatch, Losses, domain_name
from webcore.plaintext import counted

if TYPE_CHECKING:
    from importers.archives.reading import Place

SOMETHING_SKIPPED = 3
BYTES_FOR_A_SHARD = 64 << 20
LOCAL_LINKS = 0.75  # the share that must stay on their host, for several shards to converge

_SHOWN_DAMAGE = 20
_SHOWN_LAYOUTS = 5
_SECONDS_BETWEEN_LINES = 5.0


class Ticker:
    """Says a line now and then."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, line: str) -> None:
        if time.monotonic() - self._last > _SECONDS_BETWEEN_LINES:
            self._last = time.monotonic()
            say(f"  {line}")


@dataclass
class Files:
    inputs: list[Input]
    columns: LinkColumns | None
    losses: Losses = field(default_factory=Losses)

    @property
    def archives(self) -> bool:
        return self.inputs[0].kind is Kind.ARCHIVE

    @property
    def size(self) -> int:
        return sum(each.size for each in self.inputs)

    def announce(self) -> None:
        """A layout is a guess, so it is shown."""
        say(f"Reading {counted(len(self.inputs), 'file')}, {self.size / 1e6:,.1f} MB")
        for file in [each for each in self.inputs if each.kind is Kind.EDGE_LIST][:_SHOWN_LAYOUTS]:
            try:
                say(f"  {file.name}: {layout_of(file, self.columns)}")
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
        tick = Ticker()
        if self.archives:
            from importers.archives.reading import read_archives

            def show(place: "Place") -> None:
                share = place.position.offset / max(self.inputs[place.file].size, 1)
                tick(f"file {place.file + 1} of {len(self.inputs)}, {share:.0%}")

            yield from capture_batches(read_archives(self.inputs, losses, show), shards)
            return
        links = 0
        for number, file in enumerate(self.inputs, 1):
            for parcel in link_batches(read_graph(file, self.columns, losses), shards):
                links += parcel.size
                tick(f"file {number} of {len(self.inputs)}, {counted(links, 'link')}")
                yield parcel

    def why_empty(self) -> str:
        if damage := self.losses.listed():
            more = f" (and {self.losses.count - 1:,} more)" if self.losses.count > 1 else ""
            return f"nothing could be read: {damage[0]}{more}"
        return f"there is not one {'HTML page' if self.archives else 'link'} in the files"

    def damage_facts(self) -> dict[str, object]:
        return {"skipped": self.losses.count, "damage": self.losses.listed()}

    def confess(self) -> int:
        """Say what was skipped, naming every damaged file. Returns the exit status."""
        if not self.losses.count:
            return 0
        listed = self.losses.listed()
        lasts = {damage.file: damage for damage in listed}
        shown = sorted({*lasts.values(), *listed[:_SHOWN_DAMAGE]})
        say(f"Skipped {counted(self.losses.count, 'damaged part')} of the input:")
        for damage in shown:
            say(f"  {damage}")
        if self.losses.count > len(shown):
            say(f"  and {self.losses.count - len(shown):,} more")
        return SOMETHING_SKIPPED


def find_files(patterns: Sequence[str], columns: str | None) -> Files:
    files = Files(find_inputs(patterns), None if columns is None else LinkColumns.typed(columns))
    files.announce()
    return files


def _stays_on_hosts(batch: LinkBatch) -> bool:
    hosts = list(map(domain_name, batch.names))
    ends = zip(batch.sources.tolist(), batch.targets.tolist(), strict=True)
    inside = sum(hosts[source] == hosts[target] != NO_HOST for source, target in ends)
    return inside > LOCAL_LINKS * len(batch.sources)
