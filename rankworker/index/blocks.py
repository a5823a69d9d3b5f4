"""The distinct blocks of text of a shard, and how much each counts.

A menu entry on a thousand pages is one block. It is stored and tokenised once, and the number of
pages that share it tells a site's template from a page's own text.
"""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from rankworker.index.metadata import Metadata
from rankworker.index.pages import IndexPage
from webcore.arrays import Array, Ints, starts_of
from webcore.tally import KeyCounts
from webcore.terms.tokeniser import term_key

BODY, HEADING, TITLE = range(3)
_EVERY_PAGE = 3  # the kind of an empty block that all pages have, so that it counts them
DESCRIPTION = 4  # text that is not shown

FULL_WEIGHT = 64  # of a block that only one page has
TEMPLATE_WEIGHT = 4  # a block that weighs no more than this is part of the template
_FEW_PAGES = 4  # on no more than these, a template is in doubt, and weighs just TEMPLATE_WEIGHT

_Key = str | tuple[int, str]  # the text of a body block, or another kind and its text


@dataclass
class Blocks:
    """Every distinct block of a shard, and which pages have it. Descriptions come last."""

    texts: list[str]
    kinds: Array
    domains: Ints
    of_pages: Ints  # each page's distinct blocks, in reading order, after its title
    page_starts: Ints
    metadata: Metadata

    @property
    def pages(self) -> int:
        return len(self.page_starts) - 1

    def counts(self) -> KeyCounts:
        """How many pages have each block, keyed so that other shards can add theirs."""
        described = zip(self.domains.tolist(), self.kinds.tolist(), self.texts, strict=True)
        keys = (term_key(f"{domain} {kind} {text}") for domain, kind, text in described)
        return KeyCounts(np.fromiter(keys, np.uint64, len(self.texts)), self._page_counts())

    def weights(self, totals: KeyCounts | None) -> Array:
        """Each block's weight: FULL_WEIGHT on one page, down to 1 as more pages share it."""
        sharing = self._page_counts()
        if totals is not None and len(totals.keys):
            keys, order = self.counts().keys, np.argsort(totals.keys)
            places = order.take(np.searchsorted(totals.keys[order], keys), mode="clip")
            sharing = np.where(totals.keys[places] == keys, totals.counts[places], sharing)
        counters = self.kinds == _EVERY_PAGE
        domain_sizes = np.zeros(self.domains.max(initial=0) + 1, np.int64)
        domain_sizes[self.domains[counters]] = sharing[counters]
        weights = np.clip(2 * FULL_WEIGHT // (sharing + 1), 1, FULL_WEIGHT)
        weights[weights == TEMPLATE_WEIGHT] -= 1  # that very weight marks a doubtful template
        on_most = (sharing > 1) & (2 * sharing > domain_sizes[self.domains])
        weights[on_most] = np.where(sharing[on_most] <= _FEW_PAGES, TEMPLATE_WEIGHT, 1)
        weights[counters] = 1
        return weights.astype(np.uint8)

    def _page_counts(self) -> Ints:
        return np.bincount(self.of_pages, minlength=len(self.texts))


def gather_blocks(pages: Sequence[IndexPage]) -> Blocks:
    numbers = count()
    by_domain: dict[int, dict[_Key, int]] = defaultdict(lambda: defaultdict(numbers.__next__))
    of_pages, lengths, metadata = array("i"), [], Metadata()
    for page in pages:
        text = page.text()
        keys: list[_Key] = [(TITLE, text.title), *text.blocks, (_EVERY_PAGE, "")]
        for heading in text.headings:
            keys[heading + 1] = (HEADING, text.blocks[heading])
        keys += [(DESCRIPTION, each) for each in text.descriptions]
        numbered = list(map(by_domain[page.domain].__getitem__, keys))
        distinct = dict.fromkeys(numbered)
        metadata.add(text, numbered[1:], distinct)
        of_pages.extend(distinct)
        lengths.append(len(distinct))
    size = next(numbers)
    texts, kinds, domains = [""] * size, np.zeros(size, np.uint8), np.zeros(size, np.int32)
    for domain, known in by_domain.items():
        domains[np.fromiter(known.values(), np.int32, len(known))] = domain
        for key, number in known.items():
            if isinstance(key, str):
                texts[number] = key
            else:
                kinds[number], texts[number] = key
    order = np.argsort(kinds == DESCRIPTION, kind="stable")
    renumbered = np.argsort(order).astype(np.int32)[np.asarray(of_pages)]
    texts = [texts[number] for number in order.tolist()]
    return Blocks(texts, kinds[order], domains[order], renumbered, starts_of(lengths), metadata)


def count_blocks(pages: Sequence[IndexPage]) -> KeyCounts:
    """How many of these pages have each block, for a domain that is split over shards."""
    return gather_blocks(pages).counts()
