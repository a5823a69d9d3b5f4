"""The input of the index writer: pages, and the text of the links to them."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from webcore.arrays import Ints, Strings, owners_of
from webcore.records import Text


class IndexPage(NamedTuple):
    """Text and anchors are loaded on demand, so that they are not all in memory at once."""

    url: str
    domain: int
    text: Callable[[], Text]
    anchors: Callable[[], list[tuple[str, int]]]  # the text of in-links, and how many pages use it


class AnchorTexts(NamedTuple):
    """Parallel columns, sorted by page: `counts` pages link to `pages` with `texts`."""

    pages: Ints
    texts: Strings
    counts: Ints


def gather_anchors(pages: Sequence[IndexPage]) -> AnchorTexts:
    starts, counts = array("q", [0]), array("q")

    def texts() -> Iterator[str]:
        for page in pages:
            for text, count in page.anchors():
                counts.append(count)
                yield text
            starts.append(len(counts))

    column = Strings.of(texts())
    return AnchorTexts(owners_of(np.asarray(starts)), column, np.asarray(counts))
