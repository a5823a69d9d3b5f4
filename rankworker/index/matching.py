"""Which pages match a query. Every list of pages is ascending."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from rankworker.index.segment import Segment
from webcore.arrays import Array, Ints, Mask, spans
from webcore.errors import UsageError
from webcore.query.tree import AllOf, Clause, Lookup, Phrase, Query
from webcore.terms.tokeniser import AUXILIARY

MAX_EXPANSION = 5000  # terms of one segment that a query's prefixes may stand for
_NO_POSITIONS = np.zeros(0, np.int32)


def among(candidates: Ints, ascending: Ints) -> Mask:
    """Which candidates are in `ascending`. Both need one dtype, or NumPy converts the longer."""
    if not len(ascending):
        return np.zeros(len(candidates), np.bool_)
    found: Mask = ascending.take(ascending.searchsorted(candidates), mode="clip") == candidates
    return found


def _intersection(lists: list[Ints]) -> Ints:
    return reduce(lambda kept, other: kept[among(kept, other)], sorted(lists, key=len))


def _merged(lists: list[Array]) -> Array:
    """Distinct and ascending. A word and the pair that it begins share a position."""
    positions = np.concatenate(lists)
    positions.sort()
    distinct = np.ones(len(positions), np.bool_)
    np.not_equal(positions[1:], positions[:-1], out=distinct[1:])
    return positions[distinct]


class Matcher:
    """Evaluates one query on one segment, and caches its look-ups for scoring and snippets."""

    def __init__(self, segment: Segment) -> None:
        self.segment = segment
        self._expansion = 0
        self._ranges: dict[Phrase, list[range]] = {}
        self._occurrences: dict[tuple[Phrase, int], Ints] = {}

    def matches(self, query: Query, hidden: tuple[str, ...]) -> Ints:
        return self.restrict(self._pages(query.required), query, hidden)

    def restrict(self, pages: Ints, query: Query, hidden: tuple[str, ...]) -> Ints:
        """Those of `pages` that are neither hidden nor ruled out by `-word` and `site:`."""
        if not len(pages):
            return pages
        for node in query.excluded:
            pages = pages[~among(pages, self._pages(node))]
        if query.within:
            pages = pages[self.segment.in_sites(query.within)[pages]]
        if query.outside:
            pages = pages[~self.segment.in_sites(query.outside)[pages]]
        visible = self.segment.visible(hidden)
        return pages if visible is None else pages[visible[pages]]

    def term_ranges(self, phrase: Phrase) -> list[range]:
        if phrase not in self._ranges:
            *whole, last = phrase.terms
            ranges = [
                *map(self.segment.term_range, whole),
                self.segment.term_range(last, phrase.prefix),
            ]
            self._expansion += len(ranges[-1]) if phrase.prefix else 0
            if self._expansion > MAX_EXPANSION:
                raise UsageError(
                    f"with {last}*, the query stands for more than {MAX_EXPANSION:,} words; "
                    "type more letters before the *"
                )
            self._ranges[phrase] = ranges
        return self._ranges[phrase]

    def languages_of(self, phrase: Phrase) -> Sequence[int | None]:
        """Each language in which the phrase must be looked up, or None for all pages at once."""
        languages = len(self.segment.languages)
        return range(languages) if phrase.lookup == Lookup.FORMS and languages > 1 else (None,)

    def alternatives(self, phrase: Phrase, language: int) -> list[list[range]]:
        """For each of the phrase's terms, all that it stands for in that language."""
        if phrase.lookup == Lookup.FORMS:
            forms = (self.segment.forms_of(term, language) for term in phrase.terms)
            return [[range(term, term + 1) for term in each] for each in forms]
        regular = self.term_ranges(phrase)
        if phrase.lookup == Lookup.TERM:
            return [[each] for each in regular]
        terms = tuple(AUXILIARY + term for term in phrase.terms)
        auxiliary = self.term_ranges(Phrase(terms, prefix=phrase.prefix))
        return [[each for each in both if each] for both in zip(regular, auxiliary, strict=True)]

    def occurrences(self, phrase: Phrase, language: int = 0) -> Ints:
        """The positions at which `phrase` begins, ascending. Only forms depend on `language`."""
        key = phrase, language if phrase.lookup == Lookup.FORMS else 0
        if key not in self._occurrences:
            slots = (
                list(map(self._positions, each)) for each in self.alternatives(phrase, language)
            )
            (rarest, shift), *others = sorted(
                zip(slots, phrase.offsets, strict=True), key=lambda each: sum(map(len, each[0]))
            )
            found = rarest[0] if len(rarest) == 1 else _merged([_NO_POSITIONS, *rarest])
            for lists, offset in others:
                if len(found):
                    wanted = found + (offset - shift)
                    found = found[reduce(np.logical_or, (among(wanted, each) for each in lists))]
            if others and len(found):
                found = found - shift
                ends = self.segment.block_positions[self.blocks_at(found) + 1]
                found = found[found + phrase.offsets[-1] < ends]
            self._occurrences[key] = found
        return self._occurrences[key]

    def blocks_at(self, positions: Ints) -> Ints:
        blocks: Ints = self.segment.block_positions.searchsorted(positions, "right") - 1
        return blocks

    def block_postings(self, blocks: Ints) -> tuple[Ints, Ints]:
        """The pages of each block, concatenated, and how many each block has."""
        begins = self.segment.block_page_starts[blocks]
        counts = self.segment.block_page_starts[blocks + 1] - begins
        return self.segment.block_pages[spans(begins, counts)], counts

    def _pages(self, node: Clause) -> Ints:
        if isinstance(node, Phrase):
            return self._pages_with(node)
        if not isinstance(node, AllOf):
            lists = [pages for pages in map(self._pages, node.parts) if len(pages)]
            return lists[0] if len(lists) == 1 else self._union(lists)
        lists = []
        for part in node.parts:
            lists.append(self._pages(part))
            if not len(lists[-1]):
                return lists[-1]
        return _intersection(lists) if lists else self.segment.all_pages

    def _pages_with(self, phrase: Phrase) -> Ints:
        ranges = self.term_ranges(phrase)
        if not all(ranges):
            return self.segment.all_pages[:0]
        if len(ranges) == 1:
            pages = self.segment.posting_pages[self.segment.postings_of(ranges[0])]
            return pages if len(ranges[0]) == 1 else self._union([pages])
        blocks = self.blocks_at(self.occurrences(phrase))
        distinct = np.ones(len(blocks), np.bool_)
        distinct[1:] = blocks[1:] != blocks[:-1]
        return self._union([self.block_postings(blocks[distinct])[0]])

    def _positions(self, terms: range) -> Array:
        positions = self.segment.positions_of(terms)
        return positions if len(terms) <= 1 else _merged([positions])

    def _union(self, lists: list[Ints]) -> Ints:
        chosen = np.zeros(len(self.segment.all_pages), np.bool_)
        for pages in lists:
            chosen[pages] = True
        return self.segment.all_pages[chosen]
