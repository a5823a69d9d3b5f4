"""Graph files, cut into splits that give the same batches as reading on one machine."""

from collections.abc import Iterator, Sequence
from functools import partial
from io import BytesIO
from typing import NamedTuple

from indexed_gzip import IndexedGzipFile

from daskjobs.session import DaskSession
from daskjobs.splits import SPLIT_BYTES, Split, Splits, check_visible
from daskjobs.tasks import task
from importers.graphfiles.blocks import BLOCK_BYTES, Block, Unreadable, is_wide, read_blocks
from importers.graphfiles.columns import LinkColumns
from importers.graphfiles.edge_lists import Layout, read_links
from importers.graphfiles.parquet import read_parquet, row_group_sizes
from importers.graphfiles.reading import layout_of, read_graph, skipping
from importers.inputs import Input, Kind
from webcore.messages.importing import LinkBatch, Losses

_BYTES_IN_A_ROW = 128


class _Plan(NamedTuple):
    splits: list[Split]
    losses: Losses
    wants_index: bool = False


class _Run(NamedTuple):
    """Blocks that follow each other: where they start once unpacked, and their lines and sizes."""

    start: int
    blocks: list[tuple[int, int]]


def graph_splits(
    session: DaskSession,
    files: Sequence[Input],
    columns: LinkColumns | None,
    size: int = SPLIT_BYTES,
) -> Splits:
    plans = [task(_plan, file=file, columns=columns, size=size) for file in files]
    splits, known = [], Losses()
    for file, plan in zip(files, session.compute("dividing files", plans), strict=True):
        known.merge(plan.losses)
        index = []
        if plan.wants_index:
            [index] = session.keep({f"indexing {file.name}": [task(_index, file=file, size=size)]})
        splits += [Split(split.read, tuple(index)) for split in plan.splits]
    return Splits(session, splits, known)


def _plan(file: Input, columns: LinkColumns | None, size: int) -> _Plan:
    check_visible(file)
    losses, runs = Losses(), list[_Run]()
    whole = _Plan([Split(partial(read_graph, file, columns))], losses)
    try:
        if file.kind is Kind.PARQUET:
            return _Plan(_row_splits(file, columns, size), losses)
        if file.kind is not Kind.EDGE_LIST:
            return whole
        layout = layout_of(file, columns)
        if is_wide(file):
            return whole
    except Unreadable:
        return whole
    try:
        for start, block in _placed_blocks(file, min(size, BLOCK_BYTES)):
            if not runs or start - runs[-1].start >= size:
                runs.append(_Run(start, []))
            runs[-1].blocks.append((block.line, len(block.data)))
    except Unreadable as error:
        skipping(file, losses)(error.line, error.reason)
    splits = [Split(partial(_read_run, file, layout, run)) for run in runs]
    return _Plan(splits, losses, file.compression == "gzip" and len(runs) > 2 and not losses.count)


def _placed_blocks(file: Input, size: int) -> Iterator[tuple[int, Block]]:
    start = 0
    with file.open() as content:
        for block in read_blocks(content, size):
            yield start, block
            start += len(block.data)


def _index(file: Input, size: int) -> bytes:
    """Lets each task start in the middle of a gzip stream."""
    with IndexedGzipFile(str(file.path), spacing=max(size // 2, 1 << 16)) as content:
        content.build_full_index()
        content.export_index(fileobj=(index := BytesIO()))
    return index.getvalue()


def _read_run(
    file: Input, layout: Layout, run: _Run, index: bytes = b"", *, losses: Losses
) -> Iterator[LinkBatch]:
    check_visible(file)
    with IndexedGzipFile(str(file.path)) if index else file.open() as content:
        if isinstance(content, IndexedGzipFile):
            content.import_index(fileobj=BytesIO(index))
        content.seek(run.start)
        for line, size in run.blocks:
            yield read_links(Block(line, content.read(size)), layout, skipping(file, losses))


def _row_splits(file: Input, columns: LinkColumns | None, size: int) -> list[Split]:
    runs: list[tuple[int, list[int]]] = []
    row = 1
    next(read_parquet(file.path, columns, lambda row, reason: None), None)  # tests the columns
    for group, rows in enumerate(row_group_sizes(file.path)):
        if not runs or (row - runs[-1][0]) * _BYTES_IN_A_ROW >= size:
            runs.append((row, []))
        runs[-1][1].append(group)
        row += rows
    return [Split(partial(_read_groups, file, columns, groups, row)) for row, groups in runs]


def _read_groups(
    file: Input, columns: LinkColumns | None, groups: list[int], first_row: int, losses: Losses
) -> Iterator[LinkBatch]:
    check_visible(file)
    skip = skipping(file, losses)
    try:
        yield from read_parquet(file.path, columns, skip, groups, first_row)
    except Unreadable as error:
        skip(first_row, error.reason)
