"""Look-ups in the term dictionary: completions, corrections and distinctive terms."""

import numpy as np
from rapidfuzz.distance.OSA import distance

from rankworker.index.forgiving import ForgivingMatch
from rankworker.index.matching import Matcher, among
from rankworker.index.postings import FREQUENCIES, TEMPLATE_ONLY
from rankworker.index.reader import Index
from webcore.arrays import Array, Ints, starts_of
from webcore.messages.search import Candidate, Complete
from webcore.query.tree import Lookup, Phrase
from webcore.terms.tokeniser import AUXILIARY

_CANDIDATES = 60  # for each prefix, word or group
_LONGEST_OFFERED = 60  # bytes
_MORE_EDITS_FROM = {False: (6,), True: (5, 9)}  # letters that allow a second and third edit
_MAX_COMPARED = 500_000  # positions, for one keystroke
_OWN_TEXT_FREQUENCY = 0.5


def completions(index: Index, task: Complete, hidden: tuple[str, ...]) -> list[Candidate]:
    beginnings = [task.prefix, *[AUXILIARY + task.prefix] * task.forgiving]
    ranges = [terms for each in beginnings if (terms := index.term_range(each, prefix=True))]
    if not ranges:
        return []
    matcher = Matcher(index)
    if task.context.words:
        pages = ForgivingMatch(matcher, task.context, hidden).matches()
    else:
        pages = matcher.matches(task.context, hidden)
    if task.domains:
        pages = pages[index.in_domains(task.domains)[pages]]
    return [each for terms in ranges for each in _completions(matcher, task, terms, pages)]


def _completions(matcher: Matcher, task: Complete, terms: range, pages: Ints) -> list[Candidate]:
    index = matcher.index
    starts = index.posting_starts[terms.start : terms.stop + 1]
    if len(pages) == len(index.all_pages):
        counts = np.diff(starts)
    else:
        allowed = np.zeros(len(index.all_pages), np.bool_)
        allowed[pages] = True
        postings = index.postings_of(terms)
        having = allowed.take(index.posting_pages[postings])
        if task.forgiving:
            having &= index.posting_fields[postings] < TEMPLATE_ONLY
        counts = np.diff(starts_of(having)[starts - starts[0]])
    counts[np.diff(index.terms.starts[terms.start : terms.stop + 1]) > _LONGEST_OFFERED] = 0
    following = _following(matcher, task, terms) * (counts > 0)
    return [
        Candidate(index.terms[terms[n]], int(counts[n]), following=int(following[n]))
        for n in _leading(following * len(index.all_pages) + counts)
    ]


def _following(matcher: Matcher, task: Complete, terms: range) -> Array:
    """For each of the terms, how often it follows the word that was typed before it."""
    index = matcher.index
    starts = index.position_starts[terms.start : terms.stop + 1]
    if not task.after or starts[-1] - starts[0] > _MAX_COMPARED:
        return np.zeros(len(terms), np.int64)
    positions = index.positions[starts[0] : starts[-1]]
    lookup = Lookup.WITH_AUXILIARY if task.forgiving else Lookup.TERM
    earlier = matcher.occurrences(Phrase((task.after,), lookup=lookup))
    rows = among(positions - task.distance, earlier).nonzero()[0]
    blocks = matcher.blocks_at(positions[rows])
    in_one_block = positions[rows] - task.distance >= index.block_positions[blocks]
    pages = (index.block_page_starts[blocks + 1] - index.block_page_starts[blocks]) * in_one_block
    owners = starts.searchsorted(rows + starts[0], "right") - 1
    return np.bincount(owners, pages, len(terms)).astype(np.int64)


def corrections(
    index: Index, word: str, hidden: tuple[str, ...], forgiving: bool
) -> list[Candidate]:
    """The word itself if a visible page has it, or else the terms within a few edits."""
    visible = index.visible(hidden)

    def pages_with(term: int) -> int:
        pages = index.posting_pages[index.postings_of(range(term, term + 1))]
        return len(pages) if visible is None else int(visible[pages].sum())

    if (known := index.term_range(word)) and (count := pages_with(known[0])):
        return [Candidate(word, count)]
    max_edits = 1 + sum(len(word) >= each for each in _MORE_EDITS_FROM[forgiving])
    found = []
    for term in _plausible_terms(index, word, max_edits, forgiving).tolist():
        text = index.terms[term].removeprefix(AUXILIARY)
        edits = distance(word, text, score_cutoff=max_edits)
        if edits <= max_edits and (count := pages_with(term)):
            found.append(Candidate(text, count, -edits))
    return found


def _plausible_terms(index: Index, word: str, max_edits: int, auxiliary: bool) -> Ints:
    """The terms whose length and set of letters do not rule them out."""
    if not len(index.terms):
        return np.zeros(0, np.intp)
    data, first = word.encode(), 0 if auxiliary else index.first_regular_term
    slack = max_edits * max(len(letter.encode()) for letter in word)
    letters = np.uint32(sum({1 << (byte & 31) for byte in data}))
    lacking = np.bitwise_count(letters & ~index.term_letters[first:])
    terms: Ints = np.flatnonzero(lacking <= slack) + first
    sizes = index.terms.starts[terms + 1] - index.terms.starts[terms]
    sizes -= terms < index.first_regular_term
    foreign = np.bitwise_count(index.term_letters[terms] & ~letters)
    return terms.compress((abs(sizes - len(data)) <= slack) & (foreign <= slack))


def distinctive_terms(index: Index, groups: list[list[str]]) -> list[list[Candidate]]:
    """For each group of URLs, the rare terms that the own text of many of its pages has."""
    members = [{page for page in map(index.page_of, urls) if page is not None} for urls in groups]
    wanted = np.zeros(len(index.all_pages), np.bool_)
    wanted[list(set().union(*members))] = True
    first = index.posting_starts[index.first_regular_term]
    rows = np.flatnonzero(wanted[index.posting_pages[first:]]) + first
    rows = rows[FREQUENCIES[index.posting_frequencies[rows]] >= _OWN_TEXT_FREQUENCY]
    pages = index.posting_pages[rows]
    terms = (np.searchsorted(index.posting_starts, rows, "right") - 1)[np.argsort(pages)]
    starts = starts_of(np.bincount(pages, minlength=len(wanted)))
    return [
        _distinctive(index, np.concatenate([terms[starts[p] : starts[p + 1]] for p in group]))
        if group
        else []
        for group in members
    ]


def _distinctive(index: Index, occurrences: Ints) -> list[Candidate]:
    terms, counts = np.unique(occurrences, return_counts=True)
    everywhere = np.asarray(index.statistics.pages_with)[terms]
    salience = counts * counts * (everywhere > 1) / everywhere
    found = [(index.terms[terms[n]], n) for n in _leading(salience, 4 * _CANDIDATES)]
    return [
        Candidate(text, int(counts[n]), index.statistics.pages / int(everywhere[n]))
        for text, n in found
        if text[0].isalpha() and 1 < len(text) <= _LONGEST_OFFERED
    ]


def _leading(values: Array, count: int = _CANDIDATES) -> list[int]:
    """The places of the highest values above zero."""
    places = np.flatnonzero(values)
    leading: list[int] = places[np.argsort(-values[places], kind="stable")[:count]].tolist()
    return leading
