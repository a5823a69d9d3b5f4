"""The distinct blocks of text of a segment's pages, and how much each counts.

A menu entry on a thousand pages is one block. It is stored and tokenised once, and the number of
pages that share it tells a site's template from a page's own text.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice

import numpy as np
from xxhash import xxh3_64_intdigest

from rankworker.index.metadata import Metadata
from rankworker.index.pages import IndexPage
from webcore.arrays import Array, Ints, starts_of
from webcore.tally import KeyCounts, counts_of

BODY, HEADING, TITLE = range(3)
_EVERY_PAGE = 3  # the kind of an empty block that all pages have, so that it counts them
DESCRIPTION = 4  # text that is not shown

FULL_WEIGHT = 64  # of a block that only one page has
TEMPLATE_WEIGHT = 4  # a block that weighs no more than this is part of the template
_FEW_PAGES = 4  # on no more than these, a template is in doubt, and weighs just TEMPLATE_WEIGHT

# The bytes that writing a segment takes at its peak, as measured on real and generated sites.
_PER_PAGE, _PER_BLOCK, _PER_DISTINCT_CHARACTER, _PER_CHARACTER = 1000, 150, 6, 1
MAX_PAGES = 1 << 24  # of a segment

_Key = str | tuple[int, str]  # the text of a body block, or another kind and its text


@dataclass
class Blocks:
    """Every distinct block of some pages, and which pages have it. Descriptions come last."""

    texts: list[str]
    kinds: Array
    domains: Ints
    of_pages: Ints  # each page's distinct blocks, in reading order, after its title
    page_starts: Ints
    metadata: Metadata

    @property
    def pages(self) -> int:
        return len(self.page_starts) - 1

    @cached_property
    def keys(self) -> Array:
        return block_keys(self.texts, self.kinds, self.domains)

    def counts(self) -> KeyCounts:
        """How many of the pages have each block."""
        return KeyCounts(self.keys, np.bincount(self.of_pages, minlength=len(self.texts)))


def block_keys(texts: Iterable[str], kinds: Array, domains: Ints) -> Array:
    """64 bits for each block, which are the same in every segment and shard."""
    encoded = (text.encode(errors="replace") for text in texts)
    seeds = (domains.astype(np.int64) << 8 | kinds).tolist()
    return np.fromiter(map(xxh3_64_intdigest, encoded, seeds), np.uint64, len(seeds))


def block_weights(keys: Array, kinds: Array, domains: Ints, shared: KeyCounts) -> Array:
    """Each block's weight: FULL_WEIGHT on one page, down to 1 as more pages share it.

    `shared` counts the pages of each block that several have, in the order of their keys.
    """
    sharing, numbers = counts_of(keys, shared, 1), np.arange(domains.max(initial=0) + 1)
    counters = block_keys([""] * len(numbers), np.full(len(numbers), _EVERY_PAGE), numbers)
    domain_sizes = counts_of(counters, shared, 1)
    weights = np.clip(2 * FULL_WEIGHT // (sharing + 1), 1, FULL_WEIGHT)
    weights[weights == TEMPLATE_WEIGHT] -= 1  # that very weight marks a doubtful template
    on_most = (sharing > 1) & (2 * sharing > domain_sizes[domains])
    weights[on_most] = np.where(sharing[on_most] <= _FEW_PAGES, TEMPLATE_WEIGHT, 1)
    weights[kinds == _EVERY_PAGE] = 1
    narrowed: Array = weights.astype(np.uint8)
    return narrowed


def gather_blocks(pages: Iterator[IndexPage], budget: float) -> Blocks:
    """Takes pages until their segment would need `budget` bytes to write."""
    numbers = count()
    by_domain: dict[int, dict[_Key, int]] = defaultdict(lambda: defaultdict(numbers.__next__))
    of_pages, lengths, metadata = array("i"), [], Metadata()
    for page in islice(pages, MAX_PAGES):
        text, known = page.text(), by_domain[page.domain]
        keys: list[_Key] = [(TITLE, text.title), *text.blocks, (_EVERY_PAGE, "")]
        for heading in text.headings:
            keys[heading + 1] = (HEADING, text.blocks[heading])
        keys += [(DESCRIPTION, each) for each in text.descriptions]
        before = len(known)
        numbered = list(map(known.__getitem__, keys))
        distinct = dict.fromkeys(numbered)
        metadata.add(text, numbered[1:], distinct)
        of_pages.extend(distinct)
        lengths.append(len(distinct))
        new = len(known) - before
        budget -= _PER_PAGE + _PER_BLOCK * new + _PER_CHARACTER * sum(map(len, text.blocks))
        budget -= _PER_DISTINCT_CHARACTER * sum(map(len, islice(reversed(known), new)))
        if budget <= 0:
            break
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
