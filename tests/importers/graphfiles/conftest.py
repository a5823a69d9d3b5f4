import pytest

from importers.graphfiles.columns import LinkColumns
from importers.graphfiles.reading import read_graph
from importers.inputs import find_inputs
from webcore.messages.importing import Losses


@pytest.fixture
def read(tmp_path):
    """The nodes, the links and the damage, as (line, reason), of a file with this content."""

    def read(content, columns=None):
        path = tmp_path / "graph"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        [file], losses = find_inputs([str(path)]), Losses()
        batches = list(read_graph(file, columns and LinkColumns.typed(columns), losses))
        links = {(b.names[s], b.names[t]) for b in batches for s, t in zip(*b[1:], strict=True)}
        nodes = {name for batch in batches for name in batch.names}
        return nodes, links, [(each.line, each.reason) for each in losses.listed()]

    return read
