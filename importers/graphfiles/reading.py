"""Reads a graph file of any format as batches of links."""

from collections.abc import Iterator

from importers.graphfiles.blocks import BLOCK_BYTES, Skip, Unreadable, read_blocks
from importers.graphfiles.columns import LinkColumns
from importers.graphfiles.edge_lists import Layout, find_layout, read_links
from importers.graphfiles.markup import read_gml, read_graphml
from importers.graphfiles.parquet import read_parquet
from importers.inputs import Input, Kind, read_failure
from webcore.messages.importing import Damage, LinkBatch, Losses


def skipping(file: Input, losses: Losses) -> Skip:
    return lambda line, reason: losses.add(Damage(file.name, line=line, reason=reason))


def layout_of(file: Input, columns: LinkColumns | None) -> Layout:
    """The layout of an edge list, from its first lines. Raises Unreadable."""
    with file.open() as content:
        first = next(read_blocks(content, BLOCK_BYTES // 4), None)
    return find_layout(first.text() if first else "", columns)


def read_graph(file: Input, columns: LinkColumns | None, losses: Losses) -> Iterator[LinkBatch]:
    """The links that can be read. Whatever is skipped is added to `losses`."""
    skip = skipping(file, losses)
    try:
        with file.open() as content:
            if file.kind is Kind.PARQUET:
                yield from read_parquet(file.path, columns, skip)
            elif file.kind is Kind.GRAPHML:
                yield from read_graphml(content, skip)
            elif file.kind is Kind.GML:
                yield from read_gml(read_blocks(content), skip)
            else:
                layout = layout_of(file, columns)
                yield from (read_links(block, layout, skip) for block in read_blocks(content))
    except Unreadable as error:
        skip(error.line, error.reason)
    except OSError as error:
        skip(0, read_failure(error))
