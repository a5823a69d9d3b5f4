"""Snippets and highlights. A snippet comes from the page's own text, not from its menus."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, islice, pairwise
from unicodedata import normalize
from weakref import WeakKeyDictionary

import numpy as np

from rankworker.index.blocks import FULL_WEIGHT, TEMPLATE_WEIGHT
from rankworker.index.matching import Matcher
from rankworker.index.segment import Segment
from webcore.arrays import Array, Ints, Mask
from webcore.messages.search import Excerpt, Span
from webcore.query.tree import Lookup, Query, phrases_of
from webcore.terms.folding import fold, fold_with_origins
from webcore.terms.tokeniser import is_letter

SNIPPET_LENGTH = 220  # characters, and an ellipsis at either end

_LEAD_IN = 60  # characters kept before the first match, where a block must be cut
_READ_BYTES = 1200  # of one block
_WORTH_FILLING = 50  # characters; with less room, the next block is not begun
_MAX_PHRASES = 6
_MAX_FOLLOWING = 12
_PROSE_WORDS = 10

# The parts of a block's score as a snippet. Each of these outweighs all that follow it.
_OWN_MATCH, _PER_PHRASE, _OWN, _PROSE, _UNSHARED = 128, 8, 4, 2, 1
_WITH_OWN_MATCH = np.array(
    [n + _OWN_MATCH * bool(n & _OWN and n >= _PER_PHRASE) for n in range(_OWN_MATCH)], np.uint8
)
_PLAIN_SCORES: WeakKeyDictionary[Segment, Array] = WeakKeyDictionary()


class Highlighter:
    """Finds the query's words in a piece of text."""

    def __init__(self, marks: Iterable[tuple[str, bool]]) -> None:
        """Each mark is a folded word, and whether it is only the beginning of one."""
        # Words of scripts without spaces may begin and end anywhere.
        self._marks = [
            (mark, starred, bool(is_letter(mark)), bool(is_letter(mark[-1])))
            for mark, starred in dict.fromkeys(marks)
        ]

    def spans(self, text: str) -> list[Span]:
        """In order, and not overlapping. `text` must be composed (NFC)."""
        folded, origins = fold_with_origins(text)
        found = []
        for mark, starred, bounded_before, bounded_after in self._marks:
            end = 0
            while (start := folded.find(mark, end)) >= 0:
                end = start + len(mark)
                while starred and bounded_after and is_letter(folded, end):
                    end += 1
                if (bounded_before and start and is_letter(folded, start - 1)) or (
                    bounded_after and is_letter(folded, end)
                ):
                    end = start + 1
                else:
                    found.append((origins[start], origins[end - 1] + 1))
        return _merged(found) if len(found) > 1 else found


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def excerpts(matcher: Matcher, query: Query, pages: list[int]) -> list[Excerpt]:
    if len(matcher.segment.languages) == 1 or not query.words:
        return list(_excerpts(matcher, query, 0, pages))
    by_language: dict[int, list[int]] = {}
    for page in pages:
        by_language.setdefault(matcher.segment.page_languages.item(page), []).append(page)
    made: dict[int, Excerpt] = {}
    for language, some in by_language.items():
        made.update(zip(some, _excerpts(matcher, query, language, some), strict=True))
    return [made[page] for page in pages]


def _excerpts(matcher: Matcher, query: Query, language: int, pages: list[int]) -> Iterator[Excerpt]:
    segment, highlighter = matcher.segment, Highlighter(_marks(matcher, query, language))
    phrases = _positions(matcher, query, language)
    bounds, meaning = segment.page_block_starts.data, query.meaning
    lists = [segment.page_blocks[bounds[page] : bounds[page + 1]] for page in pages]
    places = _best_places(matcher, phrases, lists)
    for page, blocks, place in zip(pages, lists, places, strict=True):
        snippet = _passage(matcher, phrases, blocks[place:], highlighter)
        spans, title_spans = highlighter.spans(snippet), highlighter.spans(segment.titles[page])
        fragment = segment.metadata.fragment(page, place) if spans else ""
        # With no word to show, quote the passage that is nearest in meaning, unless it is the top.
        best = segment.nearest(page, meaning.vector).place if meaning and not spans else 0
        if best > 1:
            snippet = _passage(matcher, phrases, blocks[best:], highlighter)
            spans, fragment = highlighter.spans(snippet), segment.metadata.fragment(page, best)
        yield Excerpt(snippet, spans, title_spans, fragment)


def _positions(matcher: Matcher, query: Query, language: int) -> list[Ints]:
    """Where each of the query's main words occurs, and then where all do in a row."""
    phrases = dict.fromkeys(islice(phrases_of(query.required), _MAX_PHRASES))
    found = [matcher.occurrences(phrase) for phrase in phrases]
    words = sorted((word for word in query.words if word.role), key=lambda word: -word.weight)
    for word in reversed(words[:_MAX_PHRASES]):
        lists = [matcher.occurrences(variant, language) for variant in word.variants]
        found.append(lists[0] if len(lists) == 1 else np.sort(np.concatenate(lists)))
    if query.phrase and query.phrase not in phrases:
        found.append(matcher.occurrences(query.phrase, language))
    return found


