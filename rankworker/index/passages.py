"""Cuts a page's own text into the passages that are embedded."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from rankworker.index.blocks import HEADING, TEMPLATE_WEIGHT
from rankworker.index.text_store import TextStore
from webcore.columns import Columns

MAX_PASSAGES = 8  # of a page
PASSAGE_LENGTH = 1000  # characters, after the title
MAX_READ = 50_000  # bytes of a page's own text, among which its passages are chosen

_TITLE_BYTES = 200
_SECTION_LENGTH = 300  # characters; a heading ends a passage that has as many
_BREAKS = (re.compile(r".*(?:[.!?] |[。！？])", re.S), re.compile(r".*\s", re.S))


class Passage(NamedTuple):
    place: int  # of its first block, among the page's
    text: str


class PassageReader:
    """Reads a segment. It is not thread-safe."""

    def __init__(self, segment: Columns) -> None:
        self._texts = TextStore(segment)
        self._starts, self._blocks = segment["page_block_starts"], segment["page_blocks"]
        self._kinds, self._weights = segment["block_kinds"].data, segment["block_weights"].data
        self.pages = len(self._starts) - 1

    def passages(self, page: int) -> list[Passage]:
        """The opening passage, then those that begin at a heading, then the others.

        Each starts with the title. Since headings cut, an edit changes only its own section.
        """
        first, *blocks = self._blocks[self._starts[page] : self._starts[page + 1]].tolist()
        title = self._texts.read(first, 0, _TITLE_BYTES)
        runs: list[Passage] = []
        headed = {0}
        for place, text, is_heading in self._pieces(blocks):
            length = len(runs[-1].text) if runs else math.inf
            if length + len(text) >= PASSAGE_LENGTH or (is_heading and length >= _SECTION_LENGTH):
                headed.add(len(runs) * is_heading)
                runs.append(Passage(place, text))
            else:
                runs[-1] = Passage(runs[-1].place, f"{runs[-1].text} {text}")
        chosen = sorted(range(len(runs)), key=lambda n: n not in headed)[:MAX_PASSAGES]
        titled = [Passage(runs[n].place, f"{title}\n{runs[n].text}".strip()) for n in chosen]
        return titled or [Passage(0, title)] * bool(title.strip())

    def _pieces(self, blocks: list[int]) -> Iterator[tuple[int, str, bool]]:
        room = MAX_READ
        for place, block in enumerate(blocks, 1):
            if self._weights[block] > TEMPLATE_WEIGHT:
                for piece in _split(self._texts.read(block, 0, room)):
                    yield place, piece, self._kinds[block] == HEADING
                if (room := room - self._texts.size(block)) <= 0:
                    return


def _split(text: str) -> Iterator[str]:
    """Pieces of about equal length that fit a passage, cut after a sentence or else a word."""
    start = 0
    while (left := len(text) - start) > PASSAGE_LENGTH:
        even = left // math.ceil(left / PASSAGE_LENGTH)
        low, high = start + even * 2 // 3, start + min(even * 5 // 4, PASSAGE_LENGTH)
        end = next((m.end() for each in _BREAKS if (m := each.match(text, low, high))), high)
        yield text[start:end].strip()
        start = end
    if rest := text[start:].strip():
        yield rest
