"""The text of the links to a shard's pages, without a Python object for each."""

from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rankworker.index.blocks import IndexPage
from webcore.arrays import Ints, Strings, owners_of


class InLinks(NamedTuple):
    """Row by row: so many pages link to this one with this text. In page order."""

    pages: Ints
    texts: Strings
    counts: Ints


def gather_anchors(pages: Sequence[IndexPage]) -> InLinks:
    starts, counts = array("q", [0]), array("q")

    def texts() -> Iterator[str]:
        for page in pages:
            for text, count in page.anchors():
                counts.append(count)
                yield text
            starts.append(len(counts))

    column = Strings.of(texts())
    return InLinks(owners_of(np.asarray(starts)), column, np.asarray(counts))
