"""Look-ups in the term dictionary: completions, corrections and distinctive terms."""

import numpy as np
from rapidfuzz.distance.OSA import distance

from rankworker.index.forgiving import ForgivingMatch
from rankworker.index.matching import Matcher, among
from rankworker.index.postings import FREQUENCIES, TEMPLATE_ONLY
from rankworker.index.segment import Segment
from webcore.arrays import Array, Ints, starts_of
from webcore.messages.search import Candidate, Complete
from webcore.query.tree import Lookup, Phrase
from webcore.terms.tokeniser import AUXILIARY

_CANDIDATES = 60  # for each prefix, word or group
_LONGEST_OFFERED = 60  # bytes
_MORE_EDITS_FROM = {False: (6,), True: (5, 9)}  # letters that allow a second and third edit
_MAX_COMPARED = 500_000  # positions, for one keystroke
_OWN_TEXT_FREQUENCY = 0.5


def completions(segment: Segment, task: Complete, hidden: tuple[str, ...]) -> list[Candidate]:
    beginnings = [task.prefix, *[AUXILIARY + task.prefix] * task.forgiving]
    ranges = [terms for each in beginnings if (terms := segment.term_range(each, prefix=True))]
    if not ranges:
        return []
    matcher = Matcher(segment)
    if task.context.words:
        pages = ForgivingMatch(matcher, task.context, hidden).matches()
    else:
        pages = matcher.matches(task.context, hidden)
    if task.domains:
        pages = pages[segment.in_domains(task.domains)[pages]]
    return [each for terms in ranges for each in _completions(matcher, task, terms, pages, hidden)]


def _completions(
    matcher: Matcher, task: Complete, terms: range, pages: Ints, hidden: tuple[str, ...]
) -> list[Candidate]:
    segment = matcher.segment
    starts = segment.posting_starts[terms.start : terms.stop + 1]
    if len(pages) == len(segment.all_pages):
        counts = np.diff(starts)
    else:
        allowed = np.zeros(len(segment.all_pages), np.bool_)
        allowed[pages] = True
        postings = segment.postings_of(terms)
        having = allowed.take(segment.posting_pages[postings])
        if task.forgiving:
            having &= segment.posting_fields[postings] < TEMPLATE_ONLY
        counts = np.diff(starts_of(having)[starts - starts[0]])
    counts[np.diff(segment.terms.starts[terms.start : terms.stop + 1]) > _LONGEST_OFFERED] = 0
    following = _following(matcher, task, terms, hidden) * (counts > 0)
    return [
        Candidate(segment.terms[terms[n]], int(counts[n]), following=int(following[n]))
        for n in _leading(following * len(segment.all_pages) + counts)
    ]


def _following(matcher: Matcher, task: Complete, terms: range, hidden: tuple[str, ...]) -> Array:
    """For each of the terms, how often it follows the word that was typed before it."""
    segment = matcher.segment
    starts = segment.position_starts[terms.start : terms.stop + 1]
    if not task.after or starts[-1] - starts[0] > _MAX_COMPARED:
        return np.zeros(len(terms), np.int64)
    positions = segment.positions_of(terms)
    lookup = Lookup.WITH_AUXILIARY if task.forgiving else Lookup.TERM
    earlier = matcher.occurrences(Phrase((task.after,), lookup=lookup))
    rows = among(positions - task.distance, earlier).nonzero()[0]
    blocks = matcher.blocks_at(positions[rows])
    in_one_block = positions[rows] - task.distance >= segment.block_positions[blocks]
    pages = segment.visible_holders(hidden)[blocks] * in_one_block
    owners = starts.searchsorted(rows + starts[0], "right") - 1
    return np.bincount(owners, pages, len(terms)).astype(np.int64)


def corrections(
    segment: Segment, word: str, hidden: tuple[str, ...], forgiving: bool
) -> list[Candidate]:
    """The word itself if a visible page has it, or else the terms within a few edits."""
    visible = segment.visible(hidden)

    def pages_with(term: int) -> int:
        pages = segment.posting_pages[segment.postings_of(range(term, term + 1))]
        return len(pages) if visible is None else int(visible[pages].sum())

    if (known := segment.term_range(word)) and (count := pages_with(known[0])):
        return [Candidate(word, count)]
    max_edits = 1 + sum(len(word) >= each for each in _MORE_EDITS_FROM[forgiving])
    found = []
    for term in _plausible_terms(segment, word, max_edits, forgiving).tolist():
        text = segment.terms[term].removeprefix(AUXILIARY)
        edits = distance(word, text, score_cutoff=max_edits)
        if edits <= max_edits and (count := pages_with(term)):
            found.append(Candidate(text, count, -edits))
    return found


def _plausible_terms(segment: Segment, word: str, max_edits: int, auxiliary: bool) -> Ints:
    """The terms whose length and set of letters do not rule them out."""
    if not len(segment.terms):
        return np.zeros(0, np.intp)
    data, first = word.encode(), 0 if auxiliary else segment.first_regular_term
    slack = max_edits * max(len(letter.encode()) for letter in word)
    letters = np.uint32(sum({1 << (byte & 31) for byte in data}))
    lacking = np.bitwise_count(letters & ~segment.term_letters[first:])
    terms: Ints = np.flatnonzero(lacking <= slack) + first
    sizes = segment.terms.starts[terms + 1] - segment.terms.starts[terms]
    sizes -= terms < segment.first_regular_term
    foreign = np.bitwise_count(segment.term_letters[terms] & ~letters)
    return terms.compress((abs(sizes - len(data)) <= slack) & (foreign <= slack))


def distinctive_terms(segment: Segment, groups: list[list[str]]) -> list[list[Candidate]]:
    """For each group of URLs, the rare terms that the own text of many of its pages has."""
    members = [{page for page in map(segment.page_of, urls) if page is not None} for urls in groups]
    wanted = np.zeros(len(segment.all_pages), np.bool_)
    wanted[list(set().union(*members))] = True
    first = segment.postings_of(range(segment.first_regular_term, len(segment.terms))).start
    rows = np.flatnonzero(wanted[segment.posting_pages[first:]]) + first
    rows = rows[FREQUENCIES[segment.posting_frequencies[rows]] >= _OWN_TEXT_FREQUENCY]
    pages = segment.posting_pages[rows]
    terms = (np.searchsorted(segment.posting_starts, rows, "right") - 1)[np.argsort(pages)]
    starts = starts_of(np.bincount(pages, minlength=len(wanted)))
    return [
        _distinctive(segment, np.concatenate([terms[starts[p] : starts[p + 1]] for p in group]))
        if group
        else []
        for group in members
    ]


def _distinctive(segment: Segment, occurrences: Ints) -> list[Candidate]:
    terms, counts = np.unique(occurrences, return_counts=True)
    everywhere = np.asarray(segment.statistics.pages_with)[terms]
    salience = counts * counts * (everywhere > 1) / everywhere
    found = [(segment.terms[terms[n]], n) for n in _leading(salience, 4 * _CANDIDATES)]
    return [
        Candidate(text, int(counts[n]), segment.statistics.pages / int(everywhere[n]))
        for text, n in found
        if text[0].isalpha() and 1 < len(text) <= _LONGEST_OFFERED
    ]


def _leading(values: Array, count: int = _CANDIDATES) -> list[int]:
    """The places of the highest values above zero."""
    places = np.flatnonzero(values)
    leading: list[int] = places[np.argsort(-values[places], kind="stable")[:count]].tolist()
    return leading