def _marks(matcher: Matcher, query: Query, language: int) -> Iterator[tuple[str, bool]]:
    variants = (variant for word in query.words if word.role for variant in word.variants)
    for phrase in (*phrases_of(query.required), *variants):
        for mark in phrase.highlights:
            yield mark, phrase.prefix and mark is phrase.highlights[-1]
        if phrase.lookup == Lookup.FORMS:
            for term in phrase.terms:
                forms = matcher.segment.forms_of(term, language).values()
                yield from ((fold(form), False) for form in forms)


def _best_places(matcher: Matcher, phrases: list[Ints], lists: list[Ints]) -> list[int]:
    """In each list of blocks, the place of the first with the highest score."""
    segment, blocks = matcher.segment, np.concatenate(lists, dtype=np.intp)
    if (plain := _PLAIN_SCORES.get(segment)) is None:
        plain = _PLAIN_SCORES[segment] = _plain_scores(segment)
    scores = plain.take(blocks)
    for positions in phrases:
        if len(positions):
            scores += _having(matcher, positions, blocks).view(np.uint8) * _PER_PHRASE
    scores = _WITH_OWN_MATCH.take(scores)
    firsts = [0, *accumulate(map(len, lists))]
    # The first block is the title, which is quoted only if there is no other.
    return [
        int(scores[first + 1 : end].argmax()) + 1 if end - first > 1 else 0
        for first, end in pairwise(firsts)
    ]


def _plain_scores(segment: Segment) -> Array:
    """Each block's score as a snippet, whatever the query."""
    weights, is_prose = segment.block_weights, np.diff(segment.block_positions) >= _PROSE_WORDS
    scores: Array = (weights > TEMPLATE_WEIGHT) * _OWN + (weights == FULL_WEIGHT) * _UNSHARED
    scores += is_prose * _PROSE
    return scores.astype(np.uint8)


def _having(matcher: Matcher, positions: Ints, blocks: Ints) -> Mask:
    """Which of the blocks hold any of the positions. It searches for the fewer among the more."""
    starts = matcher.segment.block_positions
    if len(positions) < len(blocks):
        marked = np.zeros(len(starts), np.bool_)
        marked[matcher.blocks_at(positions)] = True
        return marked.take(blocks)
    begins = starts.take(blocks)
    following = positions[positions[:-1].searchsorted(begins)]
    having: Mask = (begins <= following) & (following < starts[1:].take(blocks))
    return having


def _passage(matcher: Matcher, phrases: list[Ints], blocks: Ints, highlighter: Highlighter) -> str:
    """The first block from near its first match, and as much as fits of what follows it."""
    texts, weights = matcher.segment.texts, matcher.segment.block_weights.data
    first, *following = blocks[:_MAX_FOLLOWING].tolist()
    text = _around_match(matcher, phrases, first, highlighter)
    too_common = max(TEMPLATE_WEIGHT, weights[first] // 4)  # such as the footer of one section
    for block in following:
        room = SNIPPET_LENGTH - len(text)
        if room <= _WORTH_FILLING or weights[block] <= too_common:
            break
        text += " " + normalize("NFC", texts.read(block, 0, 4 * room)[:room])
    text = text.rstrip()
    if len(text) > SNIPPET_LENGTH:
        end = text.rfind(" ", SNIPPET_LENGTH * 3 // 4, SNIPPET_LENGTH + 1)
        text = text[: end if end > 0 else SNIPPET_LENGTH] + "…"
    return text


def _around_match(
    matcher: Matcher, phrases: list[Ints], block: int, highlighter: Highlighter
) -> str:
    texts = matcher.segment.texts
    size = texts.size(block)
    if size <= SNIPPET_LENGTH:
        return normalize("NFC", texts.read(block, 0, size))
    # A position counts words, so it tells only roughly which byte a match is at.
    guess = int(size * _share_before_match(matcher, phrases, block)) if size > _READ_BYTES else 0
    reach = _READ_BYTES
    while True:
        skip = max(0, guess - reach // 2)
        text = normalize("NFC", texts.read(block, skip, reach))
        spans = highlighter.spans(text)
        if (spans and (spans[0][0] or not skip)) or (not skip and reach >= size) or not guess:
            break
        reach *= 4
    start = _densest(text, spans) - _LEAD_IN
    if skip + reach < size and len(text) - start <= SNIPPET_LENGTH:
        text = normalize("NFC", texts.read(block, skip, reach + _READ_BYTES))
    if start <= 0 and not skip:
        return text[: SNIPPET_LENGTH + 1]
    start = max(start, 0)
    start = text.find(" ", start, start + _LEAD_IN // 2) + 1 or start
    return "…" + text[start : start + SNIPPET_LENGTH]


def _share_before_match(matcher: Matcher, phrases: list[Ints], block: int) -> float:
    """How far into the block the last of the phrases that it has first occurs."""
    begin, end = matcher.segment.block_positions[block : block + 2]
    for positions in reversed(phrases):
        place = positions.searchsorted(begin)
        if place < len(positions) and positions[place] < end:
            return float((positions[place] - begin) / (end - begin))
    return 0.0


def _densest(text: str, spans: list[Span]) -> int:
    """The start of the first match that has the most different matches just after it."""
    if len(spans) < 2:
        return spans[0][0] if spans else 0
    words = [(start, end, text[start:end].lower()) for start, end in spans[: _MAX_FOLLOWING * 2]]
    room = SNIPPET_LENGTH - _LEAD_IN

    def variety(first: int) -> int:
        return len({word for start, end, word in words if first <= start and end <= first + room})

    return max((start for start, _, _ in words), key=variety)
