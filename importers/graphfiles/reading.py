"""Any graph file, from start to end."""

from collections.abc import Callable, Iterator

from importers.graphfiles.blocks import BLOCK_BYTES, Unreadable, read_blocks
from importers.graphfiles.edge_lists import read_links
from importers.graphfiles.gml import read_gml
from importers.graphfiles.graphml import read_graphml
from importers.graphfiles.headings import Columns
from importers.graphfiles.layout import Layout, find_layout
from importers.graphfiles.parquet import read_parquet
from importers.inputs import Input, Kind, trouble
from webcore.messages.importing import Damage, LinkBatch, Losses


def skipping(file: Input, losses: Losses) -> Callable[[int, str], None]:
    return lambda line, reason: losses.add(Damage(file.name, line=line, reason=reason))


def layout_of(file: Input, columns: Columns | None) -> Layout:
    """Raises Unreadable."""
    with file.open() as content:
        first = next(read_blocks(content, BLOCK_BYTES // 4), None)
    return find_layout(first.text() if first else "", columns)


def read_graph(file: Input, columns: Columns | None, losses: Losses) -> Iterator[LinkBatch]:
    """What can be read of it. The rest is entered in `losses`."""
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
        skip(0, trouble(error))
