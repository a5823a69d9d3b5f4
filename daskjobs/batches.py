"""Many batches of links as one."""

from collections.abc import Iterable

import numpy as np

from linkanalysis.graph import Graph
from webcore.messages.importing import LinkBatch, Numbering


def merged(batches: Iterable[LinkBatch]) -> LinkBatch:
    """Each name once, and each link once, as a `Graph` has them."""
    numbering, links = Numbering(), [np.empty((2, 0), np.int32)]
    for batch in batches:
        links.append(numbering.numbers(batch.names)[np.stack([batch.sources, batch.targets])])
    sources, targets = np.concatenate(links, axis=1)
    names = list(numbering)
    graph = Graph.of(names, sources, targets)
    return LinkBatch(names, graph.sources, graph.targets)
