"""The input of the index writer: pages, and the text of the links to them."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from webcore.arrays import Array, Ints, Strings, owners_of
from webcore.records import Text


class IndexPage(NamedTuple):
    """Text and anchors are loaded on demand, so that they are not all in memory at once."""

    url: str
    domain: int
    text: Callable[[], Text]
    anchors: Callable[[], list[tuple[str, int]]]  # the text of in-links, and how many pages use it


class PageDigests(NamedTuple):
    """For each page, 64 bits that change when its input does."""

    texts: Array  # of its URL, domain and text
    anchors: Array

    @classmethod
    def none(cls, pages: int) -> "PageDigests":
        """For an index that no later one will build on."""
        return cls(*np.zeros((2, pages), np.uint64))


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
